project('rdmascope', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRDMASCOPE_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wmissing-prototypes', '-Wformat=2',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  language: 'c')

# Libraries are included by directory: "text/json.h".
lib_include = include_directories('lib')

# Installed files find each other by relative paths, so that the tree can be moved.
relative_path = [find_program('realpath'), '-ms', '--relative-to']
bindir = get_option('prefix') / get_option('bindir')
libdir = get_option('prefix') / get_option('libdir')
libdir_from_bindir = run_command(relative_path, bindir, libdir, check: true).stdout().strip()

# Each part appends its scdoc sources, named as in man/ without ".scd".
man_pages = []
man_pages_with_tables = []

# Another project wants only the library.
if meson.is_subproject()
  subdir('lib/rdmamsg')
  subdir_done()
endif

subdir('lib/base')
subdir('lib/text')
subdir('lib/host')
subdir('lib/findings')
subdir('lib/names')
subdir('lib/ibvtrace')
subdir('lib/rdmares')
subdir('kernel-probes')
subdir('lib/wire')
subdir('lib/capfile')
subdir('lib/flows')

subdir('tracer')
subdir('rdmatop')
subdir('rdmadump')
subdir('rdmadoctor')
subdir('rdmarun')
subdir('lib/rdmamsg')
subdir('examples')
subdir('lab')
subdir('man')
subdir('tests')
if check.found() and have_records
  subdir('bench/programs')
endif
