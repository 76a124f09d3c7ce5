# libbase also goes into backends and the SDK. libos is for the libraries and the command.
noinst_LTLIBRARIES += libbase.la libos.la
libbase_la_SOURCES = base/arena.c base/array.h base/disk_cache.c base/disk_cache.h base/fail.h base/geometry.c \
  base/integer.c base/number.c base/precision.c base/random.h base/recurrence.c base/recurrence.h base/rounding.c \
  base/rounding.h base/shape.c base/traits.c
libbase_la_LIBADD = -lm
libos_la_SOURCES = base/os/mutex.c base/os/mutex.h base/os/staged_file.c base/os/staged_file.h base/os/text.c \
  base/os/text.h
