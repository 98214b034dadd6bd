tracer_sources += files('connections.c', 'devices.c', 'lifetime.c', 'model.c', 'peers.c', 'qps.c',
  'queue.c', 'regions.c', 'traffic.c')
