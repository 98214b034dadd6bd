# Everything that reads untrusted bytes, for programs that compile it with sanitizers.
exercised_sources = [files('exercise.c'), wire_sources, capfile_sources, flows_sources,
  rdmadump_core_sources]
exercised = declare_dependency(
  include_directories: [include_directories('.'), rdmadump_include],
  dependencies: [names, isal, libpcap, zlib])

asan_flags = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
executable('every_truncation', 'every_truncation.c', exercised_sources,
  c_args: asan_flags, link_args: asan_flags, dependencies: exercised,
  override_options: ['optimization=0'])

shared_module('sniffer_standin', 'sniffer_standin.c',
  dependencies: [capfile, dependency('libibverbs')],
  override_options: ['b_ndebug=false'])
