/* Vectors of the instruction set that this file is compiled for. Arithmetic and bit operations are the compiler's. */
#ifndef GRAFT_CPU_AVX_KERNELS_VECTOR_H
#define GRAFT_CPU_AVX_KERNELS_VECTOR_H

#include "plugins/cpu_avx/kernels.h"

#include <math.h>

#define INLINE static inline __attribute__((always_inline))

/* Emulated and sanitized builds would take many minutes with a copy of each loop for each case. */
#if defined(EMULATE_AVX512) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SPECIALISED static __attribute__((noinline))
#define UNROLLED
#else
#define SPECIALISED INLINE
#define UNROLLED _Pragma("GCC unroll 24")
#endif

#if defined(EMULATE_AVX512) || defined(__AVX512F__)
#include "plugins/cpu_avx/kernels/vector_avx512.h"
#else
#include "plugins/cpu_avx/kernels/vector_avx2.h"
#endif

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

/* Finishes `count` columns of a row. */
INLINE void v_finish(const tail *end, int64_t row, int64_t column, int64_t count, vf sum) {
  if (end->bias)
    sum += v_load_up_to(end->bias + column, count);
  if (end->addend)
    sum += v_load_up_to(end->addend + row * end->addend_stride + column, count);
  if (end->clamps)
    sum = v_clamp(sum, end->low, end->high);
  v_store_up_to(end->out + row * end->out_stride + column, sum, count);
}

void KERNEL(run)(const program *chain, const worker *thread, const region *part);
void KERNEL(multiply)(const product_args *args);
void KERNEL(pack)(const pack_args *args);
void KERNEL(widen)(flavour kind, const char *block, int64_t count, float *out);
void KERNEL(find_overflows)(char *block, int64_t taps, int64_t depth, int64_t columns, overflows *found);
void KERNEL(finish)(const typed_tail *end, const sums_tile *tile);
void KERNEL(skinny)(const skinny_args *args);
void KERNEL(stream)(const skinny_args *args);
void KERNEL(shuffle)(const shuffle_args *given);
void KERNEL(outer_product)(const float *column, int64_t rows, const float *row, float *out);
void KERNEL(pack_fields)(const float *rows, int64_t stride, int64_t count, int bits, float offset, char *out);
void KERNEL(multiply_fields)(const fields_args *args);
void KERNEL(winograd_filter)(const float *taps, int64_t channel, int64_t channels, int64_t columns, float *packed);
void KERNEL(winograd_input)(graft_dtype dtype, const char *const *sources, int64_t tiles, int64_t channels, float *out,
                            int64_t width, int64_t plane, patch_energy *energies);
float KERNEL(pixel_energy)(graft_dtype dtype, const char *source, int64_t channels);
void KERNEL(winograd_output)(const float *sums, int64_t plane, int64_t columns, const tail *lines, int64_t line_count,
                             int64_t pixels);
void KERNEL(integers)(const integer_args *args);
void KERNEL(window)(const window_args *args);
void KERNEL(slide)(const slide_args *args);
void KERNEL(spread)(const spread_args *args);
softmax_result KERNEL(softmax)(const softmax_args *given);
void KERNEL(scale_row)(float *row, int64_t count, float factor);
void KERNEL(normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon,
                       const lookahead *next);
void KERNEL(normalise_short)(const short_rows *all, bool is_centred, float epsilon);
void KERNEL(norm_gradient)(const gradient_row *given);
void KERNEL(columns)(const columns_args *args);
float KERNEL(fold_row)(const float *in, int64_t count, ir_fold fold);
void KERNEL(fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float factor,
                       float *totals);

#endif
