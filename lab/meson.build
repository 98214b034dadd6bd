if get_option('rdmalab').disabled()
  subdir_done()
endif

lab_modules = get_option('datadir') / 'rdmascope'
lab_libraries = get_option('libdir') / 'rdmalab'

subdir('adapters')

# One launcher runs the modules where they are in the source, the other where they are installed.
configure_file(
  input: 'rdmalab.in',
  output: 'rdmalab',
  configuration: {
    'LAUNCHER': meson.current_build_dir(),
    'MODULES': meson.current_source_dir(),
    'LIBRARIES': meson.current_build_dir() / 'adapters',
    'VERSION': meson.project_version(),
  })

install_data(
  configure_file(
    input: 'rdmalab.in',
    output: 'rdmalab.installed',
    configuration: {
      'LAUNCHER': get_option('prefix') / get_option('bindir'),
      'MODULES': get_option('prefix') / lab_modules,
      'LIBRARIES': get_option('prefix') / lab_libraries,
      'VERSION': meson.project_version(),
    }),
  rename: 'rdmalab',
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x')

install_subdir('rdmalab', install_dir: lab_modules, exclude_directories: '__pycache__')
install_data('../completions/rdmalab',
  install_dir: get_option('datadir') / 'bash-completion/completions')

man_pages += 'rdmalab.1'
