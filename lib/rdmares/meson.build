# Not found without libmnl; each command that needs it then follows its own feature option.
libmnl = dependency('libmnl', required: false)
if not libmnl.found()
  rdmares = libmnl
  subdir_done()
endif

rdmares_sources = files('constants.c', 'netlink.c', 'objects.c', 'owners.c', 'psns.c', 'rdmares.c', 'reply.c',
  'ethtool.c', 'storage.c', 'sysfs.c', 'table.c')
rdmares = declare_dependency(
  link_with: static_library('rdmares', rdmares_sources, dependencies: [host, libmnl, names]),
  dependencies: [host, libmnl, names])
