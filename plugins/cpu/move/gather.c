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

graft_status check_indices(const graft_node *origin, graft_dtype dtype, const char *indices, int64_t count,
                           int64_t stride, int64_t length) {
  for (int64_t i = 0; i < count; i++) {
    const int64_t index = index_at(dtype, indices + i * stride);
    if (index < -length || index >= length)
      return check_index(origin, index, -length, length);
  }
  return GRAFT_OK;
}

/* The picks in use are the front of each axis of the indices, and so lie in runs. */
typedef struct gather_call {
  const gather_step *self;
  graft_desc used;
  int64_t picks, count, run;
} gather_call;

static int64_t pick_number(const gather_call *call, int64_t number) {
  return call->picks == call->self->picks ? number : sdk_offset(&call->used, 0, call->used.rank, number);
}

static inline void gather_run(const gather_step *self, const char *indices, int64_t count, const char *data, char *out,
                              int64_t bytes) {
  const graft_dtype dtype = self->indices.desc.dtype;
  const int64_t length = self->length, index_bytes = sdk_bits(dtype) / 8;
  for (int64_t i = 0; i < count; i++) {
    const int64_t index = index_at(dtype, indices + i * index_bytes);
    memcpy(out + i * bytes, data + (index + (index < 0 ? length : 0)) * bytes, (size_t)bytes);
  }
}

static void gather_task(const void *context, int64_t task, worker *thread) {
  const gather_call *call = context;
  const gather_step *self = call->self;
  const int64_t end = sdk_min((task + 1) * self->task_count, call->count), bytes = self->row_bytes;
  for (int64_t row = task * self->task_count, count; row < end; row += count) {
    const int64_t outer = row / call->picks, pick = pick_number(call, row % call->picks);
    const char *indices = dense_address(&self->indices, thread->buffers, pick);
    const char *data = dense_address(&self->data, thread->buffers, 0) + outer * self->length * bytes;
    char *out = dense_address(&self->out, thread->buffers, 0) + (outer * self->picks + pick) * bytes;
    count = sdk_min(end - row, call->run - row % call->run);
    if (bytes == sizeof(float))
      gather_run(self, indices, count, data, out, sizeof(float));
    else
      gather_run(self, indices, count, data, out, bytes);
  }
}

static graft_status run_gather(const step *base, execution *now) {
  const gather_step *self = (const gather_step *)base;
  gather_call call = {.self = self, .used = self->indices.desc};
  sdk_make_dense(&call.used);
  shape_fit(&call.used, &self->extents, now);
  call.picks = sdk_elements(&call.used);
  call.count = self->count / self->picks * call.picks;
  call.run = call.picks == self->picks ? call.picks : call.used.dims[call.used.rank - 1];
  for (int64_t i = 0; i < call.picks; i += call.run)
    GRAFT_TRY(check_indices(self->origin, call.used.dtype,
                            dense_address(&self->indices, now->buffers, pick_number(&call, i)), call.run,
                            sdk_bits(call.used.dtype) / 8, self->length));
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
