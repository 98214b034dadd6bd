tracer_sources += files('addresses.c', 'buffers.c', 'calls.c', 'cm.c', 'completions.c', 'datagrams.c', 'deaths.c',
  'devices.c', 'drops.c', 'finding.c', 'incomplete.c', 'injected.c', 'keys.c', 'lifetime.c', 'limits.c',
  'outages.c', 'peer.c', 'phrases.c', 'posts.c', 'probes.c', 'receives.c', 'registration.c',
  'rejections.c', 'rules.c', 'stale_pages.c', 'stalls.c', 'statuses.c',
  'transitions.c', 'unanswered.c', 'unexplained.c',
  'wakeups.c')
