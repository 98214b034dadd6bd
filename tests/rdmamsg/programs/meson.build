executable('msg_scenario', 'scenario.c', 'transfers.c', 'flow.c', 'failures.c', 'processes.c',
  'sharing.c', dependencies: [rdmamsg, rdmamsg_cm, dependency('threads')])
shared_module('ipoib_stand_in', 'ipoib_stand_in.c',
  dependencies: [rdmamsg_verbs, rdmamsg_cm, dependency('dl')])
