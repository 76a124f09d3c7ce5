/* The cases, and the processes that run them. */
#include "cli/conform/conform.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FINDING_BYTES = 2048 };

static const variation variations[] = {{"f32", "f32", 0, 0, GRAFT_POLICY_FUSION},
                                       {"strided", "f32", STYLE_REVERSED, STYLE_GAPS, GRAFT_POLICY_FUSION},
                                       {"bf16", "bf16", 0, 0, GRAFT_POLICY_FUSION},
                                       {"f16", "f16", STYLE_GAPS, STYLE_REVERSED, GRAFT_POLICY_FUSION},
                                       {"unfused", "f32", 0, 0, GRAFT_POLICY_DEBUG}};

static char *finding; /* shared with the case's process */

void case_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(finding, FINDING_BYTES, format, arguments);
  va_end(arguments);
  _exit(CASE_FAILED);
}

void case_skip(void) {
  _exit(CASE_DOES_NOT_APPLY);
}

void case_require(graft_status status, const char *what) {
  if (status != GRAFT_OK)
    case_fail("%s failed: %s", what, graft_last_error());
}

void *case_allocate(size_t bytes) {
  void *memory = aligned_alloc(64, bytes / 64 * 64 + 64);
  if (!memory)
    case_fail("the case is out of memory");
  return memset(memory, 0, bytes);
}

typedef struct tally {
  const options *given;
  subject plugin;
  json_t *failures;
  size_t passed, skipped;
} tally;

typedef struct test_case {
  char name[96];
  const rule *general;
  const variation *how;
  int form;
} test_case;

static _Noreturn void run_in_child(const tally *self, const test_case *each) {
  static trial graph;
  dup2(STDERR_FILENO, STDOUT_FILENO); /* what a backend prints must not spoil the report */
  alarm((unsigned)self->given->case_seconds);
  if (each->general) {
    each->general->check(&self->plugin);
    _exit(CASE_PASSED);
  }
  graft_engine *engine = open_engine(&self->plugin, NULL);
  if (!trial_open(&graph, engine, each->form, each->how, self->plugin.seed))
    case_skip();
  trial_check(&graph, engine, each->how);
  _exit(CASE_PASSED);
}

/* False if it failed. */
static bool run_case(tally *self, const test_case *each) {
  const char *only = self->given->case_name;
  size_t length = only ? strlen(only) : 0;
  int status = 0;
  if (only && (strncmp(each->name, only, length) != 0 || (each->name[length] && each->name[length] != '/')))
    return true;
  fflush(NULL);
  pid_t child = fork();
  if (!child)
    run_in_child(self, each);
  bool has_ended = child > 0 && waitpid(child, &status, 0) == child;
  int code = has_ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  self->passed += code == CASE_PASSED;
  self->skipped += code == CASE_DOES_NOT_APPLY;
  if (code == CASE_PASSED || code == CASE_DOES_NOT_APPLY)
    return true;
  if (!has_ended)
    snprintf(finding, FINDING_BYTES, "its process could not be started: %s", strerror(errno));
  else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    snprintf(finding, FINDING_BYTES, "it hangs: the case took over %d s", self->given->case_seconds);
  else if (WIFSIGNALED(status))
    snprintf(finding, FINDING_BYTES, "it crashes: %s", strsignal(WTERMSIG(status)));
  else if (code != CASE_FAILED)
    snprintf(finding, FINDING_BYTES, "it ends the process, with code %d", code);
  char repeat[PATH_MAX + 200];
  snprintf(repeat, sizeof repeat, "graft conform '%s' --case %s --seed %llu", self->given->files[0], each->name,
           (unsigned long long)self->plugin.seed);
  json_array_append_new(self->failures, json_pack("{s:s, s:o, s:o}", "case", each->name, "finding",
                                                  report_string(finding), "repeat", report_string(repeat)));
  if (!self->given->as_json)
    printf("FAIL %s: %s\n  repeat: %s\n", each->name, finding, repeat);
  return false;
}

/* If the plugin does not even load, the other cases would only repeat that. */
static void run_all(tally *self) {
  for (const rule *general = rules; general->name; general++) {
    test_case each = {.general = general};
    snprintf(each.name, sizeof each.name, "rules/%s", general->name);
    if (!run_case(self, &each) && general == rules)
      return;
  }
  for (int form = 0; form < form_count; form++)
    for (const variation *how = variations; how < variations + sizeof variations / sizeof *how; how++) {
      test_case each = {.how = how, .form = form};
      snprintf(each.name, sizeof each.name, "ops/%.*s/%d/%s", (int)strcspn(forms[form][0], " "), forms[form][0], form,
               how->name);
      if (how->policy == GRAFT_POLICY_FUSION || form >= single_form_count)
        run_case(self, &each);
    }
}

static int report(const tally *self) {
  size_t failed = json_array_size(self->failures);
  if (!self->passed && !failed && !self->skipped)
    return report_status(self->given, FAIL(GRAFT_NOT_FOUND, "there is no case %.99s; cases start with rules or ops",
                                           self->given->case_name));
  if (self->given->as_json)
    report_json(json_pack("{s:I, s:I, s:I, s:O}", "passed", (json_int_t)self->passed, "failed", (json_int_t)failed,
                          "not_applicable", (json_int_t)self->skipped, "failures", self->failures));
  else
    printf("%zu cases do not apply to what it claims\n%zu passed, %zu failed\n", self->skipped, self->passed, failed);
  return failed ? EXIT_CHECK_FAILED : EXIT_SUCCESS;
}

/* A folder with one link puts the plugin on the search path, and hides no other backend but its namesake. */
int command_conform(const options *given) {
  char path[PATH_MAX], folder[PATH_MAX], link[2 * PATH_MAX], name[NAME_MAX + 1], selected[2 * NAME_MAX];
  const char *file = strrchr(given->files[0], '/') ? strrchr(given->files[0], '/') + 1 : given->files[0],
             *suffix = strrchr(file, '.');
  if (!realpath(given->files[0], path))
    return report_status(given, FAIL(GRAFT_INVALID_FILE, "%s: %s", given->files[0], strerror(errno)));
  if (!suffix || suffix == file || strcmp(suffix, ".so") != 0)
    return report_status(given, FAIL(GRAFT_INVALID_FILE, "%s: a backend's file is named NAME.so", given->files[0]));
  snprintf(name, sizeof name, "%.*s", (int)(suffix - file), file);
  snprintf(folder, sizeof folder, "%s/graft-conform-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  finding = mmap(NULL, FINDING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (finding == MAP_FAILED || !mkdtemp(folder) || snprintf(link, sizeof link, "%s/%s", folder, file) < 0 ||
      symlink(path, link) != 0)
    return report_status(given, FAIL(GRAFT_INVALID_FILE, "%s cannot be made: %s", folder, strerror(errno)));
  snprintf(selected, sizeof selected, "%s,reference", name);
  setenv("GRAFT_BACKEND_PATH", folder, 1);
  setenv("GRAFT_BACKENDS", selected, 1);
  tally self = {given, {path, name, given->seed}, json_array(), 0, 0};
  run_all(&self);
  unlink(link);
  rmdir(folder);
  int code = report(&self);
  json_decref(self.failures);
  return code;
}
