# What it takes to write a ring, which a unit test runs without the hooks.
ring_writer_sources = files('emit.c', 'keep.c', 'loader.c', 'recorder.c', 'ring.c', 'space.c',
  'tracer.c', 'facts/process.c', 'facts/read.c',
  'process/flight_file.c') + launcher_source

subdir('providers')

hook_sources = files(
  'hooks/address.c', 'hooks/cm_connect.c', 'hooks/cm_events.c', 'hooks/cm_ids.c', 'hooks/cq.c',
  'hooks/device.c', 'hooks/domain.c', 'hooks/events.c', 'hooks/flow.c', 'hooks/memory.c',
  'hooks/newer_cm.c', 'hooks/newer_verbs.c', 'hooks/qp.c', 'hooks/rsocket.c', 'hooks/rsocket_io.c',
  'hooks/srq.c', 'hooks/umad.c', 'hooks/window.c') + provider_sources

version_script = custom_target('preload.map', input: hook_sources, output: 'preload.map',
  command: [find_program('version-script'), '@INPUT@'], capture: true)

preload = shared_module('ibvtrace',
  ring_writer_sources, hook_sources, '../clock.c', '../convert.c', '../slot.c',
  'adopt.c', 'call.c', 'dlsym.c', 'objects.c', 'patch.c', 'queue.c', 'symbols.c', 'track.c',
  'trampoline.S', 'process/environment.c', 'process/exec.c', 'process/wait.c',
  'buffers/checksum.c', 'buffers/owned.c', 'buffers/regions.c',
  'hooks/releases/freed.c', 'hooks/releases/redirect.c', 'hooks/releases/releases.c',
  'call/inject.c', 'inject/completions.c', 'inject/events.c', 'inject/plan.c',
  'facts/device.c', 'facts/memory.c', 'facts/python.c', 'facts/stack.c', 'facts/subsystem.c',
  'publish/completion.c', 'publish/request.c',
  c_args: records_args,
  include_directories: lib_include,
  dependencies: rdma_headers,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + version_script.full_path(),
    # See facts/stack.c. This copy of the unwinder is hidden, and the program's own is untouched.
    '-static-libgcc', '-Wl,--wrap=_Unwind_Find_FDE'],
  link_depends: version_script,
  install: true,
  install_dir: get_option('libdir') / 'rdmascope')
