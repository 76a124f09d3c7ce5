# The kernels read constants at any address, as x86 allows.
AVX2_OPTIONS = -mavx2 -mfma -mf16c -fno-sanitize=alignment
AVX2_CFLAGS = $(AVX2_OPTIONS) -DISA=avx2 -DSIMD_HEADER=avx2.h
AVX512_CFLAGS = $(AVX2_OPTIONS) -mavx512f -mavx512vl -mavx512bw -mavx512dq -DISA=avx512 -DSIMD_HEADER=avx512.h
X86_KERNELS = $(CPU_KERNELS) plugins/cpu/gemm/narrow_kernel.c plugins/cpu/simd/avx2.h plugins/cpu/simd/avx512.h \
  plugins/cpu/simd/x86_groups.h

# Only the kernels get these flags, so that the rest loads and runs on any x86-64 processor.
if BUILD_CPU_AVX
noinst_LTLIBRARIES += libavx2.la libavx512.la
libavx2_la_SOURCES = $(X86_KERNELS)
libavx2_la_CFLAGS = $(AM_CFLAGS) $(AVX2_CFLAGS)
libavx512_la_SOURCES = $(X86_KERNELS)
libavx512_la_CFLAGS = $(AM_CFLAGS) $(AVX512_CFLAGS)

backend_LTLIBRARIES += cpu_avx.la
cpu_avx_la_SOURCES = plugins/cpu/entry.c plugins/cpu_avx/levels.c
cpu_avx_la_LIBADD = libcpu.la libavx2.la libavx512.la libsdk.la
cpu_avx_la_LDFLAGS = $(PLUGIN_LDFLAGS)
endif
