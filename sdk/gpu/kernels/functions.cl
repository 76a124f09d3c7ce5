/* Elementary functions within a few units of the last place, which a shader's built-in ones are not. They do not count
 * on a fused multiply-add. */

#define LOG2_OF_E 1.44269504f
/* ln 2 in two parts, the first so short that its multiples are exact. */
#define LN2_HIGH 0.693115234375f
#define LN2_LOW 3.19461849e-5f

/* The exponent is within ±252. */
FUNCTION float scale_by(float x, int exponent) {
  return EXACT_PRODUCT(EXACT_PRODUCT(x, power_of_two(exponent >> 1)), power_of_two(exponent - (exponent >> 1)));
}

/* e^r - 1 by the Taylor series, for |r| <= ln 2 / 2. */
FUNCTION float exp_series(float r) {
  float terms = FMA(
      FMA(FMA(FMA(FMA(r, 1.0f / 5040.0f, 1.0f / 720.0f), r, 1.0f / 120.0f), r, 1.0f / 24.0f), r, 1.0f / 6.0f), r, 0.5f);
  return FMA(r * r, terms, r);
}

FUNCTION float exp_rest(float x, float n) {
  return exp_series(FMA(n, -LN2_LOW, FMA(n, -LN2_HIGH, x)));
}

/* Results that would be subnormal are 0. */
FUNCTION float exponential(float x) {
  float bounded = MIN(MAX(x, -87.3f), 89.0f), n = RINT(bounded * LOG2_OF_E);
  float result = scale_by(EXACT_SUM(exp_rest(bounded, n), 1.0f), INT(n));
  return is_nan(x) ? x : x < -87.3f ? 0.0f : result;
}

FUNCTION float exponential_less_one(float x) {
  float bounded = MIN(MAX(x, -20.0f), 80.0f), n = RINT(bounded * LOG2_OF_E), power = power_of_two(INT(n));
  return is_nan(x) ? x : FMA(power, exp_rest(bounded, n), power - 1.0f);
}

/* A positive x is 2^exponent times a number near 1. A subnormal one is first converted from its integer. */
FUNCTION uint shifted_bits(float x) {
  return (AS_BITS(x) < 0x800000u ? AS_BITS(FLOAT(AS_BITS(x))) : AS_BITS(x)) - 0x3f3504f3u;
}

FUNCTION float exponent_of(float x) {
  return FLOAT((INT(shifted_bits(x)) >> 23) - (AS_BITS(x) < 0x800000u ? 149 : 0));
}

/* ln m = 2 atanh((m - 1) / (m + 1)). */
FUNCTION float log_of_fraction(float x) {
  float m = AS_FLOAT((shifted_bits(x) & 0x7fffffu) + 0x3f3504f3u), s = (m - 1.0f) / (m + 1.0f), z = s * s;
  return s * FMA(FMA(FMA(FMA(z, 2.0f / 9.0f, 2.0f / 7.0f), z, 0.4f), z, 2.0f / 3.0f), z, 2.0f);
}

FUNCTION float logarithm(float x) {
  uint bits = AS_BITS(x);
  float n = exponent_of(x), result = FMA(n, LN2_HIGH, FMA(n, LN2_LOW, log_of_fraction(x)));
  return bits << 1 == 0u ? -INFINITE : bits > 0x7f800000u ? NOT_A_NUMBER : bits == 0x7f800000u ? x : result;
}

FUNCTION float sigmoid(float x) {
  float small = exponential(-ABS(x));
  return (x < 0.0f ? small : 1.0f) / (small + 1.0f);
}

FUNCTION float with_sign_of(float magnitude, float x) {
  return AS_FLOAT(AS_BITS(magnitude) | (AS_BITS(x) & 0x80000000u));
}

FUNCTION float hyperbolic_tangent(float x) {
  float grown = exponential_less_one(limit(ABS(x) * 2.0f, 0.0f, 20.0f));
  return with_sign_of(grown / (grown + 2.0f), x);
}

/* ln(1 + y) = ln(u) y / (u - 1) with u = 1 + y, which cancels the rounding of u. */
FUNCTION float softplus(float x) {
  float small = exponential(-ABS(x)), sum = EXACT_SUM(small, 1.0f);
  return limit(x, 0.0f, INFINITE) +
         (AS_BITS(sum) == 0x3f800000u ? small : logarithm(sum) * small / EXACT_SUM(sum, -1.0f));
}

/* The fit is that of cpu_avx's kernels. */
FUNCTION float normal_cdf(float x) {
  float t = 1.0f / FMA(ABS(x), 0.3f, 1.0f);
  float terms = FMA(FMA(FMA(t, 0.0364235783f, -0.159972063f), t, 0.210421007f), t, -0.0566700034f);
  terms = FMA(FMA(FMA(FMA(terms, t, 0.1296722f), t, 0.0997428114f), t, 0.120750753f), t, 0.119631731f);
  float beyond = exponential(x * x * -0.5f) * t * terms;
  return x < 0.0f ? beyond : 1.0f - beyond;
}

FUNCTION float error_function(float x) {
  float z = x * x,
        terms = FMA(FMA(FMA(FMA(z, 1.0f / 685440.0f, -1.0f / 75600.0f), z, 1.0f / 9360.0f), z, -1.0f / 1320.0f), z,
                    1.0f / 216.0f);
  terms = FMA(FMA(FMA(FMA(terms, z, -1.0f / 42.0f), z, 0.1f), z, -1.0f / 3.0f), z, 1.0f);
  return ABS(x) < 0.75f ? x * 1.12837917f * terms : normal_cdf(x * 1.41421356f) * 2.0f - 1.0f;
}

/* The bits of 1 / (2 pi), after one word of zeros. */
FUNCTION uint turn_word(int i) {
  uint early = i == 0 ? 0u : i == 1 ? 0x28be60dbu : i == 2 ? 0x9391054au : 0x7f09d5f4u;
  return i < 4 ? early : i == 4 ? 0x7d4d3770u : i == 5 ? 0x36d8a566u : 0x4f10e410u;
}

FUNCTION uint turn_bits(int first) {
  return turn_word(first >> 5) << (first & 31) | turn_word((first >> 5) + 1) >> 1 >> (31 - (first & 31));
}

/* sin(x + quarters pi / 2). The fraction of a turn comes from integers, so that it is right for any size of x. */
FUNCTION float sine(float x, uint quarters) {
  uint bits = AS_BITS(ABS(x)), mantissa = (bits & 0x7fffffu) | 0x800000u;
  int first = INT(bits >> 23) - 118;
  bool is_small = bits < 0x3f400000u;
  first = is_small ? 0 : first;
  uint fine = turn_bits(first + 32), turn = mantissa * turn_bits(first) + MULTIPLY_HIGH(mantissa, fine);
  uint quadrant = is_small ? 0u : (turn + 0x20000000u) >> 30;
  float r = FMA(FLOAT(mantissa * fine), 2.32830644e-10f, FLOAT(INT(turn - (quadrant << 30)))) * 1.46291808e-9f;
  r = is_small ? ABS(x) : r;
  quadrant += quarters;
  float z = r * r;
  float odd = FMA(r * z, FMA(FMA(FMA(z, 1.0f / 362880.0f, -1.0f / 5040.0f), z, 1.0f / 120.0f), z, -1.0f / 6.0f), r);
  float even =
      FMA(FMA(FMA(FMA(FMA(z, -1.0f / 3628800.0f, 1.0f / 40320.0f), z, -1.0f / 720.0f), z, 1.0f / 24.0f), z, -0.5f), z,
          1.0f);
  uint sign_bit = (quadrant & 2u) << 30 ^ (quarters == 0u ? AS_BITS(x) & 0x80000000u : 0u);
  return bits >= 0x7f800000u ? NOT_A_NUMBER : AS_FLOAT(AS_BITS((quadrant & 1u) != 0u ? even : odd) ^ sign_bit);
}

/* For a positive, finite x. The exponent's product with x's own is kept exact, as an error there would be magnified. */
FUNCTION float positive_power(float x, float y) {
  float n = exponent_of(x), high = AS_FLOAT(AS_BITS(y) & 0xfffff000u);
  float fine = FMA(EXACT_SUM(y, -high), n, y * (log_of_fraction(x) * LOG2_OF_E)), total = FMA(high, n, fine);
  float whole = RINT(MIN(MAX(total, -250.0f), 250.0f)), rest = EXACT_SUM(FMA(high, n, -whole), fine);
  return scale_by(exp_series(MIN(MAX(rest, -0.6f), 0.6f) * 0.693147181f) + 1.0f, INT(whole));
}

/* As C's powf(). Small whole exponents go by squaring, which is exact where the result can be. */
FUNCTION float raise(float x, float y) {
  float size = ABS(x), result = 1.0f, square = size;
  bool is_whole = FLOOR(y) == y, is_odd = is_whole && FLOOR(y * 0.5f) != y * 0.5f;
  if (y == 0.0f || x == 1.0f)
    return 1.0f;
  if (is_nan(x) || is_nan(y) || (x < 0.0f && !is_whole && size != INFINITE))
    return NOT_A_NUMBER;
  UNROLL
  for (int bit = 0; bit < 4; bit++, square *= square)
    result *= (INT(MIN(ABS(y), 15.0f)) >> bit & 1) != 0 ? square : 1.0f;
  if (size == 0.0f || size == INFINITE || ABS(y) > 1e30f)
    result = size == 1.0f ? 1.0f : (size > 1.0f) == (y > 0.0f) ? INFINITE : 0.0f;
  else if (!is_whole || y < 0.0f || y > 15.0f)
    result = positive_power(size, y);
  return is_odd ? with_sign_of(result, x) : result;
}

/* Correctly rounded, where a device's own division may be 2.5 units off: 41 / 41 has to be 1 for a floor, and a tie a
 * tie for a quantization. The estimate is mended by its remainder, which is small enough to survive wrapping around. */
FUNCTION float rounded_quotient(float x, float y) {
#ifdef DIVIDES_EXACTLY
  return x / y;
#else
  uint a = AS_BITS(ABS(x)), b = AS_BITS(ABS(y));
  uint dividend = (a & 0x7fffffu) | 0x800000u, divisor = (b & 0x7fffffu) | 0x800000u,
       shift = dividend < divisor ? 1u : 0u;
  int exponent = INT(a >> 23) - INT(b >> 23) + 126 - INT(shift);
  uint digits = UINT(FLOAT(dividend << shift) / FLOAT(divisor) * 8388608.0f);
  int rest = INT((dividend << (23u + shift)) - digits * divisor), more = INT(RINT(FLOAT(rest) / FLOAT(divisor)));
  rest = 2 * (rest - more * INT(divisor));
  more += rest > INT(divisor) ? 1 : rest < -INT(divisor) ? -1 : 0;
  bool are_normal = a - 0x800000u < 0x7f000000u && b - 0x800000u < 0x7f000000u && exponent >= 0 && exponent < 254;
  uint size = (UINT(exponent) << 23) + digits + UINT(more);
  return are_normal ? AS_FLOAT(size | ((AS_BITS(x) ^ AS_BITS(y)) & 0x80000000u)) : x / y;
#endif
}

/* As C's fmodf(), by long division. */
FUNCTION float remainder_of(float x, float y) {
  uint a = AS_BITS(ABS(x)), b = AS_BITS(ABS(y));
  if (a >= 0x7f800000u || b > 0x7f800000u || b == 0u)
    return NOT_A_NUMBER;
  if (a < b)
    return x;
  int high = a < 0x800000u ? 1 : INT(a >> 23), low = b < 0x800000u ? 1 : INT(b >> 23);
  uint rest = a - (UINT(high - 1) << 23), divisor = b - (UINT(low - 1) << 23);
  UNROLL
  for (int i = 0; i < 32; i++, high -= 8)
    rest = (rest << (high - low > 8 ? 8 : high > low ? high - low : 0)) % divisor;
  return with_sign_of(scale_by(FLOAT(rest), low - 150), x);
}

/* Dropout's choice, from Philox4x32-10. docs/ops.md gives the counter and the key. */
FUNCTION uint keep(CONTEXT const uint number, const uint seed_low, const uint seed_high, const uint offset_low,
                   const uint offset_high, const uint probability) {
  uint key_0 = seed_low, key_1 = seed_high, lane = number & 3u;
  uint word_0 = offset_low, word_1 = offset_high, word_2 = number & ~3u, word_3 = 0u;
  UNROLL
  for (int i = 0; i < 10; i++, key_0 += 0x9e3779b9u, key_1 += 0xbb67ae85u) {
    uint third = MULTIPLY_HIGH(word_0, 0xd2511f53u) ^ word_3 ^ key_1;
    word_3 = word_0 * 0xd2511f53u;
    word_0 = MULTIPLY_HIGH(word_2, 0xcd9e8d57u) ^ word_1 ^ key_0;
    word_1 = word_2 * 0xcd9e8d57u;
    word_2 = third;
  }
  uint bits = lane == 0u ? word_0 : lane == 1u ? word_1 : lane == 2u ? word_2 : word_3;
  /* The threshold is the floor of p (2^32 - 1). */
  float scaled = AS_FLOAT(probability) * 4294967296.0f;
  uint threshold = scaled >= 4294967296.0f ? 0xffffffffu : scaled > 0.0f ? UINT(-FLOOR(-scaled)) - 1u : 0u;
  return bits > threshold ? 0x3f800000u : 0u;
}
