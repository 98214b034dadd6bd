provider_sources = files('efa.c', 'expose.c', 'others.c',
  'mlx5/builders.c', 'mlx5/calls.c', 'mlx5/create.c', 'mlx5/devx.c', 'mlx5/rings.c',
  'mlx5/transitions.c',
  'verbs/builders.c', 'verbs/poll.c', 'verbs/post.c',
  '../direct/calls.c', '../direct/queues.c', '../direct/ucx.c', '../../direct_ring.c')
