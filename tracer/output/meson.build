tracer_sources += files('arrows.c', 'failures.c', 'filter.c', 'heat_map.c', 'job.c', 'json.c', 'notes.c', 'objects.c',
  'outstanding.c', 'phrases.c', 'pipe.c', 'postmortem.c', 'ranks.c', 'samples.c', 'stack_groups.c', 'summary.c', 'text.c',
  'timeline.c', 'trace_events.c', 'traffic.c', 'traffic_tables.c')
