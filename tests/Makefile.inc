if HAVE_CHECK
check_PROGRAMS = tests/unit tests/reload tests/out_of_memory tests/carry
check_LTLIBRARIES = tests/libsupport.la
tests_libsupport_la_SOURCES = cli/conform/forms.c cli/conform/notation.c cli/conform/random.c cli/conform/sketch.c \
  cli/cost.c cli/random_data.c tests/support/compiled.c tests/support/compiled.h tests/support/layer.c \
  tests/support/layer.h tests/support/main.c tests/support/model.c tests/support/model.h tests/support/model_run.c \
  tests/support/pool.c tests/support/pool.h tests/support/test.c tests/support/test.h
tests_libsupport_la_CPPFLAGS = $(tests_unit_CPPFLAGS)
tests_unit_SOURCES = core/plan/placement.c core/support/cgroup.c tests/cli/command_test.c tests/core/allocator_test.c \
  tests/core/arena_test.cpp tests/core/cache_test.c tests/core/cgroup_test.c tests/core/concurrency_test.c \
  tests/core/device_test.c tests/core/execute_test.c tests/core/graph_test.c tests/core/json_test.c \
  tests/core/layout_test.c tests/core/partition_test.c tests/core/placement_test.c tests/core/pool_test.c \
  tests/core/program_test.c tests/core/registry_test.c tests/core/scale_test.c tests/core/trace_test.c \
  tests/frontends/dnnl_test.c tests/plugins/fusion_test.c tests/plugins/gradient_test.c tests/plugins/kernels_test.c \
  tests/plugins/random_graph_test.c tests/plugins/values_test.c tests/plugins/winograd_test.c \
  tests/sdk/schedule_test.c
tests_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) $(JANSSON_CFLAGS) $(TBB_CFLAGS) $(TEST_PATHS)
tests_unit_LDADD = tests/libsupport.la lib/libgraft.la lib/libgraft-dnnl.la libsdk.la $(CHECK_LIBS) $(TBB_LIBS)
tests_unit_LDFLAGS = -no-install
tests_reload_SOURCES = tests/install/reload.c
tests_reload_LDADD = -ldl
tests_out_of_memory_SOURCES = tests/core/out_of_memory.c
tests_out_of_memory_LDADD = lib/libgraft.la
tests_out_of_memory_LDFLAGS = -no-install
tests_carry_SOURCES = tests/onnx/carry.c
tests_carry_LDADD = lib/libgraft.la
tests_carry_LDFLAGS = -no-install

# Libtool builds a shared object only if it is given a place to install it.
check_LTLIBRARIES += tests/mock.la
tests_mock_la_SOURCES = tests/support/mock_backend.c
tests_mock_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere

# What `graft new-backend --device` writes, and the example of a backend's own ops.
check_LTLIBRARIES += tests/npu/my_backend.la tests/own/own_ops.la
tests_own_own_ops_la_SOURCES = examples/own_ops.c
tests_own_own_ops_la_LIBADD = libbase.la
tests_own_own_ops_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
tests_npu_my_backend_la_SOURCES = $(DEVICE_TEMPLATE)
tests_npu_my_backend_la_LIBADD = libsdk.la
tests_npu_my_backend_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere

# Those two and the plain template, each under another name, with faults around them.
check_LTLIBRARIES += tests/conform/faulty.la tests/conform/libdevice.la tests/conform/libown.la tests/conform/libplain.la
tests_conform_libdevice_la_SOURCES = $(DEVICE_TEMPLATE)
tests_conform_libdevice_la_CPPFLAGS = $(AM_CPPFLAGS) -Dgraft_backend_query=device_query
tests_conform_libown_la_SOURCES = examples/own_ops.c
tests_conform_libown_la_CPPFLAGS = $(AM_CPPFLAGS) -Dgraft_backend_query=own_query
tests_conform_libplain_la_SOURCES = cli/template/plain/backend.c
tests_conform_libplain_la_CPPFLAGS = $(AM_CPPFLAGS) -Dgraft_backend_query=plain_query
tests_conform_faulty_la_SOURCES = tests/conform/device_faults.c tests/conform/faults.h tests/conform/faulty.c \
  tests/conform/host_faults.c
tests_conform_faulty_la_LIBADD = tests/conform/libdevice.la tests/conform/libown.la tests/conform/libplain.la libsdk.la
tests_conform_faulty_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere

# The version gate, on the core's own objects.
check_PROGRAMS += tests/gate
tests_gate_SOURCES = tests/abi/gate_test.c
tests_gate_CPPFLAGS = $(tests_unit_CPPFLAGS)
tests_gate_LDADD = tests/libsupport.la libprogram.la libcore.la $(CHECK_LIBS) -lstdc++
tests_gate_LDFLAGS = -Wl,--wrap=schema_find,--wrap=dtype_since
check_LTLIBRARIES += tests/abi/frozen.la tests/abi/greedy.la
tests_abi_frozen_la_SOURCES = tests/abi/plugin.c
tests_abi_frozen_la_CPPFLAGS = -I$(top_srcdir)/tests/abi/1.0
tests_abi_frozen_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
tests_abi_greedy_la_SOURCES = tests/abi/greedy.c
tests_abi_greedy_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere

KERNEL_TESTS =
KERNEL_CHECKS = tests/kernels/buffers.c tests/kernels/check.h tests/kernels/conv.c tests/kernels/elementwise.c \
  tests/kernels/gemm.c tests/kernels/main.c tests/kernels/norm.c tests/kernels/post_ops.c tests/kernels/recurrent.c \
  tests/kernels/weight_only.c
tests_check_kernels_SOURCES = $(KERNEL_CHECKS)
tests_check_kernels_CFLAGS = $(AM_CFLAGS)
tests_check_kernels_LDADD =
if BUILD_CPU_NEON
KERNEL_TESTS += tests/check_kernels
tests_check_kernels_SOURCES += plugins/cpu_neon/levels.c
tests_check_kernels_LDADD += libneon.la libbase.la
endif
if BUILD_CPU_AVX
KERNEL_TESTS += tests/check_kernels
tests_check_kernels_SOURCES += plugins/cpu_avx/levels.c
tests_check_kernels_LDADD += libavx2.la libavx512.la libbase.la

if HAVE_SIMDE
KERNEL_TESTS += tests/emulated/check_kernels
tests_emulated_check_kernels_SOURCES = $(KERNEL_CHECKS) plugins/cpu_avx/levels.c
tests_emulated_check_kernels_CFLAGS = $(AM_CFLAGS) -DEMULATE_SIMD
tests_emulated_check_kernels_LDADD = libavx2.la tests/emulated/libkernels.la libbase.la
# cpu_avx once more, with its AVX-512 kernels on SIMDe.
check_LTLIBRARIES += tests/emulated/emulated.la tests/emulated/libkernels.la
tests_emulated_libkernels_la_SOURCES = $(X86_KERNELS) tests/plugins/avx512_emulation.h
tests_emulated_libkernels_la_CFLAGS = $(AM_CFLAGS) $(AVX2_OPTIONS) -DEMULATE_SIMD -DISA=avx512 \
  -DSIMD_HEADER=tests/plugins/avx512_emulation.h -Wno-psabi
tests_emulated_emulated_la_SOURCES = $(cpu_avx_la_SOURCES)
tests_emulated_emulated_la_CFLAGS = $(AM_CFLAGS) -DEMULATE_SIMD
tests_emulated_emulated_la_LIBADD = libcpu.la tests/emulated/libkernels.la libavx2.la libsdk.la
tests_emulated_emulated_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
endif
endif

if BUILD_GPU_OCL
if BUILD_GPU_VULKAN
check_PROGRAMS += tests/gpu_unit
tests_gpu_unit_SOURCES = tests/gpu/ocl_test.c tests/gpu/runtime_test.c tests/gpu/small_test.c tests/gpu/vulkan_test.c
tests_gpu_unit_CPPFLAGS = $(tests_unit_CPPFLAGS) $(OPENCL_CFLAGS) $(VULKAN_CFLAGS)
tests_gpu_unit_LDADD = $(tests_unit_LDADD) -ldl
tests_gpu_unit_LDFLAGS = -no-install -export-dynamic -Wl,--no-as-needed $(OPENCL_LIBS) $(VULKAN_LIBS)
endif
check_LTLIBRARIES += tests/gpu/libdnnl.la
tests_gpu_libdnnl_la_SOURCES = tests/gpu/mock_libdnnl.c
tests_gpu_libdnnl_la_LDFLAGS = -version-info 3 -rpath /nowhere
endif

check_PROGRAMS += $(KERNEL_TESTS)
C_TESTS = tests/unit tests/gate $(KERNEL_TESTS)
if CROSS_COMPILING
TESTS = tests/arm/arm_test.sh
else
TESTS = $(C_TESTS) $(SCRIPT_TESTS)
endif
TESTS_ENVIRONMENT = export prefix='$(prefix)' CC='$(CC)' CXX='$(CXX)' MAKE='$(MAKE)' SYCL_CXX='$(SYCL_CXX)' \
  STABLE_SDK='$(STABLE_SDK)';
else
check-local:
	@echo "The tests need Check (Debian: check). Install it, and configure again." && false
endif

TEST_PATHS = -DBUILD_DIR='"$(abs_top_builddir)"' -DSOURCE_DIR='"$(abs_top_srcdir)"'
SCRIPT_TESTS = tests/abi/abi_test.sh tests/conform/conform_test.sh tests/core/out_of_memory_test.sh \
  tests/corpus/corpus_test.sh tests/frontends/clients_test.sh tests/gpu/gpu_test.sh \
  tests/install/install_test.sh tests/lint/includes_test.sh tests/onnx/onnx_test.sh tests/torch/torch_test.sh
if BUILD_SYCL
SCRIPT_TESTS += tests/gpu/sycl_test.sh
endif
EXTRA_DIST += $(sort $(SCRIPT_TESTS) tests/gpu/sycl_test.sh)
EXTRA_DIST += tests/abi tests/arm tests/corpus/check.sh tests/frontends/clients tests/fuzz/run.sh \
  tests/gpu/sycl_client.cc tests/gpu/sycl_dnnl_client.cc tests/install/backends.sh tests/install/custom_op.py \
  tests/install/links.py tests/install/packages_test.sh tests/onnx tests/requirements.txt tests/support/script.sh tests/torch

.PHONY: check-c check-corpus check-packages
check-c: all
	$(MAKE) check TESTS='$(C_TESTS)'
check-corpus: all
	srcdir=$(top_srcdir) $(top_srcdir)/tests/corpus/check.sh '$(CORPUS)' $(GPUS)
check-packages:
	srcdir=$(top_srcdir) $(top_srcdir)/tests/install/packages_test.sh

EXTRA_PROGRAMS = tests/fuzz/program tests/fuzz/array
tests_fuzz_program_SOURCES = tests/fuzz/program.c
tests_fuzz_program_LDADD = lib/libgraft.la libbase.la
tests_fuzz_program_LDFLAGS = -no-install -Wc,-fsanitize=fuzzer
tests_fuzz_array_SOURCES = tests/fuzz/array.c cli/npy.c
tests_fuzz_array_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_fuzz_array_LDADD = $(tests_fuzz_program_LDADD)
tests_fuzz_array_LDFLAGS = $(tests_fuzz_program_LDFLAGS)

FUZZ_SECONDS = 60
FUZZ_READERS = onnx json npy
.PHONY: fuzz
fuzz:
	$(top_srcdir)/tests/fuzz/run.sh $(abs_top_srcdir) $(FUZZ_SECONDS) $(FUZZ_READERS)
