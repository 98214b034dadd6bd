text_sources = files(
  'buf.c', 'digits.c', 'escape.c', 'json.c', 'message.c', 'terminal.c', 'units.c')
text = declare_dependency(
  link_with: static_library('text', text_sources,
    dependencies: base,
    gnu_symbol_visibility: 'hidden'),
  dependencies: base)
