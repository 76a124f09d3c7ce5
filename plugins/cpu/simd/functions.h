/* Elementary functions, each within a few units of the last place. */
#ifndef GRAFT_CPU_SIMD_FUNCTIONS_H
#define GRAFT_CPU_SIMD_FUNCTIONS_H

#include "plugins/cpu/simd/vector.h"

#include <float.h>

#define POLYNOMIAL(x, ...) v_polynomial(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* The constant term comes first. */
INLINE vf v_polynomial(vf x, const float *terms, int count) {
  vf sum = v_all(terms[count - 1]);
  UNROLLED
  for (int i = count - 2; i >= 0; i--)
    sum = v_fma(sum, x, v_all(terms[i]));
  return sum;
}

#define LOWEST_EXPONENT (-87.3F)

/* ln 2 in two parts, the first so short that its multiples are exact. */
#define LN2_HIGH 0x1.62ep-1F
#define LN2_LOW ((float)(M_LN2 - LN2_HIGH))

/* e^x = 2^n (1 + result), by the Taylor series on |x - n ln 2| <= ln 2 / 2. */
INLINE vf v_exp_reduced(vf x, vf *out_n) {
  *out_n = v_rint(x * (float)M_LOG2E);
  vf r = v_fma(*out_n, v_all(-LN2_LOW), v_fma(*out_n, v_all(-LN2_HIGH), x));
  return v_fma(r * r, POLYNOMIAL(r, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040), r);
}

/* Results that would be subnormal are 0: computing them costs a hundred cycles on some processors. */
INLINE vf v_exp(vf x) {
  vf n, rest = v_exp_reduced(v_clamp(x, LOWEST_EXPONENT, 89), &n);
  return v_select(v_less(x, v_all(LOWEST_EXPONENT)), v_zero(), v_scale(rest + 1, n));
}

/* The same for x up to 0, in fewer steps. Adding `rounder` leaves n in the low bits, as the exponent field of 2^n. The
 * terms are a minimax fit with a relative error below 1e-7. */
INLINE vf v_exp_of_negative(vf x) {
  const float rounder = 0x1.8p23F + 127;
  vf bounded = v_max(v_all(LOWEST_EXPONENT), x), rounded = v_fma(bounded, v_all((float)M_LOG2E), v_all(rounder));
  vf n = rounded - rounder, r = v_fma(n, v_all(-LN2_LOW), v_fma(n, v_all(-LN2_HIGH), bounded));
  vf power = v_select(v_less(x, v_all(LOWEST_EXPONENT)), v_zero(), (vf)((vu)rounded << 23));
  return power * POLYNOMIAL(r, 1, 0.999999702F, 0.499991506F, 0.166676372F, 0.0418979786F, 0.0082903076F);
}

/* For x up to 80. */
INLINE vf v_expm1(vf x) {
  vf n, rest = v_exp_reduced(v_clamp(x, -20, 80), &n);
  vf power = v_scale(v_all(1), n);
  return v_fma(power, rest, power - 1);
}

/* x = 2^n m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)). */
INLINE vf v_log(vf x) {
  const uint32_t root_of_half = 0x3f3504f3;
  vmask is_tiny = v_less(x, v_all(FLT_MIN));
  vu shifted = (vu)v_select(is_tiny, x * 0x1p24F, x) - root_of_half;
  vf n = v_to_float((vi)shifted >> 23) - v_select(is_tiny, v_all(24), v_zero());
  vf m = (vf)((shifted & 0x7fffff) + root_of_half), s = (m - 1) / (m + 1);
  vf result =
      v_fma(n, v_all(LN2_HIGH), v_fma(s, POLYNOMIAL(s * s, 2, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9), n * LN2_LOW));
  result = v_select(v_equal(x, v_all(INFINITY)), x, result);
  return v_select(v_less(v_zero(), x), result, v_select(v_equal(x, v_zero()), v_all(-INFINITY), v_all(NAN)));
}

INLINE vf v_sigmoid(vf x) {
  vf small = v_exp_of_negative(-v_abs(x));
  return v_select(v_less(x, v_zero()), small, v_all(1)) / (small + 1);
}

INLINE vf v_tanh(vf x) {
  vf grown = v_expm1(v_min(v_all(20), v_abs(x) * 2));
  return (vf)((vi)(grown / (grown + 2)) | ((vi)x & INT32_MIN));
}

/* ln(1 + y) = ln(u) y / (u - 1) with u = 1 + y, which cancels the rounding of u. */
INLINE vf v_softplus(vf x) {
  vf small = v_exp_of_negative(-v_abs(x)), sum = small + 1;
  return v_max(v_zero(), x) + v_select(v_equal(sum, v_all(1)), small, v_log(sum) * small / (sum - 1));
}

/* The tail beyond |x| is e^(-x²/2) t p(t) with t = 1 / (1 + 0.3 |x|). The terms of p are a minimax fit on [0, 13.5],
 * with a relative error below 3.2e-8 (1 + x²/4). */
INLINE vf v_normal_cdf(vf x) {
  vf t = 1 / v_fma(v_abs(x), v_all(0.3F), v_all(1));
  vf beyond = v_exp_of_negative(x * x * -0.5F) * t *
              POLYNOMIAL(t, 0.119631731F, 0.120750753F, 0.0997428114F, 0.1296722F, -0.0566700034F, 0.210421007F,
                         -0.159972063F, 0.0364235783F);
  return v_select(v_less(x, v_zero()), beyond, 1 - beyond);
}

/* The Taylor series near 0, where the difference from the distribution function would cancel. */
INLINE vf v_erf(vf x) {
  vf series = POLYNOMIAL(x * x, 1, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320, 1.F / 9360, -1.F / 75600,
                         1.F / 685440);
  return v_select(v_less(v_abs(x), v_all(0.75F)), x * (float)M_2_SQRTPI * series,
                  v_normal_cdf(x * (float)M_SQRT2) * 2 - 1);
}

/* sin(x + quarters pi / 2), by the Taylor series on |x - n pi / 2| <= pi / 4. Three parts of pi / 2 reach far enough
 * for any position of a language model; the rare larger arguments go to the C library. */
INLINE vf v_sine(vf x, int quarters) {
  vf n = v_rint(x * (float)M_2_PI);
  vf r = v_fma(n, v_all(0x1.ee59dap-50F), v_fma(n, v_all(0x1.777a5cp-25F), v_fma(n, v_all(-0x1.921fb6p0F), x)));
  vu quadrant = (vu)v_to_int(n) + quarters;
  vf sine = v_fma(r * r * r, POLYNOMIAL(r * r, -1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880, -1.F / 39916800), r);
  vf cosine = POLYNOMIAL(r * r, 1, -1.F / 2, 1.F / 24, -1.F / 720, 1.F / 40320, -1.F / 3628800);
  vf result = (vf)((vu)v_select(vi_greater((vi)(quadrant & 1), vi_all(0)), cosine, sine) ^ (quadrant & 2) << 30);
  for (int i = 0; i < LANES; i++)
    if (fabsf(x[i]) > 0x1p20F)
      result[i] = quarters ? cosf(x[i]) : sinf(x[i]);
  return result;
}

/* For the rare functions whose whole results have to be exact. */
INLINE vf v_by_lanes(float (*function)(float, float), vf a, vf b) {
  for (int i = 0; i < LANES; i++)
    a[i] = function(a[i], b[i]);
  return a;
}

/* (1 + tanh u) / 2 is sigmoid(2u). */
INLINE vf v_gelu_tanh(vf x) {
  const float linear = (float)(2 * M_2_SQRTPI * M_SQRT1_2);
  return x * v_sigmoid(x * v_fma(x * x, v_all(linear * 0.044715F), v_all(linear)));
}

#endif
