/* Shapes of the ops that slide a window: convolutions and pooling. A gradient is checked through its forward op. */
#include "core/graph/ops/shapes.h"

typedef struct window {
  const graft_node *node;
  int spatial, channel_axis, first_spatial;
  int64_t kernel[3];
  int64_t in_channels, out_channels; /* of the forward op, over all groups */
} window;

static graft_status window_start(const graft_node *node, const graft_desc *data, window *out) {
  static const char *const lists[] = {"strides", "pads_begin", "pads_end", "dilations", "kernel"};
  *out = (window){.node = node, .spatial = data->rank - 2};
  if (out->spatial < 1 || out->spatial > 3)
    return FAIL_SHAPE("tensor %" PRIu64 " is %s, and needs 1 to 3 spatial axes", data->id, SHAPE_OF(data));
  GRAFT_TRY(shape_channel_axis(node, data, &out->channel_axis));
  out->first_spatial = out->channel_axis == 1 ? 2 : 1;
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
    size_t count = graft_node_attr(node, lists[i]).count;
    if (count && count < (size_t)out->spatial)
      return FAIL_SHAPE("%s has %zu values, and %s has %d spatial axes", lists[i], count, SHAPE_OF(data), out->spatial);
  }
  return GRAFT_OK;
}

/* Convolution weights are [O, I / groups], and transposed ones [I, O / groups], before or (reversed) after the rest. */
static graft_status window_take_weights(window *self, const graft_desc *weights, bool is_transposed) {
  if (weights->rank != self->spatial + 2)
    return FAIL_SHAPE("the weights are %s, and need rank %d", SHAPE_OF(weights), self->spatial + 2);
  bool is_spatial_first = ((const char *)graft_node_attr(self->node, "weights_format").data)[0] == 'X';
  int64_t groups = graft_node_int_at(self->node, "groups", 0, 1);
  int64_t whole = weights->dims[is_spatial_first ? weights->rank - 1 : 0];
  int64_t other = weights->dims[is_spatial_first ? weights->rank - 2 : 1];
  if (whole % groups || __builtin_mul_overflow(other, groups, &other))
    return FAIL_SHAPE("%" PRId64 " groups do not divide the weights %s", groups, SHAPE_OF(weights));
  self->in_channels = is_transposed ? whole : other;
  self->out_channels = is_transposed ? other : whole;
  for (int i = 0; i < self->spatial; i++) {
    self->kernel[i] = weights->dims[i + (is_spatial_first ? 0 : 2)];
    if (self->kernel[i] < 1 || self->kernel[i] > INT32_MAX)
      return FAIL_SHAPE("the weights %s have no valid kernel size", SHAPE_OF(weights));
  }
  return GRAFT_OK;
}

static graft_status window_output_size(const window *self, size_t i, int64_t size, bool is_transposed, int64_t *out) {
  const graft_node *node = self->node;
  int64_t stride = graft_node_int_at(node, "strides", i, 1);
  int64_t extent = (self->kernel[i] - 1) * graft_node_int_at(node, "dilations", i, 1) + 1;
  int64_t before = graft_node_int_at(node, "pads_begin", i, 0), after = graft_node_int_at(node, "pads_end", i, 0);
  bool is_same = graft_node_is(node, "auto_pad", "SAME_UPPER") || graft_node_is(node, "auto_pad", "SAME_LOWER");
  if (graft_node_is(node, "auto_pad", "VALID"))
    before = after = 0;
  if (is_transposed) {
    if (__builtin_mul_overflow(size, stride, out) || *out > DESC_MAX_ELEMENTS)
      return FAIL_SHAPE("the output's size overflows on spatial axis %zu", i);
    if (!is_same)
      *out += extent - stride - before - after + graft_node_int_at(node, "output_padding", i, 0);
    return *out < 0 ? FAIL_SHAPE("the padding of spatial axis %zu is larger than the output", i) : GRAFT_OK;
  }
  int64_t room = size + before + after - extent;
  bool rounds_up = graft_node_is(node, "rounding_type", "ceil");
  if (!is_same && room + (rounds_up ? stride - 1 : 0) < 0)
    return FAIL_SHAPE("a window of %" PRId64 " does not fit the padded size %" PRId64 " of spatial axis %zu", extent,
                      size + before + after, i);
  *out = is_same ? (size + stride - 1) / stride : (room + (rounds_up ? stride - 1 : 0)) / stride + 1;
  return GRAFT_OK;
}

static graft_status window_output(const window *self, const graft_desc *src, bool is_transposed, graft_desc *out) {
  if (src->dims[self->channel_axis] != self->in_channels)
    return FAIL_SHAPE("tensor %" PRIu64 " is %s with %" PRId64 " channels, and the weights take %" PRId64, src->id,
                      SHAPE_OF(src), src->dims[self->channel_axis], self->in_channels);
  shape_copy(out, src);
  out->dims[self->channel_axis] = self->out_channels;
  for (int i = 0; i < self->spatial; i++) {
    int axis = self->first_spatial + i;
    GRAFT_TRY(window_output_size(self, (size_t)i, src->dims[axis], is_transposed, &out->dims[axis]));
  }
  return GRAFT_OK;
}

static graft_status convolved_shape(const graft_node *node, const graft_desc *src, const graft_desc *weights,
                                    bool is_transposed, graft_desc *out) {
  window self;
  GRAFT_TRY(window_start(node, src, &self));
  GRAFT_TRY(window_take_weights(&self, weights, is_transposed));
  return window_output(&self, src, is_transposed, out);
}

static graft_status convolve_with_bias(const shape_args *args, bool is_transposed) {
  int axis;
  GRAFT_TRY(convolved_shape(args->node, &args->in[0], &args->in[1], is_transposed, args->out));
  GRAFT_TRY(shape_channel_axis(args->node, args->out, &axis));
  return args->node->input_count > 2 ? shape_expect_vector(&args->in[2], args->out->dims[axis], "the bias") : GRAFT_OK;
}

graft_status shape_conv(const shape_args *args) {
  return convolve_with_bias(args, false);
}

graft_status shape_deconv(const shape_args *args) {
  return convolve_with_bias(args, true);
}

graft_status shape_conv_backward_data(const shape_args *args) {
  graft_desc forward;
  GRAFT_TRY(shape_from_attr(args, "dst_shape"));
  GRAFT_TRY(convolved_shape(args->node, args->out, &args->in[1], false, &forward));
  return shape_expect(args->in, &forward, "the gradient");
}

graft_status shape_conv_backward_weights(const shape_args *args) {
  graft_desc forward;
  GRAFT_TRY(shape_from_attr(args, "weights_shape"));
  GRAFT_TRY(convolved_shape(args->node, args->in, args->out, false, &forward));
  return shape_expect(&args->in[1], &forward, "the gradient");
}

/* The gradient of a transposed convolution is a convolution with the same weights. */
graft_status shape_deconv_backward_data(const shape_args *args) {
  return convolved_shape(args->node, &args->in[0], &args->in[1], false, args->out);
}

graft_status shape_deconv_backward_weights(const shape_args *args) {
  graft_desc backward;
  GRAFT_TRY(shape_from_attr(args, "weights_shape"));
  GRAFT_TRY(convolved_shape(args->node, &args->in[1], args->out, false, &backward));
  return shape_expect(args->in, &backward, "the input");
}

static graft_status pooling(const graft_node *node, const graft_desc *src, graft_desc *out) {
  window self;
  GRAFT_TRY(window_start(node, src, &self));
  self.in_channels = self.out_channels = src->dims[self.channel_axis];
  for (int i = 0; i < self.spatial; i++)
    self.kernel[i] = graft_node_int_at(node, "kernel", (size_t)i, 1);
  return window_output(&self, src, false, out);
}

graft_status shape_pooling(const shape_args *args) {
  return pooling(args->node, args->in, args->out);
}

graft_status shape_max_pool_backward(const shape_args *args) {
  graft_desc forward;
  GRAFT_TRY(pooling(args->node, args->in, &forward));
  shape_copy(args->out, args->in);
  return shape_expect(&args->in[1], &forward, "the gradient");
}

graft_status shape_avg_pool_backward(const shape_args *args) {
  graft_desc forward;
  GRAFT_TRY(shape_from_attr(args, "src_shape"));
  GRAFT_TRY(pooling(args->node, args->out, &forward));
  return shape_expect(args->in, &forward, "the gradient");
}
