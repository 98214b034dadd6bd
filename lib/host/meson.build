# The preload library compiles these too.
launcher_source = files('launcher.c', 'program.c')
# So does rdmarun's.
smc_source = files('smc.c')

host = declare_dependency(
  link_with: static_library('host', launcher_source, smc_source,
    'adapters.c', 'gid.c', 'gpu.c', 'interfaces.c',
    'libraries.c', 'pci.c', 'proc.c', 'settings.c', 'sysfs.c', dependencies: text,
    gnu_symbol_visibility: 'hidden'),
  dependencies: text)
