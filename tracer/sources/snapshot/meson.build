tracer_sources += files('choose.c', 'copier.c', 'core.c', 'direct.c', 'directory.c',
  'gather.c', 'names.c', 'process.c',
  'replay.c', 'salvage.c', 'saved.c', 'judgeable.c')
