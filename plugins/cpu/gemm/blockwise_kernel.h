/* The loops of a blockwise product, around the instructions that multiply a block. */
#ifndef GRAFT_CPU_GEMM_BLOCKWISE_KERNEL_H
#define GRAFT_CPU_GEMM_BLOCKWISE_KERNEL_H

#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

enum { VECTORS = 8, QUADS = QUANTIZED_BLOCK / 4, LINE = 64, AHEAD = 2048 };

/* One block of a vector of columns. */
typedef struct block_columns {
  vi quads[QUADS];
  vf scale, zero;
  int64_t block, column;
} block_columns;

/* Calls add_block_sums() for each row. */
typedef void rows_fn(const block_columns *at, const weight_only_args *args, int64_t rows);

INLINE const int8_t *block_of_row(const block_columns *at, const weight_only_args *args, int64_t row) {
  return (const int8_t *)args->x[row] + at->block * QUANTIZED_BLOCK;
}

INLINE void add_block_sums(const block_columns *at, const weight_only_args *args, int64_t row, vi sums) {
  const float *summary = args->summaries + row * args->summary_stride + 2 * at->block;
  float *out = args->out + row * args->out_stride + at->column;
  const vf centred = v_fma(at->zero, v_all(-summary[1]), v_to_float(sums));
  v_store(out, v_fma(centred, at->scale * summary[0], v_load(out)));
}

INLINE void fetch_ahead(const void *base, uintptr_t offset) {
  __builtin_prefetch((const void *)((uintptr_t)base + offset)); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE void multiply_block(rows_fn *multiply, bool has_zero_points, int64_t rows, const weight_only_args *args,
                           int64_t block, int64_t group) {
  const char *weights = args->weights + block * VECTORS * QUADS / 2 * (int64_t)sizeof(vf);
  const float *scales = args->scales + group * VECTORS * LANES;
  block_columns at = {.block = block};
  for (; at.column < (int64_t)VECTORS * LANES; at.column += LANES, weights += QUADS / 2 * sizeof(vf)) {
    UNROLLED
    for (uintptr_t line = 0; line < QUADS / 2 * sizeof(vf); line += LINE)
      fetch_ahead(weights, AHEAD + line);
    fetch_ahead(scales + at.column, AHEAD / 4);
    UNROLLED
    for (int64_t i = 0; i < QUADS; i += 2) {
      const vu word = (vu)v_load(weights + i / 2 * (int64_t)sizeof(vf));
      at.quads[i] = (vi)(word & 0x0f0f0f0f);
      at.quads[i + 1] = (vi)(word >> 4 & 0x0f0f0f0f);
    }
    at.scale = v_load(scales + at.column);
    at.zero =
        args->offset + (has_zero_points ? v_load_as(GRAFT_BF16, args->zero_points + group * VECTORS * LANES + at.column)
                                        : v_all(args->zero_point));
    multiply(&at, args, rows);
  }
}

INLINE void multiply_blocks(rows_fn *multiply, const weight_only_args *given) {
  const weight_only_args args = *given;
  for (int64_t block = 0, group = 0, end = args.group; block * QUANTIZED_BLOCK < args.depth; block++) {
    if (block * QUANTIZED_BLOCK == end) {
      group++;
      end += args.group;
    }
    if (args.zero_points)
      multiply_block(multiply, true, args.rows, &args, block, group);
    else if (args.rows == 1)
      multiply_block(multiply, false, 1, &args, block, group);
    else
      multiply_block(multiply, false, args.rows, &args, block, group);
  }
}

#endif
