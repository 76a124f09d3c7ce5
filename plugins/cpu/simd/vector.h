/* Vectors of the instruction set that this file is compiled for. Arithmetic and bit operations are the compiler's. */
#ifndef GRAFT_CPU_SIMD_VECTOR_H
#define GRAFT_CPU_SIMD_VECTOR_H

#include "plugins/cpu/runtime/processor.h"

#include <math.h>

#define INLINE static inline __attribute__((always_inline))

/* Emulated and sanitized builds would take many minutes with a copy of each loop for each case. */
#if defined(EMULATE_SIMD) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SPECIALISED static __attribute__((noinline))
#define UNROLLED
#else
#define SPECIALISED INLINE
#define UNROLLED _Pragma("GCC unroll 24")
#endif

#define QUOTED(text) #text
#define FILE_NAME(path) QUOTED(path)
#include FILE_NAME(SIMD_HEADER)

enum { PANEL = PANEL_VECTORS * LANES };
_Static_assert(LANES <= (int)MAX_LANES && STRIP % PANEL == 0 && STRIP % MAX_LANES == 0, "a strip is whole panels");

INLINE vi vi_all(int32_t value) {
  return (vi){0} + value;
}

INLINE vf v_zero(void) {
  return (vf){0};
}

INLINE vf v_load(const void *from) {
  vf value;
  memcpy(&value, from, sizeof value);
  return value;
}

INLINE void v_store(void *to, vf value) {
  memcpy(to, &value, sizeof value);
}

INLINE vi v_lane_numbers(void) {
  static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return (vi)v_load(numbers);
}

/* These two touch `count` floats, or a whole vector if that is fewer. */
INLINE vf v_load_up_to(const float *from, int64_t count) {
  return count >= LANES ? v_load(from) : v_load_part(from, (int)count);
}

INLINE void v_store_up_to(float *to, vf value, int64_t count) {
  if (count >= LANES)
    v_store(to, value);
  else
    v_store_part(to, value, (int)count);
}

INLINE vf v_first_lanes(vf value, int64_t count, vf otherwise) {
  return count >= LANES ? value : v_select(vi_greater(vi_all((int32_t)count), v_lane_numbers()), value, otherwise);
}

INLINE vi vi_select(vmask mask, vi a, vi b) {
  return (vi)v_select(mask, (vf)a, (vf)b);
}

INLINE vf v_abs(vf x) {
  return (vf)((vi)x & INT32_MAX);
}

INLINE vf v_to_float(vi x) {
  return __builtin_convertvector(x, vf);
}

/* NaN stays NaN. */
INLINE vf v_clamp(vf x, float low, float high) {
  return v_min(v_all(high), v_max(v_all(low), x));
}

/* NaN on either side wins. */
INLINE vf v_largest(vf a, vf b) {
  return v_select(v_is_nan(a), a, v_max(a, b));
}

INLINE vf v_smallest(vf a, vf b) {
  return v_select(v_is_nan(a), a, v_min(a, b));
}

INLINE vf v_fold(ir_fold fold, vf a, vf b) {
  if (fold == IR_SUM || fold == IR_PRODUCT)
    return fold == IR_SUM ? a + b : a * b;
  return fold == IR_MAXIMUM ? v_largest(a, b) : v_smallest(a, b);
}

INLINE float v_fold_lanes(ir_fold fold, vf x) {
  UNROLLED
  for (int distance = LANES / 2; distance; distance /= 2)
    x = v_fold(fold, x, v_permute(x, v_lane_numbers() ^ distance));
  return x[0];
}

#endif
