executable('own_rings', 'own_rings.c', link_with: shared_library('bare_worker', 'bare_worker.c'),
  dependencies: [rig, verbs, dependency('libmlx5'), dependency('threads')])
executable('efa_rings', 'efa_rings.c', dependencies: [rig, verbs, dependency('libefa')])

# UCX rewrites the C library's allocation functions, which a sanitizer does too.
ucx = dependency('ucx', include_type: 'system',
  required: meson.is_cross_build() ? false : get_option('tests'))
if ucx.found()
  executable('ucx_exchange', 'ucx_exchange.c', dependencies: [ucx, dependency('threads')],
    override_options: 'b_sanitize=none')
  shared_library('slow_progress', 'slow_progress.c', override_options: 'b_sanitize=none')
endif
if mpi.found()
  executable('mpi_pairs', 'mpi_pairs.c', dependencies: mpi, override_options: 'b_sanitize=none')
endif
