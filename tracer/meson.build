libdw = dependency('libdw', required: get_option('ibvtrace'))
libelf = dependency('libelf', required: get_option('ibvtrace'))
have_ibvtrace = have_records and libdw.found() and libelf.found()
if not have_ibvtrace
  subdir_done()
endif

modules_dir = libdir / 'rdmascope'
modules_from_bindir = libdir_from_bindir / 'rdmascope'

# Each directory adds to these three.
tracer_sources = files('collector.c', 'epoch.c', 'event_names.c', 'options/inject.c',
  'launch.c', 'options.c', 'overwrite.c', 'session.c', 'symbols/frames.c', 'symbols/stacks.c',
  'usage.c', 'values.c')
tracer_dependencies = [findings, records, libdw, libelf, dependency('threads')]
tracer_args = [
  '-DMODULES_DIR="@0@"'.format(modules_dir),
  '-DMODULES_FROM_BINDIR="@0@"'.format(modules_from_bindir),
]

subdir('commands')
subdir('job')
subdir('model')
subdir('output')
subdir('packets')
subdir('rules')
subdir('sources')
subdir('witness')
if have_lttng
  subdir('lttng')
  tracer_sources += lttng_sources
  tracer_dependencies += columns
  tracer_args += '-DHAVE_LTTNG'
endif

# All but main(), for unit tests and fuzzers too.
tracer = declare_dependency(
  link_with: static_library('tracer', tracer_sources,
    c_args: tracer_args,
    dependencies: tracer_dependencies),
  include_directories: include_directories('.'),
  dependencies: tracer_dependencies)

man_pages += 'ibvtrace-kernel.1'

ibvtrace = executable('ibvtrace', 'main.c', dependencies: tracer, install: true)

man_pages += 'ibvtrace.1'
man_pages_with_tables += ['ibvtrace-events.7', 'ibvtrace-rules.7']
install_data('../completions/ibvtrace',
  install_dir: get_option('datadir') / 'bash-completion/completions')
