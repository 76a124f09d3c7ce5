#include "base/rounding.h"

#include "base/geometry.h"
#include "base/traits.h"

#include <math.h>

static double size_of(const graft_desc *desc, int first, int end) {
  double count = 1;
  for (int i = first < 0 ? 0 : first; i < end; i++)
    count *= desc->dims[i] < 0 ? 1 : (double)desc->dims[i];
  return count;
}

double sdk_likely_elements(const graft_view *view, uint32_t tensor) {
  return size_of(&view->tensors[tensor], 0, view->tensors[tensor].rank);
}

double sdk_multiply_adds(const graft_view *view, const graft_node *node) {
  const graft_desc *first = &view->tensors[node->inputs[0]];
  if (sdk_is(node, "MatMul")) {
    int depth_axis = first->rank - 1 - (first->rank > 1 && graft_node_int(node, "transpose_a"));
    return sdk_likely_elements(view, node->outputs[0]) * size_of(first, depth_axis, depth_axis + 1);
  }
  /* Each position of the small image meets each weight once. */
  uint32_t weights = sdk_has(node, SDK_GIVES_WEIGHTS) ? node->outputs[0] : node->inputs[1], small = node->inputs[0];
  if (sdk_is(node, "Convolution") || sdk_is(node, "ConvTransposeBackwardData"))
    small = node->outputs[0];
  else if (sdk_is(node, "ConvolutionBackwardWeights"))
    small = node->inputs[1];
  int axis = sdk_channel_axis(node, view->tensors[small].rank);
  double channels = view->tensors[small].rank < 2 ? 1 : size_of(&view->tensors[small], axis, axis + 1);
  return sdk_likely_elements(view, weights) * sdk_likely_elements(view, small) / fmax(channels, 1);
}

/* How many terms go into one element of a result. */
static double sum_length(const graft_view *view, const graft_node *node, uint32_t result) {
  const graft_desc *in = &view->tensors[node->inputs[0]];
  double results = fmax(sdk_likely_elements(view, result), 1), inputs = sdk_likely_elements(view, node->inputs[0]);
  if (sdk_has(node, SDK_MULTIPLIES))
    return sdk_multiply_adds(view, node) / results;
  if (sdk_has(node, SDK_IS_SOFTMAX)) {
    int axis = graft_node_axis(node, "axis", in->rank);
    return in->rank > 0 ? size_of(in, axis, axis + 1) : 1;
  }
  if (graft_node_attr(node, "begin_norm_axis").count)
    return fmax(size_of(in, graft_node_axis(node, "begin_norm_axis", in->rank), in->rank), inputs / results);
  if (sdk_is(node, "GroupNorm"))
    return size_of(in, 1, in->rank) / (double)graft_node_int_at(node, "groups", 0, 1);
  if (sdk_has(node, SDK_SPANS_BATCH))
    return inputs / fmax(sdk_likely_elements(view, node->inputs[2]), 1);
  double taps = 1;
  for (size_t i = 0; i < graft_node_attr(node, "kernel").count; i++)
    taps *= (double)graft_node_int_at(node, "kernel", i, 1);
  return fmax(taps, inputs / results);
}

/* The distance between neighbouring values, relative to the largest, at its worst. */
static double spacing_of(graft_dtype dtype) {
  static const double spacings[] = {
      [GRAFT_F32] = 0x1p-23, [GRAFT_BF16] = 0x1p-7,    [GRAFT_F16] = 0x1p-10,    [GRAFT_S8] = 0x1p-7,
      [GRAFT_U8] = 0x1p-7,   [GRAFT_F8_E5M2] = 0x1p-2, [GRAFT_F8_E4M3] = 0x1p-3, [GRAFT_F64] = 0x1p-52};
  return (size_t)dtype < sizeof spacings / sizeof *spacings ? spacings[dtype] : 0;
}

static double product_spacing(const graft_view *view, const graft_node *node) {
  static const graft_dtype narrowest[] = {
      GRAFT_DTYPE_UNDEFINED, GRAFT_BF16, GRAFT_F16, GRAFT_BF16, GRAFT_F16, GRAFT_S8};
  const double coarsening = view->full_math_mode == GRAFT_MATH_INT8 ? 4 : 1; /* sums of 16 bits may cost two bits */
  return sdk_has(node, SDK_MULTIPLIES) ? spacing_of(narrowest[view->full_math_mode]) * coarsening : 0;
}

sdk_rounding sdk_rounding_of(const graft_view *view, const graft_node *node, uint32_t port) {
  const double spacing = spacing_of(view->tensors[node->outputs[port]].dtype);
  if (sdk_has(node, SDK_ONLY_MOVES) || spacing == 0 || (sdk_is(node, "Dropout") && port == 1))
    return (sdk_rounding){0, 0, false};
  const double terms = fmax(sum_length(view, node, node->outputs[port]), 1);
  return (sdk_rounding){
      spacing, hypot(4 * fmin(spacing, spacing_of(GRAFT_F32)) * sqrt(terms), product_spacing(view, node)), terms > 1};
}
