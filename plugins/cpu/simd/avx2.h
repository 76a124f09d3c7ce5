/* AVX2 with FMA and F16C. avx512.h documents the functions. */
#ifndef GRAFT_CPU_SIMD_AVX2_H
#define GRAFT_CPU_SIMD_AVX2_H

#include <immintrin.h>

/* 12 sums, 2 vectors of weights and a broadcast fill the 16 registers. A round of the inner loop has ROUND units, so
 * that its own instructions are few beside the multiplications. */
enum { LANES = 8, TILE_ROWS = 6, PANEL_VECTORS = 2, STRIP = 64, ROUND = 4, HAS_BF16_DOTS = false };
enum { BYTE_OFFSET = 0, HAS_MATRICES = false };

typedef float vf __attribute__((vector_size(32)));
typedef int32_t vi __attribute__((vector_size(32)));
typedef uint32_t vu __attribute__((vector_size(32)));
typedef uint64_t vu64 __attribute__((vector_size(32)));
typedef __m256 vmask;

INLINE vf v_all(float value) {
  return _mm256_set1_ps(value);
}

INLINE __m256i first_lanes_mask(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vf v_load_part(const float *from, int count) {
  return _mm256_maskload_ps(from, first_lanes_mask(count));
}

/* In pieces, because a masked store takes dozens of cycles on AMD's processors. */
INLINE void v_store_part(float *to, vf value, int count) {
  __m128 rest = _mm256_castps256_ps128(value);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(value, 1);
  }
  if (count & 2) {
    _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if (count & 1)
    _mm_storeu_si32(to + (count & 6), _mm_castps_si128(rest));
}

INLINE void v_fetch_bytes(void *local, const void *from, int count) {
  memcpy(memset(local, 0, 32), from, (size_t)count);
}

INLINE void v_put_bytes(void *to, const void *local, int count) {
  memcpy(to, local, (size_t)count);
}

INLINE vf v_fma(vf a, vf b, vf c) {
  return _mm256_fmadd_ps(a, b, c);
}

INLINE vf v_max(vf a, vf b) {
  return _mm256_max_ps(a, b);
}

INLINE vf v_min(vf a, vf b) {
  return _mm256_min_ps(a, b);
}

INLINE vf v_sqrt(vf x) {
  return _mm256_sqrt_ps(x);
}

INLINE vf v_rint(vf x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vi v_to_int(vf x) {
  return (vi)_mm256_cvtps_epi32(x);
}

INLINE vf v_scale(vf x, vf exponent) {
  vi whole = v_to_int(exponent), half = whole >> 1;
  return x * (vf)(((vu)half + 127) << 23) * (vf)(((vu)whole - (vu)half + 127) << 23);
}

INLINE vmask v_less(vf a, vf b) {
  return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

INLINE vmask v_less_equal(vf a, vf b) {
  return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

INLINE vmask v_equal(vf a, vf b) {
  return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

INLINE vmask v_is_nan(vf x) {
  return _mm256_cmp_ps(x, x, _CMP_UNORD_Q);
}

INLINE vmask vi_greater(vi a, vi b) {
  return (vmask)(a > b);
}

INLINE vf v_select(vmask mask, vf a, vf b) {
  return _mm256_blendv_ps(b, a, mask);
}

INLINE vf v_permute(vf x, vi lanes) {
  return _mm256_permutevar8x32_ps(x, (__m256i)lanes);
}

INLINE vu64 v_multiply_low_halves(vu64 a, vu64 b) {
  return (vu64)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

INLINE vi v_widen_u8(const void *from) {
  return (vi)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

INLINE vi v_widen_s8(const void *from) {
  return (vi)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}

INLINE vi v_widen_s8_pairs(const void *from) {
  return (vi)_mm256_cvtepi8_epi16(_mm_loadu_si128(from));
}

INLINE vi v_widen_u16(const void *from) {
  return (vi)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

INLINE void v_narrow_16(void *to, vi value) {
  __m256i low = (__m256i)(value & 0xffff);
  _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE void v_narrow_8(void *to, vi value) {
  __m256i quads = _mm256_shuffle_epi8((__m256i)value, _mm256_set1_epi32(0x0c080400));
  _mm_storel_epi64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(quads), _mm256_extracti128_si256(quads, 1)));
}

INLINE void v_narrow_panel(graft_dtype dtype, void *to, const vi *values) {
  __m256i words = _mm256_packs_epi32((__m256i)values[0], (__m256i)values[1]);
  __m128i low = _mm256_castsi256_si128(words), high = _mm256_extracti128_si256(words, 1);
  __m128i bytes = dtype == GRAFT_U8 ? _mm_packus_epi16(low, high) : _mm_packs_epi16(low, high);
  _mm_storeu_si128(to, _mm_shuffle_epi32(bytes, 0xd8));
}

INLINE vf v_load_f16(const void *from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

INLINE void v_store_f16(void *to, vf value) {
  _mm_storeu_si128(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void v_transpose(vf *rows) {
  vf pairs[8], quads[8];
  UNROLLED
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  UNROLLED
  for (int i = 0; i < 8; i += 2) {
    int from = (i & 4) + (i & 2) / 2;
    quads[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
    quads[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
  }
  UNROLLED
  for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

INLINE void v_store_sums(float *to, const vf *four) {
  __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(four[0], four[1]), _mm256_hadd_ps(four[2], four[3]));
  _mm_storeu_ps(to, _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1)));
}

INLINE vi v_add_byte_products(vi pairs, vi u8s, vi s8s) {
  return (vi)_mm256_add_epi16((__m256i)pairs, _mm256_maddubs_epi16((__m256i)u8s, (__m256i)s8s));
}

/* The same for a tile that fills the registers, which the compiler must not rearrange. */
INLINE vi v_add_byte_products_now(vi pairs, vi u8s, vi s8s) {
  vi products;
  __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+x"(pairs), "=&x"(products) : "x"(u8s), "x"(s8s));
  return pairs;
}

/* Each half of a lane times a factor, in 16 bits. */
INLINE vi v_scale_pairs(vi pairs, int factor) {
  return (vi)_mm256_mullo_epi16((__m256i)pairs, _mm256_set1_epi16((short)factor));
}

INLINE vi v_join_pairs(vi pairs) {
  return (vi)_mm256_madd_epi16((__m256i)pairs, _mm256_set1_epi16(1));
}

/* There is none for BF16_PAIRS, and U8_S8_QUADS needs AVX-VNNI. */
INLINE vf v_dot(gemm_type kind, vf sums, vf a, vf b) {
  static const vi ones = {0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001};
  vf products; /* one statement keeps the compiler from holding back the additions, and running out of registers */
  if (kind == U8_S8_QUADS)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  else if (kind == U8_S8_NARROW)
    __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(a), "x"(b), "m"(ones));
  else
    __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "x"(b));
  return sums;
}

#endif
