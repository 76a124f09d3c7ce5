# The ONNX reader is part of libgraft.so, so that a program needs one library.
lib_LTLIBRARIES += lib/libgraft.la
pkgconfig_DATA += frontends/graft.pc
lib_libgraft_la_SOURCES = frontends/file/whole_file.c frontends/file/whole_file.h frontends/load.c \
  frontends/onnx/check/attributes.c frontends/onnx/check/catalog.c frontends/onnx/check/check.h \
  frontends/onnx/check/support.c frontends/onnx/check/types.c frontends/onnx/interpret/control.c \
  frontends/onnx/interpret/interpret.h frontends/onnx/interpret/origins.c frontends/onnx/interpret/random.c \
  frontends/onnx/interpret/run.c frontends/onnx/interpret/script.c frontends/onnx/interpret/selection.c \
  frontends/onnx/interpret/sequence.c frontends/onnx/interpret/tensors.c frontends/onnx/load/external.c \
  frontends/onnx/load/functions.c frontends/onnx/load/model.h frontends/onnx/load/ports.c frontends/onnx/load/scopes.c \
  frontends/onnx/load/tensors.c frontends/onnx/load/wire.c frontends/onnx/load/wire.h frontends/onnx/ops/activation.c \
  frontends/onnx/ops/arithmetic.c frontends/onnx/ops/attention.c frontends/onnx/ops/custom.c \
  frontends/onnx/ops/fourier.c frontends/onnx/ops/heads.c frontends/onnx/ops/heads.h frontends/onnx/ops/index.c \
  frontends/onnx/ops/loss.c frontends/onnx/ops/microsoft.c frontends/onnx/ops/microsoft_attention.c \
  frontends/onnx/ops/microsoft_multi_head.c frontends/onnx/ops/microsoft_quantized.c \
  frontends/onnx/ops/microsoft_weights.c frontends/onnx/ops/norm.c frontends/onnx/ops/ops.h frontends/onnx/ops/pad.c \
  frontends/onnx/ops/pointwise.c frontends/onnx/ops/pooling.c frontends/onnx/ops/product.c \
  frontends/onnx/ops/quantize.c frontends/onnx/ops/recurrent.c frontends/onnx/ops/reduction.c \
  frontends/onnx/ops/resize.c frontends/onnx/ops/sampling.c frontends/onnx/ops/shape.c \
  frontends/onnx/ops/transcendental.c frontends/onnx/ops/window.c frontends/onnx/ops/window.h frontends/onnx/read.c \
  frontends/onnx/read.h frontends/onnx/translate/arguments.c frontends/onnx/translate/assemble.c \
  frontends/onnx/translate/cache.c frontends/onnx/translate/convert.h frontends/onnx/translate/dims.c \
  frontends/onnx/translate/dims.h frontends/onnx/translate/exact.c frontends/onnx/translate/fold.c \
  frontends/onnx/translate/formulas.c frontends/onnx/translate/grouping.c frontends/onnx/translate/movement.c \
  frontends/onnx/translate/padding.c frontends/onnx/translate/picking.c frontends/onnx/translate/recognise.c \
  frontends/onnx/translate/reshape.c frontends/onnx/translate/size_rules.c frontends/onnx/translate/sizes.c \
  frontends/onnx/translate/symbols.c frontends/onnx/translate/translate.c frontends/onnx/translate/translate.h \
  frontends/onnx/translate/values.c
lib_libgraft_la_CPPFLAGS = $(AM_CPPFLAGS) $(PROTOBUF_C_CFLAGS)
lib_libgraft_la_LIBADD = libprogram.la libcore.la $(PROTOBUF_C_LIBS)
# Backends and worker threads outlive any dlclose(), so the library has to as well.
lib_libgraft_la_LDFLAGS = -version-info 1:0:1 -Wl,-z,nodelete -Wl,--version-script,$(top_srcdir)/frontends/exports.map
EXTRA_lib_libgraft_la_DEPENDENCIES = frontends/exports.map
# No such file exists: it makes Automake link as C++, which the core's threads need.
nodist_EXTRA_lib_libgraft_la_SOURCES = frontends/none.cpp
EXTRA_DIST += frontends/exports.map

nodist_lib_libgraft_la_SOURCES = frontends/onnx/load/schema.pb-c.c frontends/onnx/load/schema.pb-c.h
BUILT_SOURCES = $(nodist_lib_libgraft_la_SOURCES)
CLEANFILES = $(nodist_lib_libgraft_la_SOURCES)
EXTRA_DIST += frontends/onnx/load/schema.proto
frontends/onnx/load/schema.pb-c.h: frontends/onnx/load/schema.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(top_srcdir) --c_out=. $(top_srcdir)/frontends/onnx/load/schema.proto
frontends/onnx/load/schema.pb-c.c: frontends/onnx/load/schema.pb-c.h
	@test -f $@ || { rm -f frontends/onnx/load/schema.pb-c.h && $(MAKE) frontends/onnx/load/schema.pb-c.h; }

lib_LTLIBRARIES += lib/libgraft-dnnl.la
pkgconfig_DATA += frontends/dnnl/graft-dnnl.pc
lib_libgraft_dnnl_la_SOURCES = frontends/dnnl/abi.h frontends/dnnl/allocator.c frontends/dnnl/bridge.h \
  frontends/dnnl/compiled.c frontends/dnnl/compiled.h frontends/dnnl/constant_cache.c frontends/dnnl/convert.c \
  frontends/dnnl/engine.c frontends/dnnl/execute.c frontends/dnnl/graph.c frontends/dnnl/handle.c \
  frontends/dnnl/libdnnl.c frontends/dnnl/logical_tensor.c frontends/dnnl/op.c frontends/dnnl/partition.c \
  frontends/dnnl/settings.c frontends/dnnl/stream.c frontends/dnnl/sycl_interop.c frontends/dnnl/sycl_module.h \
  frontends/dnnl/tensor.c frontends/dnnl/threadpool.cpp frontends/dnnl/threadpool.h
lib_libgraft_dnnl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
if BUILD_GPU_OCL
lib_libgraft_dnnl_la_SOURCES += frontends/dnnl/ocl_interop.c
lib_libgraft_dnnl_la_CPPFLAGS += -DHAS_OPENCL
endif
lib_libgraft_dnnl_la_LIBADD = libos.la lib/libgraft.la -ldl
lib_libgraft_dnnl_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script,$(top_srcdir)/frontends/dnnl/exports.map
EXTRA_lib_libgraft_dnnl_la_DEPENDENCIES = frontends/dnnl/exports.map
EXTRA_DIST += frontends/dnnl/exports.map
# Linked as C: if it asked for the C++ library itself, preloading it would displace the newer one that oneDNN may bring.
lib_libgraft_dnnl_la_CXXFLAGS = $(AM_CXXFLAGS) -fno-exceptions -fno-rtti
lib_libgraft_dnnl_la_LINK = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CCLD) $(AM_CFLAGS) $(CFLAGS) \
  $(lib_libgraft_dnnl_la_LDFLAGS) $(LDFLAGS) -o $@

# The drop-in loads this from its own folder. Libtool knows only one C++ compiler, and CXXFLAGS are that one's.
EXTRA_DIST += frontends/dnnl/sycl_module.cc
if BUILD_SYCL
sycl_execdir = $(libdir)
sycl_exec_DATA = lib/.libs/libgraft-dnnl-sycl.so
CLEANFILES += $(sycl_exec_DATA)
lib/.libs/libgraft-dnnl-sycl.so: frontends/dnnl/sycl_module.cc frontends/dnnl/sycl_module.h $(pkginclude_HEADERS) \
  lib/libgraft.la
	$(AM_V_GEN)$(SYCL_CXX) -fsycl -std=c++17 -O2 -fPIC -shared $(AM_CPPFLAGS) $(OPENCL_CFLAGS) $(GRAFT_FLAGS) \
	  $(top_srcdir)/frontends/dnnl/sycl_module.cc -Llib/.libs -lgraft $(OPENCL_LIBS) -o $@
endif

lib_LTLIBRARIES += lib/libgraft-ort.la
lib_libgraft_ort_la_SOURCES = frontends/ort/abi.h frontends/ort/capability.c frontends/ort/factory.c \
  frontends/ort/fused.c frontends/ort/host.c frontends/ort/host.h frontends/ort/provider.h frontends/ort/subgraph.c \
  frontends/ort/threads.c
nodist_lib_libgraft_ort_la_SOURCES = $(nodist_lib_libgraft_la_SOURCES)
lib_libgraft_ort_la_CPPFLAGS = $(AM_CPPFLAGS) $(PROTOBUF_C_CFLAGS)
lib_libgraft_ort_la_LIBADD = libbase.la libos.la lib/libgraft.la $(PROTOBUF_C_LIBS)
lib_libgraft_ort_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script,$(top_srcdir)/frontends/ort/exports.map
EXTRA_lib_libgraft_ort_la_DEPENDENCIES = frontends/ort/exports.map
EXTRA_DIST += frontends/ort/exports.map
