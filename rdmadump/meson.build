libpcap = dependency('libpcap', required: get_option('rdmadump'))
rdmadump_needs = [
  capfile, flows, rdmares,
  libpcap,
  dependency('libibverbs', required: get_option('rdmadump')),
]
have_rdmadump = get_option('rdmadump').require(rdmares.found(),
  error_message: 'it needs libmnl').allowed()
foreach needed : rdmadump_needs
  have_rdmadump = have_rdmadump and needed.found()
endforeach
if not have_rdmadump
  subdir_done()
endif

rdmadump_include = include_directories('.')

# The parts that face untrusted input and do no I/O, which the tests and fuzzers compile too.
rdmadump_core_sources = files(
  'comment.c',
  'filter/match.c', 'filter/parse.c', 'filter/pcap_term.c', 'filter/terms.c',
  'print/connection.c', 'print/fields.c', 'print/headers.c', 'print/line.c', 'print/mad.c',
  'print/packet.c', 'print/storage.c')

# A packet passes through dozens of small functions in many files. So the libraries are compiled
# into the program, which is optimized as a whole.
whole_program_args = []
if get_option('optimization') in ['2', '3', 'plain']
  # Vectorized code loads two fields at once just after they were stored apart, which stalls.
  whole_program_args += ['-O3', '-fno-tree-slp-vectorize']
  whole_program_args += cc.get_supported_link_arguments('-flto=auto')
endif

executable('rdmadump',
  'addresses.c', 'extcap.c', 'file.c', 'lister.c', 'live.c', 'main.c', 'options.c', 'owners.c',
  'pipeline.c', 'privileges.c', 'rotation.c', 'savefile.c', 'signals.c',
  'sources/adapter_clock.c', 'sources/choose.c', 'sources/inventory.c', 'sources/netdev.c',
  'sources/sniffer.c', 'sources/sniffer_setup.c',
  'sources/loopback.c', 'sources/mad.c', 'sources/probed.c',
  rdmadump_core_sources, capfile_sources, text_sources, wire_sources,
  c_args: whole_program_args,
  link_args: whole_program_args,
  dependencies: [rdmadump_needs, kernel_probes, dependency('threads')],
  install: true)

# Wireshark finds the program here, and it knows Wireshark's arguments when it sees them.
extcap_dir = libdir / 'wireshark/extcap'
bindir_from_extcap = run_command(relative_path, extcap_dir, bindir, check: true).stdout().strip()
install_symlink('rdmadump', pointing_to: bindir_from_extcap / 'rdmadump', install_dir: extcap_dir)
install_data('../completions/rdmadump',
  install_dir: get_option('datadir') / 'bash-completion/completions')
man_pages += 'rdmadump.1'
