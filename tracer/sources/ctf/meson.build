if have_lttng
  tracer_sources += files('decode.c', 'find.c', 'graph.c', 'repair.c', 'spool.c', 'trace.c')
  tracer_dependencies += babeltrace
else
  tracer_sources += files('absent.c')
endif
