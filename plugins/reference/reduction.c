/* Reductions, the gradients that are sums, and the softmax family. */
#include "plugins/reference/reference.h"

/* The shape of `in`, with the strides of a dense result in which the axes of the mask are folded. */
static graft_desc folded(const graft_desc *in, unsigned axes, int64_t *out_count) {
  graft_desc result = *in;
  for (int i = 0; i < in->rank; i++)
    if (axes & (1U << i))
      result.dims[i] = 1;
  *out_count = sdk_elements(&result);
  sdk_make_dense(&result);
  sdk_broadcast(&result, in);
  return result;
}

static graft_status find_axes(const ref_call *call, unsigned *out_axes) {
  const ref_op *op = call->op;
  int rank = op->in->rank;
  *out_axes = sdk_reduced_axes(op->node, rank);
  if (sdk_is(op->node, "BiasAddBackward"))
    *out_axes = ~(1U << sdk_channel_axis(op->node, rank));
  if (op->node->input_count < 2)
    return GRAFT_OK;
  for (int64_t i = 0; i < sdk_elements(&op->in[1]); i++) {
    if (call->in[1][i] < -rank || call->in[1][i] >= rank)
      return host->fail(GRAFT_INVALID_SHAPE, "%s: axis %.0f is out of range", op->node->kind, call->in[1][i]);
    *out_axes |= 1U << ((int)call->in[1][i] + rank) % rank;
  }
  graft_desc expected = {.rank = 0};
  for (int i = 0; i < rank; i++)
    if (!(*out_axes & (1U << i)) || graft_node_int(op->node, "keep_dims"))
      expected.dims[expected.rank++] = *out_axes & (1U << i) ? 1 : op->in->dims[i];
  if (!sdk_same_shape(&expected, op->out))
    return host->fail(GRAFT_INVALID_SHAPE, "%s: its axes do not give the shape of its output", op->node->kind);
  return GRAFT_OK;
}

typedef enum fold { SUM, MEAN, L1, L2, PRODUCT, LARGEST, SMALLEST } fold;

static double combine(fold how, double total, double x) {
  switch (how) {
  case L1:
    return total + fabs(x);
  case L2:
    return total + x * x;
  case PRODUCT:
    return total * x;
  case LARGEST:
    return x > total || isnan(x) ? x : total;
  case SMALLEST:
    return x < total || isnan(x) ? x : total;
  default:
    return total + x;
  }
}

static graft_status reduce(ref_call *call) {
  static const char *const kinds[] = {"ReduceSum",  "ReduceMean", "ReduceL1", "ReduceL2",
                                      "ReduceProd", "ReduceMax",  "ReduceMin"};
  static const double starts[] = {0, 0, 0, 0, 1, -INFINITY, INFINITY};
  fold how = SMALLEST;
  while (how != SUM && !sdk_is(call->op->node, kinds[how]))
    how--;
  unsigned axes;
  int64_t count, total = sdk_elements(call->op->in);
  GRAFT_TRY(find_axes(call, &axes));
  graft_desc target = folded(call->op->in, axes, &count);
  double *out = call->out[0];
  for (int64_t i = 0; i < count; i++)
    out[i] = starts[how];
  for (int64_t i = 0; i < total; i++) {
    double *sum = &out[sdk_offset(&target, 0, target.rank, i)];
    *sum = combine(how, *sum, call->in[0][i]);
  }
  for (int64_t i = 0; i < count; i++)
    if (how == MEAN)
      out[i] /= (double)total / (double)count;
    else if (how == L2)
      out[i] = sqrt(out[i]);
  return GRAFT_OK;
}

static graft_status prelu_gradient(ref_call *call) {
  const ref_op *op = call->op;
  graft_desc slope = op->in[1];
  sdk_make_dense(&slope);
  sdk_broadcast_operand(op->node, 1, &slope, op->in);
  for (int64_t i = 0; i < sdk_elements(op->in); i++) {
    int64_t at = sdk_offset(&slope, 0, slope.rank, i);
    double x = call->in[0][i], gradient = call->in[2][i];
    call->out[0][i] = x > 0 ? gradient : gradient * call->in[1][at];
    call->out[1][at] += x > 0 ? 0 : gradient * x;
  }
  return GRAFT_OK;
}

static void arrange_rows(ref_op *op) {
  int last = op->in->rank - 1, axis = graft_node_axis(op->node, "axis", op->in->rank);
  for (uint32_t i = 0; i < op->node->input_count; i++)
    sdk_move_axis(&op->in[i], axis, last);
  for (uint32_t i = 0; i < op->node->output_count; i++)
    sdk_move_axis(&op->out[i], axis, last);
}

static void softmax_row(const ref_call *call, int64_t row) {
  int64_t length = call->op->in->dims[call->op->in->rank - 1];
  const double *x = call->in[0] + row * length;
  double *y = call->out[0] + row * length, largest = -INFINITY, sum = 0;
  bool is_log = sdk_is(call->op->node, "LogSoftmax");
  for (int64_t i = 0; i < length; i++)
    largest = combine(LARGEST, largest, x[i]);
  if (largest == -INFINITY && graft_node_is(call->op->node, "mode", "inf_as_zero"))
    return;
  for (int64_t i = 0; i < length; i++) {
    y[i] = exp(x[i] - largest);
    sum += y[i];
  }
  for (int64_t i = 0; i < length; i++)
    y[i] = is_log ? x[i] - largest - log(sum) : y[i] / sum;
  if (call->out[1])
    call->out[1][row] = largest + log(sum);
}

static void softmax_gradient_row(const ref_call *call, int64_t row) {
  int64_t length = call->op->in->dims[call->op->in->rank - 1];
  const double *gradient = call->in[0] + row * length, *y = call->in[1] + row * length;
  bool is_log = sdk_is(call->op->node, "LogSoftmaxBackward");
  double sum = 0;
  for (int64_t i = 0; i < length; i++)
    sum += is_log ? gradient[i] : gradient[i] * y[i];
  for (int64_t i = 0; i < length; i++)
    call->out[0][row * length + i] = is_log ? gradient[i] - exp(y[i]) * sum : y[i] * (gradient[i] - sum);
}

static graft_status softmax(ref_call *call) {
  const graft_desc *in = call->op->in;
  ref_each(call, sdk_count(in, 0, in->rank - 1), call->op->node->input_count == 1 ? softmax_row : softmax_gradient_row);
  return GRAFT_OK;
}

const ref_kind reduction_kinds[] = {
    {"BiasAddBackward", .compute = reduce},
    {"LogSoftmax", .arrange = arrange_rows, .compute = softmax},
    {"LogSoftmaxBackward", .arrange = arrange_rows, .compute = softmax},
    {"PReLUBackward", .compute = prelu_gradient},
    {"ReduceL1", .compute = reduce},
    {"ReduceL2", .compute = reduce},
    {"ReduceMax", .compute = reduce},
    {"ReduceMean", .compute = reduce},
    {"ReduceMin", .compute = reduce},
    {"ReduceProd", .compute = reduce},
    {"ReduceSum", .compute = reduce},
    {"SoftMax", .arrange = arrange_rows, .compute = softmax},
    {"SoftMaxBackward", .arrange = arrange_rows, .compute = softmax},
    {0},
};
