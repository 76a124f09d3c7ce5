/* Padding and cropping. */
#include "frontends/onnx/ops/ops.h"

static value *pad_from_inside(translator *t, value *x, int axis, int64_t before, int64_t after, const char *mode) {
  int64_t length = x->desc.dims[axis], count = before + length + after, *indices;
  int64_t period = is(mode, "wrap") ? length : sdk_max(2 * length - 2, 1);
  if (!length)
    refuse(t, GRAFT_INVALID_OP, "cannot pad an axis of %" PRId64 " in mode \"%.40s\"", length, mode);
  value *table = value_to_fill(t, GRAFT_S64, 1, &count, &indices);
  for (int64_t i = 0; i < count; i++) {
    int64_t phase = ((i - before) % period + period) % period;
    indices[i] = is(mode, "edge") ? sdk_min(sdk_max(i - before, 0), length - 1)
                 : phase < length ? phase
                                  : period - phase;
  }
  return gather(t, x, table, axis);
}

static value *pad_fixed(translator *t, value *x, int axis, int64_t before, int64_t after, const char *mode,
                        value *filler) {
  const int64_t length = pinned(t, dim_of(x, axis));
  if (sdk_max(before, after) > INT32_MAX || sdk_min(before, after) < -INT32_MAX - length || length + before + after < 0)
    refuse(t, GRAFT_INVALID_SHAPE, "the pads of axis %d are out of range", axis);
  const int64_t kept =
      length + sdk_min(before, 0) + sdk_min(after, 0); /* if negative, one side crops the other's padding */
  x = slice(t, x, axis, sdk_max(-before, 0), 1, sdk_max(kept, 0));
  before = sdk_max(before + sdk_min(kept, 0), 0);
  after = sdk_max(after + sdk_min(kept, 0), 0);
  if (!before && !after)
    return x;
  return is(mode, "constant") ? pad(t, x, axis, before, after, filler)
                              : pad_from_inside(t, x, axis, before, after, mode);
}

static bool is_addition(translator *t, dim amount) {
  return is_at_least(t, amount, FIXED(0)) && amount.number <= INT32_MAX;
}

static void pad_axes(call *c) {
  translator *t = c->t;
  value *x = c->in[0],
        *filler = c->in[2] && c->in[2]->count ? reshape(t, c->in[2], 0, NULL) : LIKE(x, real_attribute(c, "value", 0));
  const size_list pads = size_argument(c, "pads", 1, 11);
  const list axes = list_of(t, c->in[3]);
  const int64_t count = axes.is_given ? axes.count : x->desc.rank;
  const char *mode = text_attribute(c, "mode", "constant");
  if (pads.count != 2 * count)
    refuse(t, GRAFT_INVALID_SHAPE, "it has %" PRId64 " pads for %" PRId64 " axes", pads.count, count);
  for (int64_t i = 0; i < count; i++) {
    const int axis = axis_in(t, axes.is_given ? axes.at[i] : i, x->desc.rank);
    const dim before = pads.at[i], after = pads.at[count + i];
    if (dim_is(before, 0) && dim_is(after, 0))
      continue;
    if (is(mode, "constant") && is_addition(t, before) && is_addition(t, after))
      x = pad_by(t, x, axis, before, after, filler);
    else
      x = pad_fixed(t, x, axis, pinned(t, before), pinned(t, after), mode, filler);
  }
  c->out[0] = x;
}

/* The odd element of a difference goes to the end. */
static void center_crop_pad(call *c) {
  translator *t = c->t;
  const list sizes = list_of(t, c->in[1]), axes = list_attribute(c, "axes");
  value *x = c->in[0];
  if (sizes.count != (axes.is_given ? axes.count : x->desc.rank))
    refuse(t, GRAFT_INVALID_SHAPE, "its shape needs a size for each of its axes");
  for (int64_t i = 0; i < sizes.count; i++) {
    const int axis = axis_in(t, axes.is_given ? axes.at[i] : i, x->desc.rank);
    const int64_t more = sdk_max(sizes.at[i], -1) - x->desc.dims[axis];
    x = pad_fixed(t, x, axis, more / 2, more - more / 2, "constant", LIKE(x, 0));
  }
  c->out[0] = x;
}

const converter pad_converters[] = {
    {"CenterCropPad", center_crop_pad, .least_inputs = 2, .attributes = "axes:I", .deciding_inputs = PORT(1)},
    {"Pad", pad_axes, .least_inputs = 1, .attributes = "mode=constant|reflect|edge|wrap pads:I!<11 value:f<11",
     .deciding_inputs = PORT(1) | PORT(3), .takes_ranges = true},
    {0},
};
