/* Pooling, and its inverses. */
#include "frontends/onnx/ops/window.h"

/* With ceil_mode, a last window may pass the padding, unless it would start in it. Gives by how much. */
static int64_t overhang(const call *c, const window *w, int axis, int64_t size) {
  int64_t room = size + w->before[axis] + w->after[axis] - extent_of(w, axis), stride = w->strides[axis];
  int64_t last_start = room > 0 ? sdk_round_up(room, stride) : 0;
  return int_attribute(c, "ceil_mode", 0) && last_start < size + w->before[axis] ? last_start - room : 0;
}

static value *pooling(const call *c, value *x, const char *kind, bool counts_padding, bool counts_overhang) {
  translator *t = c->t;
  window w = window_of(c, x, NULL);
  int64_t beyond[3];
  bool pads_first = false;
  for (int i = 0; i < w.rank; i++) {
    beyond[i] = overhang(c, &w, i, x->desc.dims[2 + i]);
    pads_first |= beyond[i] && counts_padding && !counts_overhang;
  }
  for (int i = 0; i < w.rank; i++) {
    if (pads_first) {
      x = pad(t, x, 2 + i, w.before[i], w.after[i], LIKE(x, 0));
      w.before[i] = w.after[i] = 0;
    }
    w.after[i] += beyond[i];
  }
  graft_attr attrs[] = {SLIDE(w),
                        INTS("kernel", w.kernel, w.rank),
                        INT(is(kind, "AvgPool") ? "exclude_pad" : NULL, pads_first || !counts_padding),
                        {0}};
  return emit(t, kind, x->desc.dtype, IN(x), attrs);
}

/* The place of each position's tap in a plane, or -1 in the padding. */
static value *places_of_tap(translator *t, const window *w, const graft_desc *plane, const value *result,
                            const int64_t *tap) {
  int32_t *places;
  value *all = value_to_fill(t, GRAFT_S32, w->rank, result->desc.dims + 2, &places);
  for (int64_t n = 0; n < all->count; n++)
    for (int i = 0; i < w->rank && places[n] >= 0; i++) {
      const int64_t at =
          n / all->desc.strides[i] % all->desc.dims[i] * w->strides[i] + tap[i] * w->dilations[i] - w->before[i];
      places[n] = at < 0 || at >= plane->dims[i] ? -1 : places[n] + (int32_t)(at * plane->strides[i]);
    }
  return all;
}

/* Each tap is a slice of the padded image. The first that has the maximum wins, or else the first that is NaN. */
static value *places_of_maxima(const call *c, value *x, value *maxima) {
  enum { MOST_TAPS = 4096 };
  translator *t = c->t;
  const window w = window_of(c, x, NULL);
  const int64_t area = sdk_count(&x->desc, 2, x->desc.rank), planes = sdk_count(&x->desc, 0, 2);
  graft_desc plane = graft_desc_dense(0, GRAFT_F32, w.rank, x->desc.dims + 2),
             taps = graft_desc_dense(0, GRAFT_F32, w.rank, w.kernel);
  if (sdk_elements(&taps) > MOST_TAPS || area > INT32_MAX)
    refuse(t, GRAFT_UNSUPPORTED, "indices are supported for windows of up to %d elements", MOST_TAPS);
  for (int i = 0; i < w.rank; i++) {
    plane.strides[i] = int_attribute(c, "storage_order", 0) ? sdk_count(&plane, 0, i) : plane.strides[i];
    x = pad(t, x, 2 + i, w.before[i], w.after[i] + w.strides[i], LIKE(x, 0));
  }
  value *found = scalar(t, GRAFT_S32, 0);
  for (int64_t n = sdk_elements(&taps), tap[3]; n-- > 0;) {
    value *part = x;
    for (int i = 0; i < w.rank; i++) {
      tap[i] = n / taps.strides[i] % w.kernel[i];
      part = slice(t, part, 2 + i, tap[i] * w.dilations[i], w.strides[i], maxima->desc.dims[2 + i]);
    }
    value *places = places_of_tap(t, &w, &plane, maxima, tap), *is_largest = compare(t, "equal", part, maxima);
    is_largest = combine(t, "or", is_largest, NOT(compare(t, "equal", part, part)));
    found =
        choose(t, combine(t, "and", is_largest, compare(t, "greater_equal", places, LIKE(places, 0))), places, found);
  }
  value *starts = TIMES(cast(t, positions(t, 1, &FIXED(planes), 0), GRAFT_S64), integers(t, &area, 0, 1));
  return PLUS(cast(t, found, GRAFT_S64),
              reshape(t, starts, 2 + w.rank, (const int64_t[]){x->desc.dims[0], x->desc.dims[1], 1, 1, 1}));
}

void convert_max_pool(call *c) {
  const graft_dtype dtype = c->in[0]->desc.dtype;
  value *x = cast(c->t, c->in[0], sdk_bits(dtype) == 8 ? GRAFT_F32 : dtype),
        *maxima = pooling(c, x, "MaxPool", false, false);
  c->out[0] = cast(c->t, maxima, dtype);
  if (c->output_count > 1 && c->node->outputs[1] != NO_SLOT)
    c->out[1] = places_of_maxima(c, x, maxima);
}

void convert_average_pool(call *c) {
  c->out[0] = pooling(c, c->in[0], "AvgPool", int_attribute(c, "count_include_pad", 0), false);
}

static void lp_pool(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  window w = window_of(c, x, NULL);
  double exponent = (double)int_attribute(c, "p", 2), taps = 1;
  for (int i = 0; i < w.rank; i++)
    taps *= (double)w.kernel[i];
  x = pooling(c, raised(t, apply(t, "Abs", x), exponent), "AvgPool", true, true);
  c->out[0] = raised(t, TIMES(x, LIKE(x, taps)), 1 / exponent);
}

static void global_pool(call *c) {
  c->out[0] = reduce(c->t, detail_of(c), c->in[0], ~3U);
}

static void global_lp_pool(call *c) {
  translator *t = c->t;
  const double exponent = (double)int_attribute(c, "p", 2);
  c->out[0] = exponent == 2
                  ? reduce(t, "ReduceL2", c->in[0], ~3U)
                  : raised(t, reduce(t, "ReduceSum", raised(t, absolute(t, c->in[0]), exponent), ~3U), 1 / exponent);
}

/* The indices count through the whole result, as those of MaxPool do. */
static void max_unpool(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  const window w = window_of(c, x, NULL);
  graft_desc shape = x->desc;
  for (int i = 0; i < w.rank; i++)
    shape.dims[2 + i] = sdk_times(shape.dims[2 + i] - 1, w.strides[i]) + w.kernel[i] - w.before[i] - w.after[i];
  const list given = list_of(t, c->in[2]);
  const value *whole = given.is_given ? value_create(t, shape.dtype, given.count, given.at)
                                      : value_create(t, shape.dtype, shape.rank, shape.dims);
  value *flat = emit(t, "ScatterElements", shape.dtype,
                     IN(expand(t, LIKE(x, 0), 1, &whole->count), SHAPED(t, c->in[1], x->count), SHAPED(t, x, x->count)),
                     ATTRS(INT("axis", 0)));
  c->out[0] = reshape(t, flat, whole->desc.rank, whole->desc.dims);
}

/* For each tap and each of the window's positions: the place in the image, or the one after it for the padding. */
static value *covered_places(translator *t, const window *w, const graft_desc *image) {
  graft_desc taps = {.rank = 2 * w->rank};
  int64_t *places;
  for (int i = 0; i < w->rank; i++) {
    taps.dims[i] = w->kernel[i];
    taps.dims[w->rank + i] = window_count(t, w, i, image->dims[2 + i]);
  }
  value *all = value_to_fill(t, GRAFT_S64, taps.rank, taps.dims, &places);
  for (int64_t n = 0; n < all->count; n++) {
    bool is_inside = true;
    for (int i = 0; i < w->rank; i++) {
      const int64_t tap = n / all->desc.strides[i] % taps.dims[i],
                    position = n / all->desc.strides[w->rank + i] % taps.dims[w->rank + i];
      const int64_t at = position * w->strides[i] + tap * w->dilations[i] - w->before[i];
      is_inside &= at >= 0 && at < image->dims[2 + i];
      places[n] += is_inside ? at * image->strides[2 + i] : 0;
    }
    places[n] = is_inside ? places[n] : image->strides[1];
  }
  return all;
}

static void columns_to_image(call *c) {
  translator *t = c->t;
  value *x = c->in[0];
  const list sizes = list_of(t, c->in[1]), block = list_of(t, c->in[2]);
  int64_t dims[] = {0, 1, 1, 1, 1}, filter[] = {1, 1, 1, 1, 1};
  require_rank(t, x, 3, 3, "the input");
  if (sizes.count != block.count || sizes.count < 1 || sizes.count > 3)
    refuse(t, GRAFT_UNSUPPORTED, "image_shape and block_shape need the same 1 to 3 axes");
  memcpy(dims + 2, sizes.at, (size_t)sizes.count * sizeof *dims);
  memcpy(filter + 2, block.at, (size_t)sizes.count * sizeof *dims);
  const value *taps = value_create(t, GRAFT_F32, 2 + sizes.count, filter);
  dims[0] = x->desc.dims[0];
  dims[1] = x->desc.dims[1] / sdk_max(taps->count, 1);
  const value *image = value_create(t, x->desc.dtype, 2 + sizes.count, dims);
  const window w = window_of(c, image, taps);
  value *places = covered_places(t, &w, &image->desc);
  const int64_t planes = dims[0] * dims[1], area = sdk_count(&image->desc, 2, image->desc.rank);
  value *columns = SHAPED(t, x, planes, places->count),
        *zeros = expand(t, LIKE(x, 0), 2, (const int64_t[]){planes, area + 1});
  value *sums = emit(t, "ScatterElements", x->desc.dtype,
                     IN(zeros, expand_like(t, SHAPED(t, places, places->count), columns), columns),
                     ATTRS(INT("axis", 1), TEXT("operation", "add")));
  c->out[0] = reshape(t, slice(t, sums, 1, 0, 1, area), image->desc.rank, image->desc.dims);
}

#define PLAIN_WINDOW "pads:I strides:I "

const converter pooling_converters[] = {
    {"AveragePool", convert_average_pool, 1, .attributes = POOL_ATTRIBUTES " count_include_pad:i",
     .check = check_window},
    {"Col2Im", columns_to_image, 3, .attributes = PLAIN_WINDOW "dilations:I", .deciding_inputs = PORT(1) | PORT(2),
     .computes_wide = true},
    {"GlobalAveragePool", global_pool, 1, .detail = "ReduceMean"},
    {"GlobalLpPool", global_lp_pool, .least_inputs = 1, .attributes = "p:i", .computes_wide = true},
    {"GlobalMaxPool", global_pool, 1, .detail = "ReduceMax"},
    {"LpPool", lp_pool, 1, .attributes = POOL_ATTRIBUTES " p:i", .check = check_window, .computes_wide = true},
    {"MaxPool", convert_max_pool, 1, .attributes = POOL_ATTRIBUTES " storage_order#0|1", .gives = "0 int64",
     .check = check_window},
    {"MaxUnpool", max_unpool, 2, .attributes = PLAIN_WINDOW "kernel_shape:I!", .deciding_inputs = PORT(2),
     .check = check_window},
    {0},
};
