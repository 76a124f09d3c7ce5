noinst_LTLIBRARIES += libprogram.la
libprogram_la_SOURCES = program/binding.c program/binding.h program/carry.c program/context.c program/context.h \
  program/copy.c program/copy.h program/datum.c program/datum.h program/kv_cache.c program/kv_cache.h \
  program/outputs.c program/padding.c program/padding.h program/parts.c program/program.c program/program.h \
  program/results.c program/results.h program/run.c program/sequences.c program/source.c program/source.h \
  program/store.c program/symbolic.c program/symbolic.h program/variant.c
