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

# The parts that face untrusted input and do no I/O, which the tests and fuzzers link too.
rdmadump_core_sources = files(
  'comment.c',
  'filter/match.c', 'filter/parse.c', 'filter/pcap_term.c', 'filter/terms.c',
  'print/connection.c', 'print/fields.c', 'print/headers.c', 'print/line.c', 'print/mad.c',
  'print/packet.c', 'print/storage.c')
rdmadump_core = declare_dependency(
  link_with: static_library('rdmadump_core', rdmadump_core_sources,
    dependencies: [flows, libpcap],
    gnu_symbol_visibility: 'hidden'),
  include_directories: rdmadump_include,
  dependencies: [capfile, flows, libpcap])

executable('rdmadump',
  'addresses.c', 'extcap.c', 'file.c', 'lister.c', 'live.c', 'main.c', 'options.c', 'owners.c',
  'pipeline.c', 'privileges.c', 'rotation.c', 'savefile.c', 'signals.c',
  'sources/adapter_clock.c', 'sources/choose.c', 'sources/inventory.c', 'sources/netdev.c',
  'sources/sniffer.c', 'sources/sniffer_setup.c',
  'sources/loopback.c', 'sources/mad.c', 'sources/probed.c',
  dependencies: [rdmadump_core, rdmadump_needs, kernel_probes, dependency('threads')],
  install: true)

# Wireshark finds the program here, and it knows Wireshark's arguments when it sees them.
extcap_dir = libdir / 'wireshark/extcap'
bindir_from_extcap = run_command(relative_path, extcap_dir, bindir, check: true).stdout().strip()
install_symlink('rdmadump', pointing_to: bindir_from_extcap / 'rdmadump', install_dir: extcap_dir)
install_data('../completions/rdmadump',
  install_dir: get_option('datadir') / 'bash-completion/completions')
man_pages += 'rdmadump.1'
