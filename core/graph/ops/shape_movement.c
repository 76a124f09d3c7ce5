/* Shapes of the ops that move or resample data. */
#include "core/graph/ops/shapes.h"

graft_status shape_reshape(const shape_args *args) {
  graft_attr shape = graft_node_attr(args->node, "shape");
  graft_desc *out = args->out;
  if (shape.count > GRAFT_MAX_RANK)
    return FAIL_SHAPE("shape has %zu dimensions, and the limit is %d", shape.count, GRAFT_MAX_RANK);
  shape_set(out, (int)shape.count, shape.data);
  int open_axis = -1;
  int64_t count = 1, total = desc_elements(args->in);
  for (int i = 0; i < out->rank; i++) {
    if (out->dims[i] == 0 && graft_node_int(args->node, "special_zero")) {
      if (i >= args->in->rank)
        return FAIL_SHAPE("shape copies axis %d, which %s lacks", i, SHAPE_OF(args->in));
      out->dims[i] = args->in->dims[i];
    }
    if (out->dims[i] < 0 && open_axis >= 0)
      return FAIL_SHAPE("shape has more than one -1");
    if (out->dims[i] < 0)
      open_axis = i;
    else if (__builtin_mul_overflow(count, out->dims[i], &count))
      return FAIL_SHAPE("the size of the new shape overflows: %s", SHAPE_OF(out));
  }
  if (open_axis >= 0 ? count == 0 || total % count : count != total)
    return FAIL_SHAPE("cannot reshape %s to %s", SHAPE_OF(args->in), SHAPE_OF(out));
  if (open_axis >= 0)
    out->dims[open_axis] = total / count;
  return GRAFT_OK;
}

graft_status shape_transpose(const shape_args *args) {
  size_t count = graft_node_attr(args->node, "order").count;
  int rank = args->in->rank;
  unsigned seen = 0;
  if (count && count != (size_t)rank)
    return FAIL_SHAPE("order has %zu axes, and the input is %s", count, SHAPE_OF(args->in));
  args->out->rank = rank;
  for (int i = 0; i < rank; i++) {
    int axis;
    GRAFT_TRY(shape_axis(graft_node_int_at(args->node, "order", (size_t)i, rank - 1 - i), args->in, "order", &axis));
    if (seen & (1U << axis))
      return FAIL_SHAPE("order has axis %d twice", axis);
    seen |= 1U << axis;
    args->out->dims[i] = args->in->dims[axis];
  }
  return GRAFT_OK;
}

graft_status shape_concat(const shape_args *args) {
  int axis;
  int64_t total = 0;
  GRAFT_TRY(shape_axis(graft_node_int(args->node, "axis"), args->in, "axis", &axis));
  shape_copy(args->out, args->in);
  for (uint32_t i = 0; i < args->node->input_count; i++) {
    if (axis < args->in[i].rank)
      args->out->dims[axis] = args->in[i].dims[axis];
    GRAFT_TRY(shape_expect(&args->in[i], args->out, "an input"));
    total += args->in[i].dims[axis];
  }
  args->out->dims[axis] = total;
  return GRAFT_OK;
}

static graft_status resampled_shape(const shape_args *args, graft_desc *out) {
  graft_attr sizes = graft_node_attr(args->node, "sizes"), scales = graft_node_attr(args->node, "scales");
  int spatial = args->in->rank - 2, first = graft_node_is(args->node, "data_format", "NCX") ? 2 : 1;
  if (spatial < 1 || spatial > 3)
    return FAIL_SHAPE("the input is %s, and needs 1 to 3 spatial axes", SHAPE_OF(args->in));
  size_t given = sizes.count ? sizes.count : scales.count;
  if (given ? given != (size_t)spatial : !desc_shape_known(out) || out->rank != args->in->rank)
    return FAIL_SHAPE("needs sizes or scales for the %d spatial axes of %s", spatial, SHAPE_OF(args->in));
  graft_desc declared = *out;
  shape_copy(out, args->in);
  for (int i = 0; i < spatial; i++) {
    int64_t *dim = &out->dims[first + i];
    if (sizes.count || !scales.count) {
      *dim = sizes.count ? ((const int64_t *)sizes.data)[i] : declared.dims[first + i];
    } else {
      /* A scale such as 17/21 arrives rounded, so a product just under a whole number counts as that number. */
      double size = (double)*dim * ((const float *)scales.data)[i] * (1 + 0x1p-21);
      if (!(size >= 0 && size < (double)DESC_MAX_ELEMENTS))
        return FAIL_SHAPE("scale %d gives no valid size", i);
      *dim = (int64_t)size;
    }
    if (*dim && !args->in->dims[first + i])
      return FAIL_SHAPE("cannot resample the empty axis %d of %s", first + i, SHAPE_OF(args->in));
  }
  return GRAFT_OK;
}

graft_status shape_interpolate(const shape_args *args) {
  return resampled_shape(args, args->out);
}

graft_status shape_interpolate_backward(const shape_args *args) {
  graft_desc forward = args->in[1];
  GRAFT_TRY(resampled_shape(args, &forward));
  shape_copy(args->out, args->in);
  return shape_expect(&args->in[1], &forward, "the gradient");
}

graft_status shape_roi_align(const shape_args *args) {
  const graft_desc *regions = &args->in[1];
  int channel_axis;
  if (args->in->rank != 4 || regions->rank != 2 || regions->dims[1] != 4 ||
      graft_node_attr(args->node, "sizes").count != 2)
    return FAIL_SHAPE("needs an image of 4 dimensions, regions of 4 numbers and 2 sizes, and has %s and %s",
                      SHAPE_OF(args->in), SHAPE_OF(regions));
  GRAFT_TRY(shape_channel_axis(args->node, args->in, &channel_axis));
  shape_copy(args->out, args->in);
  args->out->dims[0] = regions->dims[0];
  for (size_t i = 0; i < 2; i++)
    args->out->dims[i + (channel_axis == 1 ? 2 : 1)] = graft_node_int_at(args->node, "sizes", i, 1);
  return shape_expect_vector(&args->in[2], regions->dims[0], "the images' numbers");
}
