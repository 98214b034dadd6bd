executable('witness', 'witness.c', dependencies: [rig, verbs])
