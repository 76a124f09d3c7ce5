/* MatMul and the convolutions. A transposed convolution is the data gradient of a plain one, and the other way round,
 * so three loops serve all six kinds. */
#include "plugins/reference/reference.h"

static double dot(const double *a, const double *b, int64_t count) {
  double sums[4] = {0};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    for (int lane = 0; lane < 4; lane++)
      sums[lane] += a[i + lane] * b[i + lane];
  for (; i < count; i++)
    sums[0] += a[i] * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

static void add_scaled(double *restrict sum, const double *restrict values, double scale, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    sum[i] += values[i] * scale;
}

/* Undoes the broadcasting of batch axes, so that each matrix is loaded once. */
static void shrink_batch(graft_desc *operand) {
  for (int i = 0; i < operand->rank - 2; i++)
    if (!operand->strides[i] && operand->dims[i])
      operand->dims[i] = 1;
}

static void arrange_matmul(ref_op *op) {
  if (op->node->input_count > 2) {
    sdk_broadcast(&op->in[2], op->out);
    op->in[2] = sdk_as_product(op->in[2], op->in[0].rank, op->in[1].rank);
  }
  sdk_matrices(op->node, &op->in[0], &op->in[1], op->out);
  sdk_move_axis(&op->in[1], op->out->rank - 1, op->out->rank - 2);
  shrink_batch(&op->in[0]);
  shrink_batch(&op->in[1]);
}

static const double *matrix_of(const ref_call *call, int port, int64_t batch) {
  graft_desc dense = call->op->in[port];
  sdk_make_dense(&dense);
  sdk_broadcast(&dense, call->op->out);
  return call->in[port] + sdk_offset(&dense, 0, dense.rank - 2, batch);
}

enum { ROWS_AT_ONCE = 16 }; /* they share each column while it is in the cache */

static void multiply_rows(const ref_call *call, int64_t number) {
  const graft_desc *out = call->op->out;
  int64_t rows = out->dims[out->rank - 2], columns = out->dims[out->rank - 1],
          depth = call->op->in->dims[out->rank - 1];
  int64_t batch = number / sdk_ceil_div(rows, ROWS_AT_ONCE),
          first = number % sdk_ceil_div(rows, ROWS_AT_ONCE) * ROWS_AT_ONCE;
  const double *a = matrix_of(call, 0, batch), *b = matrix_of(call, 1, batch);
  for (int64_t column = 0; column < columns; column++)
    for (int64_t row = first; row < sdk_min(rows, first + ROWS_AT_ONCE); row++) {
      int64_t at = (batch * rows + row) * columns + column;
      call->out[0][at] = dot(a + row * depth, b + column * depth, depth) + (call->in[2] ? call->in[2][at] : 0);
    }
}

static graft_status matmul(ref_call *call) {
  const graft_desc *out = call->op->out;
  ref_each(call, sdk_count(out, 0, out->rank - 2) * sdk_ceil_div(out->dims[out->rank - 2], ROWS_AT_ONCE),
           multiply_rows);
  return GRAFT_OK;
}

int64_t ref_window_source(const sdk_window *window, int64_t position, int64_t tap) {
  int64_t source = 0, scale = 1;
  for (int i = 2; i >= 0; i--) {
    int64_t at = position % window->small[i] * window->stride[i] - window->padding[i] +
                 tap % window->kernel[i] * window->dilation[i];
    if (at < 0 || at >= window->large[i])
      return -1;
    source += at * scale;
    scale *= window->large[i];
    position /= window->small[i];
    tap /= window->kernel[i];
  }
  return source;
}

static void arrange_parts(ref_op *op, graft_desc *large, graft_desc *filter, graft_desc *small) {
  int rank = large->rank;
  *large = sdk_image(op->node, *large);
  *small = sdk_image(op->node, *small);
  *filter = sdk_filter(op->node, *filter);
  op->window = sdk_window_of(op->node, rank, large, small, filter);
}

static void arrange_to_small(ref_op *op) {
  arrange_parts(op, &op->in[0], &op->in[1], op->out);
}

static void arrange_to_large(ref_op *op) {
  arrange_parts(op, op->out, &op->in[1], &op->in[0]);
}

static int large_port_of_gradient(const ref_op *op) {
  return sdk_is(op->node, "ConvTransposeBackwardWeights");
}

static void arrange_to_filter(ref_op *op) {
  int large = large_port_of_gradient(op);
  arrange_parts(op, &op->in[large], op->out, &op->in[!large]);
}

typedef struct conv_sizes {
  int64_t large_positions, small_positions, large_channels, small_channels, depth, group_channels, taps;
} conv_sizes;

static conv_sizes sizes_of(const ref_op *op, const graft_desc *large, const graft_desc *filter,
                           const graft_desc *small) {
  int64_t groups = graft_node_int_at(op->node, "groups", 0, 1);
  return (conv_sizes){sdk_count(large, 1, 4), sdk_count(small, 1, 4),  large->dims[4], small->dims[4],
                      filter->dims[4],        small->dims[4] / groups, op->window.taps};
}

static void gather_position(const ref_call *call, int64_t number) {
  const ref_op *op = call->op;
  conv_sizes n = sizes_of(op, &op->in[0], &op->in[1], op->out);
  double *out = call->out[0] + number * n.small_channels;
  for (int64_t tap = 0; tap < n.taps; tap++) {
    int64_t source = ref_window_source(&op->window, number % n.small_positions, tap);
    if (source < 0)
      continue;
    const double *in = call->in[0] + (number / n.small_positions * n.large_positions + source) * n.large_channels;
    for (int64_t c = 0; c < n.small_channels; c++)
      out[c] += dot(in + c / n.group_channels * n.depth, call->in[1] + (c * n.taps + tap) * n.depth, n.depth);
  }
}

static void scatter_image(const ref_call *call, int64_t image) {
  const ref_op *op = call->op;
  conv_sizes n = sizes_of(op, op->out, &op->in[1], &op->in[0]);
  for (int64_t position = 0; position < n.small_positions; position++)
    for (int64_t tap = 0; tap < n.taps; tap++) {
      int64_t target = ref_window_source(&op->window, position, tap);
      const double *in = call->in[0] + (image * n.small_positions + position) * n.small_channels;
      for (int64_t c = 0; c < n.small_channels && target >= 0; c++)
        add_scaled(call->out[0] + (image * n.large_positions + target) * n.large_channels +
                       c / n.group_channels * n.depth,
                   call->in[1] + (c * n.taps + tap) * n.depth, in[c], n.depth);
    }
}

static void correlate_tap(const ref_call *call, int64_t tap) {
  const ref_op *op = call->op;
  int large = large_port_of_gradient(op);
  conv_sizes n = sizes_of(op, &op->in[large], op->out, &op->in[!large]);
  for (int64_t number = 0; number < op->in->dims[0] * n.small_positions; number++) {
    int64_t source = ref_window_source(&op->window, number % n.small_positions, tap);
    if (source < 0)
      continue;
    const double *in = call->in[large] + (number / n.small_positions * n.large_positions + source) * n.large_channels;
    for (int64_t c = 0; c < n.small_channels; c++)
      add_scaled(call->out[0] + (c * n.taps + tap) * n.depth, in + c / n.group_channels * n.depth,
                 call->in[!large][number * n.small_channels + c], n.depth);
  }
}

static void start_with_bias(const ref_call *call) {
  const ref_op *op = call->op;
  if (op->node->input_count < 3 || sdk_is(op->node, "ConvolutionBackwardData"))
    return;
  for (int64_t position = 0; position < sdk_count(op->out, 0, 4); position++)
    add_scaled(call->out[0] + position * op->out->dims[4], call->in[2], 1, op->out->dims[4]);
}

static graft_status to_small(ref_call *call) {
  start_with_bias(call);
  ref_each(call, sdk_count(call->op->out, 0, 4), gather_position);
  return GRAFT_OK;
}

static graft_status to_large(ref_call *call) {
  start_with_bias(call);
  ref_each(call, call->op->out->dims[0], scatter_image);
  return GRAFT_OK;
}

static graft_status to_filter(ref_call *call) {
  ref_each(call, call->op->window.taps, correlate_tap);
  return GRAFT_OK;
}

const ref_kind product_kinds[] = {
    {"ConvTranspose", .arrange = arrange_to_large, .compute = to_large},
    {"ConvTransposeBackwardData", .arrange = arrange_to_small, .compute = to_small},
    {"ConvTransposeBackwardWeights", .arrange = arrange_to_filter, .compute = to_filter},
    {"Convolution", .arrange = arrange_to_small, .compute = to_small},
    {"ConvolutionBackwardData", .arrange = arrange_to_large, .compute = to_large},
    {"ConvolutionBackwardWeights", .arrange = arrange_to_filter, .compute = to_filter},
    {"MatMul", .arrange = arrange_matmul, .compute = matmul},
    {0},
};
