# The kernels are built by each plugin, once for each of its instruction sets.
CPU_KERNELS = plugins/cpu/conv/running_kernel.c plugins/cpu/conv/slide_kernel.c plugins/cpu/conv/window_kernel.c \
  plugins/cpu/conv/winograd_kernel.c plugins/cpu/elementwise/chain_kernel.c plugins/cpu/elementwise/epilogue_kernel.c \
  plugins/cpu/elementwise/epilogue_kernel.h plugins/cpu/elementwise/integers_kernel.c \
  plugins/cpu/elementwise/philox_kernel.h plugins/cpu/elementwise/transfer_kernel.c \
  plugins/cpu/elementwise/transfer_kernel.h plugins/cpu/gemm/blocks_kernel.c plugins/cpu/gemm/blockwise_kernel.c \
  plugins/cpu/gemm/blockwise_kernel.h plugins/cpu/gemm/dot_kernel.c plugins/cpu/gemm/gemm_kernel.c \
  plugins/cpu/gemm/pack_kernel.c plugins/cpu/gemm/skinny_kernel.c plugins/cpu/gemm/tile_kernel.h \
  plugins/cpu/gemm/weight_only_kernel.c plugins/cpu/norm/columns_kernel.c plugins/cpu/norm/norm_kernel.c \
  plugins/cpu/norm/reduce_kernel.c plugins/cpu/norm/row_kernel.h plugins/cpu/norm/softmax_kernel.c \
  plugins/cpu/recurrent/cell_kernel.c plugins/cpu/simd/convert.h plugins/cpu/simd/functions.h \
  plugins/cpu/simd/vector.h plugins/cpu/table_kernel.c

if BUILD_CPU
noinst_LTLIBRARIES += libcpu.la
libcpu_la_SOURCES = plugins/cpu/attention/attention.c plugins/cpu/attention/attention.h plugins/cpu/attention/decode.c \
  plugins/cpu/attention/masks.c plugins/cpu/backend.c plugins/cpu/backend.h plugins/cpu/compile.c \
  plugins/cpu/conv/align.c plugins/cpu/conv/banded.c plugins/cpu/conv/conv.c plugins/cpu/conv/conv.h \
  plugins/cpu/conv/kernels.h plugins/cpu/conv/running.c plugins/cpu/conv/slide.c plugins/cpu/conv/slide.h \
  plugins/cpu/conv/window.c plugins/cpu/conv/winograd.c plugins/cpu/conv/winograd.h plugins/cpu/conv/winograd_guard.c \
  plugins/cpu/elementwise/chain_loop.c plugins/cpu/elementwise/dense.c plugins/cpu/elementwise/elementwise.h \
  plugins/cpu/elementwise/epilogue.c plugins/cpu/elementwise/integers.c plugins/cpu/elementwise/kernels.h \
  plugins/cpu/elementwise/map.c plugins/cpu/elementwise/shuffle.c plugins/cpu/gemm/blocks.c plugins/cpu/gemm/gemm.h \
  plugins/cpu/gemm/kernels.h plugins/cpu/gemm/matmul.c plugins/cpu/gemm/opaque.c plugins/cpu/gemm/opaque.h \
  plugins/cpu/gemm/plan.c plugins/cpu/gemm/repacking.c plugins/cpu/gemm/repacking.h plugins/cpu/gemm/run.c \
  plugins/cpu/gemm/split.c plugins/cpu/gemm/step.c plugins/cpu/gemm/stream.c plugins/cpu/gemm/taps.c \
  plugins/cpu/gemm/taps.h plugins/cpu/gemm/weight_only.c plugins/cpu/gemm/weight_only.h \
  plugins/cpu/gemm/weight_only_plan.c plugins/cpu/move/concat.c plugins/cpu/move/gather.c plugins/cpu/move/lines.c \
  plugins/cpu/move/move.h plugins/cpu/move/scatter.c plugins/cpu/norm/columns.c plugins/cpu/norm/gradient.c \
  plugins/cpu/norm/kernels.h plugins/cpu/norm/norm.h plugins/cpu/norm/reduce.c plugins/cpu/norm/rows.c \
  plugins/cpu/recurrent/kernels.h plugins/cpu/recurrent/recurrent.c plugins/cpu/recurrent/recurrent.h \
  plugins/cpu/runtime/builder.c plugins/cpu/runtime/executable.h plugins/cpu/runtime/execute.c \
  plugins/cpu/runtime/processor.h plugins/cpu/runtime/worker.h
endif
