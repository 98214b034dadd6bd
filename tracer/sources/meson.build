tracer_sources += files('child.c', 'listener.c', 'live.c', 'merge.c', 'progress.c', 'ring_feed.c',
  'source.c', 'tracee.c', 'waits.c')

subdir('ctf')
subdir('join')
subdir('kernel')
subdir('snapshot')
