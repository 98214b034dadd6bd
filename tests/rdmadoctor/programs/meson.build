if not have_rdmadoctor
  subdir_done()
endif

# It is also preloaded into programs that have no sanitizer.
shared_library('faulty_verbs', 'faulty_verbs.c', dependencies: [doctor_verbs, dependency('dl')],
  override_options: ['b_sanitize=none'])
