/* Ops that pick, place or order elements by index. All are exact. */
#include "plugins/reference/reference.h"

#include <inttypes.h>

/* A tensor as [outer, length, inner] around the op's axis. */
typedef struct lines {
  int axis;
  int64_t outer, length, inner;
} lines;

static lines lines_of(const ref_op *op) {
  int axis = graft_node_axis(op->node, "axis", op->in->rank);
  return (lines){axis, sdk_count(op->in, 0, axis), op->in->dims[axis], sdk_count(op->in, axis + 1, op->in->rank)};
}

static graft_status index_at(const ref_call *call, int64_t number, int64_t length, int64_t *out_index) {
  int64_t index = ref_whole(call->in[1][number]);
  *out_index = index < 0 ? index + length : index;
  if (index >= -length && index < length)
    return GRAFT_OK;
  host->fail(GRAFT_INVALID_ARGUMENT,
             "op %" PRIu64 " (%s \"%.200s\"): index %" PRId64 " is out of range for an axis of %" PRId64,
             call->op->node->id, call->op->node->kind, call->op->node->name, index, length);
  return GRAFT_INVALID_ARGUMENT;
}

static graft_status gather(ref_call *call) {
  lines data = lines_of(call->op);
  int64_t count = sdk_elements(&call->op->in[1]), index;
  for (int64_t i = 0; i < data.outer * count; i++) {
    GRAFT_TRY(index_at(call, i % count, data.length, &index));
    memcpy(call->out[0] + i * data.inner, call->in[0] + (i / count * data.length + index) * data.inner,
           (size_t)data.inner * sizeof(double));
  }
  return GRAFT_OK;
}

static graft_status slice(ref_call *call) {
  const ref_op *op = call->op;
  graft_desc taken = *op->in;
  int64_t first = 0;
  sdk_make_dense(&taken);
  for (int i = 0; i < taken.rank; i++) {
    first += graft_node_int_at(op->node, "starts", (size_t)i, 0) * taken.strides[i];
    taken.dims[i] = op->out->dims[i];
    taken.strides[i] *= taken.dims[i] > 1 ? graft_node_int_at(op->node, "steps", (size_t)i, 1) : 0;
  }
  for (int64_t i = 0, count = sdk_elements(&taken); i < count; i++)
    call->out[0][i] = call->in[0][first + sdk_offset(&taken, 0, taken.rank, i)];
  return GRAFT_OK;
}

static double combine(const ref_op *op, const char *operation, double a, double b) {
  sdk_integer_op which = sdk_integer_op_named(operation);
  if (which == SDK_WHOLE_SAME)
    return b;
  if (sdk_is_integer(op->in->dtype))
    return ref_bits(sdk_integer_apply_as(op->in->dtype, which, ref_whole(a), ref_whole(b)));
  if (which == SDK_WHOLE_ADD || which == SDK_WHOLE_MULTIPLY)
    return which == SDK_WHOLE_ADD ? a + b : a * b;
  return isnan(a) || (which == SDK_WHOLE_MAXIMUM ? a > b : a < b) ? a : b;
}

/* GatherElements, or with a third input ScatterElements. */
static graft_status move_elements(ref_call *call) {
  const ref_op *op = call->op;
  const char *operation = graft_node_attr(op->node, "operation").data;
  lines data = lines_of(op);
  graft_desc places = *op->in;
  int64_t index;
  sdk_make_dense(&places);
  memcpy(places.dims, op->in[1].dims, sizeof places.dims);
  places.strides[data.axis] = 0;
  if (call->in[2])
    memcpy(call->out[0], call->in[0], (size_t)sdk_elements(op->in) * sizeof(double));
  for (int64_t i = 0, count = sdk_elements(&places); i < count; i++) {
    GRAFT_TRY(index_at(call, i, data.length, &index));
    int64_t place = sdk_offset(&places, 0, places.rank, i) + index * data.inner;
    if (call->in[2])
      call->out[0][place] = combine(op, operation, call->out[0][place], call->in[2][i]);
    else
      call->out[0][i] = call->in[0][place];
  }
  return GRAFT_OK;
}

static graft_status cumulate(ref_call *call) {
  const char *operation = graft_node_attr(call->op->node, "operation").data;
  lines data = lines_of(call->op);
  for (int64_t i = 0; i < data.outer * data.length * data.inner; i++)
    call->out[0][i] = i / data.inner % data.length
                          ? combine(call->op, operation, call->out[0][i - data.inner], call->in[0][i])
                          : call->in[0][i];
  return GRAFT_OK;
}

typedef struct ranking {
  const double *values;
  graft_dtype dtype;
  bool wants_largest;
} ranking;

/* NaN counts as the largest, and among equals the first index wins. */
static int compare_places(const ranking *self, int64_t i, int64_t j) {
  double a = self->values[i], b = self->values[j];
  int order = sdk_is_integer(self->dtype)
                  ? (int)(sdk_integer_apply_as(self->dtype, SDK_WHOLE_GREATER, ref_whole(a), ref_whole(b)) -
                          sdk_integer_apply_as(self->dtype, SDK_WHOLE_GREATER, ref_whole(b), ref_whole(a)))
                  : (a > b) - (a < b) + !!isnan(a) - !!isnan(b);
  if (!order)
    return (i > j) - (i < j);
  return self->wants_largest ? -order : order;
}

static void arrange_top(ref_op *op) {
  int axis = lines_of(op).axis, last = op->in->rank - 1;
  sdk_move_axis(op->in, axis, last);
  sdk_move_axis(op->out, axis, last);
}

/* The best so far stay in order, and a newcomer finds its place by bisection. */
static void top_of_row(const ref_call *call, int64_t row) {
  const ref_op *op = call->op;
  int64_t length = op->in->dims[op->in->rank - 1], count = op->out->dims[op->in->rank - 1];
  ranking order = {call->in[0] + row * length, op->in->dtype, graft_node_int(op->node, "largest")};
  double *best = call->out[0] + row * count;
  for (int64_t i = 0; i < length; i++) {
    int64_t low = 0, kept = sdk_min(i, count);
    for (int64_t high = kept, middle = kept - 1; low < high; middle = (low + high) / 2)
      if (compare_places(&order, ref_whole(best[middle]), i) < 0)
        low = middle + 1;
      else
        high = middle;
    if (low == count)
      continue;
    memmove(best + low + 1, best + low, (size_t)(sdk_min(kept, count - 1) - low) * sizeof *best);
    best[low] = ref_bits(i);
  }
}

static graft_status top(ref_call *call) {
  ref_each(call, sdk_count(call->op->in, 0, call->op->in->rank - 1), top_of_row);
  return GRAFT_OK;
}

const ref_kind index_kinds[] = {
    {"Cumulate", .compute = cumulate, .is_exact = true},
    {"Gather", .compute = gather, .is_exact = true},
    {"GatherElements", .compute = move_elements, .is_exact = true},
    {"ScatterElements", .compute = move_elements, .is_exact = true},
    {"Slice", .compute = slice, .is_exact = true},
    {"TopK", .arrange = arrange_top, .compute = top, .is_exact = true},
    {0},
};
