/* Normalisation along a row, and its gradient. */
#include "plugins/cpu/norm/row_kernel.h"

INLINE void store_affine(const affine_target *to, bool has_beta, const float *in, int64_t at, int64_t count, vf centre,
                         vf scale) {
  const vf x = (v_load_up_to(in + at, count) - centre) * scale, gamma = v_load_up_to(to->gamma + at, count);
  v_store_up_to(to->rows + at, has_beta ? v_fma(x, gamma, v_load_up_to(to->beta + at, count)) : x * gamma, count);
}

INLINE void finish_row(affine_target to, const float *in, float *out, int64_t count, float centre, float scale) {
  int64_t at = 0;
  if (!to.rows) {
    rescale_row(in, out, count, centre, 0, scale);
    return;
  }
  for (; to.beta && at + LANES <= count; at += LANES)
    store_affine(&to, true, in, at, LANES, v_all(centre), v_all(scale));
  for (; at + LANES <= count; at += LANES)
    store_affine(&to, false, in, at, LANES, v_all(centre), v_all(scale));
  if (at < count)
    store_affine(&to, to.beta, in, at, count - at, v_all(centre), v_all(scale));
}

/* The mean is taken of the distances from a guess that is already near it, so a large mean costs no digits, and equal
 * values give exactly 0. */
void KERNEL(normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon,
                       const lookahead *next, const affine_target *target) {
  float guess = 0, rest = 0;
  if (is_centred) {
    guess = fold_terms(IR_SUM, PLAIN, in, count, 0, NULL, next->rows[1]) / (float)count;
    rest = fold_terms(IR_SUM, DISTANCE, in, count, guess, out, next->rows[2]) / (float)count;
    in = out;
  }
  float variance = fold_terms(IR_SUM, SQUARED_DISTANCE, in, count, rest, NULL, next->rows[0]) / (float)count;
  finish_row(*target, in, out, count, rest, 1 / sqrtf(variance + epsilon));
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
    for (int64_t r = 0; r < block.rows; r++) {
      affine_target to = block.target;
      to.rows = to.rows ? to.rows + (first + r) * to.stride : NULL;
      finish_row(to, block.in + r * block.in_stride, block.out + r * block.out_stride, block.count, rest[r], scale[r]);
    }
  }
}

INLINE vf v_weighted_gradient(const norm_gradient_args *row, int64_t at) {
  return v_load_up_to(row->gradient + at, row->count - at) * v_load_up_to(row->gamma + at, row->count - at);
}

INLINE vf v_normalised(const norm_gradient_args *row, int64_t at) {
  return (v_load_up_to(row->data + at, row->count - at) - row->mean) * row->scale;
}

void KERNEL(norm_gradient)(const norm_gradient_args *given) {
  const norm_gradient_args row = *given;
  vf sum = v_zero(), projection = v_zero();
  for (int64_t at = 0; at < row.count; at += LANES) {
    vf gradient = v_weighted_gradient(&row, at);
    __builtin_prefetch(row.next.rows[0] + at, 0, 2);
    __builtin_prefetch(row.next.rows[1] + at, 0, 2);
    sum += gradient;
    projection = v_fma(gradient, v_first_lanes(v_normalised(&row, at), row.count - at, v_zero()), projection);
  }
  vf shift = v_all(v_fold_lanes(IR_SUM, sum) / (float)row.count);
  vf slope = v_all(v_fold_lanes(IR_SUM, projection) / (float)row.count);
  for (int64_t at = 0; at < row.count; at += LANES) {
    __builtin_prefetch(row.next.rows[2] + at, 0, 2);
    v_store(row.out + at, (v_weighted_gradient(&row, at) - v_fma(v_normalised(&row, at), slope, shift)) * row.scale);
  }
}
