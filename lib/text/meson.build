text = declare_dependency(
  link_with: static_library('text', 'buf.c', 'digits.c', 'escape.c', 'json.c', 'message.c',
    'terminal.c', 'units.c',
    dependencies: base,
    gnu_symbol_visibility: 'hidden'),
  dependencies: base)
