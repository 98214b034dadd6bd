tracer_sources += files('child.c', 'follow.c', 'heartbeat.c', 'listener.c', 'live.c', 'merge.c', 'progress.c',
  'ring_feed.c', 'signals.c', 'source.c', 'tracee.c', 'untraced.c')

subdir('ctf')
subdir('join')
subdir('kernel')
subdir('outside')
subdir('snapshot')
