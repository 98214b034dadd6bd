# Without the feature the library is still there, and tells whoever uses it what is missing.
libbpf = dependency('libbpf', version: '>= 1.1', required: get_option('ebpf'))
bpf_clang = find_program('clang', required: get_option('ebpf'))
bpftool = find_program('bpftool', '/usr/sbin/bpftool', required: get_option('ebpf'))
have_ebpf = libbpf.found() and bpf_clang.found() and bpftool.found()

probes_sources = files('host.c', 'packet_plans.c', 'socket_plan.c', 'trace_plan.c')
if have_ebpf
  subdir('bpf')
  probes_sources += [files('images.c', 'loader.c', 'reading.c', 'types.c'), skeletons]
else
  probes_sources += files('without_ebpf.c')
endif

# Users include "kernel-probes/plans.h".
kernel_probes = declare_dependency(
  link_with: static_library('kernel_probes', probes_sources, dependencies: [libbpf, host]),
  include_directories: include_directories('..'),
  dependencies: [libbpf, host])
