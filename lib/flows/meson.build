if not wire.found()
  flows = wire
  subdir_done()
endif

flows_sources = files(
  'flows.c', 'pairing.c', 'sequence.c', 'storage.c', 'table.c', 'tcp.c', 'transport.c')
flows = declare_dependency(sources: flows_sources, dependencies: wire)
