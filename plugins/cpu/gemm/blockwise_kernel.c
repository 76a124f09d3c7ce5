/* Rows that are quantized to s8 in blocks, times weights of 4 bits, in integers.
 *
 * A lane holds a column. Its word has eight of the column's weights, unsigned: four in the low halves of its bytes, and
 * the next four in the high ones. A block's products add up within 16 bits. */
#include "plugins/cpu/gemm/blockwise_kernel.h"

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

static inline void multiply_rows(const block_columns *at, const weight_only_args *args, int64_t rows) {
  for (int64_t r = 0; r < rows; r++) {
    const int8_t *x = block_of_row(at, args, r);
    vi pairs = {0};
    UNROLLED
    for (int64_t i = 0; i < QUADS; i++)
      pairs = v_add_byte_products(pairs, at->quads[i], all_quads(x + 4 * i));
    add_block_sums(at, args, r, v_join_pairs(pairs));
  }
}

void KERNEL(multiply_blockwise)(const weight_only_args *given) {
  multiply_blocks(multiply_rows, given);
}
