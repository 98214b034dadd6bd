check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

if have_records
  subdir('rig')
  subdir('standin')
endif
subdir('unit')
if have_ibvtrace
  subdir('report/programs')
  subdir('faults/programs')
  subdir('rules/programs')
  subdir('tracer/programs')
  subdir('recorder/programs')
  subdir('direct/programs')
  subdir('job/programs')
  subdir('inject/programs')
  subdir('lab/programs')
endif
if have_rdmatop
  subdir('rdmatop/programs')
endif
if have_rdmadump
  subdir('rdmadump/programs')
endif
subdir('rdmadoctor/programs')
if have_rdmarun
  subdir('rdmarun/programs')
endif
if have_rdmamsg
  subdir('rdmamsg/programs')
endif
if have_ibvtrace and have_lttng
  subdir('recording/programs')
endif
if have_ebpf and have_records
  subdir('kernel/programs')
endif
if get_option('fuzz')
  subdir('fuzz')
endif
