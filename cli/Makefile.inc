bin_PROGRAMS = graft
graft_SOURCES = cli/backends.c cli/bench.c cli/check.c cli/cli.h cli/conform/conform.h cli/conform/forms.c \
  cli/conform/main.c cli/conform/notation.c cli/conform/notation.h cli/conform/rules.c cli/conform/trial.c cli/cost.c \
  cli/cost.h cli/explain.c cli/floor.c cli/floor.h cli/inputs.c cli/job.c cli/job.h cli/literal.c cli/literal.h \
  cli/main.c cli/new_backend.c cli/npy.c cli/npy.h cli/npz.c cli/npz.h cli/ops.c cli/outputs.c cli/outputs.h \
  cli/page.c cli/page.h cli/profile.c cli/profile.h cli/progress.c cli/progress.h cli/random_data.c cli/random_data.h \
  cli/rates.c cli/report.c cli/rewrite.c cli/rewrite.h cli/run.c cli/sizes.c cli/timeline.c cli/timeline.h cli/tune.c \
  frontends/file/whole_file.c frontends/file/whole_file.h
graft_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(LIBZIP_CFLAGS)
graft_LDADD = lib/libgraft.la libbase.la libos.la $(JANSSON_LIBS) $(LIBZIP_LIBS) -ldl
graft_LDFLAGS = -Wl,-rpath,'$$ORIGIN/$(BIN_TO_LIB)'

EMBEDDED = cli/template/CMakeLists.txt cli/template/Makefile.template cli/template/README.md \
  cli/template/backend.template.c cli/page.css
nodist_graft_SOURCES = cli/embedded.c
EXTRA_DIST += $(EMBEDDED)
CLEANFILES += cli/embedded.c
cli/embedded.c: sdk/embed.sh $(EMBEDDED)
	$(AM_V_GEN)$(MKDIR_P) cli && $(SHELL) $^ >$@.part && mv $@.part $@

dist_man_MANS = cli/graft.1
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = cli/completion/graft
