tracer_sources += files('process.c', 'python.c', 'threads.c', 'unwind.c', 'waits.c')
if rdmares.found()
  tracer_sources += files('ports.c', 'qps.c', 'tcp.c')
else
  tracer_sources += files('without_netlink.c')
endif
