# The kernels read constants at any address. A schedule before the registers are allotted would spill the tiles.
NEON_CFLAGS = -fno-sanitize=alignment -DISA=neon -DSIMD_HEADER=neon.h

if BUILD_CPU_NEON
noinst_LTLIBRARIES += libneon.la
libneon_la_SOURCES = $(CPU_KERNELS) plugins/cpu/simd/neon.h plugins/cpu_neon/int4_kernel.c \
  plugins/cpu_neon/matrix_kernel.c
libneon_la_CFLAGS = $(AM_CFLAGS) $(NEON_CFLAGS) $(NO_EARLY_SCHEDULE)

backend_LTLIBRARIES += cpu_neon.la
cpu_neon_la_SOURCES = plugins/cpu/entry.c plugins/cpu_neon/kernels.h plugins/cpu_neon/levels.c
cpu_neon_la_LIBADD = libcpu.la libneon.la libsdk.la
cpu_neon_la_LDFLAGS = $(PLUGIN_LDFLAGS)
endif
