/* Kernels that work along a row: softmax, normalisation and reductions. */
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
    value = v_exp(value);
  if (out)
    v_store(out + at, value);
  return value;
}

/* Folds a term of each element, and keeps the terms in `out` unless that is NULL. */
INLINE float fold_terms(ir_fold fold, term kind, const float *in, int64_t count, float centre, float *out) {
  vf totals[WAYS] = {neutral(fold), neutral(fold), neutral(fold), neutral(fold)};
  int64_t at = 0;
  for (; at + STRIDE <= count; at += STRIDE) {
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

void KERNEL(softmax)(const float *in, float *out, int64_t count, ir_softmax mode) {
  float largest = fold_terms(IR_MAXIMUM, PLAIN, in, count, 0, NULL);
  if (mode == IR_ZERO_IF_MASKED && largest == -INFINITY)
    memset(out, 0, (size_t)count * sizeof *out);
  else if (mode == IR_LOGARITHMIC)
    rescale(in, out, count, largest, logf(fold_terms(IR_SUM, EXPONENTIAL, in, count, largest, NULL)), 1);
  else
    rescale(out, out, count, 0, 0, 1 / fold_terms(IR_SUM, EXPONENTIAL, in, count, largest, out));
}

/* The mean is taken of the distances from a guess that is already near it, so a large mean costs no digits, and equal
 * values give exactly 0. */
void KERNEL(normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon) {
  float guess = 0, rest = 0;
  if (is_centred) {
    guess = fold_terms(IR_SUM, PLAIN, in, count, 0, NULL) / (float)count;
    rest = fold_terms(IR_SUM, DISTANCE, in, count, guess, out) / (float)count;
    in = out;
  }
  float variance = fold_terms(IR_SUM, SQUARED_DISTANCE, in, count, rest, NULL) / (float)count;
  rescale(in, out, count, rest, 0, 1 / sqrtf(variance + epsilon));
}

float KERNEL(fold_row)(const float *in, int64_t count, ir_fold fold) {
  if (fold == IR_SUM)
    return fold_terms(IR_SUM, PLAIN, in, count, 0, NULL);
  if (fold == IR_PRODUCT)
    return fold_terms(IR_PRODUCT, PLAIN, in, count, 0, NULL);
  return fold == IR_MAXIMUM ? fold_terms(IR_MAXIMUM, PLAIN, in, count, 0, NULL)
                            : fold_terms(IR_MINIMUM, PLAIN, in, count, 0, NULL);
}

void KERNEL(fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float *totals) {
  for (int64_t c = 0; c < columns; c += LANES) {
    vf total = neutral(fold);
    for (int64_t r = 0; r < rows; r++)
      total = v_fold(fold, total, v_load(in + r * stride + c));
    v_store(totals + c, v_fold(fold, v_load(totals + c), total));
  }
}
