tracer_sources += files('clocks.c', 'evidence.c', 'join.c', 'points.c', 'start.c')
