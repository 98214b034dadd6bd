executable('signal-witness', 'main.c',
  install: true,
  install_dir: get_option('libdir') / 'rdmascope')
