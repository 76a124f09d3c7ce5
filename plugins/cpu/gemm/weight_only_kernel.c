/* A row times weights of 4 or 8 bits, which are unpacked in registers.
 *
 * A lane of 32 bits holds the weights of several columns, LANES apart. One is taken out by a mask alone, and so stays
 * multiplied by a power of two until the end of its group. The weights are unsigned, and each odd row is stored as its
 * complement and subtracted, so that their offset cancels instead of swamping the sums. */
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

enum { MOST_PER_LANE = 8 };

void KERNEL(pack_weight_only)(const float *rows, int64_t stride, int64_t count, int bits, float offset, char *out) {
  for (int64_t k = 0; k < count; k++) {
    vu word = {0};
    for (int64_t place = 0; place < 32 / bits; place++)
      word |= ((vu)v_to_int(v_load(rows + k * stride + place * LANES) + offset) & ((1U << bits) - 1))
              << (uint32_t)(place * bits);
    v_store(out + k * (int64_t)sizeof word, (vf)(k % 2 ? ~word : word));
  }
}

/* With 16 lanes, a permutation converts the low half of each lane's first byte in one step, where a mask takes two. */
INLINE bool is_looked_up(int place, int bits) {
  return LANES == 16 && bits == 4 && place % 2 == 0;
}

INLINE vf weights_at(const char *weights, int place, int bits) {
  if (is_looked_up(place, bits))
    return v_permute(v_to_float(v_lane_numbers()), (vi)v_load(weights + place / 2));
  vu word = (vu)v_load(weights);
  return v_to_float((vi)((place + 1) * bits == 32 ? word >> (32 - bits) : word & (((1U << bits) - 1) << place * bits)));
}

/* The sum of a group's inputs, and their sum with alternating signs. */
INLINE void sum_inputs(const float *x, int64_t count, float *out_plain, float *out_alternating) {
  vf sums = v_zero();
  for (int64_t k = 0; k < count; k += LANES)
    sums += v_load_up_to(x + k, count - k);
  vf signed_sums = (vf)((vu)sums ^ (vu)v_lane_numbers() << 31);
  *out_plain = v_fold_lanes(IR_SUM, sums);
  *out_alternating = v_fold_lanes(IR_SUM, signed_sums + v_permute(signed_sums, v_lane_numbers() ^ 1)) / 2;
}

SPECIALISED void multiply_group(int bits, const weight_only_args *args, const float *x, const char *weights,
                                int64_t count, int64_t group) {
  const int per_lane = 32 / bits;
  const float middle = (float)((1 << bits) - 1) / 2;
  float plain, alternating;
  vf sums[MOST_PER_LANE] = {0};
  UNROLLED
  for (int64_t column = 0; column < (int64_t)per_lane * LANES; column += MAX_LANES) {
    __builtin_prefetch(args->scales + group * per_lane * LANES + column);
    __builtin_prefetch(args->zero_points + group * per_lane * LANES + column);
  }
  sum_inputs(x, count, &plain, &alternating);
  for (int64_t k = 0; k < count; k += 2, weights += 2 * sizeof(vf)) {

    UNROLLED
    for (uintptr_t line = 0; line < 2 * sizeof(vf); line += 64)
      __builtin_prefetch((const void *)((uintptr_t)weights + 2048 + line)); /* NOLINT(performance-no-int-to-ptr) */
    UNROLLED
    for (int f = 0; f < per_lane; f++)
      sums[f] = v_fma(v_all(x[k]), weights_at(weights, f, bits), sums[f]);
    UNROLLED
    for (int f = 0; f < per_lane; f++)
      sums[f] = v_fma(-v_all(x[k + 1]), weights_at(weights + sizeof(vf), f, bits), sums[f]);
  }
  UNROLLED
  for (int f = 0; f < per_lane; f++) {
    int64_t column = (int64_t)f * LANES, at = group * per_lane * LANES + column;
    vf centred = v_fma(sums[f], v_all(f + 1 == per_lane || is_looked_up(f, bits) ? 1 : 1 / (float)(1U << f * bits)),
                       v_all(-middle * alternating));
    vf sum = v_fma(middle - args->offset - v_load_as(GRAFT_BF16, args->zero_points + at), v_all(plain), centred);
    v_store(args->out + column, v_fma(sum, v_load(args->scales + at), v_load(args->out + column)));
  }
}

void KERNEL(multiply_weight_only)(const weight_only_args *args) {
  for (int64_t k = 0, group = 0; k < args->depth; k += args->group, group++) {
    int64_t count = sdk_min(args->group, args->depth - k);
    if (args->bits == 4)
      multiply_group(4, args, args->x + k, args->weights + k * (int64_t)sizeof(vf), count, group);
    else
      multiply_group(8, args, args->x + k, args->weights + k * (int64_t)sizeof(vf), count, group);
  }
}
