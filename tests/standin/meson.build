# A stand-in for libibverbs, for what the lab's adapters cannot do: see docs/testing.md. A program
# gets it through LD_LIBRARY_PATH, or by linking with `standin`.
standin_headers = dependency('libibverbs').partial_dependency(compile_args: true)
standin_sources = files('builders.c', 'cq.c', 'device.c', 'flow.c', 'memory.c', 'post.c', 'qp.c',
  'srq.c')
standin_options = {
  'c_args': '-fno-strict-aliasing',
  'dependencies': standin_headers,
  'soversion': 1,
}
script_option = '-Wl,--version-script=' + meson.current_source_dir()

standin_verbs = shared_library('ibverbs', standin_sources,
  link_args: script_option / 'ibverbs.map', link_depends: 'ibverbs.map', kwargs: standin_options)
# A second copy under another name, as Python wheels bundle it.
standin_bundled = shared_library('ibverbs-bundled',
  objects: standin_verbs.extract_all_objects(recursive: false),
  link_args: script_option / 'ibverbs.map', link_depends: 'ibverbs.map', soversion: 1)

standin = declare_dependency(link_with: standin_verbs, dependencies: standin_headers,
  include_directories: include_directories('.'))
