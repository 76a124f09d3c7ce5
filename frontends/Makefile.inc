# The readers and writers are part of libgraft.so, so that a program needs one library.
READER_SOURCES = \
  frontends/file.c frontends/file.h frontends/json/parser.c frontends/json/parser.h frontends/json/reader.c \
  frontends/json/writer.c frontends/load.c frontends/onnx/model.c frontends/onnx/read.h frontends/region.c \
  frontends/region.h

lib_LTLIBRARIES += lib/libgraft-dnnl.la
pkgconfig_DATA += frontends/dnnl/graft-dnnl.pc
lib_libgraft_dnnl_la_SOURCES = \
  frontends/dnnl/abi.h frontends/dnnl/bridge.h frontends/dnnl/compiled.c frontends/dnnl/compiled.h \
  frontends/dnnl/constant_cache.c frontends/dnnl/convert.c frontends/dnnl/engine.c frontends/dnnl/execute.c \
  frontends/dnnl/graph.c frontends/dnnl/handle.c frontends/dnnl/logical_tensor.c frontends/dnnl/op.c \
  frontends/dnnl/partition.c frontends/dnnl/settings.c frontends/dnnl/stream.c frontends/dnnl/tensor.c \
  frontends/dnnl/threadpool.cpp frontends/dnnl/threadpool.h
lib_libgraft_dnnl_la_LIBADD = lib/libgraft.la
lib_libgraft_dnnl_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN'
# Linked as C: if it asked for the C++ library itself, preloading it would displace the newer one that oneDNN may bring.
lib_libgraft_dnnl_la_CXXFLAGS = $(AM_CXXFLAGS) -fno-exceptions -fno-rtti
lib_libgraft_dnnl_la_LINK = $(AM_V_CCLD)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CCLD) $(AM_CFLAGS) $(CFLAGS) \
  $(lib_libgraft_dnnl_la_LDFLAGS) $(LDFLAGS) -o $@
