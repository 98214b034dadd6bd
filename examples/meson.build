if not have_rdmamsg
  subdir_done()
endif

foreach name : ['echo_client', 'echo_server', 'poll_server', 'roll_call', 'shared_memory']
  executable(name, name + '.c', dependencies: rdmamsg)
endforeach

if have_rdmamsg_cpp and add_languages('cpp', required: false, native: false)
  executable('echo_cpp', 'echo.cpp', dependencies: rdmamsg, override_options: 'cpp_std=c++2a')
endif
if have_rdmamsg_java
  custom_target(input: 'Echo.java', output: 'echo.jar', depends: rdmamsg_jar,
    command: [build_jar, '@OUTPUT@', rdmamsg_jar.full_path(), '@INPUT@'],
    build_by_default: true)
endif
if have_rdmamsg_csharp
  custom_target(input: 'Echo.cs', output: 'Echo.exe', depends: rdmamsg_dll,
    command: [mcs, '-r:' + rdmamsg_dll.full_path(), '-out:@OUTPUT@', '@INPUT@'],
    build_by_default: true)
endif
