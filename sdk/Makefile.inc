noinst_LTLIBRARIES += libsdk.la
libsdk_la_SOURCES = \
  sdk/geometry.c sdk/geometry.h sdk/number.c sdk/number.h sdk/shape.c sdk/shape.h
libsdk_la_LIBADD = -lm
