noinst_PROGRAMS = examples/generate
examples_generate_SOURCES = examples/generate.c
examples_generate_LDADD = lib/libgraft.la

if BUILD_GPU_VULKAN
noinst_PROGRAMS += examples/vulkan_interop
examples_vulkan_interop_SOURCES = examples/vulkan_interop.c
examples_vulkan_interop_CPPFLAGS = $(AM_CPPFLAGS) $(VULKAN_CFLAGS)
examples_vulkan_interop_LDADD = lib/libgraft.la $(VULKAN_LIBS)
noinst_DATA = examples/ramp.spv
CLEANFILES += examples/ramp.spv
examples/ramp.spv: examples/ramp.comp
	$(AM_V_GEN)$(MKDIR_P) examples && $(COMPILE_SHADER) $<
endif
