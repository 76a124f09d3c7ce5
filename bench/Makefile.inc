# These need the shared folder beside the sources, and its peers: see docs/performance.md.
SHARED = $(top_srcdir)/../shared
INTERPRETER = "$${PEERS:?run setup-peers, and set PEERS}/py/bin/python"
DROP_IN = $(abs_top_builddir)/lib/.libs/libgraft-dnnl.so

.PHONY: bench agree
bench: all
	$(INTERPRETER) $(SHARED)/tools/race.py $(SHARED)/workloads --ours $(DROP_IN) $(BENCH_FLAGS)
agree: all
	$(INTERPRETER) $(SHARED)/tools/agree.py $(DROP_IN) $(SHARED)/workloads $(SHARED)/corpus $(AGREE_FLAGS)
