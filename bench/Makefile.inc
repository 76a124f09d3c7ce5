noinst_PROGRAMS += bench/bench
bench_bench_SOURCES = bench/bench.h bench/graphs.c bench/main.c
bench_bench_LDADD = -ldl
noinst_PROGRAMS += bench/overhead
bench_overhead_SOURCES = bench/overhead.c bench/timing.h cli/conform/notation.c
bench_overhead_LDADD = lib/libgraft.la libbase.la
EXTRA_PROGRAMS += bench/opencl
bench_opencl_SOURCES = bench/opencl.c bench/timing.h cli/conform/notation.c
bench_opencl_LDADD = $(bench_overhead_LDADD) -lclblast $(OPENCL_LIBS)
EXTRA_DIST += bench/export_models.py bench/models.py bench/requirements.txt bench/vulkan.py

DROP_IN = $(abs_top_builddir)/lib/.libs/libgraft-dnnl.so
WITH_GRAFT = GRAFT_LIBRARY=$(abs_top_builddir)/lib/.libs/libgraft.so PYTHONPATH=$(top_srcdir)/python $(PYTHON) -B
MODELS_FOLDER = "$${MODELS:?run export_models.py, and set MODELS}"
SHARED = $(top_srcdir)/../shared
INTERPRETER = "$${PEERS:?run setup-peers, and set PEERS}/py/bin/python"

.PHONY: bench bench-models bench-opencl bench-vulkan race agree
bench: all
	bench/bench $(DROP_IN) $(ONEDNN)
	bench/overhead
bench-models: all
	$(WITH_GRAFT) $(top_srcdir)/bench/models.py $(MODELS_FOLDER) $(CASES)
bench-opencl: all
	$(MAKE) bench/opencl && bench/opencl
bench-vulkan: all
	$(WITH_GRAFT) $(top_srcdir)/bench/vulkan.py $(MODELS_FOLDER)/resnet50.onnx

# These two need the shared folder beside the sources, and its peers: see docs/performance.md.
race: all
	$(INTERPRETER) $(SHARED)/tools/race.py $(SHARED)/workloads --ours $(DROP_IN) $(RACE_FLAGS)
agree: all
	$(INTERPRETER) $(SHARED)/tools/agree.py $(DROP_IN) $(SHARED)/workloads $(SHARED)/corpus $(AGREE_FLAGS)
