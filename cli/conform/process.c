/* The process of a case. However it ends, that is a finding. */
#include "cli/conform/conform.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct { char finding[1700], activity[300]; } * shared;

static char folder[PATH_MAX];

typedef struct path {
  char text[PATH_MAX + 16];
} path;

static path path_of(const char *parent, const char *name) {
  path joined;
  snprintf(joined.text, sizeof joined.text, "%s/%s", parent, name);
  return joined;
}

static int remove_entry(const char *name, const struct stat *info, int type, struct FTW *place) {
  (void)info;
  (void)type;
  (void)place;
  return remove(name);
}

static void remove_tree(const char *root) {
  nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

graft_status cases_begin(const char **out_folder) {
  const char *temporary = getenv("TMPDIR"), *cache = getenv("GRAFT_CACHE_DIR");
  char kernels[PATH_MAX];
  snprintf(folder, sizeof folder, "%s/graft-conform-XXXXXX", temporary ? temporary : "/tmp");
  if (!mkdtemp(folder) ||
      (cache && realpath(path_of(cache, "v1").text, kernels) && symlink(kernels, path_of(folder, "v1").text) != 0))
    return FAIL(GRAFT_INVALID_FILE, "%s cannot be made: %s", folder, strerror(errno));
  *out_folder = folder;
  return GRAFT_OK;
}

void cases_end(void) {
  remove_tree(folder);
}

void case_doing(const char *activity) {
  snprintf(shared->activity, sizeof shared->activity, "%s", activity);
}

void case_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(shared->finding, sizeof shared->finding, format, arguments);
  va_end(arguments);
  _exit(CASE_FAILED);
}

void case_skip(void) {
  _exit(CASE_DOES_NOT_APPLY);
}

void *case_allocate(size_t bytes) {
  void *memory = aligned_alloc(64, bytes / 64 * 64 + 64);
  if (!memory)
    case_fail("the case is out of memory");
  return memset(memory, 0, bytes);
}

graft_engine *open_engine(const subject *plugin, const graft_engine_options *options) {
  graft_engine *engine;
  graft_engine_options settings = options ? *options : (graft_engine_options){0};
  settings.size = sizeof settings;
  settings.has_no_fallback = true;
  case_require(graft_engine_open_with(plugin->name, &settings, &engine), "opening an engine");
  return engine;
}

/* Memory from malloc() is spoiled when it is given and when it is freed, so that using it at the wrong time shows. */
static _Noreturn void be_child(void (*body)(const void *context), const void *context, int seconds) {
  dup2(STDERR_FILENO, STDOUT_FILENO); /* what a backend prints must not spoil the report */
  mallopt(M_PERTURB, 0xff ^ FRESH_BYTE);
  setenv("GRAFT_CACHE_DIR", folder, 1);
  alarm((unsigned)seconds);
  body(context);
  _exit(CASE_PASSED);
}

outcome case_run(void (*body)(const void *context), const void *context, int seconds) {
  outcome result = {CASE_FAILED, ""};
  int status = 0;
  void *page = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), *outer = shared;
  fflush(NULL);
  if (!outer)
    remove_tree(path_of(folder, "executables").text);
  shared = page;
  const pid_t child = page == MAP_FAILED ? -1 : fork();
  if (!child)
    be_child(body, context, seconds);
  if (child < 0 || waitpid(child, &status, 0) != child) {
    snprintf(result.finding, sizeof result.finding, "its process could not be started: %s", strerror(errno));
  } else {
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1, cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result.verdict = code >= CASE_PASSED && code <= CASE_FAILED ? code : cause == SIGALRM ? CASE_HANGS : CASE_FAILED;
    if (cause == SIGALRM)
      snprintf(shared->finding, sizeof shared->finding, "it hangs: the case took over %d s", seconds);
    else if (cause)
      snprintf(shared->finding, sizeof shared->finding, "it crashes: %s", strsignal(cause));
    else if (code != (int)result.verdict)
      snprintf(shared->finding, sizeof shared->finding, "it ends the process, with code %d", code);
    snprintf(result.finding, sizeof result.finding, "%s%s%s", shared->finding, *shared->activity ? ", " : "",
             shared->activity);
  }
  if (page != MAP_FAILED)
    munmap(page, sizeof *shared);
  shared = outer;
  return result;
}
