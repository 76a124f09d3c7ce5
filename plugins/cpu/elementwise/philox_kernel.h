/* Dropout's generator, Philox4x32-10, for a vector of element numbers. docs/ops.md gives the counter and the key. */
#ifndef GRAFT_CPU_ELEMENTWISE_PHILOX_KERNEL_H
#define GRAFT_CPU_ELEMENTWISE_PHILOX_KERNEL_H

#include "plugins/cpu/simd/vector.h"

INLINE vu v_multiply_high(vu x, uint32_t factor) {
  vu64 factors = (vu64){0} + factor;
  vu64 even = v_multiply_low_halves((vu64)x, factors), odd = v_multiply_low_halves((vu64)x >> 32, factors);
  return (vu)(even >> 32 | (odd & UINT64_C(0xffffffff00000000)));
}

/* Lane i is for the element first + i * step. */
INLINE vu v_random_bits(uint64_t first, uint64_t step, uint64_t seed, uint64_t offset) {
  vu low, high;
  for (int i = 0; i < LANES; i++, first += step) {
    low[i] = (uint32_t)first;
    high[i] = (uint32_t)(first >> 32);
  }
  vu block = low & ~3U, words[4] = {(vu){0} + (uint32_t)offset, (vu){0} + (uint32_t)(offset >> 32), block, high};
  uint32_t key[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
  for (int round = 0; round < 10; round++) {
    vu third = v_multiply_high(words[0], 0xd2511f53) ^ words[3] ^ key[1];
    words[3] = words[0] * 0xd2511f53;
    words[0] = v_multiply_high(words[2], 0xcd9e8d57) ^ words[1] ^ key[0];
    words[1] = words[2] * 0xcd9e8d57;
    words[2] = third;
    key[0] += 0x9e3779b9;
    key[1] += 0xbb67ae85;
  }
  vi bits = (vi)words[0];
  for (int i = 1; i < 4; i++)
    bits = vi_select(vi_greater((vi)(low & 3), vi_all(i - 1)), (vi)words[i], bits);
  return (vu)bits;
}

#endif
