wanted = get_option('rdmadoctor').require(rdmares.found(), error_message: 'rdmadoctor needs libmnl')
doctor_verbs = dependency('libibverbs', required: wanted)
doctor_cm = dependency('librdmacm', required: wanted)
doctor_json = dependency('json-c', required: wanted)
have_rdmadoctor = doctor_verbs.found() and doctor_cm.found() and doctor_json.found()
if not have_rdmadoctor
  subdir_done()
endif

# libibverbs and librdmacm are loaded at run time, so only their headers are needed here.
needs = [findings, rdmares, doctor_verbs.partial_dependency(compile_args: true), doctor_json,
  doctor_cm.partial_dependency(compile_args: true), dependency('dl'), dependency('threads')]

# All but the command line, which the unit tests link too.
rdmadoctor_core = declare_dependency(
  link_with: static_library('rdmadoctor_core',
    'checkup.c', 'phrase.c', 'report.c', 'subject.c',
    'checks/access.c', 'checks/counters.c', 'checks/links.c', 'checks/pcie.c',
    'checks/providers.c', 'checks/roce.c', 'checks/transfers.c',
    'compare/compare.c', 'compare/reports.c',
    'mesh/causes.c', 'mesh/group.c', 'mesh/judge.c', 'mesh/launch.c', 'mesh/matrix.c',
    'mesh/meeting.c', 'mesh/mesh.c', 'mesh/schedule.c', 'mesh/store_directory.c',
    'mesh/store_server.c', 'mesh/store_tcp.c', 'mesh/survey.c',
    'output/json.c', 'output/table.c', 'output/text.c',
    'settings/libfabric.c', 'settings/lists.c', 'settings/mooncake.c', 'settings/nccl.c',
    'settings/nvshmem.c', 'settings/settings.c', 'settings/ucx.c',
    'verbs/channel.c', 'verbs/iwarp.c', 'verbs/library.c', 'verbs/probe.c',
    dependencies: needs),
  include_directories: include_directories('.'),
  dependencies: needs)

executable('rdmadoctor', 'main.c', 'options.c', dependencies: rdmadoctor_core, install: true)

man_pages += 'rdmadoctor.1'
install_data('../completions/rdmadoctor',
  install_dir: get_option('datadir') / 'bash-completion/completions')
