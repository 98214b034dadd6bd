tracer_sources += files('connections.c', 'devices.c', 'finished.c', 'lifetime.c', 'model.c',
  'peers.c', 'qps.c', 'queue.c', 'regions.c', 'requests.c')
