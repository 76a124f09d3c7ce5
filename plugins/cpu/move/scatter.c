/* ScatterElements, which is also how rows get into a KV cache, and GatherElements. Each has a small tensor of its
 * indices' shape, and a large one in which those choose the place along one axis. */
#include "plugins/cpu/move/move.h"

#include <math.h>

typedef struct scatter_step {
  step base;
  const step *copy;    /* of the data, as a list */
  int32_t data_buffer; /* unless -1: the copy is needless if this is where the result's buffer is */
  sdk_ref indices, small, large;
  graft_extents extents; /* of the small one */
  int axis;
  bool gathers;
  sdk_integer_op operation;
  const graft_node *origin;
} scatter_step;

/* A row is the last axis. A scatter's task has all updates of some lines, which keeps their order. */
typedef struct scatter_call {
  const scatter_step *self;
  graft_desc shape; /* of the small tensor in use */
  int64_t rows, task_rows;
} scatter_call;

/* One row in each of the tensors. The strides are in bytes. */
typedef struct row_walk {
  const char *indices;
  char *small, *large;
  graft_dtype index_type;
  int64_t count, length, index_stride, small_stride, large_stride, axis_stride;
} row_walk;

static char *row_of(const sdk_ref *ref, char *const *buffers, const int64_t *place) {
  int64_t offset = 0;
  for (int i = 0; i < ref->desc.rank - 1; i++)
    offset += place[i] * ref->desc.strides[i];
  return dense_address(ref, buffers, offset);
}

static int64_t stride_bytes(const sdk_ref *ref, int axis) {
  return ref->desc.strides[axis] * (sdk_bits(ref->desc.dtype) / 8);
}

static row_walk walk_of(const scatter_step *self, const graft_desc *shape, char *const *buffers, int64_t row) {
  const int last = shape->rank - 1;
  int64_t place[GRAFT_MAX_RANK] = {0};
  for (int i = last - 1; i >= 0; row /= shape->dims[i--])
    place[i] = row % shape->dims[i];
  row_walk walk = {row_of(&self->indices, buffers, place),
                   row_of(&self->small, buffers, place),
                   NULL,
                   self->indices.desc.dtype,
                   shape->dims[last],
                   self->large.desc.dims[self->axis],
                   stride_bytes(&self->indices, last),
                   stride_bytes(&self->small, last),
                   self->axis == last ? 0 : stride_bytes(&self->large, last),
                   stride_bytes(&self->large, self->axis)};
  place[self->axis] = 0;
  walk.large = row_of(&self->large, buffers, place);
  return walk;
}

static inline char *chosen_element(const row_walk *walk, int64_t i) {
  const int64_t index = index_at(walk->index_type, walk->indices + i * walk->index_stride);
  return walk->large + i * walk->large_stride + (index + (index < 0 ? walk->length : 0)) * walk->axis_stride;
}

static inline void move_row(row_walk walk, bool gathers, size_t bytes) {
  for (int64_t i = 0; i < walk.count; i++) {
    char *small = walk.small + i * walk.small_stride, *large = chosen_element(&walk, i);
    memcpy(gathers ? small : large, gathers ? large : small, bytes);
  }
}

static void combine_reals(row_walk walk, sdk_integer_op operation) {
  for (int64_t i = 0; i < walk.count; i++) {
    any_float *total = (any_float *)chosen_element(&walk, i);
    const float a = *total, b = *(const any_float *)(walk.small + i * walk.small_stride);
    if (operation == SDK_WHOLE_ADD || operation == SDK_WHOLE_MULTIPLY)
      *total = operation == SDK_WHOLE_ADD ? a + b : a * b;
    else
      *total = isnan(a) || (operation == SDK_WHOLE_MAXIMUM ? a > b : a < b) ? a : b;
  }
}

static void combine_integers(row_walk walk, sdk_integer_op operation, graft_dtype dtype) {
  for (int64_t i = 0; i < walk.count; i++) {
    char *total = chosen_element(&walk, i);
    sdk_store_integer(dtype, total, 0,
                      sdk_integer_apply(operation, sdk_load_integer(dtype, total, 0),
                                        sdk_load_integer(dtype, walk.small + i * walk.small_stride, 0)));
  }
}

static void walk_row(const scatter_step *self, row_walk walk) {
  const graft_dtype dtype = self->large.desc.dtype;
  int64_t bytes = sdk_bits(dtype) / 8;
  if (self->operation == SDK_WHOLE_SAME && !walk.index_stride && walk.small_stride == bytes &&
      walk.large_stride == bytes) {
    bytes *= walk.count;
    walk.count = 1;
  }
  if (self->operation != SDK_WHOLE_SAME && dtype == GRAFT_F32)
    combine_reals(walk, self->operation);
  else if (self->operation != SDK_WHOLE_SAME)
    combine_integers(walk, self->operation, dtype);
  else if (bytes == sizeof(float))
    move_row(walk, self->gathers, sizeof(float));
  else
    move_row(walk, self->gathers, (size_t)bytes);
}

static void scatter_task(const void *context, int64_t task, worker *thread) {
  const scatter_call *call = context;
  for (int64_t row = task * call->task_rows; row < sdk_min((task + 1) * call->task_rows, call->rows); row++)
    walk_row(call->self, walk_of(call->self, &call->shape, thread->buffers, row));
}

static graft_status check_rows(const scatter_step *self, graft_desc shape, char *const *buffers) {
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = self->indices.desc.strides[i] ? shape.dims[i] : 1;
  for (int64_t row = 0, rows = sdk_count(&shape, 0, shape.rank - 1); row < rows; row++) {
    const row_walk walk = walk_of(self, &shape, buffers, row);
    GRAFT_TRY(check_indices(self->origin, walk.index_type, walk.indices, walk.count, walk.index_stride, walk.length));
  }
  return GRAFT_OK;
}

static graft_status run_scatter(const step *base, execution *now) {
  const scatter_step *self = (const scatter_step *)base;
  const bool is_in_place =
      self->data_buffer >= 0 && now->buffers[self->data_buffer] == now->buffers[self->large.buffer->number];
  scatter_call call = {.self = self, .shape = self->small.desc};
  const int last = call.shape.rank - 1;
  shape_fit(&call.shape, &self->extents, now);
  call.rows = sdk_elements(&call.shape) ? sdk_count(&call.shape, 0, last) : 0;
  if (call.rows)
    GRAFT_TRY(check_rows(self, call.shape, now->buffers));
  GRAFT_TRY(run_steps(is_in_place ? NULL : self->copy, now));
  if (!call.rows)
    return GRAFT_OK;
  call.task_rows = sdk_round_up(sdk_ceil_div(TASK_ELEMENTS, call.shape.dims[last] + 8),
                                self->gathers ? 1 : sdk_count(&call.shape, self->axis, last));
  run_tasks(now, sdk_ceil_div(call.rows, call.task_rows), scatter_task, &call);
  return GRAFT_OK;
}

/* Makes the rows as long as the layouts allow. */
static void join_last_axes(scatter_step *self) {
  graft_desc *descs[] = {&self->indices.desc, &self->small.desc, &self->large.desc};
  for (int last = descs[0]->rank - 1;
       last - 1 > self->axis && !self->extents.of_axis[last] && !self->extents.of_axis[last - 1]; last--) {
    const int64_t count = descs[0]->dims[last];
    for (int i = 0; i < 3; i++)
      if (descs[i]->strides[last - 1] != descs[i]->strides[last] * count)
        return;
    for (int i = 0; i < 3; i++) {
      descs[i]->dims[last - 1] *= count;
      descs[i]->strides[last - 1] = descs[i]->strides[last];
      descs[i]->rank--;
    }
  }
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
  if (!sdk_placement_copy(&build->ir, anchor, &self->large, &copy))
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
                       .small = out->target,
                       .large = out->target,
                       .axis = anchor->indexing.axis,
                       .gathers = anchor->arg_count == 2,
                       .operation = sdk_integer_op_named(graft_node_attr(anchor->indexing.origin, "operation").data),
                       .origin = anchor->indexing.origin};
  self.extents = self.gathers ? out->extents : anchor->args[2]->extents;
  GRAFT_TRY(strided_argument(build, anchor->args[1], &self.indices));
  GRAFT_TRY(self.gathers ? strided_argument(build, anchor->args[0], &self.large)
                         : strided_argument(build, anchor->args[2], &self.small));
  if (!self.gathers)
    GRAFT_TRY(plan_copy(build, anchor, &self));
  join_last_axes(&self);
  NAME_STEP(self, "%s %" PRId64, self.gathers ? "gather elements" : "scatter", sdk_elements(&self.small.desc));
  return add_step(build, &self.base, sizeof self, 0);
}
