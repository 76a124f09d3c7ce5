/* Resize and Upsample. Along each axis, a result is a weighted sum of a few taps. Where the taps are those of
 * Interpolate, that op does all axes at once; otherwise each tap is a Gather. */
#include "base/geometry.h"
#include "frontends/onnx/ops/ops.h"

enum { MOST_TAPS = 256 };

typedef struct axis_plan {
  int64_t in, out, taps;
  double scale, crop[2];
  int64_t *indices; /* [tap][position] */
  double *weights;  /* likewise */
  bool *is_outside; /* for each position */
  bool changes;
} axis_plan;

static const char *mode_of(const call *c) {
  return text_attribute(c, "mode", "nearest");
}

static const char *transformation_of(const call *c) {
  return text_attribute(c, "coordinate_transformation_mode", c->opset < 11 ? "asymmetric" : "half_pixel");
}

static double source_position(const call *c, const axis_plan *plan, double at) {
  const char *how = transformation_of(c);
  double in = (double)plan->in, out = in * plan->scale, centred = (at + 0.5) / plan->scale - 0.5;
  if (is(how, "half_pixel") || is(how, "pytorch_half_pixel"))
    return how[0] == 'p' && plan->out == 1 ? 0 : centred;
  if (is(how, "half_pixel_symmetric"))
    return centred + in / 2 * (1 - (double)plan->out / out);
  if (is(how, "asymmetric") || is(how, "tf_half_pixel_for_nn"))
    return (at + (how[0] == 't' ? 0.5 : 0)) / plan->scale;
  double steps = (double)plan->out - 1;
  if (is(how, "align_corners"))
    return steps ? at * (in - 1) / steps : 0;
  return (plan->crop[0] + (plan->crop[1] - plan->crop[0]) * (steps ? at / steps : 0.5)) * (in - 1);
}

/* ONNX Runtime and PyTorch weigh by a position in f32, whose error grows with the length. A model's results are
 * compared with theirs. */
static double weighing_position(const call *c, const axis_plan *plan, int64_t number) {
  const char *how = transformation_of(c);
  const float at = (float)number, scale = (float)plan->scale;
  if (c->in[0]->desc.dtype != GRAFT_F32 || plan->out == 1 || sdk_max(plan->in, plan->out) > 1 << 23)
    return source_position(c, plan, (double)number);
  if (is(how, "half_pixel") || is(how, "pytorch_half_pixel"))
    return (at + 0.5F) / scale - 0.5F;
  if (is(how, "align_corners"))
    return at * (float)(plan->in - 1) / (float)(plan->out - 1);
  return is(how, "asymmetric") ? at / scale : source_position(c, plan, (double)number);
}

/* The fraction that a float was rounded from, as 1/3 or 4/5: the first of its convergents that rounds to it. With the
 * float itself, a position that should be whole may fall just short, and into the pixel before. */
static double intended_scale(double given) {
  double numerators[] = {0, 1}, denominators[] = {1, 0}, rest = given;
  for (int i = 0; i < 24 && isfinite(rest); i++) {
    double whole = floor(rest);
    double numerator = numerators[i % 2] += whole * numerators[!(i % 2)];
    double denominator = denominators[i % 2] += whole * denominators[!(i % 2)];
    if ((float)(numerator / denominator) == (float)given)
      return numerator / denominator;
    rest = 1 / (rest - whole);
  }
  return given;
}

static double nearest(const call *c, const axis_plan *plan, double at) {
  const char *how = text_attribute(c, "nearest_mode",
                                   c->opset >= 11                      ? "round_prefer_floor"
                                   : plan->scale < 1 && c->opset == 10 ? "ceil"
                                                                       : "floor");
  double tie = round(2 * at) / 2;
  at = fabs(at - tie) <= (double)(plan->in + 1) * 0x1p-48 ? tie : at; /* a tie stays a tie */
  if (is(how, "floor") || is(how, "ceil"))
    return is(how, "floor") ? floor(at) : ceil(at);
  return is(how, "round_prefer_floor") ? ceil(at - 0.5) : floor(at + 0.5);
}

/* Keys' cubic, or the triangle. */
static double kernel_at(const call *c, double distance) {
  double a = real_attribute(c, "cubic_coeff_a", -0.75), x = fabs(distance);
  if (!is(mode_of(c), "cubic"))
    return fmax(1 - x, 0);
  if (x <= 1)
    return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

static void find_taps(const call *c, axis_plan *plan) {
  bool is_nearest = is(mode_of(c), "nearest"), excludes = int_attribute(c, "exclude_outside", 0);
  double squeeze = int_attribute(c, "antialias", 0) ? fmin(plan->scale, 1) : 1, last = (double)plan->in - 1;
  double reach = ceil((is(mode_of(c), "cubic") ? 2 : 1) / squeeze);
  if (!(reach <= MOST_TAPS) || plan->out > INT32_MAX / MOST_TAPS || (!plan->in && plan->out))
    refuse(c->t, GRAFT_UNSUPPORTED, "resizing an axis of %" PRId64 " to %" PRId64 " is not supported", plan->in,
           plan->out);
  plan->taps = is_nearest ? 1 : 2 * (int64_t)reach;
  plan->indices = allocate(c->t, (size_t)(plan->taps * plan->out), sizeof *plan->indices);
  plan->weights = allocate(c->t, (size_t)(plan->taps * plan->out), sizeof *plan->weights);
  plan->is_outside = allocate(c->t, (size_t)plan->out, sizeof *plan->is_outside);
  for (int64_t i = 0; i < plan->out; i++) {
    double at = is_nearest ? source_position(c, plan, (double)i) : weighing_position(c, plan, i), sum = 0;
    plan->is_outside[i] = is(transformation_of(c), "tf_crop_and_resize") && !(at >= 0 && at <= last);
    for (int64_t tap = 0; tap < plan->taps; tap++) {
      double index = is_nearest ? nearest(c, plan, at) : floor(at) - reach + 1 + (double)tap;
      double weight = is_nearest                                ? 1
                      : excludes && (index < 0 || index > last) ? 0
                                                                : kernel_at(c, (index - at) * squeeze);
      plan->indices[tap * plan->out + i] = (int64_t)fmin(fmax(index, 0), last);
      sum += plan->weights[tap * plan->out + i] = weight;
    }
    for (int64_t tap = 0; tap < plan->taps && sum != 0; tap++)
      plan->weights[tap * plan->out + i] /= sum;
  }
}

/* For at most two neighbouring taps, their mean index says all. */
static bool is_interpolation(const axis_plan *plan, sdk_resampling mode) {
  for (int64_t i = 0; plan->changes && i < plan->out; i++) {
    sdk_sample sample = sdk_sample_at(mode, i, plan->in, plan->out);
    double mean = 0;
    for (int64_t tap = 0; tap < plan->taps; tap++)
      mean += plan->weights[tap * plan->out + i] * (double)plan->indices[tap * plan->out + i];
    if (plan->taps > 2 || plan->is_outside[i] || !(fabs(mean - (double)sample.at[0] - sample.weight) < 1e-7))
      return false;
  }
  return true;
}

static value *try_interpolate(const call *c, value *x, const axis_plan *plans, bool rounds_positions) {
  sdk_resampling mode = {is(mode_of(c), "nearest"), is(transformation_of(c), "align_corners"), rounds_positions};
  int64_t sizes[GRAFT_MAX_RANK];
  if (x->desc.rank < 3 || x->desc.rank > 5 || plans[0].changes || plans[1].changes || sdk_is_integer(x->desc.dtype) ||
      x->desc.dtype == GRAFT_F64)
    return NULL;
  for (int i = 2; i < x->desc.rank; i++) {
    sizes[i - 2] = plans[i].out;
    if (!is_interpolation(&plans[i], mode))
      return NULL;
  }
  return emit(c->t, "Interpolate", x->desc.dtype, IN(x),
              ATTRS(INTS("sizes", sizes, x->desc.rank - 2), TEXT("mode", mode.is_nearest ? "nearest" : "linear"),
                    TEXT("data_format", "NCX"),
                    TEXT("coordinate_transformation_mode", mode.aligns_corners ? "align_corners" : "half_pixel"),
                    INT(rounds_positions ? "rounds_positions" : NULL, true)));
}

static value *resize_axis(const call *c, value *x, int axis, const axis_plan *plan) {
  translator *t = c->t;
  value *sum = NULL;
  void *data;
  for (int64_t tap = 0; tap < plan->taps; tap++) {
    value *part = gather(t, x, integers(t, plan->indices + tap * plan->out, 1, plan->out), axis);
    value *weights = value_to_fill(t, wide_type(x), 1, &plan->out, &data);
    for (int64_t i = 0; i < plan->out; i++)
      sdk_store(wide_type(x), data, i, plan->weights[tap * plan->out + i]);
    part = plan->taps > 1 ? TIMES(cast(t, part, wide_type(x)), along(t, weights, axis, x->desc.rank)) : part;
    sum = sum ? PLUS(sum, part) : part;
  }
  return sum;
}

/* `numbers` has the shape, whose axis this changes. */
static long double *resize_numbers(translator *t, const long double *numbers, graft_desc *shape, int axis,
                                   const axis_plan *plan) {
  shape->dims[axis] = plan->out;
  int64_t inner = sdk_count(shape, axis + 1, shape->rank),
          count = value_create(t, shape->dtype, shape->rank, shape->dims)->count;
  long double *sums = allocate(t, (size_t)count, sizeof *sums);
  for (int64_t i = 0; i < count; i++) {
    const long double *line = numbers + i / inner / plan->out * plan->in * inner + i % inner;
    int64_t position = i / inner % plan->out;
    long double first = line[plan->indices[position] * inner]; /* the weights add up to 1 only nearly */
    for (int64_t at = position; at < plan->taps * plan->out; at += plan->out)
      sums[i] += plan->weights[at] * (line[plan->indices[at] * inner] - first);
    sums[i] += first;
  }
  return sums;
}

/* Integers that f32 cannot hold are weighed while translating. */
static value *resize_precisely(translator *t, value *x, const axis_plan *plans) {
  const value *known = evaluate(t, x);
  graft_desc shape = x->desc;
  long double *numbers = allocate(t, (size_t)known->count, sizeof *numbers);
  void *data;
  for (int64_t i = 0; i < known->count; i++)
    numbers[i] = precise_at(known, i);
  for (int axis = shape.rank - 1; axis >= 0; axis--)
    if (plans[axis].changes)
      numbers = resize_numbers(t, numbers, &shape, axis, &plans[axis]);
  value *result = value_to_fill(t, shape.dtype, shape.rank, shape.dims, &data);
  for (int64_t i = 0; i < result->count; i++)
    store_precise(shape.dtype, data, i, rintl(numbers[i]));
  return result;
}

/* Weighted sums stay in f32 from axis to axis, and are rounded once. */
static value *resample(const call *c, value *x, const axis_plan *plans) {
  translator *t = c->t;
  graft_dtype dtype = x->desc.dtype;
  bool weighs_integers = sdk_is_integer(dtype) && !is(mode_of(c), "nearest");
  if (weighs_integers && sdk_bits(dtype) > 8)
    return resize_precisely(t, x, plans);
  x = weighs_integers ? cast(t, x, GRAFT_F32) : x;
  value *whole = try_interpolate(c, x, plans, false);
  whole = whole ? whole : try_interpolate(c, x, plans, true);
  for (int i = x->desc.rank - 1; i >= 0 && !whole; i--)
    x = plans[i].changes ? resize_axis(c, x, i, &plans[i]) : x;
  x = whole ? whole : x;
  return cast(t, weighs_integers ? apply(t, "Round", x) : x, dtype);
}

static value *extrapolate(const call *c, value *x, int axis, const axis_plan *plan) {
  translator *t = c->t;
  void *data;
  value *is_outside = value_to_fill(t, GRAFT_BOOLEAN, 1, &plan->out, &data);
  memcpy(data, plan->is_outside, (size_t)plan->out);
  return choose(t, along(t, is_outside, axis, x->desc.rank), LIKE(x, real_attribute(c, "extrapolation_value", 0)), x);
}

/* Sizes, or else scales. */
static const value *amounts_of(const call *c, bool *out_are_sizes) {
  const Onnx__Attribute *listed = attribute(c, "scales");
  value *given = c->in[c->opset < 11 ? 1 : 2];
  float *data;
  *out_are_sizes = c->in[3] && c->in[3]->count;
  if (listed)
    given = value_to_fill(c->t, GRAFT_F32, 1, &(int64_t){(int64_t)listed->n_reals}, &data);
  for (size_t i = 0; listed && i < listed->n_reals; i++)
    data[i] = listed->reals[i];
  if (!given && !*out_are_sizes)
    refuse(c->t, GRAFT_INVALID_OP, "needs scales or sizes");
  return evaluate(c->t, *out_are_sizes ? c->in[3] : given);
}

static void plan_sizes(const call *c, axis_plan *plans) {
  translator *t = c->t;
  const char *policy = text_attribute(c, "keep_aspect_ratio_policy", "stretch");
  bool are_sizes, crops = is(transformation_of(c), "tf_crop_and_resize") && c->in[1];
  const value *amounts = amounts_of(c, &are_sizes), *region = crops ? evaluate(t, c->in[1]) : NULL;
  list axes = list_attribute(c, "axes");
  int64_t rank = c->in[0]->desc.rank, count = axes.count ? axes.count : rank;
  double common = NAN;
  if (amounts->count != count || (region && region->count != 2 * count))
    refuse(t, GRAFT_INVALID_SHAPE, "its scales, sizes or roi do not suit %" PRId64 " axes", count);
  for (int64_t i = 0; i < count && are_sizes && !is(policy, "stretch"); i++)
    common = (is(policy, "not_larger") ? fmin : fmax)(
        common, real_at(amounts, i) / (double)plans[axis_in(t, axes.count ? axes.at[i] : i, rank)].in);
  for (int64_t i = 0; i < count; i++) {
    axis_plan *plan = &plans[axis_in(t, axes.count ? axes.at[i] : i, rank)];
    double in = (double)plan->in, amount = real_at(amounts, i);
    double out = !are_sizes ? floorf((float)(in * amount)) : isnan(common) ? amount : floor(common * in + 0.5);
    if (!(out >= 0 && out <= INT32_MAX))
      refuse(t, GRAFT_INVALID_SHAPE, "an axis would get the size %g", out);
    *plan = (axis_plan){plan->in, (int64_t)out,
                        .scale = !are_sizes      ? intended_scale(amount)
                                 : isnan(common) ? amount / in
                                                 : common,
                        .crop = {region ? real_at(region, i) : 0, region ? real_at(region, count + i) : 1}};
    plan->changes = plan->out != plan->in || (plan->in && plan->scale != 1) || plan->crop[0] != 0 || plan->crop[1] != 1;
  }
}

/* As in PyTorch and ONNX Runtime, a scale that leaves the shape as it is changes nothing. */
static void resize(call *c) {
  value *x = c->in[0];
  axis_plan plans[GRAFT_MAX_RANK] = {{0}};
  bool crops = is(transformation_of(c), "tf_crop_and_resize"), keeps_shape = true;
  for (int i = 0; i < x->desc.rank; i++)
    plans[i].in = plans[i].out = x->desc.dims[i];
  plan_sizes(c, plans);
  for (int i = 0; i < x->desc.rank; i++) {
    keeps_shape &= plans[i].in == plans[i].out;
    if (plans[i].changes)
      find_taps(c, &plans[i]);
  }
  x = keeps_shape && !crops ? x : resample(c, x, plans);
  for (int i = 0; i < x->desc.rank && crops; i++)
    x = plans[i].changes ? extrapolate(c, x, i, &plans[i]) : x;
  c->out[0] = x;
}

const converter resize_converters[] = {
    {"Resize", resize, 1,
     .attributes = "antialias:i axes:I cubic_coeff_a:f exclude_outside:i extrapolation_value:f "
                   "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
                   "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
                   "keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|bilinear|cubic "
                   "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil",
     .deciding_inputs = PORT(1) | PORT(2) | PORT(3)},
    {"Upsample", resize, 1, .attributes = "mode=nearest|linear|bilinear|cubic scales:F<9", .deciding_inputs = PORT(1)},
    {0},
};
