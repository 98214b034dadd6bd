executable('confined', 'confined.c', dependencies: [rig, verbs, dependency('threads')])
executable('starter', 'starter.c')
