/* Ops that move, number or resample elements. */
#include "plugins/reference/reference.h"

static graft_status reshape(ref_call *call) {
  memcpy(call->out[0], call->in[0], (size_t)sdk_elements(call->op->out) * sizeof(double));
  return GRAFT_OK;
}

static graft_status concat(ref_call *call) {
  const ref_op *op = call->op;
  int axis = graft_node_axis(op->node, "axis", op->out->rank);
  double *out = call->out[0];
  for (int64_t outer = 0; outer < sdk_count(op->out, 0, axis); outer++)
    for (uint32_t i = 0; i < op->node->input_count; i++) {
      int64_t length = sdk_count(&op->in[i], axis, op->out->rank);
      memcpy(out, call->in[i] + outer * length, (size_t)length * sizeof(double));
      out += length;
    }
  return GRAFT_OK;
}

/* Only the input's shape counts. */
static void arrange_index(ref_op *op) {
  op->in->rank = 1;
  op->in->dims[0] = 0;
}

static graft_status generate_index(ref_call *call) {
  const graft_desc *out = call->op->out;
  int axis = graft_node_axis(call->op->node, "axis", out->rank);
  int64_t inner = sdk_count(out, axis + 1, out->rank), count = sdk_elements(out);
  for (int64_t i = 0; i < count; i++)
    call->out[0][i] = (double)(i / inner % out->dims[axis]);
  return GRAFT_OK;
}

static void arrange_resampling(ref_op *op) {
  op->in[0] = sdk_image(op->node, op->in[0]);
  op->out[0] = sdk_image(op->node, op->out[0]);
  if (sdk_is(op->node, "InterpolateBackward"))
    op->in[1] = sdk_image(op->node, op->in[1]);
}

/* Each resampled position is a weighted sum of up to eight. The gradient spreads by the same weights. */
static void resample_image(const ref_call *call, int64_t image) {
  const ref_op *op = call->op;
  bool is_gradient = sdk_is(op->node, "InterpolateBackward");
  const graft_desc *source = &op->in[0], *resampled = is_gradient ? &op->in[1] : op->out;
  sdk_resampling mode = sdk_resampling_of(op->node);
  int64_t positions = sdk_count(resampled, 1, 4), channels = source->dims[4];
  for (int64_t position = 0; position < positions; position++)
    for (int corner = 0; corner < 8; corner++) {
      int64_t from = image, to = image * positions + position;
      double weight = 1;
      for (int axis = 1; axis <= 3; axis++) {
        int side = corner >> (axis - 1) & 1;
        int64_t at = position / sdk_count(resampled, axis + 1, 4) % resampled->dims[axis];
        sdk_sample sample = sdk_sample_at(mode, at, source->dims[axis], resampled->dims[axis]);
        from = from * source->dims[axis] + sample.at[side];
        weight *= side ? sample.weight : 1 - sample.weight;
      }
      for (int64_t c = 0; c < channels && weight != 0; c++)
        if (is_gradient)
          call->out[0][from * channels + c] += weight * call->in[1][to * channels + c];
        else
          call->out[0][to * channels + c] += weight * call->in[0][from * channels + c];
    }
}

static graft_status resample(ref_call *call) {
  ref_each(call, call->op->out->dims[0], resample_image);
  return GRAFT_OK;
}

const ref_kind movement_kinds[] = {
    {"Concat", .compute = concat, .is_exact = true},
    {"GenIndex", .arrange = arrange_index, .compute = generate_index},
    {"Interpolate", .arrange = arrange_resampling, .compute = resample},
    {"InterpolateBackward", .arrange = arrange_resampling, .compute = resample},
    {"StaticReshape", .compute = reshape, .is_exact = true},
    {0},
};
