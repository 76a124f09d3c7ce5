/* Between elements of any type and lanes. Those hold f32, but s32 stays as it is. */
#ifndef GRAFT_CPU_SIMD_CONVERT_H
#define GRAFT_CPU_SIMD_CONVERT_H

#include "plugins/cpu/simd/vector.h"

INLINE int element_bits(graft_dtype dtype) {
  if (dtype == GRAFT_F32 || dtype == GRAFT_S32)
    return 32;
  if (dtype == GRAFT_BF16 || dtype == GRAFT_F16 || dtype == GRAFT_S16)
    return 16;
  return dtype == GRAFT_S4 || dtype == GRAFT_U4 ? 4 : 8;
}

/* The bits of the nearest bf16, in the upper half. */
INLINE vu v_round_bf16(vf x) {
  vu bits = (vu)x;
  return (vu)vi_select(v_is_nan(x), (vi)(bits | 0x400000), (vi)(bits + 0x7fff + (bits >> 16 & 1))) & 0xffff0000;
}

typedef struct minifloat {
  int fraction_bits, bias;
  int first_special; /* the code after the largest finite one: infinity for e5m2, and NaN for e4m3 */
  float smallest;
} minifloat;

INLINE minifloat minifloat_of(graft_dtype dtype) {
  return dtype == GRAFT_F8_E5M2 ? (minifloat){2, 15, 0x7c, 0x1p-16F} : (minifloat){3, 7, 0x7f, 0x1p-9F};
}

INLINE vf v_decode_minifloat(graft_dtype dtype, vi code) {
  minifloat format = minifloat_of(dtype);
  vi magnitude = code & 0x7f;
  vf value = (vf)((magnitude << (23 - format.fraction_bits)) + ((127 - format.bias) << 23));
  value = v_select(vi_greater(vi_all(1 << format.fraction_bits), magnitude), v_to_float(magnitude) * format.smallest,
                   value);
  value = v_select(vi_greater(magnitude, vi_all(format.first_special - 1)),
                   v_all(dtype == GRAFT_F8_E5M2 ? INFINITY : NAN), value);
  value = v_select(vi_greater(magnitude, vi_all(format.first_special)), v_all(NAN), value);
  return (vf)((vu)value | (vu)(code & 0x80) << 24);
}

INLINE vi v_encode_minifloat(graft_dtype dtype, vf x) {
  minifloat format = minifloat_of(dtype);
  int dropped = 23 - format.fraction_bits;
  vu bits = (vu)v_abs(x);
  vi code = (vi)((bits + ((1U << (dropped - 1)) - 1) + (bits >> dropped & 1)) >> dropped) -
            ((127 - format.bias) << format.fraction_bits);
  vmask is_subnormal = v_less(v_abs(x), v_all(format.smallest * (float)(1 << format.fraction_bits)));
  code = vi_select(is_subnormal, v_to_int(v_abs(x) * (1 / format.smallest)), code);
  code = vi_select(vi_greater(code, vi_all(format.first_special)), vi_all(format.first_special), code);
  return vi_select(v_is_nan(x), vi_all(0x7f), code) | (vi)((vu)x >> 24 & 0x80);
}

/* NaN becomes 0. */
INLINE vf v_saturate(graft_dtype dtype, vf x) {
  if (dtype == GRAFT_U8)
    return v_min(v_max(x, v_zero()), v_all(255));
  float size = dtype == GRAFT_S8 ? 128 : 32768;
  return v_clamp(v_select(v_is_nan(x), v_zero(), x), -size, size - 1);
}

INLINE vi v_saturate_s32(vf x) {
  return vi_select(v_less_equal(v_all(0x1p31F), x), vi_all(INT32_MAX), v_to_int(v_select(v_is_nan(x), v_zero(), x)));
}

/* The low halves of the bytes come first. */
INLINE vi v_widen_nibbles(const void *from) {
  uint32_t words[2] = {0};
  memcpy(words, from, LANES / 2);
  vi lanes = v_lane_numbers();
  vi word = vi_select(vi_greater(lanes, vi_all(7)), vi_all((int32_t)words[1]), vi_all((int32_t)words[0]));
  return word >> (lanes & 7) * 4 & 15;
}

INLINE vf v_load_as(graft_dtype dtype, const void *from) {
  switch (dtype) {
  case GRAFT_BF16:
    return (vf)((vu)v_widen_u16(from) << 16);
  case GRAFT_F16:
    return v_load_f16(from);
  case GRAFT_S8:
    return v_to_float(v_widen_s8(from));
  case GRAFT_U8:
    return v_to_float(v_widen_u8(from));
  case GRAFT_BOOLEAN:
    return v_min(v_to_float(v_widen_u8(from)), v_all(1));
  case GRAFT_F8_E5M2:
  case GRAFT_F8_E4M3:
    return v_decode_minifloat(dtype, v_widen_u8(from));
  case GRAFT_S4:
    return v_to_float((v_widen_nibbles(from) ^ 8) - 8);
  case GRAFT_U4:
    return v_to_float(v_widen_nibbles(from));
  default:
    return v_load(from);
  }
}

INLINE void v_store_as(graft_dtype dtype, void *to, vf x) {
  if (dtype == GRAFT_BF16)
    v_narrow_16(to, (vi)(v_round_bf16(x) >> 16));
  else if (dtype == GRAFT_F16)
    v_store_f16(to, x);
  else if (dtype == GRAFT_S16)
    v_narrow_16(to, v_to_int(v_saturate(dtype, x)));
  else if (dtype == GRAFT_S8 || dtype == GRAFT_U8 || dtype == GRAFT_BOOLEAN)
    v_narrow_8(to, v_to_int(dtype == GRAFT_BOOLEAN ? x : v_saturate(dtype, x)));
  else if (dtype == GRAFT_F8_E5M2 || dtype == GRAFT_F8_E4M3)
    v_narrow_8(to, v_encode_minifloat(dtype, x));
  else
    v_store(to, x);
}

/* Stores a panel's vectors as bf16, on a processor that multiplies those, or as bytes if they are within s32 or NaN. */
INLINE void v_store_panel(graft_dtype dtype, char *to, const vf *values) {
#ifdef HAS_BF16_PAIR_STORE
  if (dtype == GRAFT_BF16) {
    v_store_bf16_pair(to, values[0], values[1]);
    v_store_bf16_pair(to + sizeof(vf), values[2], values[3]);
    return;
  }
#endif
  vi whole[PANEL_VECTORS];
  UNROLLED
  for (int v = 0; v < PANEL_VECTORS; v++) /* NaN becomes INT32_MIN, which is 0 only as u8 */
    whole[v] = v_to_int(dtype == GRAFT_U8 ? values[v] : v_select(v_is_nan(values[v]), v_zero(), values[v]));
  v_narrow_panel(dtype, to, whole);
}

/* x / divisor by a multiplication and one correction, which rounds as the division does. */
INLINE vf v_divide_by(vf x, vf divisor, vf reciprocal) {
  vf rough = x * reciprocal;
  return v_fma(v_fma(-rough, divisor, x), reciprocal, rough);
}

/* The nearest value that the type holds. */
INLINE vf v_round_to(graft_dtype dtype, vf x) {
  uint32_t elements[LANES];
  if (dtype == GRAFT_BF16)
    return (vf)v_round_bf16(x);
  v_store_as(dtype, elements, x);
  return v_load_as(dtype, elements);
}

#endif
