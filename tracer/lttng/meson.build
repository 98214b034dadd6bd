lttng_shared_sources = files('packets.c', 'scratch.c')

# A program of its own, so that liblttng-ctl and its large dependencies do not slow ibvtrace's start.
lttng_keeper = executable('ibvtrace-lttng-keeper', lttng_shared_sources,
  'keeper/control.c', 'keeper/daemon.c', 'keeper/identity.c', 'keeper/main.c', 'keeper/tidy.c',
  dependencies: [records, lttng_ctl],
  install: true,
  install_dir: get_option('libdir') / 'rdmascope')

lttng_sources = lttng_shared_sources + files('destination.c', 'link.c', 'writer.c')
