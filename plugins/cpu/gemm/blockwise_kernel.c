/* Rows that are quantized to s8 in blocks, times weights of 4 bits, in integers.
 *
 * A lane holds a column. Its word has eight of the column's weights, unsigned: four in the low halves of its bytes, and
 * the next four in the high ones. A block's products add up within 16 bits. */
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

enum { VECTORS = 8, QUADS = QUANTIZED_BLOCK / 4, LINE = 64, AHEAD = 2048 };
_Static_assert(2 * QUADS * 15 * INT8_MAX <= INT16_MAX, "a block's sums fit");

void KERNEL(pack_blockwise)(const float *rows, int64_t stride, float offset, char *out) {
  for (int64_t column = 0; column < (int64_t)VECTORS * LANES; column += LANES)
    for (int64_t first = 0; first < QUANTIZED_BLOCK; first += 8, out += sizeof(vf)) {
      vu word = {0};
      for (uint32_t k = 0; k < 8; k++)
        word |= ((vu)v_to_int(v_load(rows + (first + k) * stride + column) + offset) & 15) << (k % 4 * 8 + k / 4 * 4);
      v_store(out, (vf)word);
    }
}

void KERNEL(quantize_blocks)(const float *x, int64_t depth, int8_t *out, float *out_summaries) {
  for (int64_t first = 0; first < depth; first += QUANTIZED_BLOCK, out_summaries += 2) {
    vf largest = v_zero(), sums = v_zero();
    UNROLLED
    for (int64_t k = first; k < first + QUANTIZED_BLOCK; k += LANES)
      largest = v_largest(largest, v_abs(v_load(x + k)));
    const float size = v_fold_lanes(IR_MAXIMUM, largest);
    UNROLLED
    for (int64_t k = first; k < first + QUANTIZED_BLOCK; k += LANES) {
      const vf steps = v_rint(v_load(x + k) / (size == 0 ? 1 : size) * INT8_MAX);
      sums += steps;
      v_narrow_8(out + k, v_to_int(steps));
    }
    out_summaries[0] = size / INT8_MAX;
    out_summaries[1] = v_fold_lanes(IR_SUM, sums);
  }
}

INLINE vi all_quads(const int8_t *from) {
  int32_t quad;
  memcpy(&quad, from, sizeof quad);
  return vi_all(quad);
}

SPECIALISED void multiply_block(bool has_zero_points, bool has_one_row, const weight_only_args *args, int64_t block,
                                int64_t group) {
  const char *weights = args->weights + block * VECTORS * QUADS / 2 * (int64_t)sizeof(vf);
  const int64_t rows = has_one_row ? 1 : args->rows;
  const float *scales = args->scales + group * VECTORS * LANES;
  for (int64_t column = 0; column < (int64_t)VECTORS * LANES; column += LANES, weights += QUADS / 2 * sizeof(vf)) {
    vi quads[QUADS];
    UNROLLED
    for (uintptr_t line = 0; line < QUADS / 2 * sizeof(vf); line += LINE)
      __builtin_prefetch((const void *)((uintptr_t)weights + AHEAD + line)); /* NOLINT(performance-no-int-to-ptr) */
    __builtin_prefetch(
        (const void *)((uintptr_t)(scales + column) + AHEAD / 4)); /* NOLINT(performance-no-int-to-ptr) */
    UNROLLED
    for (int64_t i = 0; i < QUADS; i += 2) {
      const vu word = (vu)v_load(weights + i / 2 * (int64_t)sizeof(vf));
      quads[i] = (vi)(word & 0x0f0f0f0f);
      quads[i + 1] = (vi)(word >> 4 & 0x0f0f0f0f);
    }
    const vf scale = v_load(scales + column);
    const vf zero =
        args->offset + (has_zero_points ? v_load_as(GRAFT_BF16, args->zero_points + group * VECTORS * LANES + column)
                                        : v_all(args->zero_point));
    for (int64_t r = 0; r < rows; r++) {
      const int8_t *x = (const int8_t *)args->x[r] + block * QUANTIZED_BLOCK;
      const float *summary = args->summaries + r * args->summary_stride + 2 * block;
      float *out = args->out + r * args->out_stride + column;
      vi pairs = {0};
      UNROLLED
      for (int64_t i = 0; i < QUADS; i++)
        pairs = v_add_byte_products(pairs, quads[i], all_quads(x + 4 * i));
      const vf centred = v_fma(zero, v_all(-summary[1]), v_to_float(v_join_pairs(pairs)));
      v_store(out, v_fma(centred, scale * summary[0], v_load(out)));
    }
  }
}

void KERNEL(multiply_blockwise)(const weight_only_args *given) {
  const weight_only_args args = *given;
  for (int64_t block = 0, group = 0, end = args.group; block * QUANTIZED_BLOCK < args.depth; block++) {
    if (block * QUANTIZED_BLOCK == end) {
      group++;
      end += args.group;
    }
    if (args.zero_points)
      multiply_block(true, false, &args, block, group);
    else if (args.rows == 1)
      multiply_block(false, true, &args, block, group);
    else
      multiply_block(false, false, &args, block, group);
  }
}
