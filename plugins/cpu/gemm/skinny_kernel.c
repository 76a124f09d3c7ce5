/* Products of a few rows, which read the right operand once, where it is. Packing it would cost more than they do. */
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

enum { ROWS = 4, AHEAD = 12, STREAMS = 4 };

#define EACH_SUM                                                                                                       \
  UNROLLED                                                                                                             \
  for (int64_t r = 0; r < rows; r++)                                                                                   \
    UNROLLED                                                                                                           \
  for (int64_t v = 0; v < count; v++)

INLINE void fetch(const char *base, int64_t offset) {
  __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset), 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* Neighbouring columns are neighbours in memory: `count` vectors of them. */
INLINE void along_columns(graft_dtype dtype, const skinny_args *args, int64_t row, int rows, int64_t column,
                          int count) {
  const int64_t bytes = element_bits(dtype) / 8, step = args->depth_stride * bytes;
  const char *b = args->b + column * bytes;
  vf sums[ROWS][PANEL_VECTORS];
  EACH_SUM
    sums[r][v] = v_zero();
  for (int64_t k = 0; k < args->depth; k++, b += step) {
    UNROLLED
    for (int64_t v = 0; v < count; v++)
      if (v * LANES * bytes % 64 == 0)
        fetch(b, 2 * AHEAD * step + v * LANES * bytes);
    EACH_SUM
      sums[r][v] = v_fma(v_all(args->a[row + r][k]), v_load_as(dtype, b + v * LANES * bytes), sums[r][v]);
  }
  EACH_SUM
    v_store(args->out + (row + r) * STRIP + column + v * LANES, sums[r][v]);
}

/* Each column is a run in memory: `count` dot products for each row. */
INLINE void along_depth(graft_dtype dtype, const skinny_args *args, int64_t row, int rows, int64_t column, int count) {
  const int64_t bytes = element_bits(dtype) / 8, step = args->column_stride * bytes;
  const int64_t ahead = step <= 1024 ? AHEAD * step : 1024;
  const char *b = args->b + column * step;
  vf sums[ROWS][PANEL_VECTORS];
  EACH_SUM
    sums[r][v] = v_zero();
  for (int64_t k = 0; k < args->depth; k += LANES, b += LANES * bytes) {
    UNROLLED
    for (int64_t v = 0; v < count; v++)
      fetch(b, v * step + ahead);
    EACH_SUM
      sums[r][v] = v_fma(v_load(args->a[row + r] + k), v_load_as(dtype, b + v * step), sums[r][v]);
  }
  EACH_SUM
    args->out[(row + r) * STRIP + column + v] = v_fold_lanes(IR_SUM, sums[r][v]);
}

SPECIALISED void multiply_rows(graft_dtype dtype, const skinny_args *args, int64_t row, int rows) {
  int64_t c = 0;
  if (args->column_stride == 1) {
    for (; c + (int64_t)PANEL_VECTORS * LANES <= args->columns; c += (int64_t)PANEL_VECTORS * LANES)
      along_columns(dtype, args, row, rows, c, PANEL_VECTORS);
    for (; c < args->columns; c += LANES)
      along_columns(dtype, args, row, rows, c, 1);
    return;
  }
  for (; c + PANEL_VECTORS <= args->columns; c += PANEL_VECTORS)
    along_depth(dtype, args, row, rows, c, PANEL_VECTORS);
  for (; c < args->columns; c++)
    along_depth(dtype, args, row, rows, c, 1);
}

INLINE void multiply_as(graft_dtype dtype, const skinny_args *args) {
  int64_t row = 0;
  for (; row + ROWS <= args->rows; row += ROWS)
    multiply_rows(dtype, args, row, ROWS);
  for (; row + 2 <= args->rows; row += 2)
    multiply_rows(dtype, args, row, 2);
  if (row < args->rows)
    multiply_rows(dtype, args, row, 1);
}

void KERNEL(skinny)(const skinny_args *args) {
  const skinny_args local = *args;
  if (local.dtype == GRAFT_F32)
    multiply_as(GRAFT_F32, &local);
  else if (local.dtype == GRAFT_BF16)
    multiply_as(GRAFT_BF16, &local);
  else
    multiply_as(GRAFT_F16, &local);
}

/* Adds `count` rows of the right operand, from number `k` on, and fetches the next ones. */
SPECIALISED void add_streams(graft_dtype dtype, const skinny_args *args, int64_t k, int count) {
  const int64_t bytes = element_bits(dtype) / 8, step = args->depth_stride * bytes, columns = args->columns;
  for (int64_t r = 0; r < args->rows; r++) {
    const char *b = args->b + k * step;
    float *sums = args->out + r * columns;
    vf factors[STREAMS];
    UNROLLED
    for (int i = 0; i < count; i++)
      factors[i] = v_all(args->a[r][k + i]);
    for (int64_t c = 0; c < columns; c += LANES, b += LANES * bytes) {
      vf sum = v_load(sums + c);
      UNROLLED
      for (int64_t i = 0; i < count; i++) {
        fetch(b, (i + STREAMS) * step);
        sum = v_fma(factors[i], v_load_as(dtype, b + i * step), sum);
      }
      v_store(sums + c, sum);
    }
  }
}

INLINE void stream_as(graft_dtype dtype, const skinny_args *args) {
  int64_t k = 0;
  for (; k + STREAMS <= args->depth; k += STREAMS)
    add_streams(dtype, args, k, STREAMS);
  for (; k < args->depth; k++)
    add_streams(dtype, args, k, 1);
}

void KERNEL(stream)(const skinny_args *args) {
  memset(args->out, 0, (size_t)(args->rows * args->columns) * sizeof(float));
  if (args->dtype == GRAFT_F32)
    stream_as(GRAFT_F32, args);
  else if (args->dtype == GRAFT_BF16)
    stream_as(GRAFT_BF16, args);
  else
    stream_as(GRAFT_F16, args);
}

void KERNEL(outer_product)(const float *column, int64_t rows, const float *row, float *out) {
  for (int64_t r = 0; r < rows; r++)
    for (int64_t c = 0; c < STRIP; c += LANES)
      v_store(out + r * STRIP + c, v_load(row + c) * column[r]);
}
