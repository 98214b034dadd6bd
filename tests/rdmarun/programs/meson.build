executable('careless_sender', 'careless_sender.c', override_options: 'b_sanitize=none')
executable('careless_sender_static', 'careless_sender.c', link_args: '-static',
  override_options: 'b_sanitize=none')
executable('unaware_of_tracer', 'unaware_of_tracer.c', override_options: 'b_sanitize=none')
