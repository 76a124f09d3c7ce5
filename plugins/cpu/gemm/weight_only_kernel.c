/* Rows times weights of 4 or 8 bits, which are unpacked in registers.
 *
 * A lane of 32 bits holds the weights of several columns, LANES apart. One is taken out by a mask alone, and so stays
 * multiplied by a power of two until the end of its group. The weights are unsigned, and each odd row is stored as its
 * complement and subtracted, so that their offset cancels instead of swamping the sums. */
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

enum { MOST_PER_LANE = 8, MOST_ROWS = 2, LINE = 64, AHEAD = 2048 };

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

void KERNEL(summarise)(const float *x, int64_t depth, int64_t group, float *out_summaries) {
  for (int64_t first = 0; first < depth; first += group, out_summaries += 2) {
    const int64_t end = sdk_min(first + group, depth);
    vf sums = v_zero();
    for (int64_t k = first; k < end; k += LANES)
      sums += v_load_up_to(x + k, end - k);
    const vf signed_sums = (vf)((vu)sums ^ (vu)v_lane_numbers() << 31);
    out_summaries[0] = v_fold_lanes(IR_SUM, sums);
    out_summaries[1] = v_fold_lanes(IR_SUM, signed_sums + v_permute(signed_sums, v_lane_numbers() ^ 1)) / 2;
  }
}

/* Some rows by some of a lane's places, over one group. */
typedef struct tile {
  int bits, rows, first_place, places;
} tile;

#define EACH_SUM                                                                                                       \
  UNROLLED                                                                                                             \
  for (int f = 0; f < at.places; f++)                                                                                  \
    UNROLLED                                                                                                           \
  for (int r = 0; r < at.rows; r++)

INLINE void fetch(const void *base, uintptr_t offset, uintptr_t bytes) {
  UNROLLED
  for (uintptr_t line = 0; line < bytes; line += LINE)
    __builtin_prefetch((const void *)((uintptr_t)base + offset + line)); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE void add_group(tile at, const weight_only_args *args, int64_t row, int64_t group, vf sums[][MOST_PER_LANE]) {
  const float middle = (float)((1 << at.bits) - 1) / 2;
  EACH_SUM {
    const int64_t column = (int64_t)(at.first_place + f) * LANES, number = group * (32 / at.bits) * LANES + column;
    const float *summary = args->summaries + (row + r) * args->summary_stride + 2 * group;
    const bool is_unshifted = (f + 1) * at.bits == 32 || is_looked_up(f, at.bits);
    const vf zero = args->zero_points ? v_load_as(GRAFT_BF16, args->zero_points + number) : v_all(args->zero_point);
    const vf centred =
        v_fma(sums[r][f], v_all(is_unshifted ? 1 : 1 / (float)(1ULL << f * at.bits)), v_all(-middle * summary[1]));
    const vf sum = v_fma(middle - args->offset - zero, v_all(summary[0]), centred);
    float *out = args->out + (row + r) * args->out_stride + column;
    v_store(out, v_fma(sum, v_load(args->scales + number), v_load(out)));
  }
}

/* Later places are read from further into the words, so that they need no masks of their own. */
SPECIALISED void multiply_tile(tile at, const weight_only_args *args, int64_t row, int64_t group) {
  const int64_t first = group * args->group, end = sdk_min(first + args->group, args->depth);
  const char *weights = args->weights + first * (int64_t)sizeof(vf) + at.first_place * at.bits / 8;
  const float *x[MOST_ROWS];
  vf sums[MOST_ROWS][MOST_PER_LANE];
  EACH_SUM {
    x[r] = args->x[row + r];
    sums[r][f] = v_zero();
  }
  for (int64_t k = first; k < end; k += 2, weights += 2 * sizeof(vf)) {
    if (!at.first_place)
      fetch(weights, AHEAD, 2 * sizeof(vf));
    EACH_SUM
      sums[r][f] = v_fma(v_all(x[r][k]), weights_at(weights, f, at.bits), sums[r][f]);
    EACH_SUM
      sums[r][f] = v_fma(-v_all(x[r][k + 1]), weights_at(weights + sizeof(vf), f, at.bits), sums[r][f]);
  }
  add_group(at, args, row, group, sums);
}

/* Two rows share the unpacking, which takes as long as their multiplications. With few registers, they take half of a
 * lane's places at a time. */
INLINE void multiply_group(int bits, const weight_only_args *args, int64_t group) {
  const int per_lane = 32 / bits, places = LANES < 16 ? 4 : per_lane;
  const uintptr_t columns = (uintptr_t)per_lane * LANES;
  int64_t row = 0;
  fetch(args->scales, ((uintptr_t)group + 2) * columns * sizeof(float), columns * sizeof(float));
  if (args->zero_points)
    fetch(args->zero_points, ((uintptr_t)group + 2) * columns * sizeof(uint16_t), columns * sizeof(uint16_t));
  for (; row + MOST_ROWS <= args->rows; row += MOST_ROWS) {
    multiply_tile((tile){bits, MOST_ROWS, 0, places}, args, row, group);
    if (places < per_lane)
      multiply_tile((tile){bits, MOST_ROWS, places, places}, args, row, group);
  }
  if (row < args->rows)
    multiply_tile((tile){bits, 1, 0, per_lane}, args, row, group);
}

void KERNEL(multiply_weight_only)(const weight_only_args *given) {
  const weight_only_args args = *given;
  for (int64_t group = 0; group * args.group < args.depth; group++)
    if (args.bits == 4)
      multiply_group(4, &args, group);
    else
      multiply_group(8, &args, group);
}

INLINE void expand_vectors(const expansion_args *args, int64_t column, int vectors, int64_t out_stride) {
  const weight_only_args *from = &args->from;
  const int64_t end = args->first + from->depth, width = 32 / from->bits * LANES;
  const vu mask = (vu){0} + ((1U << from->bits) - 1);
  float *out = from->out + column - args->column;
  for (int64_t k = args->first; k < end;) {
    const int64_t group = k / from->group, at = group * width + column;
    vf scales[PANEL_VECTORS], zeros[PANEL_VECTORS];
    vu shifts[PANEL_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
      scales[v] = v_load(from->scales + at + v * LANES);
      zeros[v] = from->offset + (from->zero_points ? v_load_as(GRAFT_BF16, from->zero_points + at + v * LANES)
                                                   : v_all(from->zero_point));
      shifts[v] = (vu)vi_all((int32_t)(column / LANES + v) * from->bits);
    }
    for (const int64_t group_end = sdk_min((group + 1) * from->group, end); k < group_end; k++, out += out_stride) {
      const vu word = (vu)v_load(from->weights + k * (int64_t)sizeof(vf)) ^ (k % 2 ? ~(vu){0} : (vu){0});
      fetch(from->weights, (uintptr_t)k * sizeof(vf) + AHEAD, 1);
      UNROLLED
      for (int64_t v = 0; v < vectors; v++)
        v_store(out + v * LANES, (v_to_float((vi)(word >> shifts[v] & mask)) - zeros[v]) * scales[v]);
    }
  }
}

void KERNEL(expand_weights)(const expansion_args *given) {
  const expansion_args args = *given;
  if (args.columns > PANEL - LANES)
    expand_vectors(&args, args.column, PANEL_VECTORS, PANEL);
  for (int64_t c = 0; c < args.columns && args.columns <= PANEL - LANES; c += LANES)
    expand_vectors(&args, args.column + c, 1, sdk_round_up(args.columns, LANES));
}
