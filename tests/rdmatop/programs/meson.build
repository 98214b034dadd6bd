if verbs.found()
  executable('res_holder', 'res_holder.c', dependencies: [verbs, dependency('threads')])
endif
executable('scribble', 'scribble.c')
if libmnl.found()
  shared_module('as_adapter', 'as_adapter.c', dependencies: [libmnl, dependency('dl')])
endif
