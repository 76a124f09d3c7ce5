/* Arithmetic on integers. */
#include "plugins/cpu/elementwise/elementwise.h"

typedef struct integer_step {
  step base;
  sdk_ref in[2], out;
  sdk_integer_op operation;
  int64_t count;
} integer_step;

static void integer_task(const void *context, int64_t task, worker *thread) {
  const integer_step *self = context;
  int64_t first = task * TASK_ELEMENTS;
  integer_args args = {self->operation,
                       self->in->desc.dtype,
                       self->out.desc.dtype,
                       dense_address(&self->in[0], thread->buffers, first),
                       self->in[1].buffer ? dense_address(&self->in[1], thread->buffers, first) : NULL,
                       dense_address(&self->out, thread->buffers, first),
                       sdk_min(TASK_ELEMENTS, self->count - first)};
  cpu.elementwise->integers(&args);
}

static graft_status run_integers(const step *base, execution *now) {
  const integer_step *self = (const integer_step *)base;
  run_tasks(now, sdk_ceil_div(self->count, TASK_ELEMENTS), integer_task, self);
  return GRAFT_OK;
}

graft_status emit_integers(builder *build, const ir_node *anchor, sdk_chain *out) {
  integer_step self = {
      .base.run = run_integers, .operation = anchor->indexing.operation, .count = sdk_elements(&out->target.desc)};
  for (uint32_t i = 0; i < anchor->arg_count; i++)
    GRAFT_TRY(dense_argument(build, anchor->args[i], &self.in[i]));
  GRAFT_TRY(dense_result(build, &out->target, &self.out));
  NAME_STEP(self, "integers %" PRId64, self.count);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, 0));
  return emit_dense_copy(build, &self.out, &out->target);
}
