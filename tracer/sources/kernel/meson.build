if not rdmares.found()
  tracer_sources += files('without_netlink.c')
  subdir_done()
endif

tracer_sources += files('connections.c', 'devices.c', 'existing.c', 'names.c', 'owners.c',
  'source.c', 'data_path.c', 'translate.c', 'verbs.c')
tracer_dependencies += [kernel_probes, rdmares]
