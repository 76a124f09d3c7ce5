/* Passes along one row, which softmax, normalisation and reductions share. */
#ifndef GRAFT_CPU_NORM_ROW_KERNEL_H
#define GRAFT_CPU_NORM_ROW_KERNEL_H

#include "plugins/cpu/norm/kernels.h"
#include "plugins/cpu/simd/functions.h"

/* Four sums at once hide the latency of each, and round less than one long one. */
enum { WAYS = 4, STRIDE = WAYS * LANES };

/* The last two part the exponentials: those that are not 1, and those that are. */
typedef enum term { PLAIN, DISTANCE, SQUARED_DISTANCE, EXPONENTIAL, LESSER_EXPONENTIAL, AT_CENTRE } term;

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
  if (kind == LESSER_EXPONENTIAL)
    value = v_select(v_equal(value, v_zero()), v_zero(), v_exp_of_negative(value));
  if (kind == AT_CENTRE)
    value = v_select(v_equal(value, v_zero()), v_all(1), v_zero());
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

INLINE void rescale_row(const float *in, float *out, int64_t count, float centre, float shift, float scale) {
  for (int64_t at = 0; at < count; at += LANES)
    v_store(out + at, (v_load_up_to(in + at, count - at) - centre - shift) * scale);
}

#endif
