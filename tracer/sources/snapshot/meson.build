tracer_sources += files('core.c', 'gather.c', 'process.c', 'replay.c', 'salvage.c', 'sift.c')
