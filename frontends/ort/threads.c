#include "frontends/ort/provider.h"

enum { MOST_SEARCHED = 64 };

static size_t terminate_offset = MOST_SEARCHED;
static _Thread_local const ort_run_options *run_options;
static _Thread_local const ort_kernel_context *kernel_context;

static graft_status search_flag(ort_run_options *options) {
  const volatile uint8_t *bytes = (const uint8_t *)options;
  for (size_t at = 0; at < MOST_SEARCHED && terminate_offset == MOST_SEARCHED; at++) {
    ORT_TRY(RunOptionsUnsetTerminate(options));
    const bool was_clear = !bytes[at];
    ORT_TRY(RunOptionsSetTerminate(options));
    if (was_clear && bytes[at])
      terminate_offset = at;
  }
  return GRAFT_OK;
}

/* The host looks at `terminate` only between nodes, and has no call that reads it. Its setters show where it is. */
graft_status threads_find_terminate_flag(void) {
  ort_run_options *options;
  ORT_TRY(CreateRunOptions(&options));
  const graft_status status = search_flag(options);
  ort.ReleaseRunOptions(options);
  return status;
}

ort_status *threads_start_run(ort_provider *base, const ort_run_options *options) {
  (void)base;
  run_options = options;
  return NULL;
}

ort_status *threads_end_run(ort_provider *base, const ort_run_options *options, bool synchronises) {
  (void)options;
  (void)synchronises;
  return threads_start_run(base, NULL);
}

bool threads_should_stop(void *unused) {
  (void)unused;
  return run_options && terminate_offset < MOST_SEARCHED && ((const volatile uint8_t *)run_options)[terminate_offset];
}

void threads_borrow(const ort_kernel_context *context) {
  kernel_context = context;
}

/* Any one task can finish one of graft's loops, so it does not matter how many threads the session has. */
void threads_parallel_for(void *unused, size_t count, graft_pool_task_fn *task, void *context) {
  (void)unused;
  if (!kernel_context || from_host(ort.KernelContext_ParallelFor(kernel_context, task, count, 0, context)) != GRAFT_OK)
    for (size_t i = 0; i < count; i++)
      task(context, i);
}
