/* NEON of Armv8.0. avx512.h documents the functions. Later instructions are assembly, so that they need no compiler
 * flag, which could let them slip into other code. */
#ifndef GRAFT_CPU_SIMD_NEON_H
#define GRAFT_CPU_SIMD_NEON_H

#include <arm_neon.h>

/* The assembler takes these extensions only on top of Armv8.2, which a target with dot products has. */
#ifdef __ARM_FEATURE_DOTPROD
#define ALLOW(extension) ".arch_extension " #extension "\n"
#else
#define ALLOW(extension) ".arch armv8.2-a+" #extension "\n"
#endif

#define HAS_BF16_PAIR_STORE
#define HAS_LANE_PRODUCTS
/* 24 sums, a round of each row, and one or two vectors of weights fill the 32 registers. SDOT takes signed bytes. */
enum { LANES = 4, TILE_ROWS = 6, PANEL_VECTORS = 4, STRIP = 64, ROUND = LANES, HAS_BF16_DOTS = true };
enum { BYTE_OFFSET = 128, HAS_MATRICES = true };

typedef float vf __attribute__((vector_size(16)));
typedef int32_t vi __attribute__((vector_size(16)));
typedef uint32_t vu __attribute__((vector_size(16)));
typedef uint64_t vu64 __attribute__((vector_size(16)));
typedef uint32x4_t vmask;

INLINE vf v_all(float value) {
  return vdupq_n_f32(value);
}

INLINE vf v_load_part(const float *from, int count) {
  vf value = {0};
  if (count & 2)
    memcpy(&value, from, 2 * sizeof *from);
  if (count & 1)
    value = count & 2 ? vld1q_lane_f32(from + 2, value, 2) : vld1q_lane_f32(from, value, 0);
  return value;
}

INLINE void v_store_part(float *to, vf value, int count) {
  if (count & 2)
    vst1_f32(to, vget_low_f32(value));
  if (count & 1)
    vst1_lane_f32(to + (count & 2), count & 2 ? vget_high_f32(value) : vget_low_f32(value), 0);
}

INLINE void v_fetch_bytes(void *local, const void *from, int count) {
  memcpy(memset(local, 0, sizeof(vf)), from, (size_t)count);
}

INLINE void v_put_bytes(void *to, const void *local, int count) {
  memcpy(to, local, (size_t)count);
}

INLINE vf v_fma(vf a, vf b, vf c) {
  return vfmaq_f32(c, a, b);
}

INLINE vmask v_less(vf a, vf b) {
  return vcltq_f32(a, b);
}

INLINE vmask v_less_equal(vf a, vf b) {
  return vcleq_f32(a, b);
}

INLINE vmask v_equal(vf a, vf b) {
  return vceqq_f32(a, b);
}

INLINE vmask v_is_nan(vf x) {
  return vmvnq_u32(vceqq_f32(x, x));
}

INLINE vmask vi_greater(vi a, vi b) {
  return vcgtq_s32(a, b);
}

INLINE vf v_select(vmask mask, vf a, vf b) {
  return vbslq_f32(mask, a, b);
}

/* Neither FMAX nor FMAXNM prefers one side's NaN, which the kernels count on. */
INLINE vf v_max(vf a, vf b) {
  return v_select(v_less(b, a), a, b);
}

INLINE vf v_min(vf a, vf b) {
  return v_select(v_less(a, b), a, b);
}

INLINE vf v_sqrt(vf x) {
  return vsqrtq_f32(x);
}

INLINE vf v_rint(vf x) {
  return vrndnq_f32(x);
}

/* What is out of range saturates, and NaN gives 0. */
INLINE vi v_to_int(vf x) {
  return vcvtnq_s32_f32(x);
}

INLINE vf v_scale(vf x, vf exponent) {
  const vi whole = v_to_int(exponent), half = whole >> 1;
  return x * (vf)(((vu)half + 127) << 23) * (vf)(((vu)whole - (vu)half + 127) << 23);
}

INLINE vf v_permute(vf x, vi lanes) {
  return (vf)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(((vu)lanes & 3) * 0x04040404 + 0x03020100));
}

INLINE vu64 v_multiply_low_halves(vu64 a, vu64 b) {
  return vmull_u32(vmovn_u64(a), vmovn_u64(b));
}

INLINE uint8x8_t four_bytes(const void *from) {
  uint32_t word;
  memcpy(&word, from, sizeof word);
  return (uint8x8_t)vdup_n_u32(word);
}

INLINE vi v_widen_u8(const void *from) {
  return (vi)vmovl_u16(vget_low_u16(vmovl_u8(four_bytes(from))));
}

INLINE vi v_widen_s8(const void *from) {
  return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)four_bytes(from))));
}

INLINE vi v_widen_s8_pairs(const void *from) {
  return (vi)vmovl_s8(vld1_s8(from));
}

INLINE vi v_widen_u16(const void *from) {
  return (vi)vmovl_u16((uint16x4_t)vld1_u8(from));
}

INLINE void v_narrow_16(void *to, vi value) {
  vst1_u8(to, (uint8x8_t)vmovn_s32(value));
}

INLINE void v_narrow_8(void *to, vi value) {
  const int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(value), vmovn_s32(value)));
  memcpy(to, &bytes, LANES);
}

INLINE void v_narrow_panel(graft_dtype dtype, void *to, const vi *values) {
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(values[0]), values[1]);
  const int16x8_t high = vqmovn_high_s32(vqmovn_s32(values[2]), values[3]);
  vst1q_u8(to, dtype == GRAFT_U8 ? vqmovun_high_s16(vqmovun_s16(low), high)
                                 : (uint8x16_t)vqmovn_high_s16(vqmovn_s16(low), high));
}

INLINE void v_store_bf16_pair(void *to, vf first, vf second) {
  __asm__(ALLOW(bf16) "bfcvtn %0.4h, %0.4s; bfcvtn2 %0.8h, %1.4s" : "+&w"(first) : "w"(second));
  memcpy(to, &first, sizeof first);
}

INLINE vf v_load_f16(const void *from) {
  return vcvt_f32_f16((float16x4_t)vld1_u8(from));
}

INLINE void v_store_f16(void *to, vf value) {
  vst1_u8(to, (uint8x8_t)vcvt_f16_f32(value));
}

INLINE void v_transpose(vf *rows) {
  const vf low[] = {vzip1q_f32(rows[0], rows[2]), vzip1q_f32(rows[1], rows[3])};
  const vf high[] = {vzip2q_f32(rows[0], rows[2]), vzip2q_f32(rows[1], rows[3])};
  rows[0] = vzip1q_f32(low[0], low[1]);
  rows[1] = vzip2q_f32(low[0], low[1]);
  rows[2] = vzip1q_f32(high[0], high[1]);
  rows[3] = vzip2q_f32(high[0], high[1]);
}

INLINE void v_store_sums(float *to, const vf *four) {
  vst1q_f32(to, vpaddq_f32(vpaddq_f32(four[0], four[1]), vpaddq_f32(four[2], four[3])));
}

INLINE vi v_add_byte_products(vi pairs, vi u8s, vi s8s) {
  const int16x8_t left = (int16x8_t)u8s, right = (int16x8_t)s8s;
  const int16x8_t odd = vmlaq_s16((int16x8_t)pairs, (int16x8_t)((uint16x8_t)left >> 8), right >> 8);
  return (vi)vmlaq_s16(odd, left & 0xff, vshlq_n_s16(right, 8) >> 8);
}

INLINE vi v_add_byte_products_now(vi pairs, vi u8s, vi s8s) {
  return v_add_byte_products(pairs, u8s, s8s);
}

INLINE vi v_join_pairs(vi pairs) {
  return vpaddlq_s16((int16x8_t)pairs);
}

INLINE vf v_dot(gemm_type kind, vf sums, vf a, vf b) {
  const int16x8_t left = (int16x8_t)a, right = (int16x8_t)b;
  if (kind == BF16_PAIRS)
    __asm__(ALLOW(bf16) "bfdot %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
  else if (kind == U8_S8_QUADS)
    __asm__(ALLOW(dotprod) "sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
  else
    sums = (vf)((vu)sums +
                (vu)vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)));
  return sums;
}

/* A vector of weights as v_dot_by_lane() takes it: the first halves of the pairs, and then the second ones. */
INLINE vf v_ready_for_lanes(gemm_type kind, vf b) {
  static const uint8_t order[] = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return kind == S16_PAIRS ? (vf)vqtbl1q_u8((uint8x16_t)b, vld1q_u8(order)) : b;
}

/* The statements keep their order, as the compiler's own would need more registers than there are. */
#define BY_LANE(lane, half, other_half)                                                                                \
  if (kind == F32_F32)                                                                                                 \
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sums) : "w"(b), "w"(units));                          \
  else if (kind == BF16_PAIRS)                                                                                         \
    __asm__ volatile(ALLOW(bf16) "bfdot %0.4s, %1.8h, %2.2h[" #lane "]" : "+w"(sums) : "w"(b), "w"(units));            \
  else if (kind == U8_S8_QUADS)                                                                                        \
    __asm__ volatile(ALLOW(dotprod) "sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sums) : "w"(b), "w"(units));         \
  else                                                                                                                 \
    __asm__ volatile("smlal %0.4s, %1.4h, %2.h[" #half "]; smlal2 %0.4s, %1.8h, %2.h[" #other_half "]"                 \
                     : "+&w"(sums)                                                                                     \
                     : "w"(b), "x"(units));                                                                            \
  break

/* As v_dot(), or for F32_F32 as v_fma(), with one lane of `units` in the place of all. */
INLINE vf v_dot_by_lane(gemm_type kind, vf sums, vf units, int lane, vf b) {
  switch (lane) {
  case 0:
    BY_LANE(0, 0, 1);
  case 1:
    BY_LANE(1, 2, 3);
  case 2:
    BY_LANE(2, 4, 5);
  default:
    BY_LANE(3, 6, 7);
  }
  return sums;
}

/* Two rows of two units, times two columns of two. The sums are the first row's, and then the second's. */
INLINE vf v_multiply_matrices(gemm_type kind, vf sums, vf rows, vf columns) {
  if (kind == BF16_PAIRS)
    __asm__ volatile(ALLOW(bf16) "bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(rows), "w"(columns));
  else
    __asm__ volatile(ALLOW(i8mm) "smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
  return sums;
}

/* The first or the second halves of two vectors, one after the other. */
INLINE vf v_join_halves(vf a, vf b, int half) {
  return (vf)(half ? vzip2q_u64((vu64)a, (vu64)b) : vzip1q_u64((vu64)a, (vu64)b));
}

/* The same with their lanes in turn. */
INLINE vf v_mix_halves(vf a, vf b, int half) {
  return half ? vzip2q_f32(a, b) : vzip1q_f32(a, b);
}

#endif
