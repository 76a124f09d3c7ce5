/* A group of units in some rows of bytes. It is 256 bits, whatever the vectors are. */
#ifndef GRAFT_CPU_SIMD_X86_GROUPS_H
#define GRAFT_CPU_SIMD_X86_GROUPS_H

#include "plugins/cpu/simd/vector.h"

typedef __m256i byte_group;

INLINE byte_group group_load(const void *from, int64_t units) {
  byte_group loaded;
  const vf whole = units * 4 < (int64_t)sizeof loaded ? v_load_part(from, (int)units) : v_zero();
  return *(byte_group *)memcpy(&loaded, units * 4 < (int64_t)sizeof loaded ? &whole : from, sizeof loaded);
}

INLINE byte_group group_larger(byte_group a, byte_group b) {
  return _mm256_max_epu8(a, b);
}

INLINE byte_group group_smaller(byte_group a, byte_group b) {
  return _mm256_min_epu8(a, b);
}

/* How far bytes between these bounds may be from the zero point. */
INLINE byte_group group_distance(byte_group low, byte_group high, int zero_point) {
  const byte_group zero = _mm256_set1_epi8((char)zero_point);
  return group_larger(_mm256_subs_epu8(high, zero), _mm256_subs_epu8(zero, low));
}

/* A bit for each unit that has a byte above its limit. */
INLINE unsigned group_units_beyond(byte_group bytes, byte_group limits) {
  return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(group_larger(bytes, limits), limits))) ^
         0xff;
}

/* A quarter of the sum of squares or a little more, of the even pairs in the low half, and of the odd ones. It
 * saturates. */
INLINE uint32_t group_energies(byte_group bytes) {
  const byte_group none = _mm256_setzero_si256();
  const byte_group pairs = _mm256_maddubs_epi16(bytes, _mm256_avg_epu8(_mm256_avg_epu8(bytes, none), none));
  __m128i sums = _mm_adds_epu16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
  sums = _mm_adds_epu16(sums, _mm_shuffle_epi32(sums, 0x4e));
  return (uint32_t)_mm_cvtsi128_si32(_mm_adds_epu16(sums, _mm_shuffle_epi32(sums, 0xb1)));
}

INLINE uint16_t group_largest(byte_group bytes) {
  __m128i larger = _mm_max_epu8(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
  larger = _mm_max_epu8(larger, _mm_slli_epi16(larger, 8));
  return (uint16_t)~_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(larger, _mm_set1_epi8(-1)))) >> 8;
}

#endif
