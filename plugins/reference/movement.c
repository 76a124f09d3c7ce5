/* Ops that move, number or resample elements. */
#include "plugins/reference/reference.h"

#include <inttypes.h>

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

/* As ONNX has it, the maximum is over the weighted corners. */
static double fold_sample(const sdk_alignment *how, const graft_desc *image, const double *channel,
                          const sdk_sample *samples, double total) {
  for (int corner = 0; corner < 4; corner++) {
    const int sides[] = {corner / 2, corner % 2};
    const double term = channel[(samples[0].at[sides[0]] * image->dims[3] + samples[1].at[sides[1]]) * image->dims[4]] *
                        (sides[0] ? samples[0].weight : 1 - samples[0].weight) *
                        (sides[1] ? samples[1].weight : 1 - samples[1].weight);
    total = how->takes_largest ? fmax(total, term) : total + term;
  }
  return total;
}

static void align_bin(const ref_call *call, int64_t number) {
  const graft_desc *image = call->op->in;
  const sdk_alignment how = sdk_alignment_of(call->op->node);
  const int64_t region = number / (how.bins[0] * how.bins[1]), channels = image->dims[4];
  const double *given = call->in[1] + 4 * region,
               *pixels = call->in[0] + (int64_t)call->in[2][region] * sdk_count(image, 1, 5);
  const float corners[] = {(float)given[0], (float)given[1], (float)given[2], (float)given[3]};
  const sdk_bin down = sdk_bin_of(&how, corners, 0, number / how.bins[1] % how.bins[0], image->dims[2]);
  const sdk_bin across = sdk_bin_of(&how, corners, 1, number % how.bins[1], image->dims[3]);
  for (int64_t c = 0; c < channels; c++) {
    double total = how.takes_largest ? -INFINITY : 0, inside = 0;
    sdk_sample samples[2];
    for (int64_t y = down.first; y < down.end; y++)
      for (int64_t x = across.first; x < across.end; x++)
        if (sdk_bin_sample(&down, y, image->dims[2], &samples[0]) &&
            sdk_bin_sample(&across, x, image->dims[3], &samples[1])) {
          total = fold_sample(&how, image, pixels + c, samples, total);
          inside++;
        }
    const double count = down.count * across.count;
    call->out[0][number * channels + c] = !how.takes_largest ? total / count : inside < count ? fmax(total, 0) : total;
  }
}

static graft_status align_regions(ref_call *call) {
  const ref_op *op = call->op;
  for (int64_t i = 0; i < op->out->dims[0]; i++)
    if (call->in[2][i] < 0 || call->in[2][i] >= (double)op->in->dims[0])
      return host->fail(GRAFT_INVALID_ARGUMENT,
                        "op %" PRIu64 " (%s \"%.200s\"): index %.0f is out of range for an axis of %" PRId64,
                        op->node->id, op->node->kind, op->node->name, call->in[2][i], op->in->dims[0]);
  ref_each(call, sdk_count(op->out, 0, 4), align_bin);
  return GRAFT_OK;
}

const ref_kind movement_kinds[] = {
    {"Concat", .compute = concat, .is_exact = true},
    {"GenIndex", .arrange = arrange_index, .compute = generate_index},
    {"Interpolate", .arrange = arrange_resampling, .compute = resample},
    {"InterpolateBackward", .arrange = arrange_resampling, .compute = resample},
    {"RoiAlign", .arrange = arrange_resampling, .compute = align_regions},
    {"StaticReshape", .compute = reshape, .is_exact = true},
    {0},
};
