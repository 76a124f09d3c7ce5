/* Elements of each type, to and from a chain's values: the bits of an f32, or of an s32 for that type and for s64.
 *
 * The kernels are written in what OpenCL C and GLSL have in common. Each backend's prelude defines the macros for the
 * rest. */

#define INFINITE AS_FLOAT(0x7f800000u)
#define NOT_A_NUMBER AS_FLOAT(0x7fc00000u)

/* By its bits, as shader compilers assume that comparisons meet no NaN. */
FUNCTION bool is_nan(float x) {
  return (AS_BITS(x) & 0x7fffffffu) > 0x7f800000u;
}

FUNCTION float power_of_two(int exponent) {
  return AS_FLOAT(UINT(exponent + 127) << 23);
}

/* NaN stays NaN. */
FUNCTION float limit(float x, float low, float high) {
  return is_nan(x) ? x : MIN(MAX(x, low), high);
}

/* `special` is the code after the largest finite one. */
FUNCTION uint encode_float(float x, int fraction_bits, int bias, int sign_bit, uint special, uint nan) {
  uint magnitude = AS_BITS(x) & 0x7fffffffu;
  int dropped = 23 - fraction_bits;
  uint code = (magnitude + ((1u << (dropped - 1)) - 1u) + (magnitude >> dropped & 1u)) >> dropped;
  code -= UINT(127 - bias) << fraction_bits;
  if (magnitude < UINT(128 - bias) << 23)
    code = UINT(RINT(AS_FLOAT(magnitude) * power_of_two(bias - 1 + fraction_bits)));
  code = is_nan(x) ? nan : code < special ? code : special;
  return code | AS_BITS(x) >> 31 << sign_bit;
}

FUNCTION uint decode_e4m3(uint code) {
  uint magnitude = code & 0x7fu;
  uint bits = magnitude < 8u ? AS_BITS(FLOAT(magnitude) * 0.001953125f) : (magnitude << 20) + (120u << 23);
  return (magnitude == 0x7fu ? 0x7fc00000u : bits) | (code & 0x80u) << 24;
}

FUNCTION uint saturate(float x, float low, float high) {
  return is_nan(x) ? 0u : UINT(INT(RINT(MIN(MAX(x, low), high))));
}

/* False where no step has the type, so that a compiler drops its case before it looks at any step. */
#define HAS_TYPE(name) ((CONSTANT(C_TYPES) >> (name)&1) != 0)
#define IS_TYPE(dtype, name) (HAS_TYPE(name) && (dtype) == (name))

FUNCTION uint encode(int dtype, uint value) {
  float x = AS_FLOAT(value);
  if (IS_TYPE(dtype, GRAFT_BF16))
    return (is_nan(x) ? value | 0x400000u : value + 0x7fffu + (value >> 16 & 1u)) >> 16;
  if (IS_TYPE(dtype, GRAFT_F16))
    return encode_float(x, 10, 15, 15, 0x7c00u, 0x7e00u);
  if (IS_TYPE(dtype, GRAFT_F8_E5M2))
    return encode_float(x, 2, 15, 7, 0x7cu, 0x7fu);
  if (IS_TYPE(dtype, GRAFT_F8_E4M3))
    return encode_float(x, 3, 7, 7, 0x7fu, 0x7fu);
  if (IS_TYPE(dtype, GRAFT_S8))
    return saturate(x, -128.0f, 127.0f) & 0xffu;
  if (IS_TYPE(dtype, GRAFT_U8) || IS_TYPE(dtype, GRAFT_BOOLEAN))
    return saturate(x, 0.0f, 255.0f);
  return value;
}

FUNCTION uint decode(int dtype, uint code) {
  if (IS_TYPE(dtype, GRAFT_BF16))
    return code << 16;
  if (IS_TYPE(dtype, GRAFT_F16))
    return AS_BITS(FROM_HALF(code));
  if (IS_TYPE(dtype, GRAFT_F8_E5M2))
    return AS_BITS(FROM_HALF(code << 8));
  if (IS_TYPE(dtype, GRAFT_F8_E4M3))
    return decode_e4m3(code);
  if (IS_TYPE(dtype, GRAFT_S8))
    return AS_BITS(FLOAT(INT(code ^ 0x80u) - 128));
  if (IS_TYPE(dtype, GRAFT_S4))
    return AS_BITS(FLOAT(INT(code ^ 8u) - 8));
  if (IS_TYPE(dtype, GRAFT_U8) || IS_TYPE(dtype, GRAFT_U4))
    return AS_BITS(FLOAT(INT(code)));
  if (IS_TYPE(dtype, GRAFT_BOOLEAN))
    return code != 0u ? 0x3f800000u : 0u;
  return code;
}

#define IS_WORD(dtype) ((dtype) == GRAFT_F32 || (dtype) == GRAFT_S32 || (dtype) == GRAFT_S64)
#define IS_HALF_WORD(dtype) (IS_TYPE(dtype, GRAFT_BF16) || IS_TYPE(dtype, GRAFT_F16))

/* `part` chooses the low or the high word of an s64. */
FUNCTION uint load_element(CONTEXT int dtype, int slot, int at, int part) {
  if (IS_WORD(dtype))
    return LOAD_32(slot, dtype == GRAFT_S64 ? 2 * at + part : at);
  if (IS_HALF_WORD(dtype))
    return decode(dtype, LOAD_16(slot, at));
  if (IS_TYPE(dtype, GRAFT_S4) || IS_TYPE(dtype, GRAFT_U4))
    return decode(dtype, LOAD_8(slot, at >> 1) >> 4 * (at & 1) & 15u);
  return decode(dtype, LOAD_8(slot, at));
}

FUNCTION void store_element(CONTEXT int dtype, int at, int part, uint value) {
  if (IS_WORD(dtype))
    STORE_32(dtype == GRAFT_S64 ? 2 * at + part : at, value);
  else if (IS_HALF_WORD(dtype))
    STORE_16(at, encode(dtype, value));
  else
    STORE_8(at, encode(dtype, value));
}
