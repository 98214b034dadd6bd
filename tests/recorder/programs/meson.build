executable('confined', 'confined.c', dependencies: [rig, verbs, dependency('threads')])
executable('starter', 'starter.c')
executable('wrapped', 'wrapped.c', override_options: 'optimization=0',
  link_with: shared_library('wrapper', 'wrapper.c', '../../rig/rig.c',
    include_directories: '../../rig', dependencies: verbs, override_options: 'optimization=0'))
if mpi.found()
  executable('mpi_trouble', '../../../examples/mpi_trouble.c', dependencies: mpi,
    override_options: 'b_sanitize=none')
endif
