tracer_sources += files('clocks.c', 'evidence.c', 'join.c', 'marks.c', 'start.c', 'traffic.c')
