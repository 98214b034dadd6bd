verbs = dependency('libibverbs', required: get_option('ibvtrace'))
rdmacm = dependency('librdmacm', required: get_option('ibvtrace'))
umad = dependency('libibumad', required: get_option('ibvtrace'))
have_records = verbs.found() and rdmacm.found() and umad.found()
if not have_records
  subdir_done()
endif

# Neither the preload nor a reader links with rdma-core.
rdma_headers = [
  verbs.partial_dependency(compile_args: true),
  rdmacm.partial_dependency(compile_args: true),
  umad.partial_dependency(compile_args: true),
]

# Records are read through the struct of their event, and through the header that all share.
records_args = ['-fno-strict-aliasing']

records_sources = files('clock.c', 'constants.c', 'convert.c', 'direct_ring.c',
  'format1.c',
  'ring_reader.c', 'schema.c',
  'segment_open.c', 'segment_reader.c', 'slot.c')
records = declare_dependency(
  link_with: static_library('records', records_sources,
    c_args: records_args,
    dependencies: [host, names, rdma_headers],
    gnu_symbol_visibility: 'hidden'),
  compile_args: records_args,
  dependencies: [host, names, rdma_headers])

subdir('preload')
subdir('lttng')
