lib_LTLIBRARIES += lib/libgraft-dnnl.la
pkgconfig_DATA += frontends/dnnl/graft-dnnl.pc
lib_libgraft_dnnl_la_SOURCES = \
  frontends/dnnl/abi.h frontends/dnnl/bridge.h frontends/dnnl/compiled.c frontends/dnnl/constant_cache.c \
  frontends/dnnl/convert.c frontends/dnnl/engine.c frontends/dnnl/graph.c frontends/dnnl/handle.c \
  frontends/dnnl/op.c frontends/dnnl/partition.c frontends/dnnl/tensor.c
lib_libgraft_dnnl_la_LIBADD = lib/libgraft.la
lib_libgraft_dnnl_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-rpath,'$$ORIGIN'
