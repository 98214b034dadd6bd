unit = declare_dependency(
  link_with: static_library('unit', 'unit.c', dependencies: check),
  include_directories: include_directories('.'),
  dependencies: check)

test('text', executable('test_text', 'test_text.c', dependencies: [unit, text, names]))
test('histogram', executable('test_histogram', 'test_histogram.c', dependencies: [unit, base]))
if rdmares.found()
  test('rdmares', executable('test_rdmares', 'test_rdmares.c', dependencies: [unit, rdmares]))
endif
if have_rdmatop
  test('rdmatop', executable('test_rdmatop', 'test_rdmatop.c', dependencies: [unit, rdmatop_core]))
endif
if have_ibvtrace
  test('join', executable('test_join', 'test_join.c', dependencies: [unit, tracer]))
  ring_dependencies = [unit, tracer, dependency('threads')]
  test('ring', executable('test_ring', 'test_ring.c', ring_writer_sources,
    dependencies: ring_dependencies))
  if (get_option('b_sanitize') == 'none' and not meson.is_cross_build()
      and cc.has_link_argument('-fsanitize=thread'))
    ring_tsan = executable('test_ring_tsan', 'test_ring.c', ring_writer_sources,
      '../../lib/ibvtrace/ring_reader.c', '../../lib/ibvtrace/segment_reader.c',
      '../../tracer/sources/merge.c', '../../tracer/sources/ring_feed.c',
      c_args: ['-DUNDER_TSAN', '-fsanitize=thread', cc.get_supported_arguments('-Wno-tsan')],
      link_args: '-fsanitize=thread',
      dependencies: ring_dependencies)
    # Debian 12's ThreadSanitizer cannot start under the address randomisation of newer kernels.
    test('ring under TSan', find_program('setarch'), args: ['-R', ring_tsan])
  endif
endif
if have_rdmadoctor
  test('mesh', executable('test_mesh', 'test_mesh.c', dependencies: [unit, rdmadoctor_core]),
    timeout: 300)
endif
if have_rdmamsg
  test('rdmamsg', executable('test_rdmamsg', 'test_rdmamsg.c', '../../lib/rdmamsg/conn/backlog.c',
    '../../lib/rdmamsg/core/error.c', '../../lib/rdmamsg/link/slots.c',
    include_directories: rdmamsg_include, dependencies: unit))
endif
if have_rdmadump
  test('build', executable('test_build', 'test_build.c', dependencies: [unit, wire]))
endif
if have_ibvtrace
  scene = declare_dependency(
    link_with: static_library('scene', 'rules/scene.c', 'rules/verbs.c', dependencies: tracer),
    include_directories: include_directories('rules'),
    dependencies: tracer)
  test('rules', executable('test_rules', 'test_rules.c', 'rules/adapter_mistakes.c',
    'rules/call_mistakes.c', 'rules/call_wordings.c', 'rules/legal.c',
    'rules/buffer_mistakes.c',
    'rules/lifetime_mistakes.c', 'rules/peer_mistakes.c',
    'rules/random.c', 'rules/request_mistakes.c', 'rules/request_wordings.c',
    'rules/verdict_mistakes.c', 'rules/wait_mistakes.c', dependencies: [unit, scene]), timeout: 300)
endif
