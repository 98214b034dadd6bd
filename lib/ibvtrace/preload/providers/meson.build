provider_sources = files('efa.c', 'expose.c', 'others.c',
  'mlx5/builders.c', 'mlx5/calls.c',
  'verbs/builders.c', 'verbs/poll.c', 'verbs/post.c')
