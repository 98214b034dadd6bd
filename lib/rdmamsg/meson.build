rdmamsg_verbs = dependency('libibverbs', required: get_option('rdmamsg'))
rdmamsg_cm = dependency('librdmacm', required: get_option('rdmamsg'))
have_rdmamsg = rdmamsg_verbs.found() and rdmamsg_cm.found()
if not have_rdmamsg
  subdir_done()
endif

rdmamsg_include = include_directories('.')

# What needs no device, thread or socket: the fuzz target builds these too.
rdmamsg_protocol_sources = files(
  'conn/backlog.c', 'conn/closing.c', 'conn/conn.c', 'conn/dial.c', 'conn/frame.c',
  'conn/handshake.c', 'conn/incoming.c', 'conn/messages.c', 'conn/outgoing.c', 'conn/regions.c',
  'conn/requests.c', 'conn/stream.c',
  'core/address.c', 'core/poll_fd.c', 'core/control.c', 'core/error.c', 'core/handle.c',
  'core/inbox.c', 'core/receive.c', 'core/settings.c', 'core/wait.c',
  'link/link.c', 'link/slots.c')

librdmamsg = shared_library('rdmamsg', rdmamsg_protocol_sources,
  'conn/listener.c', 'conn/sharing.c', 'conn/workers.c', 'core/engine.c', 'core/exit.c',
  'datagram/bind.c', 'datagram/endpoint.c', 'datagram/groups.c', 'datagram/lookup.c',
  'datagram/paths.c', 'datagram/port.c', 'datagram/table.c',
  'link/context.c', 'link/loan.c', 'link/rdma.c', 'link/rdma_buffers.c', 'link/rdma_post.c',
  'link/rdma_queues.c', 'link/tcp.c', 'link/verbs.c',
  dependencies: [rdmamsg_verbs, rdmamsg_cm, dependency('threads')],
  c_args: '-fno-semantic-interposition',
  # The thread may outlive the last call, so dlclose() must leave its code in place.
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'rdmamsg.map',
    '-Wl,-z,nodelete'],
  link_depends: 'rdmamsg.map',
  version: '1.0.0',
  install: true)
rdmamsg = declare_dependency(link_with: librdmamsg, include_directories: rdmamsg_include)

install_headers('rdmamsg.h')
import('pkgconfig').generate(librdmamsg,
  description: 'Messages over RDMA, as easily as over sockets')

subdir('bindings')
if meson.is_subproject()
  subdir_done()
endif

executable('rdmacat',
  'rdmacat/bench.c', 'rdmacat/command.c', 'rdmacat/datagrams.c', 'rdmacat/main.c',
  'rdmacat/output.c', 'rdmacat/pipe.c', 'rdmacat/progress.c',
  dependencies: [rdmamsg, host],
  install: true,
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN' / libdir_from_bindir)

# The binding is plain Python, over ctypes.
rdmamsg_python = import('python').find_installation(required: false)
if rdmamsg_python.found()
  # For /usr/local, meson's choice is a directory that Debian's Python does not search.
  python_site = run_command(rdmamsg_python, '-c',
    'import sysconfig; print(sysconfig.get_path("purelib"))', check: true).stdout().strip()
  if not python_site.startswith(get_option('prefix') / 'lib/')
    python_site = rdmamsg_python.get_install_dir(pure: true)
  endif
  rdmamsg_python_dir = python_site / 'rdmamsg'
  install_subdir('python/rdmamsg', install_dir: rdmamsg_python_dir,
    strip_directory: true, exclude_directories: '__pycache__')
  libdir_from_python = run_command(relative_path, get_option('prefix') / rdmamsg_python_dir, libdir,
    check: true).stdout().strip()
  configure_file(input: 'python/libdir.in', output: 'libdir',
    configuration: {'LIBDIR': libdir_from_python},
    install_dir: rdmamsg_python_dir)
endif

install_data('../../completions/rdmacat',
  install_dir: get_option('datadir') / 'bash-completion/completions')

man_pages += ['rdmacat.1', 'rdmamsg.7']

# Each page, and the other calls that it describes.
rdmamsg_pages = {
  'bind': ['add_peer', 'keep_peer', 'remove_peer', 'join', 'leave', 'get_qkey', 'set_qkey',
    'sendto', 'recvfrom'],
  'connect': ['listen', 'accept', 'shutdown', 'abort', 'close'],
  'fd': ['set_timeout', 'transport', 'transport_reason', 'max_message', 'local_address',
    'remote_address', 'get_stats'],
  'register': ['region_key', 'deregister', 'read', 'write'],
  'send': ['recv', 'recv_alloc', 'recv_many', 'next_size'],
}
rdmamsg_links = {'reason': '../man7/rdmamsg.7'}
foreach page, calls : rdmamsg_pages
  man_pages += f'rdmamsg_@page@.3'
  foreach call : calls
    rdmamsg_links += {call: f'rdmamsg_@page@.3'}
  endforeach
endforeach
if find_program('scdoc', required: get_option('man'), native: true).found()
  foreach call, page : rdmamsg_links
    install_symlink(f'rdmamsg_@call@.3', pointing_to: page,
      install_dir: get_option('mandir') / 'man3')
  endforeach
endif
