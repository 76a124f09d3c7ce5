#include "plugins/cpu/runtime/executable.h"

_Static_assert(sizeof(worker) <= WORKER_BYTES, "a worker fits before its slots");

static const scratch_contents nothing = {-1, -1, -1, -1, -1};

typedef struct task_call {
  const execution *now;
  task_fn *task;
  const void *context;
} task_call;

static worker *worker_of(const execution *now, uint32_t thread) {
  return (worker *)(now->threads + thread * now->code->thread_bytes);
}

static void call_task(void *context, size_t task, uint32_t thread) {
  const task_call *call = context;
  call->task(call->context, (int64_t)task, worker_of(call->now, thread));
}

void run_tasks(const execution *now, int64_t count, task_fn *task, const void *context) {
  for (uint32_t i = 0; i < now->code->thread_count; i++) {
    worker *thread = worker_of(now, i);
    if (memcmp(&thread->holds, &nothing, sizeof nothing) != 0) /* a write would take the line from its core */
      thread->holds = nothing;
  }
  host->parallel_for(now->run, (size_t)count, call_task, &(task_call){now, task, context});
}

static char *address_of(const sdk_buffer *buffer, const graft_run *run) {
  switch (buffer->kind) {
  case SDK_INPUT:
    return graft_buffer_pointer(run->inputs[buffer->port]);
  case SDK_OUTPUT:
    return graft_buffer_pointer(run->outputs[buffer->port]);
  case SDK_TABLE:
    return (char *)buffer->table;
  default:
    return (char *)graft_buffer_pointer(run->scratch) + buffer->life.offset;
  }
}

static void report_step(const step *done, const graft_run *run) {
  for (int i = 0; i < STEP_OPS && done->ops[i] && GRAFT_HAS(graft_host, host, kernel_stores); i++)
    host->kernel_stores(run, done->ops[i] - 1);
  host->kernel_done(run, done->name);
}

graft_status run_steps(const step *first, execution *now) {
  for (const step *next = first; next; next = next->next) {
    GRAFT_TRY(next->run(next, now));
    if (now->run->is_timed)
      report_step(next, now->run);
    if (next->next && GRAFT_HAS(graft_host, host, check_cancelled))
      GRAFT_TRY(host->check_cancelled(now->run));
  }
  return GRAFT_OK;
}

graft_status executable_run(const void *state, const graft_run *run) {
  const executable *code = state;
  char *scratch = graft_buffer_pointer(run->scratch);
  execution now = {code, run, (char **)(scratch + code->table_offset), scratch + code->threads_offset};
  for (const sdk_buffer *buffer = code->buffers; buffer; buffer = buffer->next) {
    char *address = address_of(buffer, run);
    now.buffers[buffer->number] = address ? address : scratch; /* an empty tensor may have none */
  }
  for (uint32_t i = 0; i < code->thread_count; i++) {
    float *slots = (float *)((char *)worker_of(&now, i) + WORKER_BYTES);
    *worker_of(&now, i) =
        (worker){now.buffers, slots, (char *)(slots + (int64_t)code->slot_count * SLOT_FLOATS), nothing};
  }
  return run_steps(code->first, &now);
}
