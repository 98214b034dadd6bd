vendor_libraries = [dependency('libmlx5'), dependency('libefa')]
executable('mlx5_behaviour', 'behaviour.c', 'mlx5_behaviour.c', 'devx_behaviour.c',
  dependencies: [rig, verbs, vendor_libraries])
executable('efa_behaviour', 'behaviour.c', 'efa_behaviour.c',
  dependencies: [rig, verbs, vendor_libraries])
