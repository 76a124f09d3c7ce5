#include "plugins/cpu/move/move.h"

typedef struct gather_step {
  step base;
  sdk_ref data, indices, out;
  int64_t count, task_count;        /* of rows */
  int64_t length, picks, row_bytes; /* the axis, the indices, and what each of them moves */
  graft_extents extents;            /* of the result, along the indices' axes */
  const graft_node *origin;
} gather_step;

graft_status check_index(const graft_node *origin, int64_t index, int64_t lowest, int64_t length) {
  if (index >= lowest && index < length)
    return GRAFT_OK;
  return host->fail(GRAFT_INVALID_ARGUMENT,
                    "op %" PRIu64 " (%s \"%.200s\"): index %" PRId64 " is out of range for an axis of %" PRId64,
                    origin->id, origin->kind, origin->name, index, length);
}

static int64_t pick_at(const gather_step *self, char *const *buffers, int64_t number) {
  return index_at(self->indices.desc.dtype, dense_address(&self->indices, buffers, number));
}

/* The picks in use are the front of each axis of the indices. */
typedef struct gather_call {
  const gather_step *self;
  graft_desc used;
  int64_t picks, count;
} gather_call;

static int64_t pick_number(const gather_call *call, int64_t number) {
  return call->picks == call->self->picks ? number : sdk_offset(&call->used, 0, call->used.rank, number);
}

static void gather_task(const void *context, int64_t task, worker *thread) {
  const gather_call *call = context;
  const gather_step *self = call->self;
  const char *data = dense_address(&self->data, thread->buffers, 0);
  char *out = dense_address(&self->out, thread->buffers, 0);
  int64_t first = task * self->task_count, end = sdk_min(first + self->task_count, call->count);
  int64_t outer = first / call->picks, number = first % call->picks;
  for (int64_t row = first; row < end; row++) {
    const int64_t pick = pick_number(call, number), index = pick_at(self, thread->buffers, pick);
    memcpy(out + (outer * self->picks + pick) * self->row_bytes,
           data + (outer * self->length + index + (index < 0 ? self->length : 0)) * self->row_bytes,
           (size_t)self->row_bytes);
    outer += ++number == call->picks;
    number = number == call->picks ? 0 : number;
  }
}

static graft_status run_gather(const step *base, execution *now) {
  const gather_step *self = (const gather_step *)base;
  gather_call call = {.self = self, .used = self->indices.desc};
  sdk_make_dense(&call.used);
  shape_fit(&call.used, &self->extents, now);
  call.picks = sdk_elements(&call.used);
  call.count = self->count / self->picks * call.picks;
  for (int64_t i = 0; i < call.picks; i++)
    GRAFT_TRY(
        check_index(self->origin, pick_at(self, now->buffers, pick_number(&call, i)), -self->length, self->length));
  run_tasks(now, sdk_ceil_div(call.count, self->task_count), gather_task, &call);
  return GRAFT_OK;
}

graft_status emit_gather(builder *build, const ir_node *anchor, sdk_chain *out) {
  gather_step self = {.base.run = run_gather, .origin = anchor->indexing.origin};
  const graft_desc *data = &self.data.desc;
  const int axis = anchor->indexing.axis;
  GRAFT_TRY(dense_argument(build, anchor->args[0], &self.data));
  GRAFT_TRY(dense_argument(build, anchor->args[1], &self.indices));
  GRAFT_TRY(dense_result(build, &out->target, &self.out));
  memcpy(self.extents.of_axis, out->extents.of_axis + axis, (size_t)self.indices.desc.rank);
  self.length = data->dims[axis];
  self.picks = sdk_elements(&self.indices.desc);
  self.row_bytes = sdk_count(data, axis + 1, data->rank) * (sdk_bits(data->dtype) / 8);
  self.count = sdk_count(data, 0, axis) * self.picks;
  self.task_count = sdk_ceil_div(TASK_ELEMENTS * (int64_t)sizeof(float), self.row_bytes + 16);
  NAME_STEP(self, "gather %" PRId64, self.count);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, 0));
  return emit_dense_copy(build, &self.out, &out->target);
}
