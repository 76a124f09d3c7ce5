/* The ops that read an image between its pixels. */
#include "frontends/onnx/ops/window.h"

enum { MOST_TAPS = 4, MOST_AXES = 5 };

typedef struct sampler {
  const char *mode, *padding;
  bool aligns_corners;
} sampler;

/* Along one axis. */
typedef struct axis_taps {
  int count;
  value *offsets[MOST_TAPS];                         /* s32, in pixels of the whole image */
  value *weights[MOST_TAPS], *are_inside[MOST_TAPS]; /* either may be NULL */
} axis_taps;

#define NUMBER(number) LIKE(x, number)

static value *reflected(translator *t, value *x, double size, bool aligns_corners) {
  const double period = aligns_corners ? fmax(2 * size - 2, 1) : 2 * size;
  value *phase = MINUS(x, TIMES(apply(t, "Floor", OVER(PLUS(x, NUMBER(0.5)), NUMBER(period))), NUMBER(period)));
  return combine(t, "minimum", phase, MINUS(NUMBER(period - !aligns_corners), phase));
}

/* Keys' cubic, at a distance up to 1 or from 1 to 2. */
static value *cubic_weight(translator *t, value *x, bool is_near) {
  const double a = -0.75;
  if (is_near)
    return PLUS(TIMES(TIMES(PLUS(TIMES(x, NUMBER(a + 2)), NUMBER(-a - 3)), x), x), NUMBER(1));
  return PLUS(TIMES(PLUS(TIMES(PLUS(TIMES(x, NUMBER(a)), NUMBER(-5 * a)), x), NUMBER(8 * a)), x), NUMBER(-4 * a));
}

static axis_taps taps_at(translator *t, sampler how, value *x, int64_t size, int64_t stride) {
  axis_taps taps = {.count = is(how.mode, "nearest") ? 1 : strstr(how.mode, "cubic") ? 4 : 2};
  value *first = apply(t, taps.count == 1 ? "Round" : "Floor", x), *fraction = MINUS(x, first);
  for (int i = 0; i < taps.count; i++) {
    const int step = i - (taps.count == 4);
    value *place = PLUS(first, NUMBER(step));
    value *distance = step > 0 ? MINUS(NUMBER(step), fraction) : PLUS(fraction, NUMBER(-step));
    if (taps.count > 1)
      taps.weights[i] = taps.count == 4 ? cubic_weight(t, distance, step == 0 || step == 1)
                        : step          ? fraction
                                        : MINUS(NUMBER(1), fraction);
    if (is(how.padding, "reflection"))
      place = reflected(t, place, (double)size, how.aligns_corners);
    value *within = clamp(t, place, 0, (double)(size - 1)), *index = cast(t, within, GRAFT_S32);
    taps.are_inside[i] = is(how.padding, "zeros") ? compare(t, "equal", within, place) : NULL;
    taps.offsets[i] = stride == 1 ? index : TIMES(index, LIKE(index, (double)stride));
  }
  return taps;
}

static value *both(translator *t, const char *operation, value *a, value *b) {
  return a && b ? combine(t, operation, a, b) : a ? a : b;
}

/* From an image [batch, channels, ...] at coordinates [batch, points, 1] in pixels, one for each of its axes, to
 * [batch, points, channels]. Each corner is a Gather of whole pixels. */
static value *sample(translator *t, sampler how, value *image, value *const *coordinates) {
  const graft_desc shape = image->desc;
  const int rank = shape.rank - 2;
  /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an image has an axis */
  const int64_t area = sdk_count(&shape, 2, shape.rank), batch = shape.dims[0], points = coordinates[0]->desc.dims[1];
  axis_taps taps[MOST_AXES];
  int corners = 1;
  for (int i = 0; i < rank; i++) {
    if (!area || shape.dims[2 + i] > 1 << 22 || batch * area >= INT32_MAX)
      refuse(t, GRAFT_UNSUPPORTED, "sampling %s is not supported", graft_desc_format(&shape).text);
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): each axis has coordinates */
    taps[i] = taps_at(t, how, coordinates[i], shape.dims[2 + i], shape.strides[2 + i]);
    corners *= taps[i].count;
  }
  value *pixels = SHAPED(t, with_axis_moved(t, image, 1, shape.rank - 1), batch * area, shape.dims[1]), *sum = NULL;
  value *starts =
      TIMES(positions(t, 3, (const dim[]){FIXED(batch), FIXED(1), FIXED(1)}, 0), scalar(t, GRAFT_S32, (double)area));
  for (int corner = 0; corner < corners; corner++) {
    value *places = starts, *weight = NULL, *is_inside = NULL;
    for (int i = 0, rest = corner; i < rank; rest /= taps[i++].count) {
      places = shifted(t, places, taps[i].offsets[rest % taps[i].count]);
      weight = both(t, "multiply", weight, taps[i].weights[rest % taps[i].count]);
      is_inside = both(t, "and", is_inside, taps[i].are_inside[rest % taps[i].count]);
    }
    value *term = both(t, "multiply", gather(t, pixels, SHAPED(t, places, batch, points), 0), weight);
    sum = both(t, "add", sum, is_inside ? choose(t, is_inside, term, LIKE(term, 0)) : term);
  }
  return sum;
}

/* A grid has the last axis first, from -1 to 1. */
void convert_grid_sample(call *c) {
  translator *t = c->t;
  const sampler how = {text_attribute(c, "mode", "linear"), text_attribute(c, "padding_mode", "zeros"),
                       int_attribute(c, "align_corners", 0)};
  const graft_desc shape = c->in[0]->desc;
  graft_desc result = c->in[1]->desc;
  const int rank = shape.rank - 2;
  require_rank(t, c->in[0], 3, 2 + MOST_AXES, "X");
  if (result.rank != shape.rank || result.dims[0] != shape.dims[0] || result.dims[rank + 1] != rank)
    refuse(t, GRAFT_INVALID_SHAPE, "the grid %s does not suit %s", graft_desc_format(&result).text,
           graft_desc_format(&shape).text);
  const graft_dtype wide = c->in[1]->desc.dtype == GRAFT_F64 ? GRAFT_F64 : wide_type(c->in[0]);
  value *grid = SHAPED(t, cast(t, c->in[1], wide), shape.dims[0], sdk_count(&result, 1, rank + 1), rank),
        *coordinates[MOST_AXES];
  for (int i = 0; i < rank; i++) {
    value *x = PLUS(slice(t, grid, 2, rank - 1 - i, 1, 1), LIKE(grid, 1));
    const double size = (double)shape.dims[2 + i];
    coordinates[i] = how.aligns_corners ? TIMES(x, NUMBER((size - 1) / 2))
                                        : TIMES(MINUS(TIMES(x, NUMBER(size)), NUMBER(1)), NUMBER(0.5));
  }
  result.dims[rank + 1] = shape.dims[1];
  value *samples = sample(t, how, is(how.mode, "nearest") ? c->in[0] : cast(t, c->in[0], wide), coordinates);
  c->out[0] = with_axis_moved(t, reshape(t, cast(t, samples, shape.dtype), result.rank, result.dims), rank + 1, 1);
}

static void affine_grid(call *c) {
  translator *t = c->t;
  value *theta = c->in[0];
  const list size = list_of(t, c->in[1]);
  const int rank = (int)size.count - 2;
  if ((rank != 2 && rank != 3) || theta->desc.rank != 3 || theta->desc.dims[1] != rank ||
      theta->desc.dims[2] != rank + 1)
    refuse(t, GRAFT_INVALID_SHAPE, "theta is %s, and does not suit a size of %" PRId64 " axes",
           graft_desc_format(&theta->desc).text, size.count);
  const int64_t shape[] = {theta->desc.dims[0], 1, 1, 1, 1};
  graft_desc column = graft_desc_dense(0, theta->desc.dtype, rank + 2, shape);
  column.dims[rank + 1] = rank;
  value *sum = reshape(t, slice(t, theta, 2, rank, 1, 1), column.rank, column.dims);
  for (int i = 0; i < rank; i++) {
    const double count = (double)size.at[2 + i];
    void *data;
    value *line = value_to_fill(t, theta->desc.dtype, 1, &size.at[2 + i], &data);
    for (int64_t n = 0; n < line->count; n++)
      sdk_store(line->desc.dtype, data, n,
                int_attribute(c, "align_corners", 0) ? 2 * (double)n / fmax(count - 1, 1) - 1
                                                     : (2 * (double)n + 1) / count - 1);
    sum = PLUS(sum, TIMES(along(t, line, 1 + i, rank + 2),
                          reshape(t, slice(t, theta, 2, rank - 1 - i, 1, 1), column.rank, column.dims)));
  }
  c->out[0] = sum;
}

/* Where each tap of each position is without its offset, along one axis: [taps, positions]. */
static value *regular_places(translator *t, const window *w, const int64_t *counts, int axis, graft_dtype dtype) {
  const graft_desc taps = graft_desc_dense(0, dtype, w->rank, w->kernel),
                   small = graft_desc_dense(0, dtype, w->rank, counts);
  void *data[2];
  value *of_taps = value_to_fill(t, dtype, 2, (const int64_t[]){sdk_elements(&taps), 1}, &data[0]);
  value *of_positions = value_to_fill(t, dtype, 1, &(int64_t){sdk_elements(&small)}, &data[1]);
  for (int64_t n = 0; n < of_taps->count; n++)
    sdk_store(dtype, data[0], n, (double)(n / taps.strides[axis] % w->kernel[axis] * w->dilations[axis]));
  for (int64_t n = 0; n < of_positions->count; n++)
    sdk_store(dtype, data[1], n, (double)(n / small.strides[axis] % counts[axis] * w->strides[axis] - w->before[axis]));
  return PLUS(of_taps, of_positions);
}

/* The samples are the columns of a product with the filter. */
static void deformable_convolution(call *c) {
  translator *t = c->t;
  value *x = c->in[0], *filter = c->in[1], *coordinates[MOST_AXES];
  const window w = window_of(c, x, filter);
  const int64_t sets = int_attribute(c, "offset_group", 1), groups = int_attribute(c, "group", 1);
  const int64_t batch = x->desc.dims[0], channels = x->desc.dims[1],
                taps = sdk_count(&filter->desc, 2, filter->desc.rank);
  if (sets < 1 || groups < 1 || sets > channels || channels % sets || groups > channels ||
      filter->desc.dims[1] * groups != channels)
    refuse(t, GRAFT_INVALID_SHAPE, "its groups do not suit %s and %s", graft_desc_format(&x->desc).text,
           graft_desc_format(&filter->desc).text);
  graft_desc result = x->desc, image = x->desc;
  result.dims[1] = filter->desc.dims[0];
  for (int i = 0; i < w.rank; i++)
    result.dims[2 + i] = window_count(t, &w, i, x->desc.dims[2 + i]);
  const int64_t area = sdk_count(&result, 2, result.rank);
  value *offsets = SHAPED(t, c->in[2], batch * sets, taps, w.rank, area);
  for (int i = 0; i < w.rank; i++) {
    value *moved = PLUS(without_axes(t, slice(t, offsets, 2, i, 1, 1), 1U << 2),
                        regular_places(t, &w, result.dims + 2, i, x->desc.dtype));
    coordinates[i] = SHAPED(t, moved, batch * sets, taps * area, 1);
  }
  image.dims[0] = batch * sets;
  image.dims[1] = channels / sets;
  value *samples = sample(t, (sampler){"linear", "zeros", false}, reshape(t, x, image.rank, image.dims), coordinates);
  samples = c->in[4] ? TIMES(samples, reshape(t, c->in[4], 3, coordinates[0]->desc.dims)) : samples;
  value *columns = SHAPED(t, swap_last_axes(t, samples), batch, groups, channels / groups * taps, area);
  value *sums = matmul(t, SHAPED(t, filter, groups, result.dims[1] / groups, channels / groups * taps), columns);
  sums = reshape(t, sums, result.rank, result.dims);
  c->out[0] = c->in[3] ? PLUS(sums, along(t, c->in[3], 1, result.rank)) : sums;
}

static void roi_align(call *c) {
  translator *t = c->t;
  const int64_t sizes[] = {int_attribute(c, "output_height", 1), int_attribute(c, "output_width", 1)};
  const char *how =
      text_attribute(c, "coordinate_transformation_mode", c->opset < 16 ? "output_half_pixel" : "half_pixel");
  require_rank(t, c->in[0], 4, 4, "X");
  c->out[0] = emit(t, "RoiAlign", c->in[0]->desc.dtype, IN(c->in[0], c->in[1], c->in[2]),
                   ATTRS(INTS("sizes", sizes, 2), REAL("scale", real_attribute(c, "spatial_scale", 1)),
                         INT("samples", sdk_max(int_attribute(c, "sampling_ratio", 0), 0)),
                         INT("half_pixel", is(how, "half_pixel")), TEXT("mode", text_attribute(c, "mode", "avg")),
                         TEXT("data_format", "NCX")));
}

const converter sampling_converters[] = {
    {"AffineGrid", affine_grid, 2, .attributes = "align_corners:i", .deciding_inputs = PORT(1), .computes_wide = true},
    {"DeformConv", deformable_convolution, 3,
     .attributes = "dilations:I group:i kernel_shape:I offset_group:i pads:I strides:I", .check = check_window,
     .computes_wide = true},
    {"GridSample", convert_grid_sample, 2, .attributes = GRID_ATTRIBUTES},
    {"RoiAlign", roi_align, 3, .takes_ranges = true,
     .attributes =
         "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height:i output_width:i "
         "sampling_ratio:i spatial_scale:f"},
    {0},
};
