/* Fourier transforms. An FFT's butterflies of a large radix are small matrix products, which every backend is good at.
 */
#include "frontends/onnx/ops/ops.h"

enum { LARGEST_RADIX = 32, LONGEST_DIRECT = 64, LONGEST_DIRECT_PRIME = 256, LONGEST = 1 << 26 };

/* The imaginary part of a real one is NULL. */
typedef struct signal {
  value *parts[2];
} signal;

typedef value *product_fn(translator *t, value *a, value *b);

static value *times(translator *t, value *a, value *b) {
  return TIMES(a, b);
}

static signal multiply(translator *t, product_fn *product, signal a, signal b) {
  signal result = {{product(t, a.parts[0], b.parts[0]), b.parts[1] ? product(t, a.parts[0], b.parts[1]) : NULL}};
  if (!a.parts[1])
    return result;
  value *crossed = product(t, a.parts[1], b.parts[0]);
  if (!b.parts[1])
    return (signal){{result.parts[0], crossed}};
  return (signal){{MINUS(result.parts[0], product(t, a.parts[1], b.parts[1])), PLUS(result.parts[1], crossed)}};
}

/* e^(2 pi i j k / period) for each row j and column k. With no rows, that of k k / 2 for each k. The period may be
 * negative. The sine of half a turn is left a little off 0: exporters write a phase as atan(im / re), and the highest
 * frequency of a smooth signal would often give 0 / 0. */
static signal turns(translator *t, graft_dtype dtype, int64_t rows, int64_t columns, int64_t period) {
  const int64_t dims[] = {sdk_max(rows, 1), columns}, whole = rows ? period : 2 * period;
  void *data[2];
  const signal made = {{value_to_fill(t, dtype, 2, dims, &data[0]), value_to_fill(t, dtype, 2, dims, &data[1])}};
  for (int64_t i = 0; i < made.parts[0]->count; i++) {
    const int64_t steps = (rows ? i / columns * (i % columns) : i * i) % whole;
    const double angle = 2 * M_PI * (double)steps / (double)whole;
    sdk_store(dtype, data[0], i, cos(angle));
    sdk_store(dtype, data[1], i, sin(angle));
  }
  return made;
}

#define EACH_PART(z, expression)                                                                                       \
  for (int part = 0; part < 2 && (z).parts[part]; part++) {                                                            \
    value *x = (z).parts[part];                                                                                        \
    (z).parts[part] = (expression);                                                                                    \
  }

static signal first_columns(translator *t, signal z, int64_t count) {
  EACH_PART(z, slice(t, x, 1, 0, 1, count))
  return z;
}

/* The factors get smaller. NOLINTBEGIN(misc-no-recursion) */
static signal transform(translator *t, signal z, int sign, int64_t wanted);

/* Bluestein's way: a convolution with a chirp, through transforms whose length is a power of two. */
static signal by_convolution(translator *t, signal z, int sign) {
  const graft_dtype dtype = z.parts[0]->desc.dtype;
  const int64_t length = z.parts[0]->desc.dims[1], longer = INT64_C(2) << (64 - __builtin_clzll((uint64_t)length));
  const signal chirp = turns(t, dtype, 0, length, sign * length);
  signal filter = turns(t, dtype, 0, length, -sign * length);
  EACH_PART(filter,
            concat(t,
                   IN(pad(t, x, 1, 0, longer - 2 * length + 1, LIKE(x, 0)), slice(t, x, 1, length - 1, -1, length - 1)),
                   2, 1))
  z = multiply(t, times, z, chirp);
  EACH_PART(z, pad(t, x, 1, 0, longer - length, LIKE(x, 0)))
  z = transform(t, multiply(t, times, transform(t, z, -1, longer), transform(t, filter, -1, longer)), 1, length);
  EACH_PART(z, TIMES(x, LIKE(x, 1 / (double)longer)))
  return multiply(t, times, z, chirp);
}

/* The first `wanted` frequencies of each row, by Cooley and Tukey. */
static signal transform(translator *t, signal z, int sign, int64_t wanted) {
  /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only the imaginary part can be missing */
  const graft_desc shape = z.parts[0]->desc;
  const int64_t rows = shape.dims[0], length = shape.dims[1];
  int64_t radix = LARGEST_RADIX;
  while (length % radix || radix * radix > 2 * length)
    radix--;
  if (length <= (radix > 1 ? LONGEST_DIRECT : LONGEST_DIRECT_PRIME))
    return multiply(t, matmul, z, turns(t, shape.dtype, length, wanted, sign * length));
  if (radix == 1)
    return first_columns(t, by_convolution(t, z, sign), wanted);
  const int64_t rest = length / radix, coarse = sdk_ceil_div(wanted, radix);
  EACH_PART(z, SHAPED(t, x, rows, radix, rest))
  z = multiply(t, times, multiply(t, matmul, turns(t, shape.dtype, radix, radix, sign * radix), z),
               turns(t, shape.dtype, radix, rest, sign * length));
  EACH_PART(z, SHAPED(t, x, rows * radix, rest))
  z = transform(t, z, sign, coarse);
  EACH_PART(z, SHAPED(t, swap_last_axes(t, SHAPED(t, x, rows, radix, coarse)), rows, coarse * radix))
  return first_columns(t, z, wanted);
}
/* NOLINTEND(misc-no-recursion) */

static void require_signal(translator *t, const value *x, int64_t length) {
  const int64_t parts = x->desc.dims[x->desc.rank - 1];
  if (parts != 1 && parts != 2)
    refuse(t, GRAFT_INVALID_SHAPE, "the input is %s, and its last axis must be 1 or 2 long",
           graft_desc_format(&x->desc).text);
  if (length < 1 || length > LONGEST)
    refuse(t, GRAFT_INVALID_SHAPE, "a transform's length is %" PRId64 ", and must be from 1 to %d", length, LONGEST);
}

/* From [..., length, 1 or 2] to [rows, length]. */
static signal signal_of(translator *t, value *x) {
  const int last = x->desc.rank - 1;
  signal z = {{NULL, NULL}};
  for (int part = 0; part < x->desc.dims[last]; part++)
    z.parts[part] = SHAPED(t, slice(t, x, last, part, 1, 1), sdk_count(&x->desc, 0, last - 1), x->desc.dims[last - 1]);
  return z;
}

/* Back to the leading axes of `model`. */
static value *tensor_of(translator *t, signal z, const value *model) {
  graft_desc shape = model->desc;
  shape.dims[shape.rank - 2] = z.parts[0]->desc.dims[1];
  shape.dims[shape.rank - 1] = 1;
  EACH_PART(z, reshape(t, x, shape.rank, shape.dims))
  return concat(t, z.parts, z.parts[1] ? 2 : 1, -1);
}

static signal with_length(translator *t, signal z, int64_t length) {
  const int64_t given = z.parts[0]->desc.dims[1];
  EACH_PART(z, pad(t, slice(t, x, 1, 0, 1, sdk_min(given, length)), 1, 0, sdk_max(length - given, 0), LIKE(x, 0)))
  return z;
}

/* A real signal's frequencies past the middle are the conjugates of those before it. */
static signal mirrored(translator *t, signal z, int64_t length) {
  const int64_t count = (length - 1) / 2;
  z = with_length(t, z, length / 2 + 1);
  EACH_PART(z, concat(t, IN(x, TIMES(slice(t, x, 1, count, -1, count), LIKE(x, part ? -1 : 1))), 2, 1))
  return z;
}

static void dft(call *c) {
  translator *t = c->t;
  const int rank = c->in[0]->desc.rank;
  const bool is_inverse = int_attribute(c, "inverse", 0), is_one_sided = int_attribute(c, "onesided", 0);
  require_rank(t, c->in[0], 2, GRAFT_MAX_RANK, "the input");
  const int axis = axis_in(
      t, c->in[2] ? integer_at(single(t, c->in[2], "the axis"), 0) : int_attribute(c, "axis", c->opset < 20 ? 1 : -2),
      rank);
  const int64_t given = c->in[0]->desc.dims[axis];
  const int64_t length = c->in[1]                     ? integer_at(single(t, c->in[1], "dft_length"), 0)
                         : is_inverse && is_one_sided ? 2 * (given - 1)
                                                      : given;
  if (axis == rank - 1)
    refuse(t, GRAFT_INVALID_SHAPE, "the last axis has the real and imaginary parts, and cannot be transformed");
  require_signal(t, c->in[0], length);
  value *moved = with_axis_moved(t, c->in[0], axis, rank - 2);
  signal z = (is_inverse && is_one_sided ? mirrored : with_length)(t, signal_of(t, moved), length);
  z = transform(t, z, is_inverse ? 1 : -1, is_one_sided && !is_inverse ? length / 2 + 1 : length);
  if (is_inverse && is_one_sided)
    z.parts[1] = NULL;
  EACH_PART(z, is_inverse ? OVER(x, LIKE(x, (double)length)) : x)
  c->out[0] = with_axis_moved(t, tensor_of(t, z, moved), rank - 2, axis);
}

static void stft(call *c) {
  translator *t = c->t;
  value *x = c->in[0], *window = c->in[2];
  require_rank(t, x, 2, 3, "the signal");
  x = SHAPED(t, x, x->desc.dims[0], x->desc.dims[1], x->desc.rank == 3 ? x->desc.dims[2] : 1);
  const int64_t total = x->desc.dims[1], step = integer_at(single(t, c->in[1], "frame_step"), 0);
  const int64_t length = c->in[3] ? integer_at(single(t, c->in[3], "frame_length"), 0) : window ? window->count : total;
  require_signal(t, x, length);
  if (step < 1 || length > total || total > INT32_MAX || (window && window->count != length))
    refuse(t, GRAFT_INVALID_SHAPE, "frames of %" PRId64 " in steps of %" PRId64 " do not suit %s or the window", length,
           step, graft_desc_format(&x->desc).text);
  value *starts = positions(t, 2, (const dim[]){FIXED((total - length) / step + 1), FIXED(1)}, 0);
  value *frames = gather(t, x, counting_from(t, TIMES(starts, LIKE(starts, (double)step)), FIXED(length)), 1);
  frames = window ? TIMES(frames, SHAPED(t, window, length, 1)) : frames;
  c->out[0] = tensor_of(
      t, transform(t, signal_of(t, frames), -1, int_attribute(c, "onesided", 1) ? length / 2 + 1 : length), frames);
}

static void store_as_cast(graft_dtype dtype, void *data, int64_t index, double number) {
  sdk_store(dtype, data, index, sdk_is_integer(dtype) ? trunc(number) : number);
}

static void cosine_window(call *c) {
  const char *type = c->node->converter->type;
  const int64_t length = integer_at(single(c->t, c->in[0], "the size"), 0);
  const bool is_old = c->opset < 29;
  const double hamming[] = {real_attribute(c, "alpha", is_old ? 25.0 / 46 : 0.54F),
                            real_attribute(c, "beta", is_old ? 21.0 / 46 : 0.46F), 0};
  const double hann[] = {0.5, 0.5, 0}, blackman[] = {0.42, 0.5, 0.08};
  const double *terms = is(type, "HannWindow") ? hann : is(type, "HammingWindow") ? hamming : blackman;
  const graft_dtype dtype = dtype_attribute(c, "output_datatype", GRAFT_F32);
  void *data;
  c->out[0] = value_to_fill(c->t, dtype, 1, &length, &data);
  for (int64_t i = 0; i < length; i++) {
    const double angle = 2 * M_PI * (double)i / (double)(length - !int_attribute(c, "periodic", 1));
    store_as_cast(dtype, data, i, terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle));
  }
}

static double mel_of(double hertz) {
  return 2595 * log10(1 + hertz / 700);
}

/* Triangles between whole bins, whose corners are evenly spaced on the mel scale. */
static void mel_weights(call *c) {
  translator *t = c->t;
  static const char *const roles[] = {"num_mel_bins", "dft_length", "sample_rate", "lower_edge_hertz",
                                      "upper_edge_hertz"};
  const graft_dtype dtype = dtype_attribute(c, "output_datatype", GRAFT_F32);
  double given[5];
  void *data;
  for (int i = 0; i < 5; i++)
    given[i] = real_at(single(t, c->in[i], roles[i]), 0);
  if (!(given[0] >= 0 && given[0] <= LONGEST && given[1] >= 0 && given[1] <= LONGEST && given[2] > 0))
    refuse(t, GRAFT_INVALID_SHAPE, "its numbers of bins or its sample rate are out of range");
  const int64_t dims[] = {(int64_t)given[1] / 2 + 1, (int64_t)given[0]};
  const double low = mel_of(given[3]), step = (mel_of(given[4]) - low) / (given[0] + 2);
  c->out[0] = value_to_fill(t, dtype, 2, dims, &data);
  for (int64_t mel = 0; mel < dims[1]; mel++) {
    double corners[3];
    for (int i = 0; i < 3; i++)
      corners[i] =
          floor((given[1] + 1) * 700 * (pow(10, (low + step * (double)(mel + i)) / 2595) - 1) / given[2] + 1e-9);
    for (int64_t bin = 0; bin < dims[0]; bin++) {
      const double from = corners[(double)bin < corners[1] ? 0 : 2];
      store_as_cast(dtype, data, bin * dims[1] + mel,
                    (double)bin == corners[1] ? 1
                    : from == corners[1]      ? 0
                                              : fmax(((double)bin - from) / (corners[1] - from), 0));
    }
  }
}

#define WINDOW(type, names)                                                                                            \
  {                                                                                                                    \
    type, cosine_window, 1, .attributes = "output_datatype:i periodic:i" names, .gives = "output_datatype|float",      \
                            .deciding_inputs = PORT(0)                                                                 \
  }

const converter fourier_converters[] = {
    WINDOW("BlackmanWindow", ""),
    {"DFT", dft, 1, .attributes = "axis:i<20 inverse:i onesided:i", .deciding_inputs = PORT(1) | PORT(2),
     .computes_wide = true},
    WINDOW("HammingWindow", " alpha:f beta:f"),
    WINDOW("HannWindow", ""),
    {"MelWeightMatrix", mel_weights, 5, .attributes = "output_datatype:i", .gives = "output_datatype|float",
     .deciding_inputs = PORT(5) - 1},
    {"STFT", stft, 2, .attributes = "onesided:i", .deciding_inputs = PORT(1) | PORT(3), .computes_wide = true},
    {0},
};
