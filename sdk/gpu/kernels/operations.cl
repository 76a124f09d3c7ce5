/* A function for each step of a chain that computes, named by its opcode, and the same for runs. */

/* The sign of `overflow` tells whether `result` has wrapped around. */
FUNCTION uint unwrap(uint a, uint result, uint overflow) {
  return INT(overflow) < 0 ? UINT(INT(a) >> 31) ^ 0x7fffffffu : result;
}

#define REAL_PARAMETER(number) AS_FLOAT(UINT(PARAMETER(STEP_PARAMETERS(step) + (number))))
/* The arguments are the bits x, y and z, or the floats a, b and c. */
#define DEFINE_STEP(opcode, result)                                                                                    \
  FUNCTION uint EXPAND_AND_JOIN(compute_, opcode)(CONTEXT const int step, const uint anchor, const uint x,             \
                                                  const uint y, const uint z) {                                        \
    float a = AS_FLOAT(x), b = AS_FLOAT(y), c = AS_FLOAT(z);                                                           \
    return result;                                                                                                     \
  }                                                                                                                    \
  FUNCTION run EXPAND_AND_JOIN(compute_run_, opcode)(CONTEXT const int step, const run anchor, const run x,            \
                                                     const run y, const run z) {                                       \
    run values;                                                                                                        \
    EACH_LANE                                                                                                          \
      values.at[lane] =                                                                                                \
          EXPAND_AND_JOIN(compute_, opcode)(WITH step, anchor.at[lane], x.at[lane], y.at[lane], z.at[lane]);           \
    return values;                                                                                                     \
  }
#define REAL_STEP(opcode, result) DEFINE_STEP(opcode, AS_BITS(result))

REAL_STEP(SDK_ABS, ABS(a))
REAL_STEP(SDK_CLAMP, limit(a, REAL_PARAMETER(0), REAL_PARAMETER(1)))
REAL_STEP(SDK_COS, sine(a, 1u))
REAL_STEP(SDK_ERF, error_function(a))
REAL_STEP(SDK_FLOOR, FLOOR(a))
REAL_STEP(SDK_SIN, sine(a, 0u))
REAL_STEP(SDK_ELU, a > 0.0f ? a : exponential_less_one(a) * REAL_PARAMETER(0))
REAL_STEP(SDK_EXP, exponential(a))
REAL_STEP(SDK_GELU_ERF, a *normal_cdf(a))
REAL_STEP(SDK_GELU_TANH, a *sigmoid(a *FMA(a *a, 0.0713548163f, 1.59576912f)))
REAL_STEP(SDK_LOG, logarithm(a))
REAL_STEP(SDK_NORMAL_CDF, normal_cdf(a))
REAL_STEP(SDK_RINT, RINT(a))
REAL_STEP(SDK_SIGMOID, sigmoid(a))
REAL_STEP(SDK_SOFTPLUS, softplus(a))
REAL_STEP(SDK_SQRT, sqrt(a))
REAL_STEP(SDK_TANH, hyperbolic_tangent(a))
REAL_STEP(SDK_ADD, EXACT_SUM(a, b))
REAL_STEP(SDK_SUBTRACT, EXACT_SUM(a, -b))
REAL_STEP(SDK_MULTIPLY, EXACT_PRODUCT(a, b))
REAL_STEP(SDK_DIVIDE, rounded_quotient(a, b))
REAL_STEP(SDK_POWER, raise(a, b))
REAL_STEP(SDK_REMAINDER, remainder_of(a, b))
REAL_STEP(SDK_MAXIMUM, largest_of(a, b))
REAL_STEP(SDK_MINIMUM, smallest_of(a, b))
REAL_STEP(SDK_GREATER, truth(a > b && !is_nan(a) && !is_nan(b)))
REAL_STEP(SDK_GREATER_EQUAL, truth(a >= b && !is_nan(a) && !is_nan(b)))
REAL_STEP(SDK_MULTIPLY_ADD, FMA(a, b, c))
REAL_STEP(SDK_TO_FLOAT, FLOAT(INT(x)))
REAL_STEP(SDK_INT_GREATER_EQUAL, truth(INT(x) >= INT(y)))
DEFINE_STEP(SDK_SCALAR, UINT(PARAMETER(STEP_PARAMETERS(step))))
DEFINE_STEP(SDK_ANCHOR, anchor)
DEFINE_STEP(SDK_NARROW, decode(STEP_TYPE(step), encode(STEP_TYPE(step), x)))
DEFINE_STEP(SDK_TO_INT, a >= 2147483648.0f && !is_nan(a) ? 0x7fffffffu : saturate(a, -2147483648.0f, 2147483520.0f))
DEFINE_STEP(SDK_INT_ADD, unwrap(x, x + y, (x ^ (x + y)) & (y ^ (x + y))))
DEFINE_STEP(SDK_INT_SUBTRACT, unwrap(x, x - y, (x ^ y) & (x ^ (x - y))))
DEFINE_STEP(SDK_SELECT, x << 1 != 0u ? y : z)
