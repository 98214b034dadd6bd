findings = declare_dependency(
  link_with: static_library('findings', 'advice.c', 'catalogue.c', 'finding.c', 'json.c', 'text.c',
    dependencies: host),
  dependencies: host)
