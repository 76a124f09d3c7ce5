/* AVX-512 F, VL, BW and DQ. With EMULATE_SIMD, the tests put SIMDe in the place of the intrinsics. */
#ifndef GRAFT_CPU_SIMD_AVX512_H
#define GRAFT_CPU_SIMD_AVX512_H

#ifndef EMULATE_SIMD
#include <immintrin.h>
#endif

#define HAS_BF16_PAIR_STORE
/* 24 sums, 4 vectors of weights and a broadcast take 29 of the 32 registers. */
enum { LANES = 16, TILE_ROWS = 6, PANEL_VECTORS = 4, STRIP = 64, ROUND = 1, HAS_BF16_DOTS = true };
enum { BYTE_OFFSET = 0, HAS_MATRICES = false };

typedef float vf __attribute__((vector_size(64)));
typedef int32_t vi __attribute__((vector_size(64)));
typedef uint32_t vu __attribute__((vector_size(64)));
typedef uint64_t vu64 __attribute__((vector_size(64)));
typedef uint16_t vmask;

INLINE vf v_all(float value) {
  return _mm512_set1_ps(value);
}

INLINE vf v_sqrt(vf x) {
  return _mm512_sqrt_ps(x);
}

/* Comparisons with NaN are false. */
INLINE vmask v_less(vf a, vf b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

INLINE vmask v_less_equal(vf a, vf b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

INLINE vmask v_equal(vf a, vf b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

INLINE vmask v_is_nan(vf x) {
  return _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q);
}

INLINE vmask vi_greater(vi a, vi b) {
  return _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b);
}

/* `a` where the mask is set, and `b` elsewhere. */
INLINE vf v_select(vmask mask, vf a, vf b) {
  return _mm512_mask_blend_ps(mask, b, a);
}

/* These two give `b` if either is NaN. */
INLINE vf v_max(vf a, vf b) {
  return _mm512_max_ps(a, b);
}

INLINE vf v_min(vf a, vf b) {
  return _mm512_min_ps(a, b);
}

INLINE vf v_permute(vf x, vi lanes) {
  return _mm512_permutexvar_ps((__m512i)lanes, x);
}

INLINE vu64 v_multiply_low_halves(vu64 a, vu64 b) {
  return (vu64)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

/* Four perfect shuffles transpose 16 rows. */
INLINE void v_transpose(vf *rows) {
  const vi low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
  UNROLLED
  for (int round = 0; round < 4; round++) {
    vf mixed[16];
    UNROLLED
    for (int i = 0; i < 16; i++)
      mixed[i] = _mm512_permutex2var_ps(rows[i / 2], (__m512i)(i % 2 ? high : low), rows[i / 2 + 8]);
    UNROLLED
    for (int i = 0; i < 16; i++)
      rows[i] = mixed[i];
  }
}

/* Stores the sum of each vector's lanes. */
INLINE void v_store_sums(float *to, const vf *four) {
  const vi lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const vf low = (vf)_mm512_unpacklo_ps(four[0], four[1]) + (vf)_mm512_unpackhi_ps(four[0], four[1]);
  const vf high = (vf)_mm512_unpacklo_ps(four[2], four[3]) + (vf)_mm512_unpackhi_ps(four[2], four[3]);
  vf sums = (vf)_mm512_unpacklo_pd((__m512d)low, (__m512d)high) + (vf)_mm512_unpackhi_pd((__m512d)low, (__m512d)high);
  sums += (vf)_mm512_permutexvar_ps((__m512i)(lanes ^ 8), sums);
  sums += (vf)_mm512_permutexvar_ps((__m512i)(lanes ^ 4), sums);
  memcpy(to, &sums, 4 * sizeof *to);
}

/* A lane of `pairs` is two sums of 16 bits, each of which gets the products of two bytes. They must not overflow. */
INLINE vi v_add_byte_products(vi pairs, vi u8s, vi s8s) {
  typedef uint16_t halves __attribute__((vector_size(64))); /* unsigned, as the sums may wrap around */
  return (vi)((halves)pairs + (halves)_mm512_maddubs_epi16((__m512i)u8s, (__m512i)s8s));
}

/* Each half of a lane times a factor, in 16 bits. */
INLINE vi v_scale_pairs(vi pairs, int factor) {
  return (vi)_mm512_mullo_epi16((__m512i)pairs, _mm512_set1_epi16((short)factor));
}

INLINE vi v_join_pairs(vi pairs) {
  return (vi)_mm512_madd_epi16((__m512i)pairs, _mm512_set1_epi16(1));
}

#ifndef EMULATE_SIMD

/* v_add_byte_products() for a tile that fills the registers, which the compiler must not rearrange. */
INLINE vi v_add_byte_products_now(vi pairs, vi u8s, vi s8s) {
  vi products;
  __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(pairs), "=&v"(products) : "v"(u8s), "v"(s8s));
  return pairs;
}

/* The other lanes load as 0, and their memory is not touched. */
INLINE vf v_load_part(const float *from, int count) {
  return _mm512_maskz_loadu_ps((vmask)((1U << count) - 1), from);
}

INLINE void v_store_part(float *to, vf value, int count) {
  _mm512_mask_storeu_ps(to, (vmask)((1U << count) - 1), value);
}

/* The same for fewer than 32 bytes, through `local` memory of 32. */
INLINE void v_fetch_bytes(void *local, const void *from, int count) {
  _mm256_storeu_si256(local, _mm256_maskz_loadu_epi8((1U << count) - 1, from));
}

INLINE void v_put_bytes(void *to, const void *local, int count) {
  _mm256_mask_storeu_epi8(to, (1U << count) - 1, _mm256_loadu_si256(local));
}

INLINE vf v_fma(vf a, vf b, vf c) {
  return _mm512_fmadd_ps(a, b, c);
}

INLINE vf v_rint(vf x) {
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

/* Rounds to nearest. What is out of range gives INT32_MIN. */
INLINE vi v_to_int(vf x) {
  return (vi)_mm512_cvtps_epi32(x);
}

/* x times 2 to a whole power, which is within ±252. */
INLINE vf v_scale(vf x, vf exponent) {
  return _mm512_scalef_ps(x, exponent);
}

INLINE vi v_widen_u8(const void *from) {
  return (vi)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

INLINE vi v_widen_s8(const void *from) {
  return (vi)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}

/* Two for each lane, to s16. */
INLINE vi v_widen_s8_pairs(const void *from) {
  return (vi)_mm512_cvtepi8_epi16(_mm256_loadu_si256(from));
}

INLINE vi v_widen_u16(const void *from) {
  return (vi)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

/* These two store the low bits of each lane. */
INLINE void v_narrow_16(void *to, vi value) {
  _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)value));
}

INLINE void v_narrow_8(void *to, vi value) {
  _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)value));
}

/* Stores a panel's vectors as u8 or s8, with saturation. */
INLINE void v_narrow_panel(graft_dtype dtype, void *to, const vi *values) {
  const vi order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  __m512i low = _mm512_packs_epi32((__m512i)values[0], (__m512i)values[1]);
  __m512i high = _mm512_packs_epi32((__m512i)values[2], (__m512i)values[3]);
  __m512i bytes = dtype == GRAFT_U8 ? _mm512_packus_epi16(low, high) : _mm512_packs_epi16(low, high);
  _mm512_storeu_si512(to, _mm512_permutexvar_epi32((__m512i)order, bytes));
}

/* Only for processors with BF16. Subnormals become 0. */
INLINE void v_store_bf16_pair(void *to, vf first, vf second) {
  __asm__("vcvtne2ps2bf16 %0, %1, %0" : "+v"(first) : "v"(second));
  _mm512_storeu_ps(to, first);
}

INLINE vf v_load_f16(const void *from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

INLINE void v_store_f16(void *to, vf value) {
  _mm256_storeu_si256(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

/* Adds the products of the pairs or quads in each lane. As assembly, the two instructions that not every processor
 * has need no compiler flag, which could let them slip into other code. */
INLINE vf v_dot(gemm_type kind, vf sums, vf a, vf b) {
  if (kind == BF16_PAIRS)
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  else if (kind == U8_S8_QUADS)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  else if (kind == U8_S8_NARROW)
    __asm__("vpaddd %1, %0, %0"
            : "+v"(sums)
            : "v"(_mm512_madd_epi16(_mm512_maddubs_epi16((__m512i)a, (__m512i)b), _mm512_set1_epi16(1))));
  else
    __asm__("vpaddd %1, %0, %0" : "+v"(sums) : "v"(_mm512_madd_epi16((__m512i)a, (__m512i)b)));
  return sums;
}

#endif
#endif
