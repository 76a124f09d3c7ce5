noinst_LTLIBRARIES += libsdk.la
libsdk_la_SOURCES = \
  sdk/chain.c sdk/chain.h sdk/emit.c sdk/fuse.c sdk/geometry.c sdk/geometry.h sdk/integer.c sdk/integer.h sdk/ir.c \
  sdk/ir.h sdk/lower.h sdk/lower/gradient.c sdk/lower/integer.c sdk/lower/lower.c sdk/lower/movement.c \
  sdk/lower/norm.c sdk/lower/pointwise.c sdk/lower/product.c sdk/lower/quantize.c sdk/lower/reduction.c \
  sdk/lower/rules.h sdk/memory.c sdk/number.c sdk/number.h sdk/pool.c sdk/pool.h sdk/precision.c sdk/precision.h \
  sdk/schedule.h sdk/shape.c sdk/shape.h
libsdk_la_LIBADD = -lm
