# These need the shared folder beside the sources, and its peers: see docs/performance.md.
SHARED = $(top_srcdir)/../shared
PEER_PYTHON = "$${PEERS:?run setup-peers, and set PEERS}/py/bin/python"
DROP_IN = $(abs_top_builddir)/lib/.libs/libgraft-dnnl.so

.PHONY: bench agree
bench: all
	$(PEER_PYTHON) $(SHARED)/tools/race.py $(SHARED)/workloads --ours $(DROP_IN) $(BENCH_FLAGS)
agree: all
	$(PEER_PYTHON) $(SHARED)/tools/agree.py $(DROP_IN) $(SHARED)/workloads $(SHARED)/corpus $(AGREE_FLAGS)
