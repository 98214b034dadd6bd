executable('faults', 'faults.c', dependencies: [verbs, rdmacm])
executable('field', 'field.c', 'field_buffers.c', 'field_lifetimes.c', 'field_pages.c',
  dependencies: [rig, verbs, rdmacm, dependency('threads')])
