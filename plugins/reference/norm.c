/* The normalisations. Each is arranged so that the elements that share statistics form a row. */
#include "plugins/reference/reference.h"

/* Element i of the whole tensor has the gamma and beta number i / run % count. */
typedef struct norm_rows {
  int64_t rows, length, run, count;
  double epsilon;
} norm_rows;

static bool is_batch_norm(const ref_op *op) {
  return sdk_has(op->node, SDK_SPANS_BATCH);
}

static void arrange_channels(ref_op *op) {
  int axis = sdk_channel_axis(op->node, op->in->rank), to = is_batch_norm(op) ? 0 : 1;
  sdk_move_axis(&op->in[0], axis, to);
  sdk_move_axis(&op->out[0], axis, to);
  if (sdk_is(op->node, "BatchNormTrainingBackward"))
    sdk_move_axis(&op->in[1], axis, to);
}

static norm_rows rows_of(const ref_op *op) {
  const graft_desc *in = op->in;
  double epsilon = graft_node_float(op->node, "epsilon");
  if (is_batch_norm(op))
    return (norm_rows){in->dims[0], sdk_count(in, 1, in->rank), sdk_count(in, 1, in->rank), in->dims[0], epsilon};
  if (sdk_is(op->node, "GroupNorm")) {
    int64_t groups = graft_node_int_at(op->node, "groups", 0, 1);
    return (norm_rows){in->dims[0] * groups, sdk_count(in, 1, in->rank) / groups, sdk_count(in, 2, in->rank),
                       in->dims[1], epsilon};
  }
  int axis = graft_node_axis(op->node, "begin_norm_axis", in->rank);
  return (norm_rows){sdk_count(in, 0, axis), sdk_count(in, axis, in->rank), 1, sdk_count(in, axis, in->rank), epsilon};
}

static void store_statistics(const ref_call *call, int64_t row, double mean, double variance) {
  const bool keeps_running = is_batch_norm(call->op);
  const int first = keeps_running ? 3 : 1;
  if (call->out[first]) {
    call->out[first][row] = mean;
    call->out[first + 1][row] = variance;
  }
  if (keeps_running && call->in[1] && call->in[2]) {
    double momentum = graft_node_float(call->op->node, "momentum");
    call->out[1][row] = momentum * call->in[1][row] + (1 - momentum) * mean;
    call->out[2][row] = momentum * call->in[2][row] + (1 - momentum) * variance;
  }
}

static void normalise_row(const ref_call *call, int64_t row) {
  norm_rows n = rows_of(call->op);
  int64_t first = row * n.length, end = first + n.length;
  int gamma_port = is_batch_norm(call->op) ? 3 : 1;
  bool is_affine = graft_node_int_at(call->op->node, "use_affine", 0, 1),
       is_centred = !sdk_is(call->op->node, "RMSNorm");
  const double *x = call->in[0], *gamma = is_affine ? call->in[gamma_port] : NULL;
  const double *beta = is_affine ? call->in[gamma_port + 1] : NULL;
  double mean = 0, variance = 0;
  for (int64_t i = first; i < end && is_centred; i++)
    mean += x[i];
  mean /= (double)n.length;
  for (int64_t i = first; i < end; i++)
    variance += (x[i] - mean) * (x[i] - mean);
  variance /= (double)n.length;
  for (int64_t i = first; i < end; i++) {
    int64_t at = i / n.run % n.count;
    call->out[0][i] = (x[i] - mean) / sqrt(variance + n.epsilon) * (gamma ? gamma[at] : 1) + (beta ? beta[at] : 0);
  }
  store_statistics(call, row, mean, variance);
}

static graft_status normalise(ref_call *call) {
  ref_each(call, rows_of(call->op).rows, normalise_row);
  return GRAFT_OK;
}

static void gradient_row(const ref_call *call, norm_rows n, const double *gamma, int64_t row) {
  const double *x = call->in[0], *gradient = call->in[1];
  double mean = call->in[2][row], scale = 1 / sqrt(call->in[3][row] + n.epsilon), plain_sum = 0, weighted_sum = 0;
  for (int64_t i = row * n.length; i < (row + 1) * n.length; i++) {
    int64_t at = i / n.run % n.count;
    double normal = (x[i] - mean) * scale, scaled = gradient[i] * (gamma ? gamma[at] : 1);
    plain_sum += scaled;
    weighted_sum += scaled * normal;
    if (call->out[1])
      call->out[1][at] += gradient[i] * normal;
    if (call->out[2])
      call->out[2][at] += gradient[i];
  }
  for (int64_t i = row * n.length; i < (row + 1) * n.length; i++) {
    double normal = (x[i] - mean) * scale, scaled = gradient[i] * (gamma ? gamma[i / n.run % n.count] : 1);
    call->out[0][i] = scale * (scaled - (plain_sum + normal * weighted_sum) / (double)n.length);
  }
}

static graft_status gradient(ref_call *call) {
  norm_rows n = rows_of(call->op);
  for (int64_t row = 0; row < n.rows; row++)
    gradient_row(call, n, graft_node_int_at(call->op->node, "use_affine", 0, 1) ? call->in[4] : NULL, row);
  return GRAFT_OK;
}

const ref_kind norm_kinds[] = {
    {"BatchNormForwardTraining", .arrange = arrange_channels, .compute = normalise},
    {"BatchNormTrainingBackward", .arrange = arrange_channels, .compute = gradient},
    {"GroupNorm", .arrange = arrange_channels, .compute = normalise},
    {"LayerNorm", .compute = normalise},
    {"LayerNormBackward", .compute = gradient},
    {"RMSNorm", .compute = normalise},
    {0},
};
