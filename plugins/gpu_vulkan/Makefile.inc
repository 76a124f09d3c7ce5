VULKAN_GLSL = plugins/gpu_vulkan/shaders/kernel.comp plugins/gpu_vulkan/shaders/constants.glsl \
  plugins/gpu_vulkan/shaders/blocks.glsl plugins/gpu_vulkan/shaders/heads.glsl plugins/gpu_vulkan/shaders/narrow.glsl \
  plugins/gpu_vulkan/shaders/prelude.glsl
EXTRA_DIST += $(VULKAN_GLSL)
if BUILD_GPU_VULKAN
backend_LTLIBRARIES += gpu_vulkan.la
gpu_vulkan_la_SOURCES = plugins/gpu_vulkan/backend.c plugins/gpu_vulkan/device.c plugins/gpu_vulkan/features.c \
  plugins/gpu_vulkan/interop.c plugins/gpu_vulkan/memory.c plugins/gpu_vulkan/pipelines.c plugins/gpu_vulkan/queue.c \
  plugins/gpu_vulkan/record.c plugins/gpu_vulkan/spirv.c plugins/gpu_vulkan/vk.h
nodist_gpu_vulkan_la_SOURCES = plugins/gpu_vulkan/embedded.c
gpu_vulkan_la_CPPFLAGS = $(AM_CPPFLAGS) $(VULKAN_CFLAGS)
gpu_vulkan_la_LIBADD = libgpu.la libsdk.la $(VULKAN_LIBS)
gpu_vulkan_la_LDFLAGS = $(PLUGIN_LDFLAGS)

VULKAN_FAMILIES = align attention fold index lines map merge product recurrent rows vectors window winograd
VULKAN_SHADERS = $(VULKAN_FAMILIES:%=plugins/gpu_vulkan/%-basic.spv) $(VULKAN_FAMILIES:%=plugins/gpu_vulkan/%-extended.spv)
VULKAN_SHADERS += plugins/gpu_vulkan/dots-extended.spv
if HAVE_MATRIX_SHADERS
VULKAN_SHADERS += plugins/gpu_vulkan/bytes-extended.spv plugins/gpu_vulkan/halves-extended.spv \
  plugins/gpu_vulkan/heads-extended.spv
endif
COMPILE_SHADER = $(GLSLANG) --quiet --keep-uncalled --target-env vulkan1.1 -I. -I$(top_srcdir) -o $@
CLEANFILES += plugins/gpu_vulkan/embedded.c $(VULKAN_SHADERS)
plugins/gpu_vulkan/%-basic.spv: $(VULKAN_GLSL) $(GPU_ENUMS) $(GPU_KERNELS) config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(COMPILE_SHADER) -DFAMILY_$* $<
plugins/gpu_vulkan/%-extended.spv: $(VULKAN_GLSL) $(GPU_ENUMS) $(GPU_KERNELS) config.status
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(COMPILE_SHADER) -DFAMILY_$* -DEXTENDED $<
plugins/gpu_vulkan/embedded.c: sdk/embed.sh $(VULKAN_SHADERS)
	$(AM_V_GEN)$(SHELL) $^ >$@.part && mv $@.part $@
endif
