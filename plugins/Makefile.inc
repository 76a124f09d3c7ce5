backend_LTLIBRARIES += fake.la reference.la
fake_la_SOURCES = plugins/fake/fake.c
fake_la_LDFLAGS = $(PLUGIN_LDFLAGS)
reference_la_SOURCES = plugins/reference/backend.c plugins/reference/dropout.c plugins/reference/execute.c \
  plugins/reference/index.c plugins/reference/integer.c plugins/reference/movement.c plugins/reference/noise.c \
  plugins/reference/norm.c plugins/reference/partition.c plugins/reference/pointwise.c plugins/reference/pooling.c \
  plugins/reference/product.c plugins/reference/quantize.c plugins/reference/recurrent.c plugins/reference/reduction.c \
  plugins/reference/reference.h
reference_la_CFLAGS = $(AM_CFLAGS) -ftree-vectorize
reference_la_LIBADD = libbase.la
reference_la_LDFLAGS = $(PLUGIN_LDFLAGS)

include plugins/cpu/Makefile.inc
include plugins/cpu_avx/Makefile.inc
include plugins/cpu_neon/Makefile.inc
include plugins/gpu_ocl/Makefile.inc
include plugins/gpu_vulkan/Makefile.inc
