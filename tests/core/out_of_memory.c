/* Fails each allocation in turn, over loading, partitioning, compiling and running the files that it is given.
 * It stands in for malloc, so it is a program of its own. */
#include <graft/graft.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void __libc_free(void *memory);

static long countdown, live;
static bool is_sorting;

static bool fails(void) {
  if (is_sorting || --countdown)
    return false;
  errno = ENOMEM;
  return true;
}

static void *counted(void *memory) {
  live += memory != NULL;
  return memory;
}

GRAFT_API void *malloc(size_t bytes) {
  return fails() ? NULL : counted(__libc_malloc(bytes));
}

GRAFT_API void *calloc(size_t count, size_t bytes) {
  return fails() ? NULL : counted(__libc_calloc(count, bytes));
}

GRAFT_API void *realloc(void *memory, size_t bytes) {
  if (!memory)
    return malloc(bytes);
  return fails() ? NULL : __libc_realloc(memory, bytes);
}

GRAFT_API int posix_memalign(void **out_memory, size_t alignment, size_t bytes) {
  *out_memory = fails() ? NULL : counted(__libc_memalign(alignment, bytes));
  return *out_memory ? 0 : ENOMEM;
}

GRAFT_API void free(void *memory) {
  live -= memory != NULL;
  __libc_free(memory);
}

static int call_comparison(const void *a, const void *b, void *compare) {
  return (*(int (**)(const void *, const void *))compare)(a, b);
}

/* The C library sorts in place if it gets no memory, so that failure would not show. */
GRAFT_API void qsort(void *items, size_t count, size_t bytes, int (*compare)(const void *, const void *)) {
  is_sorting = true;
  qsort_r(items, count, bytes, call_comparison, &compare);
  is_sorting = false;
}
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */

static graft_status run(graft_program *program, graft_context *context) {
  static const char zeros[1 << 22] __attribute__((aligned(64)));
  graft_program_info info = {.size = sizeof info};
  GRAFT_TRY(graft_program_describe(program, &info));
  for (uint32_t i = 0; i < info.view->input_count; i++) {
    graft_desc desc = info.view->tensors[info.view->inputs[i]];
    for (int axis = 0; axis < desc.rank; axis++)
      desc.dims[axis] = desc.dims[axis] < 0 ? 2 : desc.dims[axis];
    GRAFT_TRY(graft_context_bind(context, info.input_names[i], desc, zeros));
  }
  return graft_context_run(context);
}

static graft_status load_and_run(graft_engine *engine, const char *path) {
  graft_program *program;
  graft_context *context = NULL;
  GRAFT_TRY(graft_program_load(path, engine, &program));
  graft_status status = graft_context_create(program, &context);
  if (status == GRAFT_OK)
    status = run(program, context);
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_cache_clear(GRAFT_CACHE_COMPILED);
  return status;
}

static bool sweep(graft_engine *engine, const char *path) {
  if (load_and_run(engine, path) != GRAFT_OK) {
    printf("%s\n", graft_last_error());
    return false;
  }
  for (long turn = 1;; turn++) {
    long before = live;
    countdown = turn;
    graft_status status = load_and_run(engine, path);
    bool has_failed = countdown <= 0;
    long leaked = live - before;
    countdown = 0;
    if (leaked || status != (has_failed ? GRAFT_OUT_OF_MEMORY : GRAFT_OK)) {
      printf("%s: failing allocation %ld leaked %ld, and gave \"%s\" (%s)\n", path, turn, leaked,
             graft_status_name(status), graft_last_error());
      return false;
    }
    if (!has_failed)
      return printf("%s: %ld allocations failed cleanly\n", path, turn - 1) && turn > 1;
  }
}

int main(int argc, char **argv) {
  graft_engine *engine;
  graft_engine_options one_thread = {.size = sizeof one_thread, .thread_count = 1};
  bool is_clean = argc > 2 && graft_engine_open_with(argv[1], &one_thread, &engine) == GRAFT_OK;
  for (int i = 2; i < argc && is_clean; i++)
    is_clean = sweep(engine, argv[i]);
  return !is_clean;
}
