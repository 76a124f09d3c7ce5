CPU_AVX_SOURCES = \
  plugins/cpu_avx/backend.c plugins/cpu_avx/compile.c plugins/cpu_avx/executable.h plugins/cpu_avx/execute.c \
  plugins/cpu_avx/kernels.h plugins/cpu_avx/opaque.c plugins/cpu_avx/processor.h plugins/cpu_avx/steps/attention.c \
  plugins/cpu_avx/steps/columns.c plugins/cpu_avx/steps/conv.c plugins/cpu_avx/steps/epilogue.c \
  plugins/cpu_avx/steps/exact.c plugins/cpu_avx/steps/gemm.h plugins/cpu_avx/steps/gemm_plan.c \
  plugins/cpu_avx/steps/gemm_run.c plugins/cpu_avx/steps/gemm_split.c plugins/cpu_avx/steps/gemm_step.c \
  plugins/cpu_avx/steps/gemm_stream.c plugins/cpu_avx/steps/shuffle.c plugins/cpu_avx/steps/banded.c \
  plugins/cpu_avx/steps/slide.c plugins/cpu_avx/steps/slide.h \
  plugins/cpu_avx/steps/map.c plugins/cpu_avx/steps/masks.c plugins/cpu_avx/steps/matmul.c \
  plugins/cpu_avx/steps/norm_gradient.c plugins/cpu_avx/steps/program.c \
  plugins/cpu_avx/steps/quantized.c plugins/cpu_avx/steps/reduce.c plugins/cpu_avx/steps/repacking.c \
  plugins/cpu_avx/steps/rows.c plugins/cpu_avx/steps/steps.h plugins/cpu_avx/steps/taps.c \
  plugins/cpu_avx/steps/window.c plugins/cpu_avx/steps/winograd.c \
  plugins/cpu_avx/steps/winograd.h plugins/cpu_avx/steps/winograd_guard.c
CPU_AVX_KERNELS = \
  plugins/cpu_avx/kernels/chain.c plugins/cpu_avx/kernels/columns.c plugins/cpu_avx/kernels/convert.h \
  plugins/cpu_avx/kernels/finish.c plugins/cpu_avx/kernels/functions.h plugins/cpu_avx/kernels/integers.c \
  plugins/cpu_avx/kernels/pack.c plugins/cpu_avx/kernels/philox.h plugins/cpu_avx/kernels/product.c \
  plugins/cpu_avx/kernels/quantized.c plugins/cpu_avx/kernels/rows.c plugins/cpu_avx/kernels/skinny.c \
  plugins/cpu_avx/kernels/table.c plugins/cpu_avx/kernels/transfer.c plugins/cpu_avx/kernels/transfer.h \
  plugins/cpu_avx/kernels/vector.h plugins/cpu_avx/kernels/vector_avx2.h plugins/cpu_avx/kernels/vector_avx512.h \
  plugins/cpu_avx/kernels/slide.c plugins/cpu_avx/kernels/window.c plugins/cpu_avx/kernels/winograd.c
# The kernels read constants at any address, as x86 allows.
AVX2_CFLAGS = -mavx2 -mfma -mf16c -fno-sanitize=alignment
AVX512_CFLAGS = $(AVX2_CFLAGS) -mavx512f -mavx512vl -mavx512bw -mavx512dq

# Only the kernels get these flags, so that the rest loads and runs on any x86-64 processor.
if BUILD_CPU_AVX
noinst_LTLIBRARIES += libsteps.la libavx2.la libavx512.la
libsteps_la_SOURCES = $(CPU_AVX_SOURCES)
libavx2_la_SOURCES = $(CPU_AVX_KERNELS)
libavx2_la_CFLAGS = $(AM_CFLAGS) $(AVX2_CFLAGS)
libavx512_la_SOURCES = $(CPU_AVX_KERNELS)
libavx512_la_CFLAGS = $(AM_CFLAGS) $(AVX512_CFLAGS)

backend_LTLIBRARIES += cpu_avx.la
cpu_avx_la_SOURCES = plugins/cpu_avx/processor.c
cpu_avx_la_LIBADD = libsteps.la libavx2.la libavx512.la libsdk.la
cpu_avx_la_LDFLAGS = $(PLUGIN_LDFLAGS)
endif
