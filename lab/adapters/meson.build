lab_verbs = dependency('libibverbs', required: get_option('rdmalab'))
if not lab_verbs.found()
  subdir_done()
endif

# The models are loaded into every kind of program, and touch its memory as hardware does, so they
# are never instrumented. They read the same bytes through the structs of several interfaces.
model_options = {
  'c_args': '-fno-strict-aliasing',
  'dependencies': [lab_verbs.partial_dependency(compile_args: true), dependency('threads')],
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['b_sanitize=none', 'optimization=2'],
}

model_core = static_library('model-core', 'core/commands.c', 'core/dma.c', 'core/engine.c',
  'core/events.c', 'core/fabric.c', 'core/methods.c', 'core/ports.c', 'core/qps.c',
  'core/regions.c', 'core/system_calls.c', 'core/transitions.c', kwargs: model_options)

models = {
  'mlx5': files('mlx5/cq.c', 'mlx5/driver.c', 'mlx5/firmware.c', 'mlx5/firmware_qp.c',
    'mlx5/methods.c', 'mlx5/receive_queue.c', 'mlx5/send_queue.c', 'mlx5/transport.c',
    'mlx5/umr.c'),
  'efa': files('efa/driver.c', 'efa/queues.c'),
}
foreach model, sources : models
  shared_module('rdmalab-' + model, sources, link_whole: model_core, install: true,
    install_dir: lab_libraries, kwargs: model_options)
endforeach
