wanted = get_option('rdmatop').require(rdmares.found(), error_message: 'rdmatop needs libmnl')
ncurses = dependency('ncursesw', required: wanted)
microhttpd = dependency('libmicrohttpd', required: wanted)
have_rdmatop = ncurses.found() and microhttpd.found()
if not have_rdmatop
  subdir_done()
endif

needs = [rdmares, kernel_probes, cc.find_library('m')]
counter_sources = ['sampler/source_probes.c']
if have_records
  needs += declare_dependency(compile_args: '-DHAVE_IBVTRACE', dependencies: records)
  counter_sources += ['sampler/kept_records.c', 'sampler/source_ibvtrace.c']
endif

# All but the screen, which the unit tests link too.
rdmatop_core = declare_dependency(
  link_with: static_library('rdmatop_core',
    'snapshot.c',
    'sampler/cgroup.c', 'sampler/connections.c',
    'sampler/hidden_qps.c', 'sampler/without_netlink.c',
    'sampler/owners.c', 'sampler/peers.c', 'sampler/ports.c',
    'sampler/process.c', 'sampler/psn.c', 'sampler/sampler.c', 'sampler/sources.c',
    'sampler/rates.c', 'sampler/smc.c', counter_sources,
    'table/format.c', 'table/peers.c',
    'table/objects.c', 'table/ports.c', 'table/processes.c', 'table/table.c',
    'table/shared_columns.c', 'table/smc.c',
    'output/json.c', 'output/prometheus.c', 'output/replace.c', 'output/tables.c',
    dependencies: needs),
  include_directories: include_directories('.'),
  dependencies: needs)

executable('rdmatop',
  'main.c', 'options.c', 'output/server.c',
  'screen/draw.c', 'screen/draw_help.c', 'screen/draw_owner.c', 'screen/draw_pane.c',
  'screen/draw_ports.c', 'screen/feed.c', 'screen/keys.c', 'screen/pen.c', 'screen/screen.c',
  'screen/tty.c', 'screen/view.c',
  dependencies: [rdmatop_core, microhttpd, ncurses, dependency('threads')],
  install: true)

man_pages += 'rdmatop.1'
install_data('../completions/rdmatop',
  install_dir: get_option('datadir') / 'bash-completion/completions')

configure_file(input: 'monitoring/rdmatop.service.in', output: 'rdmatop.service',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
install_data('monitoring/alerts.yml', 'monitoring/dashboard.json',
  install_dir: get_option('datadir') / 'rdmatop')
