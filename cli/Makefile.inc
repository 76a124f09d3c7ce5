bin_PROGRAMS = graft
graft_SOURCES = cli/backends.c cli/bench.c cli/check.c cli/cli.h cli/cost.c cli/cost.h cli/explain.c cli/inputs.c \
  cli/job.c cli/job.h cli/main.c cli/npy.c cli/npy.h cli/ops.c cli/random_data.c cli/random_data.h cli/report.c \
  cli/rewrite.c cli/rewrite.h cli/run.c cli/timeline.c cli/timeline.h cli/tune.c
graft_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
graft_LDADD = lib/libgraft.la libsdk.la $(JANSSON_LIBS)
graft_LDFLAGS = -Wl,-rpath,'$$ORIGIN/../lib'
