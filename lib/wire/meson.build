isal = dependency('libisal', required: get_option('rdmadump'))
if not isal.found()
  wire = isal
  subdir_done()
endif

wire_sources = files(
  'address.c', 'build.c', 'cm.c', 'crc.c', 'iwarp.c', 'link.c', 'mad.c', 'mad_layouts.c', 'mpa.c',
  'nvme.c', 'opcode.c', 'rpc.c', 'transport.c')
wire = declare_dependency(
  link_with: static_library('wire', wire_sources, dependencies: [names, isal],
    gnu_symbol_visibility: 'hidden'),
  dependencies: [names, isal])
