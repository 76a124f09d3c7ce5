lib_LTLIBRARIES += lib/libgraft.la
pkgconfig_DATA += core/graft.pc
lib_libgraft_la_SOURCES = core/arena.c core/arena.h core/array.h core/binding.c core/binding.h core/cache.c \
  core/cache.h core/cgroup.c core/cgroup.h \
  core/claims.c core/claims.h core/compiled.c core/context.c core/desc.c core/desc.h core/devices.c \
  core/devices.h core/discovery.c core/dtype.c core/dump.c core/engine.c core/engine.h core/error.c core/error.h \
  core/fallback.c core/graph.c core/graph.h core/graph_extract.c core/graph_order.c core/graph_shapes.c \
  core/host_memory.c core/host_memory.h core/host_table.c core/id_map.c core/id_map.h core/interop.c core/layout.c \
  core/layout.h core/loop.c core/loop.h core/matcher.c core/merge.c core/object.h core/op.c core/op.h core/op_query.c \
  core/ops/custom.c core/ops/schema.c core/ops/schema.h core/ops/shape_elementwise.c core/ops/shape_index.c \
  core/ops/shape_movement.c core/ops/shape_reduction.c core/ops/shape_window.c core/ops/shapes.c core/ops/shapes.h \
  core/ops/table.c core/options.c core/packed.c core/partition.c core/partition.h core/partitioner.c core/plan.c \
  core/plan.h core/plugin.c core/program.c core/program.h core/registrar.c core/registry.c core/registry.h \
  core/results.c core/results.h core/run.c core/run.h core/settings.c core/settings.h core/source.h core/stage.c \
  core/stage_key.c core/stream.c core/stream.h core/submit.c core/team.c core/team.h core/tensor.c core/tensor.h \
  core/threads.cpp core/threads.h core/trace.c core/trace.h core/variant.c $(READER_SOURCES)
lib_libgraft_la_CPPFLAGS = $(AM_CPPFLAGS) $(TBB_CFLAGS) $(JANSSON_CFLAGS) $(PROTOBUF_C_CFLAGS)
lib_libgraft_la_LIBADD = libbase.la libsdk.la $(TBB_LIBS) $(JANSSON_LIBS) $(PROTOBUF_C_LIBS) -ldl
# Backends and worker threads outlive any dlclose(), so the library has to as well.
lib_libgraft_la_LDFLAGS = -version-info 1:0:1 -Wl,-z,nodelete -Wl,--version-script,$(top_srcdir)/core/exports.map
EXTRA_lib_libgraft_la_DEPENDENCIES = core/exports.map
EXTRA_DIST += core/exports.map
