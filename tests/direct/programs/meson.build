ucx = dependency('ucx', include_type: 'system',
  required: meson.is_cross_build() ? false : get_option('tests'))
if ucx.found()
  # UCX rewrites the C library's allocation functions, which a sanitizer does too.
  executable('ucx_exchange', 'ucx_exchange.c', dependencies: [ucx, dependency('threads')],
    override_options: 'b_sanitize=none')
endif
