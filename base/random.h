/* Random numbers by SplitMix64. A key stands for a stream, any of whose numbers can be had at once. */
#ifndef GRAFT_BASE_RANDOM_H
#define GRAFT_BASE_RANDOM_H

#include <stdint.h>

static inline uint64_t random_bits(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

/* In [0, 1). */
static inline double random_fraction(uint64_t key, uint64_t index) {
  return (double)(random_bits(key, index) >> 11) * 0x1p-53;
}

#endif
