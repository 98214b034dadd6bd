base = declare_dependency(
  link_with: static_library('base', 'histogram.c', 'map.c', 'memory.c', 'output_file.c',
    gnu_symbol_visibility: 'hidden'),
  include_directories: lib_include)
