executable('mishaps', 'mishaps.c', 'alone.c', 'together.c',
  dependencies: [rig, dependency('libibverbs'), dependency('librdmacm'), dependency('threads')])

mpi = dependency('ompi-c', required: false)
if mpi.found()
  executable('mpi_fate', 'mpi_fate.c', dependencies: mpi.as_system(),
    override_options: 'b_sanitize=none')
endif

executable('mlx5_mistakes', 'mlx5_mistakes.c',
  dependencies: [rig, base, dependency('libibverbs'), dependency('libmlx5')])
executable('srd_mistakes', 'srd_mistakes.c',
  dependencies: [rig, dependency('libibverbs'), dependency('libefa')])
