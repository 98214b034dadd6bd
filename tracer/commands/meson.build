tracer_sources += files('explain.c', 'flight.c', 'kernel.c', 'outcome.c', 'record.c', 'report.c', 'snapshot.c',
  'trace.c')
