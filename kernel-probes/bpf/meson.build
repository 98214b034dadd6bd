# The programs declare the kernel's types themselves, and take only its stable ABI from headers.
multiarch = host_machine.cpu_family() + '-linux-gnu'
bpf_flags = [
  '-target', host_machine.endian() == 'little' ? 'bpfel' : 'bpfeb', '-mcpu=v3', '-O2', '-g',
  '-Wall', '-Werror=gnu-empty-struct', '-fno-stack-protector',
  '-I' + meson.project_source_root(),
  '-idirafter', libbpf.get_variable('includedir') / multiarch,
  '-idirafter', '/usr/include' / multiarch,
  '-idirafter', libbpf.get_variable('includedir'),
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

images = {
  'trace': ['verbs', 'cm', 'async', 'data', 'drops'],
  'loopback': ['loopback'],
  'mad': ['mad'],
  'bytes': ['bytes'],
  'sockets': ['sockets'],
}

skeletons = []
foreach image, parts : images
  objects = []
  foreach part : parts
    objects += custom_target(
      input: part + '.bpf.c',
      output: part + '.bpf.o',
      depfile: part + '.bpf.d',
      command: [bpf_clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endforeach

  # Linking also leaves out the DWARF.
  linked = custom_target(
    input: objects,
    output: image + '.image.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  skeletons += custom_target(
    input: linked,
    output: image + '.skel.h',
    capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', image])
endforeach
