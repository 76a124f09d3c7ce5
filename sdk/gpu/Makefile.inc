noinst_LTLIBRARIES += libgpu.la
libgpu_la_SOURCES = sdk/gpu/builder.h sdk/gpu/chains.c sdk/gpu/device.c sdk/gpu/execute.c sdk/gpu/launch_chain.c \
  sdk/gpu/launch_list.c sdk/gpu/launch_spec.c sdk/gpu/memory.c sdk/gpu/pass/compile.c sdk/gpu/pass/pass.h \
  sdk/gpu/pass/register.c sdk/gpu/pass/tune.c sdk/gpu/steps/align.c sdk/gpu/steps/attention.c sdk/gpu/steps/fold.c \
  sdk/gpu/steps/index.c sdk/gpu/steps/lines.c sdk/gpu/steps/map.c sdk/gpu/steps/narrow.c \
  sdk/gpu/steps/product.c sdk/gpu/steps/recurrent.c sdk/gpu/steps/steps.h sdk/gpu/steps/window.c \
  sdk/gpu/steps/winograd.c sdk/gpu/tiles.c
GPU_KERNELS = sdk/gpu/kernels/align.cl sdk/gpu/kernels/attention.cl sdk/gpu/kernels/chain.cl sdk/gpu/kernels/fold.cl \
  sdk/gpu/kernels/functions.cl sdk/gpu/kernels/index.cl sdk/gpu/kernels/integers.cl sdk/gpu/kernels/layout.h \
  sdk/gpu/kernels/lines.cl sdk/gpu/kernels/map.cl sdk/gpu/kernels/merge.cl sdk/gpu/kernels/numbers.cl \
  sdk/gpu/kernels/operands.cl sdk/gpu/kernels/operations.cl sdk/gpu/kernels/product.cl sdk/gpu/kernels/recurrent.cl \
  sdk/gpu/kernels/rows.cl sdk/gpu/kernels/runs.cl sdk/gpu/kernels/tiles.cl sdk/gpu/kernels/vectors.cl \
  sdk/gpu/kernels/window.cl sdk/gpu/kernels/winograd.cl
EXTRA_DIST += sdk/gpu/enums.awk
GPU_ENUMS = sdk/gpu/enums.h
CLEANFILES += $(GPU_ENUMS)
$(GPU_ENUMS): sdk/gpu/enums.awk include/graft/graft.h sdk/ir/chain.h base/integer.h sdk/ir/ir.h
	$(AM_V_GEN)$(MKDIR_P) sdk/gpu && $(AWK) -f $^ >$@.part && mv $@.part $@
