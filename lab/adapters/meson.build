lab_verbs = dependency('libibverbs', required: get_option('rdmalab'))
if not lab_verbs.found()
  subdir_done()
endif

# The models are loaded into every kind of program, and touch its memory as hardware does, so they
# are never instrumented.
foreach model : ['mlx5', 'efa']
  shared_module('rdmalab-' + model, model + '.c',
    c_args: '-w',
    dependencies: [lab_verbs.partial_dependency(compile_args: true), dependency('threads')],
    override_options: ['b_sanitize=none', 'optimization=2'],
    install: true,
    install_dir: lab_libraries)
endforeach
