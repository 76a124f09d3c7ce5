#include "base/geometry.h"

#include "base/traits.h"

#include <math.h>

int sdk_channel_axis(const graft_node *node, int rank) {
  return graft_node_is(node, "data_format", "NCX") ? 1 : rank - 1;
}

graft_desc sdk_image(const graft_node *node, graft_desc data) {
  sdk_move_axis(&data, sdk_channel_axis(node, data.rank), data.rank - 1);
  while (data.rank < 5)
    sdk_insert_axis(&data, 1);
  return data;
}

graft_desc sdk_filter(const graft_node *node, graft_desc weights) {
  if (graft_node_is(node, "weights_format", "XIO") || graft_node_is(node, "weights_format", "XOI"))
    sdk_move_axis(&weights, weights.rank - 1, 0);
  else
    sdk_move_axis(&weights, 1, weights.rank - 1);
  while (weights.rank < 5)
    sdk_insert_axis(&weights, 1);
  return weights;
}

sdk_window sdk_window_of(const graft_node *node, int rank, const graft_desc *large, const graft_desc *small,
                         const graft_desc *filter) {
  sdk_window window = {.taps = 1};
  bool is_upper = graft_node_is(node, "auto_pad", "SAME_UPPER"),
       is_lower = graft_node_is(node, "auto_pad", "SAME_LOWER");
  for (int i = 0; i < 3; i++) {
    size_t given = i >= 5 - rank ? (size_t)(i - (5 - rank)) : SIZE_MAX; /* an added axis gets the defaults */
    window.large[i] = large->dims[i + 1];
    window.small[i] = small->dims[i + 1];
    window.kernel[i] = filter ? filter->dims[i + 1] : graft_node_int_at(node, "kernel", given, 1);
    window.stride[i] = graft_node_int_at(node, "strides", given, 1);
    window.dilation[i] = graft_node_int_at(node, "dilations", given, 1);
    window.taps = sdk_times(window.taps, window.kernel[i]);
    int64_t covered = (window.small[i] - 1) * window.stride[i] + (window.kernel[i] - 1) * window.dilation[i] + 1;
    if (sdk_is(node, "ConvTranspose"))
      covered += graft_node_int_at(node, "output_padding", given, 0);
    if (is_upper || is_lower)
      window.padding[i] = (sdk_max(covered - window.large[i], 0) + is_lower) / 2;
    else if (!graft_node_is(node, "auto_pad", "VALID"))
      window.padding[i] = graft_node_int_at(node, "pads_begin", given, 0);
  }
  return window;
}

sdk_resampling sdk_resampling_of(const graft_node *node) {
  return (sdk_resampling){graft_node_is(node, "mode", "nearest"),
                          graft_node_is(node, "coordinate_transformation_mode", "align_corners"),
                          graft_node_int(node, "rounds_positions")};
}

sdk_sample sdk_sample_at(sdk_resampling mode, int64_t position, int64_t in_size, int64_t out_size) {
  double at = ((double)position + 0.5) * (double)in_size / (double)out_size - 0.5;
  if (mode.aligns_corners)
    at = (double)position * (double)(in_size - 1) / (double)sdk_max(out_size - 1, 1);
  if (mode.rounds_positions)
    at = mode.aligns_corners ? (float)position * (float)(in_size - 1) / (float)sdk_max(out_size - 1, 1)
                             : ((float)position + 0.5F) / ((float)out_size / (float)in_size) - 0.5F;
  at = fmin(fmax(mode.is_nearest ? floor(at + 0.5) : at, 0), (double)(in_size - 1));
  return (sdk_sample){{(int64_t)floor(at), (int64_t)ceil(at)}, at - floor(at)};
}

graft_desc sdk_as_product(graft_desc desc, int a_rank, int b_rank) {
  if (b_rank == 1)
    sdk_insert_axis(&desc, desc.rank);
  if (a_rank == 1)
    sdk_insert_axis(&desc, desc.rank - 1);
  return desc;
}

static void as_matrices(graft_desc *operand, bool is_transposed, int added_axis, const graft_desc *result) {
  if (operand->rank == 1)
    sdk_insert_axis(operand, added_axis);
  else if (is_transposed)
    sdk_move_axis(operand, operand->rank - 1, operand->rank - 2);
  graft_desc shape = *result;
  shape.dims[shape.rank - 2] = operand->dims[operand->rank - 2];
  shape.dims[shape.rank - 1] = operand->dims[operand->rank - 1];
  sdk_broadcast(operand, &shape);
}

void sdk_matrices(const graft_node *node, graft_desc *a, graft_desc *b, graft_desc *result) {
  *result = sdk_as_product(*result, a->rank, b->rank);
  as_matrices(a, graft_node_int(node, "transpose_a"), 0, result);
  as_matrices(b, graft_node_int(node, "transpose_b"), 1, result);
}

void sdk_transpose_order(const graft_node *node, int rank, int *out_order) {
  for (int i = 0; i < rank; i++)
    out_order[i] = (int)(graft_node_int_at(node, "order", (size_t)i, rank - 1 - i) + rank) % rank;
}

unsigned sdk_reduced_axes(const graft_node *node, int rank) {
  unsigned axes = 0;
  for (size_t i = 0; i < graft_node_attr(node, "axes").count; i++)
    axes |= 1U << (graft_node_int_at(node, "axes", i, 0) + rank) % rank;
  return axes;
}

void sdk_broadcast_operand(const graft_node *node, uint32_t port, graft_desc *operand, const graft_desc *result) {
  bool is_slope = port == 1 && sdk_has(node, SDK_HAS_SLOPE);
  bool is_per_channel =
      is_slope ? graft_node_int_at(node, "per_channel_broadcast", 0, 1) : sdk_has(node, SDK_HAS_CHANNEL_VECTORS);
  if (port && is_per_channel && operand->rank == 1 && result->rank >= 2) {
    sdk_broadcast_along(operand, result, sdk_channel_axis(node, result->rank));
    return;
  }
  if (sdk_elements(operand) == 1)
    operand->rank = 0;
  sdk_broadcast(operand, result);
}

bool sdk_blocks_of(const graft_node *node, const graft_desc *data, const graft_desc *parameter, sdk_blocks *out) {
  int64_t count = sdk_elements(parameter), step;
  bool is_grouped = graft_node_is(node, "qtype", "per_group") && count != 1;
  for (int i = 0; i < data->rank; i++) {
    out->block[i] = is_grouped ? graft_node_int_at(node, "group_shape", (size_t)i, 1) : 1;
    out->stride[i] = is_grouped ? parameter->strides[i] : 0;
  }
  if (is_grouped || count <= 1 || !sdk_elements(data))
    return true;
  if (!sdk_flattens(parameter, 0, parameter->rank, &step))
    return false;
  int axis = graft_node_axis(node, "axis", data->rank), group_axis = axis == 1 ? 0 : data->rank - 1;
  out->stride[axis] = step;
  if (count > data->dims[axis]) { /* the weights of a grouped ConvTranspose */
    out->block[group_axis] = data->dims[group_axis] / (count / data->dims[axis]);
    out->stride[group_axis] = step * data->dims[axis];
  }
  return true;
}

sdk_alignment sdk_alignment_of(const graft_node *node) {
  return (sdk_alignment){{graft_node_int_at(node, "sizes", 0, 1), graft_node_int_at(node, "sizes", 1, 1)},
                         graft_node_int(node, "samples"),
                         graft_node_float(node, "scale"),
                         graft_node_int(node, "half_pixel"),
                         graft_node_is(node, "mode", "max")};
}

/* Positions are worked out in f32, which decides on which side of the image's edge they are. */
sdk_bin sdk_bin_of(const sdk_alignment *how, const float *corners, int axis, int64_t number, int64_t size) {
  const float shift = how->has_half_pixel ? 0.5F : 0, start = corners[1 - axis] * how->scale - shift;
  const float whole = corners[3 - axis] * how->scale - shift - start;
  const float length = (how->has_half_pixel || !(whole < 1) ? whole : 1) / (float)how->bins[axis];
  sdk_bin bin = {start + (float)number * length, length, how->samples ? (double)how->samples : ceilf(length), 0,
                 how->samples};
  if (!how->samples && bin.count >= 1 && bin.count < 0x1p40 && fabsf(bin.start) < 0x1p40F) {
    const double step = length / bin.count;
    bin.first = (int64_t)fmin(fmax((-1.0 - bin.start) / step - 2, 0), bin.count);
    bin.end = (int64_t)fmin(fmax(((double)size - bin.start) / step + 2, 0), bin.count);
  }
  bin.count = bin.count >= 1 ? bin.count : 1;
  return bin;
}

bool sdk_bin_sample(const sdk_bin *bin, int64_t number, int64_t size, sdk_sample *out_sample) {
  const float at = bin->start + ((float)number + 0.5F) * bin->length / (float)bin->count;
  if (!(at >= -1 && at <= (float)size) || !size)
    return false;
  const int64_t low = sdk_min((int64_t)fmaxf(at, 0), size - 1);
  *out_sample = (sdk_sample){{low, sdk_min(low + 1, size - 1)}, low == size - 1 ? 0 : fmaxf(at, 0) - (float)low};
  return true;
}
