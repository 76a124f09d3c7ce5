bin_PROGRAMS = graft
graft_SOURCES = cli/backends.c cli/bench.c cli/cli.h cli/compile.c cli/conform/conform.h cli/conform/forms.c \
  cli/conform/graphs.c cli/conform/notation.c cli/conform/notation.h cli/conform/process.c cli/conform/random.c \
  cli/conform/rig.c cli/conform/rules.c cli/conform/rules_of_compiling.c cli/conform/rules_of_memory.c \
  cli/conform/rules_of_order.c cli/conform/shrink.c cli/conform/sketch.c cli/conform/sketch.h cli/conform/trial.c \
  cli/cost.c cli/cost.h cli/explain.c cli/floor.c cli/floor.h cli/graph_copy.c cli/graph_copy.h cli/inputs.c cli/job.c \
  cli/job.h cli/literal.c cli/literal.h cli/magnification.c cli/magnification.h cli/main.c cli/new_backend.c cli/npy.c \
  cli/npy.h cli/npz.c cli/npz.h cli/ops.c cli/outputs.c cli/outputs.h cli/page.c cli/page.h cli/profile.c \
  cli/profile.h cli/progress.c cli/progress.h cli/random_data.c cli/random_data.h cli/rates.c cli/report.c \
  cli/rewrite.c cli/rewrite.h cli/run.c cli/sizes.c cli/timeline.c cli/timeline.h cli/tune.c cli/verify/check.c \
  cli/verify/conform.c frontends/file/whole_file.c frontends/file/whole_file.h
graft_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(LIBZIP_CFLAGS)
graft_LDADD = lib/libgraft.la libbase.la libos.la $(JANSSON_LIBS) $(LIBZIP_LIBS) -ldl
graft_LDFLAGS = -Wl,-rpath,'$$ORIGIN/$(BIN_TO_LIB)'

DEVICE_TEMPLATE = cli/template/device/backend.c cli/template/device/chip.h cli/template/device/compiler.c \
  cli/template/device/driver.c cli/template/device/simulator.c
EMBEDDED = cli/page.css cli/template/CMakeLists.txt cli/template/Makefile.template cli/template/plain/README.md \
  cli/template/plain/backend.c cli/template/device/README.md $(DEVICE_TEMPLATE)
nodist_graft_SOURCES = cli/embedded.c
EXTRA_DIST += $(EMBEDDED)
CLEANFILES += cli/embedded.c
cli/embedded.c: sdk/embed.sh $(EMBEDDED)
	$(AM_V_GEN)$(MKDIR_P) cli && $(SHELL) $< --below cli $(filter-out $<,$^) >$@.part && mv $@.part $@

dist_man_MANS = cli/graft.1
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = cli/completion/graft
