/* A row times weights of 4 or 8 bits, which are unpacked in registers.
 *
 * A lane of 32 bits holds the weights of several columns, LANES apart. One is taken out by a mask alone, and so stays
 * multiplied by a power of two until the end of its group. The weights are unsigned, and each odd row is stored as its
 * complement and subtracted, so that their offset cancels instead of swamping the sums. */
#include "plugins/cpu_avx/kernels/convert.h"

enum { MOST_FIELDS = 8 };

void KERNEL(pack_fields)(const float *rows, int64_t stride, int64_t count, int bits, float offset, char *out) {
  for (int64_t k = 0; k < count; k++) {
    vu word = {0};
    for (int64_t field = 0; field < 32 / bits; field++)
      word |= ((vu)v_to_int(v_load(rows + k * stride + field * LANES) + offset) & ((1U << bits) - 1))
              << (uint32_t)(field * bits);
    v_store(out + k * (int64_t)sizeof word, (vf)(k % 2 ? ~word : word));
  }
}

/* With 16 lanes, a permutation converts the low half of each lane's first byte in one step, where a mask takes two. */
INLINE bool is_looked_up(int field, int bits) {
  return LANES == 16 && bits == 4 && field % 2 == 0;
}

INLINE vf field_of(const char *weights, int field, int bits) {
  if (is_looked_up(field, bits))
    return v_permute(v_to_float(v_lane_numbers()), (vi)v_load(weights + field / 2));
  vu word = (vu)v_load(weights);
  return v_to_float((vi)((field + 1) * bits == 32 ? word >> (32 - bits) : word & (((1U << bits) - 1) << field * bits)));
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

SPECIALISED void multiply_group(int bits, const fields_args *args, const float *x, const char *weights, int64_t count,
                                int64_t group) {
  const int fields = 32 / bits;
  const float middle = (float)((1 << bits) - 1) / 2;
  float plain, alternating;
  vf sums[MOST_FIELDS] = {0};
  UNROLLED
  for (int64_t column = 0; column < (int64_t)fields * LANES; column += MAX_LANES) {
    __builtin_prefetch(args->scales + group * fields * LANES + column);
    __builtin_prefetch(args->zero_points + group * fields * LANES + column);
  }
  sum_inputs(x, count, &plain, &alternating);
  for (int64_t k = 0; k < count; k += 2, weights += 2 * sizeof(vf)) {

    UNROLLED
    for (uintptr_t line = 0; line < 2 * sizeof(vf); line += 64)
      __builtin_prefetch((const void *)((uintptr_t)weights + 2048 + line)); /* NOLINT(performance-no-int-to-ptr) */
    UNROLLED
    for (int f = 0; f < fields; f++)
      sums[f] = v_fma(v_all(x[k]), field_of(weights, f, bits), sums[f]);
    UNROLLED
    for (int f = 0; f < fields; f++)
      sums[f] = v_fma(-v_all(x[k + 1]), field_of(weights + sizeof(vf), f, bits), sums[f]);
  }
  UNROLLED
  for (int f = 0; f < fields; f++) {
    int64_t column = (int64_t)f * LANES, at = group * fields * LANES + column;
    vf centred = v_fma(sums[f], v_all(f + 1 == fields || is_looked_up(f, bits) ? 1 : 1 / (float)(1U << f * bits)),
                       v_all(-middle * alternating));
    vf sum = v_fma(middle - args->offset - v_load_as(GRAFT_BF16, args->zero_points + at), v_all(plain), centred);
    v_store(args->out + column, v_fma(sum, v_load(args->scales + at), v_load(args->out + column)));
  }
}

void KERNEL(multiply_fields)(const fields_args *args) {
  for (int64_t k = 0, group = 0; k < args->depth; k += args->group, group++) {
    int64_t count = sdk_min(args->group, args->depth - k);
    if (args->bits == 4)
      multiply_group(4, args, args->x + k, args->weights + k * (int64_t)sizeof(vf), count, group);
    else
      multiply_group(8, args, args->x + k, args->weights + k * (int64_t)sizeof(vf), count, group);
  }
}
