tracer_sources += files('tap.c')
if wire.found() and capfile.found()
  tracer_sources += files('capture.c', 'comments.c', 'output.c', 'story.c', 'tie.c')
  tracer_dependencies += [wire, capfile]
else
  tracer_sources += files('absent.c')
endif
