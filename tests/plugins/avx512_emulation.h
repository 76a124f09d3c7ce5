/* The AVX-512 vector header on SIMDe, so that any machine can test it. What SIMDe lacks or gets wrong goes lane by
 * lane. */
#ifndef GRAFT_TESTS_PLUGINS_AVX512_EMULATION_H
#define GRAFT_TESTS_PLUGINS_AVX512_EMULATION_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef _mm512_madd_epi16 /* SIMDe gives it the arguments of the masked one */
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/* clang-format off */
#include "plugins/cpu/simd/avx512.h"
/* clang-format on */

#define LANEWISE(type, expression)                                                                                     \
  type result;                                                                                                         \
  for (int i = 0; i < LANES; i++)                                                                                      \
    result[i] = (expression);                                                                                          \
  return result

static inline vf v_load_part(const float *from, int count) {
  vf value = {0};
  memcpy(&value, from, (size_t)count * sizeof(float));
  return value;
}

static inline void v_store_part(float *to, vf value, int count) {
  memcpy(to, &value, (size_t)count * sizeof(float));
}

static inline void v_fetch_bytes(void *local, const void *from, int count) {
  memcpy(memset(local, 0, 32), from, (size_t)count);
}

static inline void v_put_bytes(void *to, const void *local, int count) {
  memcpy(to, local, (size_t)count);
}

static inline vf v_fma(vf a, vf b, vf c) {
  LANEWISE(vf, fmaf(a[i], b[i], c[i]));
}

static inline vf v_rint(vf x) {
  LANEWISE(vf, rintf(x[i]));
}

static inline vi v_to_int(vf x) {
  LANEWISE(vi, fabsf(x[i]) < 0x1p31F ? (int32_t)rintf(x[i]) : INT32_MIN);
}

static inline vf v_scale(vf x, vf exponent) {
  LANEWISE(vf, isnan(exponent[i]) ? NAN : ldexpf(x[i], (int)exponent[i]));
}

static inline vi v_widen_u8(const void *from) {
  LANEWISE(vi, ((const uint8_t *)from)[i]);
}

static inline vi v_widen_s8(const void *from) {
  LANEWISE(vi, (((const uint8_t *)from)[i] ^ 128) - 128);
}

static inline vi v_widen_s8_pairs(const void *from) {
  return (vi)simde_mm512_cvtepi8_epi16(simde_mm256_loadu_si256(from));
}

static inline vi v_widen_u16(const void *from) {
  LANEWISE(vi, ((const uint16_t *)from)[i]);
}

static inline void v_narrow_16(void *to, vi value) {
  for (int i = 0; i < LANES; i++)
    ((uint16_t *)to)[i] = (uint16_t)value[i];
}

static inline void v_narrow_8(void *to, vi value) {
  for (int i = 0; i < LANES; i++)
    ((uint8_t *)to)[i] = (uint8_t)value[i];
}

static inline void v_narrow_panel(graft_dtype dtype, void *to, const vi *values) {
  for (int i = 0; i < PANEL_VECTORS * LANES; i++)
    sdk_store(dtype, to, i, values[i / LANES][i % LANES]);
}

static inline void v_store_bf16_pair(void *to, vf first, vf second) {
  for (int i = 0; i < 2 * LANES; i++) {
    float value = i < LANES ? first[i] : second[i - LANES];
    sdk_store(GRAFT_BF16, to, i, fpclassify(value) == FP_SUBNORMAL ? value * 0 : value);
  }
}

static inline vf v_load_f16(const void *from) {
  LANEWISE(vf, (float)sdk_load(GRAFT_F16, from, i));
}

static inline void v_store_f16(void *to, vf value) {
  for (int i = 0; i < LANES; i++)
    sdk_store(GRAFT_F16, to, i, value[i]);
}

static inline vi v_add_byte_products_now(vi pairs, vi u8s, vi s8s) {
  return v_add_byte_products(pairs, u8s, s8s);
}

static inline vf v_dot(gemm_type kind, vf sums, vf a, vf b) {
  if (kind == U8_S8_QUADS)
    return (vf)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
  if (kind == U8_S8_NARROW)
    return (vf)((vu)sums + (vu)simde_mm512_madd_epi16(simde_mm512_maddubs_epi16((__m512i)a, (__m512i)b),
                                                      simde_mm512_set1_epi16(1)));
  if (kind == S16_PAIRS)
    return (vf)((vu)sums + (vu)simde_mm512_madd_epi16((__m512i)a, (__m512i)b));
  sums = v_fma((vf)((vu)a & 0xffff0000), (vf)((vu)b & 0xffff0000), sums);
  return v_fma((vf)((vu)a << 16), (vf)((vu)b << 16), sums);
}

#endif
