/* A scatter that replaces elements, which is also how rows get into a KV cache. */
#include "plugins/cpu/move/move.h"

typedef struct scatter_step {
  step base;
  const step *copy;    /* of the data, as a list */
  int32_t data_buffer; /* unless -1: the copy is needless if this is where the result's buffer is */
  sdk_ref indices, updates, out;
  graft_extents extents; /* of the updates */
  int axis;
  bool moves_rows; /* an index holds for all of a last axis that is contiguous */
  const graft_node *origin;
} scatter_step;

/* A task has all updates of some lines, which keeps their order. */
typedef struct scatter_call {
  const scatter_step *self;
  graft_desc shape; /* of the updates in use; without the last axis if rows are moved */
  int64_t count, task_count;
} scatter_call;

static const char *element_of(const sdk_ref *ref, char *const *buffers, const int64_t *place, int rank) {
  int64_t offset = 0;
  for (int i = 0; i < rank; i++)
    offset += place[i] * ref->desc.strides[i];
  return dense_address(ref, buffers, offset);
}

static void find_place(const graft_desc *shape, int64_t number, int64_t *out_place) {
  for (int i = shape->rank - 1; i >= 0; number /= shape->dims[i--])
    out_place[i] = number % shape->dims[i];
}

static void scatter_task(const void *context, int64_t task, worker *thread) {
  const scatter_call *call = context;
  const scatter_step *self = call->self;
  const int rank = call->shape.rank;
  const size_t bytes =
      (size_t)(self->moves_rows ? self->updates.desc.dims[rank] : 1) * sdk_bits(self->out.desc.dtype) / 8;
  int64_t place[GRAFT_MAX_RANK];
  for (int64_t i = task * call->task_count; i < sdk_min((task + 1) * call->task_count, call->count); i++) {
    find_place(&call->shape, i, place);
    const char *update = element_of(&self->updates, thread->buffers, place, rank);
    const int64_t index = index_at(self->indices.desc.dtype, element_of(&self->indices, thread->buffers, place, rank));
    place[self->axis] = index + (index < 0 ? self->out.desc.dims[self->axis] : 0);
    memcpy((char *)element_of(&self->out, thread->buffers, place, rank), update, bytes);
  }
}

static graft_status check_indices(const scatter_step *self, graft_desc shape, char *const *buffers) {
  int64_t place[GRAFT_MAX_RANK];
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = self->indices.desc.strides[i] ? shape.dims[i] : 1;
  for (int64_t i = 0, count = sdk_elements(&shape); i < count; i++) {
    find_place(&shape, i, place);
    GRAFT_TRY(check_index(self->origin,
                          index_at(self->indices.desc.dtype, element_of(&self->indices, buffers, place, shape.rank)),
                          self->out.desc.dims[self->axis]));
  }
  return GRAFT_OK;
}

static graft_status run_scatter(const step *base, execution *now) {
  const scatter_step *self = (const scatter_step *)base;
  const bool is_in_place =
      self->data_buffer >= 0 && now->buffers[self->data_buffer] == now->buffers[self->out.buffer->number];
  scatter_call call = {.self = self, .shape = self->updates.desc};
  shape_fit(&call.shape, &self->extents, now);
  call.shape.rank -= self->moves_rows;
  call.count = sdk_elements(&self->updates.desc) ? sdk_elements(&call.shape) : 0;
  if (call.count)
    GRAFT_TRY(check_indices(self, call.shape, now->buffers));
  GRAFT_TRY(run_steps(is_in_place ? NULL : self->copy, now));
  if (!call.count)
    return GRAFT_OK;
  const int64_t lines = sdk_count(&call.shape, self->axis, call.shape.rank);
  call.task_count =
      sdk_round_up(sdk_ceil_div(TASK_ELEMENTS, self->moves_rows ? self->updates.desc.dims[call.shape.rank] : 8), lines);
  run_tasks(now, sdk_ceil_div(call.count, call.task_count), scatter_task, &call);
  return GRAFT_OK;
}

static graft_status strided_argument(builder *build, ir_node *arg, sdk_ref *out_ref) {
  sdk_chain chain;
  sdk_chain_of(&build->ir, arg, &chain);
  if (!sdk_chain_plain(&chain))
    return chain_in_memory(build, &chain, arg->desc.dtype, 1, out_ref);
  *out_ref = chain.operands[0];
  return GRAFT_OK;
}

static graft_status plan_copy(builder *build, const ir_node *anchor, scatter_step *self) {
  sdk_chain copy;
  step **link = build->link, *first = NULL;
  if (!sdk_placement_copy(&build->ir, anchor, &self->out, &copy))
    return GRAFT_OK;
  self->data_buffer = sdk_chain_is_plain_copy(&copy) ? (int32_t)copy.operands->buffer->number : -1;
  build->link = &first;
  graft_status status = emit_map(build, &copy);
  build->link = link;
  self->copy = first;
  return status;
}

graft_status emit_scatter(builder *build, const ir_node *anchor, sdk_chain *out) {
  scatter_step self = {.base.run = run_scatter,
                       .data_buffer = -1,
                       .out = out->target,
                       .extents = anchor->args[2]->extents,
                       .axis = anchor->indexing.axis,
                       .origin = anchor->indexing.origin};
  const int last = self.out.desc.rank - 1;
  GRAFT_TRY(strided_argument(build, anchor->args[1], &self.indices));
  GRAFT_TRY(strided_argument(build, anchor->args[2], &self.updates));
  GRAFT_TRY(plan_copy(build, anchor, &self));
  self.moves_rows = self.axis != last && !self.indices.desc.strides[last] && self.out.desc.strides[last] == 1 &&
                    self.updates.desc.strides[last] == 1;
  NAME_STEP(self, "scatter %" PRId64, sdk_elements(&self.updates.desc));
  return add_step(build, &self.base, sizeof self, 0);
}
