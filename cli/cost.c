#include "cli/cost.h"

#include "base/geometry.h"
#include "base/traits.h"

#include <math.h>

/* An unknown dimension counts as 1. */
static double size_of(const graft_desc *desc, int first, int end) {
  double count = 1;
  for (int i = first < 0 ? 0 : first; i < end; i++)
    count *= desc->dims[i] < 0 ? 1 : (double)desc->dims[i];
  return count;
}

static double elements_of(const graft_view *view, uint32_t tensor) {
  return size_of(&view->tensors[tensor], 0, view->tensors[tensor].rank);
}

static double multiply_adds(const graft_view *view, const graft_node *node) {
  const graft_desc *first = &view->tensors[node->inputs[0]];
  if (sdk_is(node, "MatMul")) {
    int depth_axis = first->rank - 1 - (first->rank > 1 && graft_node_int(node, "transpose_a"));
    return elements_of(view, node->outputs[0]) * size_of(first, depth_axis, depth_axis + 1);
  }
  /* Each position of the small image meets each weight once. */
  uint32_t weights = sdk_has(node, SDK_GIVES_WEIGHTS) ? node->outputs[0] : node->inputs[1], small = node->inputs[0];
  if (sdk_is(node, "Convolution") || sdk_is(node, "ConvTransposeBackwardData"))
    small = node->outputs[0];
  else if (sdk_is(node, "ConvolutionBackwardWeights"))
    small = node->inputs[1];
  int axis = sdk_channel_axis(node, view->tensors[small].rank);
  double channels = view->tensors[small].rank < 2 ? 1 : size_of(&view->tensors[small], axis, axis + 1);
  return elements_of(view, weights) * elements_of(view, small) / fmax(channels, 1);
}

double cost_of_product(const graft_view *view, const graft_node *node) {
  return 2 * multiply_adds(view, node);
}

double cost_operations(const graft_view *view) {
  double total = 0;
  for (uint32_t i = 0; i < view->node_count; i++) {
    const graft_node *node = view->nodes[i];
    if (sdk_has(node, SDK_MULTIPLIES))
      total += cost_of_product(view, node);
    else if (node->output_count && !sdk_has(node, SDK_ONLY_MOVES))
      total += elements_of(view, node->outputs[0]);
  }
  return total;
}

/* How many terms go into one element of a result. */
static double sum_length(const graft_view *view, const graft_node *node, uint32_t result) {
  const graft_desc *in = &view->tensors[node->inputs[0]];
  double results = fmax(elements_of(view, result), 1), inputs = elements_of(view, node->inputs[0]);
  if (sdk_has(node, SDK_MULTIPLIES))
    return multiply_adds(view, node) / results;
  if (sdk_has(node, SDK_IS_SOFTMAX)) {
    int axis = graft_node_axis(node, "axis", in->rank);
    return in->rank > 0 ? size_of(in, axis, axis + 1) : 1;
  }
  if (graft_node_attr(node, "begin_norm_axis").count)
    return fmax(size_of(in, graft_node_axis(node, "begin_norm_axis", in->rank), in->rank), inputs / results);
  if (sdk_is(node, "GroupNorm"))
    return size_of(in, 1, in->rank) / (double)graft_node_int_at(node, "groups", 0, 1);
  if (sdk_has(node, SDK_SPANS_BATCH))
    return inputs / fmax(elements_of(view, node->inputs[2]), 1);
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

/* A byte's range, in the units of the op's result. */
static double least_scale_of(const graft_node *node, graft_dtype dtype, double inherited) {
  graft_attr scales = graft_node_attr(node, "scales");
  double largest = 0;
  if (dtype == GRAFT_S8 || dtype == GRAFT_U8)
    return 128;
  if (!sdk_has(node, SDK_DEQUANTIZES))
    return inherited;
  for (size_t i = 0; i < scales.count; i++)
    largest = fmax(largest, fabsf(((const float *)scales.data)[i]));
  return inherited * largest;
}

void cost_error_bounds(const graft_view *view, error_bound *out_bounds) {
  for (uint32_t t = 0; t < view->tensor_count; t++)
    out_bounds[t] = (error_bound){0, 0};
  for (uint32_t i = 0; i < view->node_count; i++) {
    const graft_node *node = view->nodes[i];
    error_bound inherited = {0, 0};
    for (uint32_t port = 0; port < node->input_count && !sdk_has(node, SDK_READS_ONLY_SHAPE); port++) {
      inherited.relative = fmax(inherited.relative, out_bounds[node->inputs[port]].relative);
      inherited.least_scale = fmax(inherited.least_scale, out_bounds[node->inputs[port]].least_scale);
    }
    for (uint32_t port = 0; port < node->output_count; port++) {
      uint32_t result = node->outputs[port];
      graft_dtype dtype = view->tensors[result].dtype;
      bool is_mask = sdk_is(node, "Dropout") && port == 1;
      out_bounds[result] = is_mask ? (error_bound){0, 0} : inherited;
      if (sdk_has(node, SDK_ONLY_MOVES) || spacing_of(dtype) == 0 || is_mask)
        continue;
      double summing =
          4 * fmin(spacing_of(dtype), spacing_of(GRAFT_F32)) * sqrt(fmax(sum_length(view, node, result), 1));
      out_bounds[result].relative =
          hypot(hypot(inherited.relative, spacing_of(dtype)), hypot(summing, product_spacing(view, node)));
      out_bounds[result].least_scale = least_scale_of(node, dtype, inherited.least_scale);
    }
  }
}

static const graft_view *view_of(const graft_partition *partition) {
  graft_partition_info info = {.size = sizeof info};
  graft_partition_describe(partition, &info);
  return info.view;
}

error_bound cost_bound_of_parts(const graft_context_info *prepared) {
  error_bound total = {0, 0};
  for (size_t i = 0; i < prepared->partition_count; i++) {
    const graft_view *view = view_of(prepared->partitions[i]);
    error_bound *bounds = calloc(view->tensor_count + 1, sizeof *bounds);
    double worst = 0;
    if (bounds)
      cost_error_bounds(view, bounds);
    for (uint32_t n = 0; bounds && n < view->output_count; n++)
      worst = fmax(worst, bounds[view->outputs[n]].relative);
    total.relative = hypot(total.relative, worst);
    free(bounds);
  }
  return total;
}

double cost_of_run(const graft_context_info *prepared) {
  double total = 0;
  for (size_t i = 0; i < prepared->partition_count; i++)
    total += cost_operations(view_of(prepared->partitions[i]));
  return total;
}
