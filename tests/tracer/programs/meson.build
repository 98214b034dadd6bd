threads = dependency('threads')

foreach name : ['control', 'data', 'extended']
  executable('predict_' + name, 'predict.c', 'predict_@0@.c'.format(name),
    dependencies: [rig, standin])
endforeach
executable('predict_vendors', 'predict.c', 'predict_vendors.c',
  dependencies: [rig, verbs, dependency('libmlx5'), dependency('libefa')])
executable('predict_cm', 'predict.c', 'predict_cm.c', dependencies: [rig, verbs, rdmacm, threads])
executable('predict_umad', 'predict.c', 'predict_umad.c', dependencies: [rig, umad])
if verbs.version().version_compare('>= 1.18')
  executable('predict_newer', 'predict.c', 'predict_newer.c', c_args: '-DHAVE_RDMA_CORE_65',
    dependencies: [rig, verbs, rdmacm])
endif

# These take the real libibverbs, unless LD_LIBRARY_PATH leads to the stand-in.
executable('unruly', 'unruly.c', dependencies: [rig, verbs, threads])
executable('unruly_unoptimised', 'unruly.c', '../../rig/rig.c',
  include_directories: '../../rig', dependencies: [verbs, threads],
  override_options: 'optimization=0')
executable('unruly_asan', 'unruly.c', dependencies: [rig, verbs, threads],
  override_options: 'b_sanitize=address', c_args: '-fsanitize=address',
  link_args: '-fsanitize=address')
executable('old_abi', 'old_abi.c', dependencies: verbs)
executable('by_hand', 'by_hand.c', include_directories: '../../rig', dependencies: rdma_headers)
shared_module('plugin', 'plugin.c', dependencies: [rig, verbs])
shared_module('plugin_bundled', 'plugin.c', dependencies: rig, link_with: standin_bundled)
executable('same_names', 'same_names.c', c_args: '-DPROGRAM',
  link_with: shared_library('same_names', 'same_names.c'))
executable('no_rdma', 'no_rdma.c')
executable('no_rdma_static', 'no_rdma.c', link_args: '-static', override_options: 'b_sanitize=none')

mpi = dependency('ompi-c', include_type: 'system',
  required: meson.is_cross_build() ? false : get_option('tests'))
if mpi.found()
  executable('mpi_exchange', 'mpi_exchange.c', dependencies: mpi,
    override_options: 'b_sanitize=none')
endif
