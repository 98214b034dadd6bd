have_rdmamsg_cpp = get_option('cpp').allowed()
if have_rdmamsg_cpp
  install_headers('rdmamsg.hpp')
  rdmamsg = declare_dependency(dependencies: rdmamsg, include_directories: include_directories('.'))
endif
meson.override_dependency('rdmamsg', rdmamsg)
if meson.is_subproject()
  subdir_done()
endif

jna_jar = '/usr/share/java/jna.jar'
wanted = get_option('java').require(import('fs').exists(jna_jar),
  error_message: 'the Java binding needs JNA, as ' + jna_jar)
javac = find_program('javac', required: wanted, native: true)
jar = find_program('jar', required: wanted, native: true)
have_rdmamsg_java = javac.found() and jar.found()
if have_rdmamsg_java
  build_jar = find_program('java/build-jar')
  rdmamsg_jar = custom_target('rdmamsg.jar',
    input: files('java/rdmamsg/Connection.java', 'java/rdmamsg/Handle.java',
      'java/rdmamsg/Library.java', 'java/rdmamsg/Listener.java', 'java/rdmamsg/Options.java',
      'java/rdmamsg/RdmaMsgException.java', 'java/rdmamsg/Transport.java'),
    output: 'rdmamsg.jar',
    command: [build_jar, '@OUTPUT@', jna_jar, '@INPUT@'],
    install: true,
    install_dir: get_option('datadir') / 'java')
endif

mcs = find_program('mcs', required: get_option('csharp'), native: true)
have_rdmamsg_csharp = mcs.found()
if have_rdmamsg_csharp
  rdmamsg_dll = custom_target('RdmaMsg.dll',
    input: 'RdmaMsg.cs',
    output: 'RdmaMsg.dll',
    command: [mcs, '-target:library', '-optimize', '-out:@OUTPUT@', '@INPUT@'],
    install: true,
    install_dir: 'lib/cli/RdmaMsg')
endif

man_pages += 'rdmamsg-bindings.7'
