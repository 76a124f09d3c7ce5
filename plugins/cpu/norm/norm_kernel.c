/* Normalisation along a row, and its gradient. */
#include "plugins/cpu/norm/row_kernel.h"

INLINE void store_affine(const affine_target *to, int terms, const float *in, int64_t at, int64_t count, vf centre,
                         vf scale) {
  vf x = (v_load_up_to(in + at, count) - centre) * scale;
  if (terms == 2)
    x = v_fma(x, v_load_up_to(to->gamma + at, count), v_load_up_to(to->beta + at, count));
  else if (terms)
    x *= v_load_up_to(to->gamma + at, count);
  v_store_up_to(to->rows + at, x, count);
}

/* `whole` is the part of `count` that fills vectors. */
INLINE void store_row(const affine_target *to, int terms, const float *in, int64_t whole, int64_t count, float centre,
                      float scale) {
  for (int64_t at = 0; at < whole; at += LANES)
    store_affine(to, terms, in, at, LANES, v_all(centre), v_all(scale));
  if (whole < count)
    store_affine(to, terms, in, whole, count % LANES, v_all(centre), v_all(scale));
}

INLINE void finish_row(affine_target to, const float *in, float *out, int64_t whole, int64_t count, float centre,
                       float scale) {
  if (!to.rows)
    rescale_row(in, out, count, centre, 0, scale);
  else if (to.beta)
    store_row(&to, 2, in, whole, count, centre, scale);
  else if (to.gamma)
    store_row(&to, 1, in, whole, count, centre, scale);
  else
    store_row(&to, 0, in, whole, count, centre, scale);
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
  finish_row(*target, in, out, count / LANES * LANES, count, rest, 1 / sqrtf(variance + epsilon));
}

/* The mean of a term for each of up to LANES rows, in a lane each. One transposition replaces a sum across the lanes of
 * every row. */
INLINE vf mean_terms(term kind, const short_rows *block, int64_t whole, vf centres, bool keeps_terms,
                     int64_t fetched_rows) {
  const int64_t count = block->count;
  vf sums[LANES] = {0};
  for (int64_t r = 0; r < block->rows; r++) {
    const float *in = block->in + r * block->in_stride;
    float *out = keeps_terms ? block->out + r * block->out_stride : NULL;
    vf sum = v_zero();
    for (int64_t at = 0; fetched_rows && at <= whole; at += MAX_LANES)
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

SPECIALISED void normalise_blocks(const short_rows *all, int64_t whole, bool is_centred, float epsilon) {
  for (int64_t first = 0; first < all->rows; first += LANES) {
    short_rows block = *all;
    block.in += first * block.in_stride;
    block.out += first * block.out_stride;
    block.rows = sdk_min(LANES, all->rows - first);
    vf rest = v_zero(), variance;
    if (is_centred) {
      rest = mean_terms(DISTANCE, &block, whole, mean_terms(PLAIN, &block, whole, v_zero(), false, all->rows), true, 0);
      block.in = block.out;
      block.in_stride = block.out_stride;
      variance = mean_terms(SQUARED_DISTANCE, &block, whole, rest, false, 0);
    } else {
      variance = mean_terms(SQUARED_DISTANCE, &block, whole, rest, false, all->rows);
    }
    vf scale = 1 / v_sqrt(variance + epsilon);
    for (int64_t r = 0; r < block.rows; r++) {
      affine_target to = block.target;
      to.rows = to.rows ? to.rows + (first + r) * to.stride : NULL;
      finish_row(to, block.in + r * block.in_stride, block.out + r * block.out_stride, whole, block.count, rest[r],
                 scale[r]);
    }
  }
}

/* The loops of the shortest rows are unrolled. */
void KERNEL(normalise_short)(const short_rows *all, bool is_centred, float epsilon) {
  const int64_t lanes = LANES, vectors = all->count / lanes;
  if (vectors == 1)
    normalise_blocks(all, lanes, is_centred, epsilon);
  else if (vectors == 2)
    normalise_blocks(all, 2 * lanes, is_centred, epsilon);
  else if (vectors == 3)
    normalise_blocks(all, 3 * lanes, is_centred, epsilon);
  else if (vectors == 4)
    normalise_blocks(all, 4 * lanes, is_centred, epsilon);
  else
    normalise_blocks(all, vectors * lanes, is_centred, epsilon);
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
