tracer_sources += files('filter.c', 'job.c', 'json.c', 'notes.c', 'objects.c',
  'outstanding.c', 'phrases.c', 'pipe.c', 'postmortem.c', 'summary.c', 'text.c',
  'timeline.c', 'trace_events.c', 'traffic.c', 'traffic_tables.c')
