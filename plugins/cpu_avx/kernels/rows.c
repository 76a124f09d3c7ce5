/* Kernels that work along a row: softmax, normalisation and reductions. */
#include "plugins/cpu_avx/kernels/convert.h"
#include "plugins/cpu_avx/kernels/functions.h"

/* Four sums at once hide the latency of each, and round less than one long one. */
enum { WAYS = 4, STRIDE = WAYS * LANES };

typedef enum term { PLAIN, DISTANCE, SQUARED_DISTANCE, EXPONENTIAL } term;

INLINE vf neutral(ir_fold fold) {
  if (fold == IR_SUM || fold == IR_PRODUCT)
    return v_all(fold == IR_PRODUCT);
  return v_all(fold == IR_MAXIMUM ? -INFINITY : INFINITY);
}

INLINE vf term_of(term kind, vf x, float centre, float *out, int64_t at) {
  vf value = kind == PLAIN ? x : x - centre;
  if (kind == SQUARED_DISTANCE)
    value *= value;
  if (kind == EXPONENTIAL)
    value = v_exp_of_negative(value);
  if (out)
    v_store(out + at, value);
  return value;
}

/* Folds a term of each element, and keeps the terms in `out` unless that is NULL. */
INLINE float fold_terms(ir_fold fold, term kind, const float *in, int64_t count, float centre, float *out,
                        const float *fetched) {
  vf totals[WAYS] = {neutral(fold), neutral(fold), neutral(fold), neutral(fold)};
  int64_t at = 0;
  for (; at + STRIDE <= count; at += STRIDE) {
    UNROLLED
    for (int64_t line = 0; fetched && line < STRIDE; line += MAX_LANES)
      __builtin_prefetch(fetched + at + line, 0, 2);
    UNROLLED
    for (int64_t i = 0; i < WAYS; i++)
      totals[i] = v_fold(fold, totals[i], term_of(kind, v_load(in + at + i * LANES), centre, out, at + i * LANES));
  }
  for (; at < count; at += LANES) {
    vf value = term_of(kind, v_load_up_to(in + at, count - at), centre, out, at);
    totals[0] = v_fold(fold, totals[0], v_first_lanes(value, count - at, neutral(fold)));
  }
  return v_fold_lanes(fold, v_fold(fold, v_fold(fold, totals[0], totals[1]), v_fold(fold, totals[2], totals[3])));
}

INLINE void rescale(const float *in, float *out, int64_t count, float centre, float shift, float scale) {
  for (int64_t at = 0; at < count; at += LANES)
    v_store(out + at, (v_load_up_to(in + at, count - at) - centre - shift) * scale);
}

INLINE vf load_score(bool is_raw, const softmax_args *args, const float *addend, int64_t at, int64_t count) {
  vf x = v_load_up_to(args->in + at, count);
  if (!is_raw)
    return x;
  x = addend ? x * args->scale + v_load_up_to(addend + at, count) : x * args->scale;
  v_store(args->out + at, x);
  return x;
}

/* A NaN need not win here: it reaches the sum anyway. */
INLINE vf largest_of(bool is_raw, const softmax_args *args, const float *addend, int64_t at, int64_t end) {
  vf best[WAYS] = {v_all(-INFINITY), v_all(-INFINITY), v_all(-INFINITY), v_all(-INFINITY)};
  for (; at + STRIDE <= end; at += STRIDE) {
    UNROLLED
    for (int64_t i = 0; i < WAYS; i++)
      best[i] = v_max(load_score(is_raw, args, addend, at + i * LANES, LANES), best[i]);
  }
  for (; at < end; at += LANES)
    best[0] = v_max(v_first_lanes(load_score(is_raw, args, addend, at, end - at), end - at, best[0]), best[0]);
  return v_max(v_max(best[0], best[1]), v_max(best[2], best[3]));
}

INLINE float largest_score(const softmax_args *args) {
  vf all = args->addend ? largest_of(true, args, args->addend, 0, args->raw_count)
                        : largest_of(true, args, NULL, 0, args->raw_count);
  all = v_max(all, largest_of(false, args, NULL, args->raw_count, args->count));
  UNROLLED
  for (int distance = LANES / 2; distance; distance /= 2)
    all = v_max(all, v_permute(all, v_lane_numbers() ^ distance));
  return args->further.count && args->further.value > all[0] ? args->further.value : all[0];
}

softmax_result KERNEL(softmax)(const softmax_args *given) {
  const softmax_args args = *given;
  float largest = largest_score(&args), *out = args.out;
  softmax_result result = {0, 1};
  if (args.mode == IR_LOGARITHMIC) {
    float sum = fold_terms(IR_SUM, EXPONENTIAL, args.in, args.count, largest, NULL, NULL);
    rescale(args.in, out, args.count, largest, logf(sum), 1);
    return result;
  }
  if (args.mode == IR_ZERO_IF_MASKED && largest == -INFINITY &&
      fold_terms(IR_MAXIMUM, PLAIN, args.in, args.count, 0, NULL, NULL) == -INFINITY) {
    memset(out, 0, (size_t)args.count * sizeof *out);
  } else {
    result.further = args.further.count ? v_exp(v_all(args.further.value - largest))[0] : 0;
    result.factor = 1 / (fold_terms(IR_SUM, EXPONENTIAL, args.in, args.count, largest, out, NULL) +
                         result.further * (float)args.further.count);
  }
  if (args.leaves_factor)
    return result;
  for (int64_t at = 0; args.narrowed && at < args.count; at += LANES)
    v_store_as(GRAFT_BF16, args.narrowed + at,
               v_first_lanes(v_load(out + at) * result.factor, args.count - at, v_zero()));
  if (!args.narrowed)
    rescale(out, out, args.count, 0, 0, result.factor);
  result.further *= result.factor;
  return result;
}

void KERNEL(scale_row)(float *row, int64_t count, float factor) {
  for (int64_t at = 0; at < count; at += LANES)
    v_store_up_to(row + at, v_load_up_to(row + at, count - at) * factor, count - at);
}

/* The mean is taken of the distances from a guess that is already near it, so a large mean costs no digits, and equal
 * values give exactly 0. */
void KERNEL(normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon,
                       const lookahead *next) {
  float guess = 0, rest = 0;
  if (is_centred) {
    guess = fold_terms(IR_SUM, PLAIN, in, count, 0, NULL, next->rows[1]) / (float)count;
    rest = fold_terms(IR_SUM, DISTANCE, in, count, guess, out, next->rows[2]) / (float)count;
    in = out;
  }
  float variance = fold_terms(IR_SUM, SQUARED_DISTANCE, in, count, rest, NULL, next->rows[0]) / (float)count;
  rescale(in, out, count, rest, 0, 1 / sqrtf(variance + epsilon));
}

/* The mean of a term for each of up to LANES rows, in a lane each. One transposition replaces a sum across the lanes of
 * every row. */
INLINE vf mean_terms(term kind, const short_rows *block, vf centres, bool keeps_terms, int64_t fetched_rows) {
  const int64_t count = block->count, whole = count / LANES * LANES;
  vf sums[LANES] = {0};
  for (int64_t r = 0; r < block->rows; r++) {
    const float *in = block->in + r * block->in_stride;
    float *out = keeps_terms ? block->out + r * block->out_stride : NULL;
    vf sum = v_zero();
    for (int64_t at = 0; fetched_rows && at < count; at += MAX_LANES)
      __builtin_prefetch(in + fetched_rows * block->in_stride + at, 0, 2);
    for (int64_t at = 0; at < whole; at += LANES)
      sum += term_of(kind, v_load(in + at), centres[r], out, at);
    if (whole < count)
      sum += v_first_lanes(term_of(kind, v_load_part(in + whole, (int)(count - whole)), centres[r], out, whole),
                           count - whole, v_zero());
    sums[r] = sum;
  }
  v_transpose(sums);
  UNROLLED
  for (int half = LANES / 2; half; half /= 2) {
    UNROLLED
    for (int i = 0; i < half; i++)
      sums[i] += sums[i + half];
  }
  return sums[0] / (float)count;
}

void KERNEL(normalise_short)(const short_rows *all, bool is_centred, float epsilon) {
  for (int64_t first = 0; first < all->rows; first += LANES) {
    short_rows block = *all;
    block.in += first * block.in_stride;
    block.out += first * block.out_stride;
    block.rows = sdk_min(LANES, all->rows - first);
    vf rest = v_zero(), variance;
    if (is_centred) {
      rest = mean_terms(DISTANCE, &block, mean_terms(PLAIN, &block, v_zero(), false, all->rows), true, 0);
      block.in = block.out;
      block.in_stride = block.out_stride;
      variance = mean_terms(SQUARED_DISTANCE, &block, rest, false, 0);
    } else {
      variance = mean_terms(SQUARED_DISTANCE, &block, rest, false, all->rows);
    }
    vf scale = 1 / v_sqrt(variance + epsilon);
    for (int64_t r = 0; r < block.rows; r++)
      rescale(block.in + r * block.in_stride, block.out + r * block.out_stride, block.count, rest[r], 0, scale[r]);
  }
}

INLINE vf weighted_gradient(const gradient_row *row, int64_t at) {
  return v_load_up_to(row->gradient + at, row->count - at) * v_load_up_to(row->gamma + at, row->count - at);
}

INLINE vf normalised(const gradient_row *row, int64_t at) {
  return (v_load_up_to(row->data + at, row->count - at) - row->mean) * row->scale;
}

void KERNEL(norm_gradient)(const gradient_row *given) {
  const gradient_row row = *given;
  vf sum = v_zero(), projection = v_zero();
  for (int64_t at = 0; at < row.count; at += LANES) {
    vf gradient = weighted_gradient(&row, at);
    __builtin_prefetch(row.next.rows[0] + at, 0, 2);
    __builtin_prefetch(row.next.rows[1] + at, 0, 2);
    sum += gradient;
    projection = v_fma(gradient, v_first_lanes(normalised(&row, at), row.count - at, v_zero()), projection);
  }
  vf shift = v_all(v_fold_lanes(IR_SUM, sum) / (float)row.count);
  vf slope = v_all(v_fold_lanes(IR_SUM, projection) / (float)row.count);
  for (int64_t at = 0; at < row.count; at += LANES) {
    __builtin_prefetch(row.next.rows[2] + at, 0, 2);
    v_store(row.out + at, (weighted_gradient(&row, at) - v_fma(normalised(&row, at), slope, shift)) * row.scale);
  }
}

float KERNEL(fold_row)(const float *in, int64_t count, ir_fold fold) {
  if (fold == IR_SUM)
    return fold_terms(IR_SUM, PLAIN, in, count, 0, NULL, NULL);
  if (fold == IR_PRODUCT)
    return fold_terms(IR_PRODUCT, PLAIN, in, count, 0, NULL, NULL);
  return fold == IR_MAXIMUM ? fold_terms(IR_MAXIMUM, PLAIN, in, count, 0, NULL, NULL)
                            : fold_terms(IR_MINIMUM, PLAIN, in, count, 0, NULL, NULL);
}

void KERNEL(fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float factor,
                       float *totals) {
  for (int64_t c = 0; c < columns; c += LANES) {
    vf total = neutral(fold);
    for (int64_t r = 0; r < rows; r++) {
      __builtin_prefetch(in + (rows + r) * stride + c, 0, 2);
      total = v_fold(fold, total, v_load(in + r * stride + c) * factor);
    }
    v_store(totals + c, v_fold(fold, v_load(totals + c), total));
  }
}
