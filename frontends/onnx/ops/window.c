/* Windows, and convolutions. */
#include "frontends/onnx/ops/window.h"

/* Part `part` of an attribute that has `parts` values for each spatial axis. */
static void read_sizes(const call *c, const char *name, int rank, int part, int parts, int64_t least, int64_t *out) {
  list given = list_attribute(c, name);
  if (given.count && given.count != (int64_t)rank * parts)
    refuse(c->t, GRAFT_INVALID_SHAPE, "%s has %" PRId64 " values for %d spatial axes", name, given.count, rank);
  for (int i = 0; i < rank; i++) {
    out[i] = given.count ? given.at[part * rank + i] : least;
    if (out[i] < least || out[i] > INT32_MAX / 2)
      refuse(c->t, GRAFT_INVALID_OP, "%s has the value %" PRId64 ", which is out of range", name, out[i]);
  }
}

int64_t extent_of(const window *self, int axis) {
  return sdk_times(self->kernel[axis] - 1, self->dilations[axis]) + 1;
}

static void share_padding(const call *c, window *self, int axis, int64_t total) {
  bool has_more_after = is(text_attribute(c, "auto_pad", ""), "SAME_UPPER");
  self->before[axis] = has_more_after ? total / 2 : total - total / 2;
  self->after[axis] = total - self->before[axis];
}

static bool pads_to_same(const call *c) {
  return strncmp(text_attribute(c, "auto_pad", ""), "SAME", 4) == 0;
}

window window_of(const call *c, const value *x, const value *filter) {
  window self = {.rank = x->desc.rank - 2};
  if (self.rank > 3)
    refuse(c->t, GRAFT_UNSUPPORTED, "more than 3 spatial axes are not supported");
  require_rank(c->t, x, 3, 5, "the input");
  if (filter)
    require_rank(c->t, filter, x->desc.rank, x->desc.rank, "the weight");
  read_sizes(c, "kernel_shape", self.rank, 0, 1, 1, self.kernel);
  read_sizes(c, "strides", self.rank, 0, 1, 1, self.strides);
  read_sizes(c, "dilations", self.rank, 0, 1, 1, self.dilations);
  read_sizes(c, "pads", self.rank, 0, 2, 0, self.before);
  read_sizes(c, "pads", self.rank, 1, 2, 0, self.after);
  for (int i = 0; i < self.rank; i++) {
    const int64_t size = pads_to_same(c) && self.strides[i] > 1 ? pinned(c->t, dim_of(x, 2 + i)) : x->desc.dims[2 + i];
    if (filter && list_attribute(c, "kernel_shape").count && self.kernel[i] != filter->desc.dims[2 + i])
      refuse(c->t, GRAFT_INVALID_SHAPE, "kernel_shape differs from the weight, %s",
             graft_desc_format(&filter->desc).text);
    if (filter)
      self.kernel[i] = filter->desc.dims[2 + i];
    if (pads_to_same(c))
      share_padding(
          c, &self, i,
          sdk_max((sdk_ceil_div(size, self.strides[i]) - 1) * self.strides[i] + extent_of(&self, i) - size, 0));
    if (is(text_attribute(c, "auto_pad", ""), "VALID"))
      self.before[i] = self.after[i] = 0;
  }
  return self;
}

int64_t window_count(translator *t, const window *self, int axis, int64_t size) {
  const int64_t room = size + self->before[axis] + self->after[axis] - extent_of(self, axis);
  if (room < 0)
    refuse(t, GRAFT_INVALID_SHAPE, "its window is larger than an axis of %" PRId64 " with its padding", size);
  return room / self->strides[axis] + 1;
}

static value *slide_filter(const call *c, const window *w, value *x, value *filter, value *bias) {
  return emit(c->t, "Convolution", x->desc.dtype, IN(x, filter, bias),
              ATTRS(SLIDE(*w), INT("groups", int_attribute(c, "group", 1)), TEXT("weights_format", "OIX")));
}

value *convolve(const call *c, value *x, value *filter, value *bias) {
  window w = window_of(c, x, filter);
  return slide_filter(c, &w, x, filter, bias);
}

/* The part of an unpadded input that meets `count` of the filter's places along one of its axes, from `first` on. */
static value *input_for_part(const call *c, const window *w, value *x, const value *filter, int axis, int64_t first,
                             int64_t count) {
  translator *t = c->t;
  graft_desc shape = x->desc;
  if (axis > 1) {
    int64_t dilation = w->dilations[axis - 2];
    return slice(t, x, axis, first * dilation, 1, shape.dims[axis] - (filter->desc.dims[axis] - count) * dilation);
  }
  int64_t groups = shape.dims[1] / filter->desc.dims[1];
  sdk_insert_axis(&shape, 1);
  shape.dims[1] = groups;
  shape.dims[2] = filter->desc.dims[1];
  value *part = slice(t, reshape(t, x, shape.rank, shape.dims), 2, first, 1, count);
  shape = x->desc;
  shape.dims[1] = groups * count;
  return reshape(t, part, shape.rank, shape.dims);
}

/* Cuts the filter along its axes from `axis` on. NOLINTNEXTLINE(misc-no-recursion) */
static value *sum_parts(const call *c, const window *w, value *x, value *filter, int axis) {
  translator *t = c->t;
  if (sdk_count(&filter->desc, 1, filter->desc.rank) <= EXACT_TERMS)
    return cast(t, slide_filter(c, w, x, filter, NULL), GRAFT_S32);
  int64_t step = sdk_max(EXACT_TERMS / sdk_count(&filter->desc, axis + 1, filter->desc.rank), 1);
  value *sum = NULL;
  for (int64_t first = 0; first < filter->desc.dims[axis]; first += step) {
    int64_t count = sdk_min(step, filter->desc.dims[axis] - first);
    value *part = sum_parts(c, w, input_for_part(c, w, x, filter, axis, first, count),
                            slice(t, filter, axis, first, 1, count), axis + 1);
    sum = sum ? PLUS(sum, part) : part;
  }
  return sum;
}

value *convolve_exactly(const call *c, value *x, value *filter) {
  translator *t = c->t;
  window w = window_of(c, x, filter);
  int64_t terms = sdk_count(&filter->desc, 1, filter->desc.rank);
  if (terms > MOST_EXACT_PARTS * EXACT_TERMS)
    refuse(t, GRAFT_UNSUPPORTED, "a sum of %" PRId64 " integers is not supported", terms);
  for (int i = 0; i < w.rank && sdk_count(&filter->desc, 2, filter->desc.rank) > EXACT_TERMS; i++) {
    x = pad(t, x, 2 + i, w.before[i], w.after[i], LIKE(x, 0));
    w.before[i] = w.after[i] = 0;
  }
  return sum_parts(c, &w, x, filter, 1);
}

static void convolution(call *c) {
  c->out[0] = convolve(c, c->in[0], c->in[1], c->in[2]);
}

static void transposed_convolution(call *c) {
  value *x = c->in[0];
  window w = window_of(c, x, c->in[1]);
  list wanted = list_attribute(c, "output_shape");
  int64_t extra[3];
  read_sizes(c, "output_padding", w.rank, 0, 1, 0, extra);
  if (wanted.count && wanted.count != w.rank && wanted.count != x->desc.rank)
    refuse(c->t, GRAFT_INVALID_SHAPE, "output_shape has %" PRId64 " values for %d spatial axes", wanted.count, w.rank);
  for (int i = 0; i < w.rank && (wanted.count || pads_to_same(c)); i++) {
    int64_t spread = sdk_times(pinned(c->t, dim_of(x, 2 + i)), w.strides[i]);
    int64_t size = wanted.count ? sdk_min(sdk_max(wanted.at[wanted.count - w.rank + i], 0), INT32_MAX) : spread;
    int64_t total = spread - w.strides[i] + extent_of(&w, i) + extra[i] - size;
    share_padding(c, &w, i, sdk_max(total, 0));
    extra[i] -= sdk_min(total, 0);
  }
  c->out[0] = emit(c->t, "ConvTranspose", x->desc.dtype, IN(x, c->in[1], c->in[2]),
                   ATTRS(SLIDE(w), INTS("output_padding", extra, w.rank), INT("groups", int_attribute(c, "group", 1)),
                         TEXT("weights_format", "IOX")));
}

/* The samples before the input are the state, or zeros. */
static void causal_convolution(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  require_rank(t, x, 3, 3, "the input");
  require_rank(t, c->in[1], 3, 3, "the weight");
  const window w = {
      1, {c->in[1]->desc.dims[2]}, {1}, {sdk_min(sdk_max(int_attribute(c, "dilation", 1), 0), INT32_MAX)}, {0}, {0}};
  const int64_t history = extent_of(&w, 0) - 1, length = x->desc.dims[2];
  if (c->in[3] && (c->in[3]->desc.rank != 3 || c->in[3]->desc.dims[2] != history))
    refuse(t, GRAFT_INVALID_SHAPE, "past_state is %s, and needs %" PRId64 " samples",
           graft_desc_format(&c->in[3]->desc).text, history);
  value *all = c->in[3] ? concat(t, IN(c->in[3], x), 2, 2) : pad(t, x, 2, history, 0, LIKE(x, 0));
  c->out[1] = slice(t, all, 2, length, 1, history);
  if (x->count)
    x = emit(t, "Convolution", x->desc.dtype, IN(all, c->in[1], c->in[2]),
             ATTRS(SLIDE(w), INT("groups", x->desc.dims[1]), TEXT("weights_format", "OIX")));
  c->out[0] = is(text_attribute(c, "activation", "none"), "none") ? x : activated(t, x, "Swish", NAN, NAN);
}

graft_status check_window(const model *owner, const onnx_node *node) {
  (void)owner;
  const Onnx__Attribute *kernel = node_attribute(node, "kernel_shape");
  return kernel && kernel->n_integers > 3 ? FAIL(GRAFT_UNSUPPORTED, "more than 3 spatial axes are not supported")
                                          : GRAFT_OK;
}

const converter window_converters[] = {
    {"CausalConvWithState", causal_convolution, 2, .attributes = "activation=none|silu|swish dilation:i",
     .computes_wide = true},
    {"Conv", convolution, .least_inputs = 2, .attributes = CONV_ATTRIBUTES, .check = check_window,
     .takes_ranges = true},
    {"ConvTranspose", transposed_convolution, .least_inputs = 2,
     .attributes = CONV_ATTRIBUTES " output_padding:I output_shape:I", .check = check_window, .takes_ranges = true},
    {0},
};
