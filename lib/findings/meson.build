findings = declare_dependency(
  link_with: static_library('findings', 'catalogue.c', 'finding.c', 'json.c', 'text.c',
    dependencies: text),
  dependencies: text)
