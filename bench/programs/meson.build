loop_dependencies = [rig, standin, dependency('threads')]
executable('verbs_loop', 'verbs_loop.c', dependencies: loop_dependencies)
executable('many_objects', 'many_objects.c', dependencies: loop_dependencies)
executable('all_to_all', 'all_to_all.c', dependencies: [rig, dependency('libibverbs')])
shared_module('empty_preload', 'empty_preload.c')

bench_ust = dependency('lttng-ust', required: get_option('lttng'))
if bench_ust.found()
  executable('verbs_loop_tracepoint', 'verbs_loop.c', c_args: '-DWITH_TRACEPOINT',
    dependencies: [loop_dependencies, bench_ust])
endif

json_c = dependency('json-c', required: false)
if json_c.found()
  executable('json_writers', 'json_writers.c', 'json_line.c', dependencies: [text, json_c])
endif

if have_ibvtrace
  executable('rules_load', 'rules_load.c', dependencies: scene)
endif

bench_ucx = dependency('ucx', include_type: 'system', required: false)
if bench_ucx.found()
  executable('ucx_loop', 'ucx_loop.c', override_options: 'b_sanitize=none',
    dependencies: [bench_ucx, meson.get_compiler('c').find_library('m')])
endif
