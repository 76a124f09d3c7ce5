noinst_LTLIBRARIES += libbase.la
libbase_la_SOURCES = base/mutex.c base/mutex.h base/staged_file.c base/staged_file.h base/text.c base/text.h
