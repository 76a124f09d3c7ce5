EXTRA_DIST += plugins/gpu_ocl/prelude.cl
if BUILD_GPU_OCL
backend_LTLIBRARIES += gpu_ocl.la
gpu_ocl_la_SOURCES = plugins/gpu_ocl/backend.c plugins/gpu_ocl/interop.c plugins/gpu_ocl/kernels.c \
  plugins/gpu_ocl/memory.c plugins/gpu_ocl/ocl.h plugins/gpu_ocl/queue.c
nodist_gpu_ocl_la_SOURCES = plugins/gpu_ocl/embedded.c
gpu_ocl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
gpu_ocl_la_LIBADD = libgpu.la libsdk.la $(OPENCL_LIBS)
gpu_ocl_la_LDFLAGS = $(PLUGIN_LDFLAGS)
CLEANFILES += plugins/gpu_ocl/embedded.c
plugins/gpu_ocl/embedded.c: sdk/embed.sh plugins/gpu_ocl/prelude.cl $(GPU_ENUMS) $(GPU_KERNELS)
	$(AM_V_GEN)$(MKDIR_P) plugins/gpu_ocl && $(SHELL) $^ >$@.part && mv $@.part $@
endif
