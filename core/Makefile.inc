noinst_LTLIBRARIES += libcore.la
libcore_la_SOURCES = core/device/engine.c core/device/engine.h core/device/interop.c core/device/loop.c \
  core/device/loop.h core/device/openmp.c core/device/packed.c core/device/stream.c core/device/stream.h \
  core/device/team.c core/device/team.h core/device/tensor.c core/device/tensor.h core/device/threads.cpp \
  core/device/threads.h core/device/watch.c core/device/watch.h core/graph/extract.c core/graph/graph.c \
  core/graph/graph.h core/graph/infer.c core/graph/json/dump.c core/graph/json/dump.h core/graph/json/parser.c \
  core/graph/json/parser.h core/graph/json/reader.c core/graph/json/writer.c core/graph/layout.c core/graph/layout.h \
  core/graph/op.c core/graph/op.h core/graph/ops/custom.c core/graph/ops/schema.c core/graph/ops/schema.h \
  core/graph/ops/shape_elementwise.c core/graph/ops/shape_index.c core/graph/ops/shape_movement.c \
  core/graph/ops/shape_reduction.c core/graph/ops/shape_window.c core/graph/ops/shapes.c core/graph/ops/shapes.h \
  core/graph/ops/table.c core/graph/order.c core/partition/claims.c core/partition/claims.h core/partition/matcher.c \
  core/partition/merge.c core/partition/op_query.c core/partition/partition.c core/partition/partition.h \
  core/partition/partitioner.c core/plan/compiled.c core/plan/fallback.c core/plan/host_table.c core/plan/placement.c \
  core/plan/placement.h core/plan/plan.c core/plan/plan.h core/plan/run.c core/plan/run.h core/plan/saved.c \
  core/plan/stage.c core/plan/stage.h core/plan/stage_key.c core/plan/submit.c core/registry/devices.c \
  core/registry/devices.h core/registry/discovery.c core/registry/options.c core/registry/plugin.c \
  core/registry/registrar.c core/registry/registry.c core/registry/registry.h core/support/cache.c \
  core/support/cache.h core/support/cgroup.c core/support/cgroup.h core/support/desc.c core/support/desc.h \
  core/support/digest.c core/support/digest.h core/support/dtype.c core/support/error.c core/support/error.h \
  core/support/host_memory.c core/support/host_memory.h core/support/id_map.c core/support/id_map.h \
  core/support/object.h core/support/settings.c core/support/settings.h core/support/trace.c core/support/trace.h
libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(TBB_CFLAGS) $(XXHASH_CFLAGS)
libcore_la_LIBADD = libbase.la libos.la $(TBB_LIBS) -ldl
