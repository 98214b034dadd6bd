executable('wreck', 'wreck.c', dependencies: [rig, verbs, dependency('threads')])

mpi = dependency('ompi-c', required: false)
if mpi.found()
  executable('mpi_ring', 'mpi_ring.c', dependencies: mpi.as_system(),
    override_options: 'b_sanitize=none')
endif
