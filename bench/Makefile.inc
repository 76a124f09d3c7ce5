noinst_PROGRAMS += bench/bench
bench_bench_SOURCES = bench/bench.h bench/graphs.c bench/main.c
bench_bench_LDADD = -ldl
noinst_PROGRAMS += bench/overhead
bench_overhead_SOURCES = bench/overhead.c bench/timing.h cli/conform/notation.c
bench_overhead_LDADD = lib/libgraft.la libbase.la
EXTRA_PROGRAMS += bench/opencl
bench_opencl_SOURCES = bench/opencl.c bench/timing.h cli/conform/notation.c
bench_opencl_LDADD = $(bench_overhead_LDADD) -lclblast $(OPENCL_LIBS)
EXTRA_DIST += bench/arm_model.py bench/chart.py bench/export_models.py bench/gpu.py bench/gpu_registers.py \
  bench/models.py bench/ncnn_peer.py bench/race bench/requirements.txt

DROP_IN = $(abs_top_builddir)/lib/.libs/libgraft-dnnl.so
WITH_GRAFT = GRAFT_LIBRARY=$(abs_top_builddir)/lib/.libs/libgraft.so PYTHONPATH=$(top_srcdir)/python $(PYTHON) -B

.PHONY: bench bench-gpu bench-models bench-opencl race
bench: all
	bench/bench $(DROP_IN) $(ONEDNN)
	bench/overhead
bench-gpu: all
	folder='$(MODELS)'; $(WITH_GRAFT) $(top_srcdir)/bench/gpu.py "$${folder:-$${ZOO:-models}}" --graft ./graft \
	  --output gpu-report.md $(GPU_FLAGS)
bench-models: all
	$(WITH_GRAFT) $(top_srcdir)/bench/models.py '$(MODELS)' $(CASES)
bench-opencl: all
	$(MAKE) bench/opencl && bench/opencl
# oneDNN may bring a newer C++ runtime than the system's, which NumPy would load first.
race: all
	LD_LIBRARY_PATH='$(ONEDNN_PREFIX)/lib' $(PYTHON) -B $(top_srcdir)/bench/race/race.py $(DROP_IN) \
	  '$(ONEDNN_PREFIX)/lib/libdnnl.so' $(RACE_FLAGS)
