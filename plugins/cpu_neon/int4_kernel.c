/* Rows of s8 blocks times weights of 4 bits, on SDOT and SMMLA. gemm/blockwise_kernel.c has the layout. */
#include "plugins/cpu/gemm/blockwise_kernel.h"
#include "plugins/cpu_neon/kernels.h"

INLINE vi dot_row(const vi *quads, const int8_t *x) {
  vf sums[2] = {0};
  UNROLLED
  for (int i = 0; i < QUADS; i++)
    sums[i % 2] = v_dot_by_lane(U8_S8_QUADS, sums[i % 2], v_load(x + i / LANES * sizeof(vf)), i % LANES, (vf)quads[i]);
  return (vi)sums[0] + (vi)sums[1];
}

INLINE void multiply_two_rows(const vf *columns, const int8_t *upper, const int8_t *lower, vi *out) {
  vf sums[2] = {0};
  UNROLLED
  for (int i = 0; i < QUADS; i++) {
    const size_t at = (size_t)i / LANES * sizeof(vf);
    const vf rows = v_join_halves(v_load(upper + at), v_load(lower + at), i / 2 % 2);
    sums[i % 2] = v_multiply_matrices(U8_S8_QUADS, sums[i % 2], rows, columns[i]);
  }
  out[0] = (vi)v_join_halves(sums[0], sums[1], 0);
  out[1] = (vi)v_join_halves(sums[0], sums[1], 1);
}

INLINE void multiply_rows(bool has_matrices, const block_columns *at, const weight_only_args *args, int64_t rows) {
  vf columns[QUADS];
  int64_t r = 0;
  UNROLLED
  for (int i = 0; i < QUADS; i++)
    columns[i] = v_mix_halves((vf)at->quads[i & ~1], (vf)at->quads[i | 1], i % 2);
  for (; has_matrices && r + 2 <= rows; r += 2) {
    vi sums[2];
    multiply_two_rows(columns, block_of_row(at, args, r), block_of_row(at, args, r + 1), sums);
    add_block_sums(at, args, r, sums[0]);
    add_block_sums(at, args, r + 1, sums[1]);
  }
  for (; r < rows; r++)
    add_block_sums(at, args, r, dot_row(at->quads, block_of_row(at, args, r)));
}

static inline void by_dots(const block_columns *at, const weight_only_args *args, int64_t rows) {
  multiply_rows(false, at, args, rows);
}

static inline void by_matrices(const block_columns *at, const weight_only_args *args, int64_t rows) {
  multiply_rows(true, at, args, rows);
}

void KERNEL(blockwise_by_dots)(const weight_only_args *args) {
  multiply_blocks(by_dots, args);
}

void KERNEL(blockwise_by_matrices)(const weight_only_args *args) {
  multiply_blocks(by_matrices, args);
}
