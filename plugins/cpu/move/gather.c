#include "plugins/cpu/move/move.h"

typedef struct gather_step {
  step base;
  sdk_ref data, indices, out;
  int64_t count, task_count;        /* of rows */
  int64_t length, picks, row_bytes; /* the axis, the indices, and what each of them moves */
  const graft_node *origin;
} gather_step;

static int64_t index_at(const gather_step *self, char *const *buffers, int64_t number) {
  int64_t wide;
  int32_t narrow;
  if (self->indices.desc.dtype == GRAFT_S64)
    return *(int64_t *)memcpy(&wide, dense_address(&self->indices, buffers, number), sizeof wide);
  return *(int32_t *)memcpy(&narrow, dense_address(&self->indices, buffers, number), sizeof narrow);
}

static void gather_task(const void *context, int64_t task, worker *thread) {
  const gather_step *self = context;
  const char *data = dense_address(&self->data, thread->buffers, 0);
  int64_t first = task * self->task_count, end = sdk_min(first + self->task_count, self->count);
  int64_t outer = first / self->picks, pick = first % self->picks;
  char *out = dense_address(&self->out, thread->buffers, 0) + first * self->row_bytes;
  for (int64_t row = first; row < end; row++, out += self->row_bytes) {
    int64_t index = index_at(self, thread->buffers, pick);
    memcpy(out, data + (outer * self->length + index + (index < 0 ? self->length : 0)) * self->row_bytes,
           (size_t)self->row_bytes);
    outer += ++pick == self->picks;
    pick = pick == self->picks ? 0 : pick;
  }
}

static graft_status run_gather(const step *base, execution *now) {
  const gather_step *self = (const gather_step *)base;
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

graft_status emit_gather(builder *build, const ir_node *anchor, sdk_chain *out) {
  gather_step self = {.base.run = run_gather, .origin = anchor->indexing.origin};
  const graft_desc *data = &self.data.desc;
  const int axis = anchor->indexing.axis;
  GRAFT_TRY(dense_argument(build, anchor->args[0], &self.data));
  GRAFT_TRY(dense_argument(build, anchor->args[1], &self.indices));
  GRAFT_TRY(dense_result(build, &out->target, &self.out));
  self.length = data->dims[axis];
  self.picks = sdk_elements(&self.indices.desc);
  self.row_bytes = sdk_count(data, axis + 1, data->rank) * (sdk_bits(data->dtype) / 8);
  self.count = sdk_count(data, 0, axis) * self.picks;
  self.task_count = sdk_ceil_div(TASK_ELEMENTS * (int64_t)sizeof(float), self.row_bytes + 16);
  NAME_STEP(self, "gather %" PRId64, self.count);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, 0));
  return emit_dense_copy(build, &self.out, &out->target);
}
