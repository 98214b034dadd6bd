executable('proxy_ring', 'proxy_ring.c', dependencies: [rig, verbs, dependency('threads')])
executable('synthetic_job', 'synthetic_job.c', dependencies: tracer)
executable('wasteful', 'wasteful.c', dependencies: [rig, verbs])
if mpi.found()
  executable('mpi_steps', 'mpi_steps.c', dependencies: mpi, override_options: 'b_sanitize=none')
endif
