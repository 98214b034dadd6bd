have_rdmarun = get_option('rdmarun').allowed()
if not have_rdmarun
  subdir_done()
endif

if host_machine.cpu_family() == 'x86_64'
  supervisor = files('supervisor/connections.c', 'supervisor/supervisor.c', 'supervisor/threads.c',
    'supervisor/transfers.c')
else
  supervisor = files('supervisor/unsupported.c')
endif

executable('rdmarun', 'deliveries.c', 'main.c', 'preloading.c', 'setup.c', 'summary.c', supervisor,
  c_args: '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
  dependencies: kernel_probes,
  install: true)

# It is loaded into programs that have no sanitizer's runtime.
# Fortified headers define read() and recv() inline, and this library defines them itself.
shared_module('rdmarun',
  'preload/closing.c', 'preload/connecting.c', 'preload/preload.c', 'preload/replacing.c',
  'preload/transfers.c', smc_source,
  c_args: '-U_FORTIFY_SOURCE',
  include_directories: lib_include,
  dependencies: dependency('dl'),
  override_options: 'b_sanitize=none',
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'rdmarun')

man_pages += 'rdmarun.1'
install_data('../completions/rdmarun',
  install_dir: get_option('datadir') / 'bash-completion/completions')
