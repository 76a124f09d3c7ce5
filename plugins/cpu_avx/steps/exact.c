/* Gather and integer arithmetic, which keep every bit and so work outside chains, on dense tensors. */
#include "plugins/cpu_avx/steps/steps.h"

typedef struct exact_step {
  step base;
  sdk_ref in[2], out;
  sdk_integer_op operation;
  int64_t count, task_count;        /* of elements, or of a gather's rows */
  int64_t length, picks, row_bytes; /* of a gather: the axis, the indices, and what each of them moves */
  const graft_node *origin;
} exact_step;

static char *address_of(const sdk_ref *ref, char *const *buffers, int64_t index) {
  return buffers[ref->buffer->number] + (ref->offset + index) * (sdk_bits(ref->desc.dtype) / 8);
}

static void integer_task(const void *context, int64_t task, worker *thread) {
  const exact_step *self = context;
  int64_t first = task * self->task_count;
  integer_args args = {self->operation,
                       self->in->desc.dtype,
                       self->out.desc.dtype,
                       address_of(&self->in[0], thread->buffers, first),
                       self->in[1].buffer ? address_of(&self->in[1], thread->buffers, first) : NULL,
                       address_of(&self->out, thread->buffers, first),
                       sdk_min(self->task_count, self->count - first)};
  cpu.kernels->integers(&args);
}

static graft_status run_integers(const step *base, execution *now) {
  const exact_step *self = (const exact_step *)base;
  run_tasks(now, sdk_ceil_div(self->count, self->task_count), integer_task, self);
  return GRAFT_OK;
}

static int64_t index_at(const exact_step *self, char *const *buffers, int64_t number) {
  int64_t wide;
  int32_t narrow;
  if (self->in[1].desc.dtype == GRAFT_S64)
    return *(int64_t *)memcpy(&wide, address_of(&self->in[1], buffers, number), sizeof wide);
  return *(int32_t *)memcpy(&narrow, address_of(&self->in[1], buffers, number), sizeof narrow);
}

static void gather_task(const void *context, int64_t task, worker *thread) {
  const exact_step *self = context;
  const char *data = address_of(self->in, thread->buffers, 0);
  int64_t first = task * self->task_count, end = sdk_min(first + self->task_count, self->count);
  int64_t outer = first / self->picks, pick = first % self->picks;
  char *out = address_of(&self->out, thread->buffers, 0) + first * self->row_bytes;
  for (int64_t row = first; row < end; row++, out += self->row_bytes) {
    int64_t index = index_at(self, thread->buffers, pick);
    memcpy(out, data + (outer * self->length + index + (index < 0 ? self->length : 0)) * self->row_bytes,
           (size_t)self->row_bytes);
    outer += ++pick == self->picks;
    pick = pick == self->picks ? 0 : pick;
  }
}

static graft_status run_gather(const step *base, execution *now) {
  const exact_step *self = (const exact_step *)base;
  for (int64_t i = 0; i < self->picks; i++) {
    int64_t index = index_at(self, now->buffers, i);
    if (index < -self->length || index >= self->length)
      return host->fail(GRAFT_INVALID_ARGUMENT,
                        "op %" PRIu64 " (Gather \"%.200s\"): index %" PRId64 " is out of range for an axis of %" PRId64,
                        self->origin->id, self->origin->name, index, self->length);
  }
  run_tasks(now, sdk_ceil_div(self->count, self->task_count), gather_task, self);
  return GRAFT_OK;
}

static bool is_dense(const sdk_ref *ref) {
  int64_t stride;
  return sdk_flattens(&ref->desc, 0, ref->desc.rank, &stride) && stride == 1;
}

static graft_status dense_argument(builder *build, ir_node *arg, sdk_ref *out_ref) {
  sdk_chain chain;
  sdk_chain_of(&build->ir, arg, &chain);
  if (sdk_chain_plain(&chain) && is_dense(chain.operands)) {
    *out_ref = chain.operands[0];
    return GRAFT_OK;
  }
  graft_desc dense = chain.target.desc;
  sdk_make_dense(&dense);
  GRAFT_TRY(sdk_temporary(&build->ir, &dense, out_ref));
  chain.target = *out_ref;
  return emit_map(build, &chain);
}

static void measure_gather(exact_step *self, int axis) {
  const graft_desc *data = &self->in->desc;
  self->base.run = run_gather;
  self->length = data->dims[axis];
  self->picks = sdk_elements(&self->in[1].desc);
  self->row_bytes = sdk_count(data, axis + 1, data->rank) * (sdk_bits(data->dtype) / 8);
  self->count = sdk_count(data, 0, axis) * self->picks;
  self->task_count = sdk_ceil_div(TASK_ELEMENTS * (int64_t)sizeof(float), self->row_bytes + 16);
}

graft_status emit_exact(builder *build, const ir_node *anchor, sdk_chain *out) {
  exact_step self = {.base.run = run_integers,
                     .out = out->target,
                     .operation = anchor->operation,
                     .count = sdk_elements(&out->target.desc),
                     .task_count = TASK_ELEMENTS,
                     .origin = anchor->origin};
  graft_desc dense = out->target.desc;
  sdk_make_dense(&dense);
  for (uint32_t i = 0; i < anchor->arg_count; i++)
    GRAFT_TRY(dense_argument(build, anchor->args[i], &self.in[i]));
  if (!is_dense(&self.out))
    GRAFT_TRY(sdk_temporary(&build->ir, &dense, &self.out));
  if (anchor->kind == IR_GATHER)
    measure_gather(&self, anchor->axis);
  NAME_STEP(self, "%s %" PRId64, anchor->kind == IR_GATHER ? "gather" : "integers", self.count);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, 0));
  return self.out.buffer == out->target.buffer ? GRAFT_OK : emit_copy(build, &self.out, &out->target);
}
