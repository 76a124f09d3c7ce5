/* Steps that walk along each line of an axis: TopK and Cumulate. Their tensors are dense, as [outer, length, inner]. */
#include "plugins/cpu/move/move.h"

enum { COLUMNS = 256 };

typedef struct lines_step {
  step base;
  sdk_ref data, out;
  int64_t outer, length, inner;
  int64_t count, task_count; /* of lines, or for Cumulate of blocks of up to COLUMNS lines */
  int64_t best_count;
  bool wants_largest;
  sdk_integer_op operation;
} lines_step;

typedef struct candidate {
  int64_t key, place;
} candidate;

/* In the order of the values, with NaN as the largest and both zeros alike. */
static inline int64_t key_of(graft_dtype dtype, const char *line, int64_t at) {
  int32_t bits;
  if (dtype != GRAFT_F32)
    return sdk_load_integer(dtype, line, at);
  memcpy(&bits, line + at * (int64_t)sizeof bits, sizeof bits);
  const int32_t size = bits & INT32_MAX;
  return size > 0x7f800000 ? INT32_MAX : bits < 0 ? -size : size;
}

static inline bool is_worse(candidate a, candidate b) {
  return a.key < b.key || (a.key == b.key && a.place > b.place);
}

/* The heap has its worst at the top. */
static void sift_down(candidate *heap, int64_t count, int64_t at, candidate moved) {
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
    if (!is_worse(heap[child], moved))
      break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
}

static void top_of_line(const lines_step *self, const char *line, candidate *heap, char *out) {
  const graft_dtype dtype = self->data.desc.dtype;
  const int64_t count = self->best_count, flip = self->wants_largest ? 0 : -1, inner = self->inner;
  for (int64_t i = count; i-- > 0;)
    sift_down(heap, count, i, (candidate){key_of(dtype, line, i * inner) ^ flip, i});
  for (int64_t i = count, length = self->length; i < length; i++) {
    const int64_t key = key_of(dtype, line, i * inner) ^ flip;
    if (key > heap->key)
      sift_down(heap, count, 0, (candidate){key, i});
  }
  for (int64_t i = count; i-- > 0;) {
    memcpy(out + i * inner * (int64_t)sizeof heap->place, &heap->place, sizeof heap->place);
    sift_down(heap, i, 0, heap[i]);
  }
}

static void top_task(const void *context, int64_t task, worker *thread) {
  const lines_step *self = context;
  for (int64_t i = task * self->task_count; i < sdk_min((task + 1) * self->task_count, self->count); i++) {
    const int64_t outer = i / self->inner * self->inner, column = i % self->inner;
    top_of_line(self, dense_address(&self->data, thread->buffers, outer * self->length + column),
                (candidate *)thread->scratch,
                dense_address(&self->out, thread->buffers, outer * self->best_count + column));
  }
}

/* The totals are doubles, so that their error does not grow with the length. */
static void cumulate_reals(const lines_step *self, const any_float *data, int64_t columns, any_float *out) {
  const bool adds = self->operation == SDK_WHOLE_ADD;
  double totals[COLUMNS];
  for (int64_t c = 0; c < columns; c++)
    totals[c] = out[c] = data[c];
  for (int64_t at = self->inner; at < self->length * self->inner; at += self->inner)
    for (int64_t c = 0; c < columns; c++) {
      totals[c] = adds ? totals[c] + data[at + c] : totals[c] * data[at + c];
      out[at + c] = (float)totals[c];
    }
}

static void cumulate_integers(const lines_step *self, const char *data, int64_t columns, char *out) {
  const graft_dtype dtype = self->data.desc.dtype;
  for (int64_t at = 0; at < self->length * self->inner; at += self->inner)
    for (int64_t i = at; i < at + columns; i++) {
      const int64_t next = sdk_load_integer(dtype, data, i);
      sdk_store_integer(dtype, out, i,
                        at ? sdk_integer_apply(self->operation, sdk_load_integer(dtype, out, i - self->inner), next)
                           : next);
    }
}

static void cumulate_task(const void *context, int64_t task, worker *thread) {
  const lines_step *self = context;
  const int64_t blocks = sdk_ceil_div(self->inner, COLUMNS);
  for (int64_t i = task * self->task_count; i < sdk_min((task + 1) * self->task_count, self->count); i++) {
    const int64_t column = i % blocks * COLUMNS, first = i / blocks * self->length * self->inner + column;
    const char *data = dense_address(&self->data, thread->buffers, first);
    char *out = dense_address(&self->out, thread->buffers, first);
    if (self->data.desc.dtype == GRAFT_F32)
      cumulate_reals(self, (const any_float *)data, sdk_min(COLUMNS, self->inner - column), (any_float *)out);
    else
      cumulate_integers(self, data, sdk_min(COLUMNS, self->inner - column), out);
  }
}

static graft_status run_lines(const step *base, execution *now) {
  const lines_step *self = (const lines_step *)base;
  run_tasks(now, sdk_ceil_div(self->count, self->task_count), self->best_count ? top_task : cumulate_task, self);
  return GRAFT_OK;
}

/* Replaces it with a temporary of f32. */
static graft_status widen(builder *build, sdk_ref *ref) {
  graft_desc wide = ref->desc;
  wide.dtype = GRAFT_F32;
  sdk_make_dense(&wide);
  return sdk_temporary(&build->ir, &wide, ref);
}

graft_status emit_lines(builder *build, const ir_node *anchor, sdk_chain *out) {
  const graft_node *origin = anchor->indexing.origin;
  const graft_desc *shape = &anchor->args[0]->desc;
  const int axis = anchor->indexing.axis;
  const bool is_top = sdk_is(origin, "TopK"), is_narrow = !sdk_is_integer(shape->dtype) && shape->dtype != GRAFT_F32;
  lines_step self = {.base.run = run_lines,
                     .outer = sdk_count(shape, 0, axis),
                     .length = shape->dims[axis],
                     .inner = sdk_count(shape, axis + 1, shape->rank),
                     .best_count = is_top ? anchor->desc.dims[axis] : 0,
                     .wants_largest = graft_node_int(origin, "largest"),
                     .operation = sdk_integer_op_named(graft_node_attr(origin, "operation").data)};
  GRAFT_TRY(dense_argument(build, anchor->args[0], &self.data));
  if (is_narrow) {
    const sdk_ref given = self.data;
    GRAFT_TRY(widen(build, &self.data));
    GRAFT_TRY(emit_copy(build, &given, &self.data));
  }
  self.out = out->target;
  GRAFT_TRY(is_narrow && !is_top ? widen(build, &self.out) : dense_result(build, &out->target, &self.out));
  self.count = self.outer * (is_top ? self.inner : sdk_ceil_div(self.inner, COLUMNS));
  self.task_count = sdk_ceil_div(TASK_ELEMENTS, self.length * (is_top ? 1 : sdk_min(self.inner, COLUMNS)));
  NAME_STEP(self, "%s %" PRId64 "x%" PRId64, is_top ? "top" : "cumulate", self.outer * self.inner, self.length);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, sdk_times(self.best_count, sizeof(candidate))));
  return emit_dense_copy(build, &self.out, &out->target);
}
