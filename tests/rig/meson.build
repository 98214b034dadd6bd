verbs_headers = dependency('libibverbs').partial_dependency(compile_args: true)

# It takes whichever libibverbs the program is linked with. It is always optimised, since tests
# know its calls by their caller, which would otherwise be an inline function of verbs.h.
rig = declare_dependency(
  link_with: static_library('rig', 'rig.c', dependencies: verbs_headers,
    override_options: 'optimization=2'),
  include_directories: include_directories('.'),
  dependencies: verbs_headers)
