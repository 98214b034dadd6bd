if not have_rdmadoctor
  subdir_done()
endif

# It is also preloaded into programs that have no sanitizer.
shared_library('faulty_verbs', 'faulty_verbs.c', dependencies: [doctor_verbs, dependency('dl')],
  override_options: ['b_sanitize=none'])

# The same calls, from a library with NCCL's name, with UCX's, and from the program itself.
foreach name : ['nccl-like', 'uct_like']
  executable('user_of_' + name, 'library_user.c',
    link_with: shared_library(name, 'like_nccl.c', dependencies: doctor_verbs))
endforeach
executable('user_of_none', 'library_user.c', 'like_nccl.c', dependencies: doctor_verbs)
