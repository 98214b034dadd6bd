# Each target compiles the code under test itself, so that it is instrumented.
fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
# libFuzzer does not link with the shared runtime, which scripts/build-sanitized asks for.
fuzz_flags += ['-static-libsan', '-Wno-unused-command-line-argument']

if rdmares.found()
  executable('fuzz_netlink', 'fuzz_netlink.c', rdmares_sources,
    c_args: fuzz_flags, link_args: fuzz_flags, dependencies: [host, libmnl, names])
endif

if have_rdmadump
  exercised_for_fuzzing = static_library('exercised', exercised_sources,
    c_args: fuzz_flags, dependencies: exercised)
  foreach target : ['fuzz_capfile', 'fuzz_filter', 'fuzz_packet']
    executable(target, target + '.c', c_args: fuzz_flags, link_args: fuzz_flags,
      link_with: exercised_for_fuzzing, dependencies: exercised)
  endforeach
endif

if have_rdmamsg
  executable('fuzz_rdmamsg', 'fuzz_rdmamsg.c', rdmamsg_protocol_sources,
    c_args: fuzz_flags, link_args: fuzz_flags, include_directories: rdmamsg_include)
endif

if have_ibvtrace
  tracer_for_fuzzing = static_library('tracer_for_fuzzing', tracer_sources, records_sources,
    c_args: [fuzz_flags, tracer_args, records_args], dependencies: tracer)
  foreach target : ['fuzz_core', 'fuzz_segment']
    executable(target, target + '.c', c_args: fuzz_flags, link_args: fuzz_flags,
      link_with: tracer_for_fuzzing, dependencies: tracer)
  endforeach
  if have_lttng
    executable('fuzz_trace_fields', 'fuzz_trace_fields.c', columns_sources,
      c_args: fuzz_flags, link_args: fuzz_flags, link_with: tracer_for_fuzzing, dependencies: tracer)
  endif
endif
