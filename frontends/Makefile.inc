# The readers and writers are part of libgraft.so, so that a program needs one library.
READER_SOURCES = frontends/file.c frontends/file.h frontends/json/parser.c frontends/json/parser.h \
  frontends/json/reader.c frontends/json/writer.c frontends/load.c frontends/onnx/arguments.c \
  frontends/onnx/assemble.c frontends/onnx/attributes.c frontends/onnx/convert.h frontends/onnx/exact.c \
  frontends/onnx/external.c frontends/onnx/fold.c frontends/onnx/formulas.c frontends/onnx/functions.c \
  frontends/onnx/model.c frontends/onnx/model.h frontends/onnx/movement.c frontends/onnx/ops/arithmetic.c \
  frontends/onnx/ops/attention.c frontends/onnx/ops/custom.c frontends/onnx/ops/index.c frontends/onnx/ops/microsoft.c \
  frontends/onnx/ops/norm.c frontends/onnx/ops/pointwise.c frontends/onnx/ops/product.c frontends/onnx/ops/quantize.c \
  frontends/onnx/ops/reduction.c frontends/onnx/ops/resize.c frontends/onnx/ops/shape.c frontends/onnx/ops/window.c \
  frontends/onnx/ports.c frontends/onnx/read.h frontends/onnx/recognise.c frontends/onnx/scopes.c \
  frontends/onnx/support.c frontends/onnx/tensors.c frontends/onnx/trace.c frontends/onnx/trace.h \
  frontends/onnx/values.c frontends/onnx/wire.c frontends/onnx/wire.h

nodist_lib_libgraft_la_SOURCES = frontends/onnx/fields.pb-c.c frontends/onnx/fields.pb-c.h
BUILT_SOURCES = $(nodist_lib_libgraft_la_SOURCES)
CLEANFILES = $(nodist_lib_libgraft_la_SOURCES)
EXTRA_DIST += frontends/onnx/fields.proto
frontends/onnx/fields.pb-c.h: frontends/onnx/fields.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(top_srcdir) --c_out=. $(top_srcdir)/frontends/onnx/fields.proto
frontends/onnx/fields.pb-c.c: frontends/onnx/fields.pb-c.h
	@test -f $@ || { rm -f frontends/onnx/fields.pb-c.h && $(MAKE) frontends/onnx/fields.pb-c.h; }

lib_LTLIBRARIES += lib/libgraft-dnnl.la
pkgconfig_DATA += frontends/dnnl/graft-dnnl.pc
lib_libgraft_dnnl_la_SOURCES = frontends/dnnl/abi.h frontends/dnnl/allocator.c frontends/dnnl/bridge.h \
  frontends/dnnl/compiled.c frontends/dnnl/compiled.h frontends/dnnl/constant_cache.c frontends/dnnl/convert.c \
  frontends/dnnl/engine.c frontends/dnnl/execute.c frontends/dnnl/graph.c frontends/dnnl/handle.c \
  frontends/dnnl/libdnnl.c frontends/dnnl/logical_tensor.c frontends/dnnl/op.c frontends/dnnl/partition.c \
  frontends/dnnl/settings.c frontends/dnnl/stream.c frontends/dnnl/tensor.c frontends/dnnl/threadpool.cpp \
  frontends/dnnl/threadpool.h
lib_libgraft_dnnl_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENCL_CFLAGS)
if BUILD_GPU_OCL
lib_libgraft_dnnl_la_SOURCES += frontends/dnnl/ocl.c
lib_libgraft_dnnl_la_CPPFLAGS += -DHAS_OPENCL
endif
lib_libgraft_dnnl_la_LIBADD = libbase.la lib/libgraft.la -ldl
lib_libgraft_dnnl_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions -Wl,-rpath,'$$ORIGIN' \
  -Wl,--version-script,$(top_srcdir)/frontends/dnnl/exports.map
EXTRA_lib_libgraft_dnnl_la_DEPENDENCIES = frontends/dnnl/exports.map
EXTRA_DIST += frontends/dnnl/exports.map
# Linked as C: if it asked for the C++ library itself, preloading it would displace the newer one that oneDNN may bring.
lib_libgraft_dnnl_la_CXXFLAGS = $(AM_CXXFLAGS) -fno-exceptions -fno-rtti
lib_libgraft_dnnl_la_LINK = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CCLD) $(AM_CFLAGS) $(CFLAGS) \
  $(lib_libgraft_dnnl_la_LDFLAGS) $(LDFLAGS) -o $@
