tracer_sources += files('culprits.c', 'dependencies.c', 'evidence.c', 'hung.c', 'members.c', 'names.c', 'paths.c', 'routes.c',
  'speed.c', 'state.c', 'stragglers.c', 'waits.c')
