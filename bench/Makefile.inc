noinst_PROGRAMS += bench/bench
bench_bench_SOURCES = bench/bench.h bench/graphs.c bench/main.c
bench_bench_LDADD = -ldl
EXTRA_DIST += bench/export_models.py bench/models.py bench/requirements.txt

DROP_IN = $(abs_top_builddir)/lib/.libs/libgraft-dnnl.so
SHARED = $(top_srcdir)/../shared
INTERPRETER = "$${PEERS:?run setup-peers, and set PEERS}/py/bin/python"

.PHONY: bench bench-models race agree
bench: all
	bench/bench $(DROP_IN) $(ONEDNN)
bench-models: all
	GRAFT_LIBRARY=$(abs_top_builddir)/lib/.libs/libgraft.so PYTHONPATH=$(top_srcdir)/python \
	  $(PYTHON) -B $(top_srcdir)/bench/models.py "$${MODELS:?run export_models.py, and set MODELS}" $(CASES)

# These two need the shared folder beside the sources, and its peers: see docs/performance.md.
race: all
	$(INTERPRETER) $(SHARED)/tools/race.py $(SHARED)/workloads --ours $(DROP_IN) $(RACE_FLAGS)
agree: all
	$(INTERPRETER) $(SHARED)/tools/agree.py $(DROP_IN) $(SHARED)/workloads $(SHARED)/corpus $(AGREE_FLAGS)
