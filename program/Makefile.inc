noinst_LTLIBRARIES += libprogram.la
libprogram_la_SOURCES = program/binding.c program/binding.h program/context.c program/program.c program/program.h \
  program/results.c program/results.h program/source.c program/source.h program/variant.c
