/* The two products of attention for a few rows, on keys and values as they lie in a cache. */
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

enum { ROWS = 3, VECTORS = 4, LINE = 64, AHEAD_BYTES = 4096, KEYS_AT_ONCE = 32 };

#define EACH_SUM                                                                                                       \
  UNROLLED                                                                                                             \
  for (int r = 0; r < rows; r++)                                                                                       \
    UNROLLED                                                                                                           \
  for (int64_t v = 0; v < count; v++)

INLINE void fetch(const char *address, int64_t offset) {
  __builtin_prefetch((const void *)((uintptr_t)address + (uintptr_t)offset)); /* NOLINT(performance-no-int-to-ptr) */
}

/* How far ahead to fetch: a whole number of vectors. */
INLINE int64_t distance_of(const dot_args *args, int64_t bytes) {
  return sdk_ceil_div(AHEAD_BYTES, args->size * bytes) * args->stride * bytes;
}

SPECIALISED void dot_tile(graft_dtype dtype, int rows, int count, const dot_args *args, int64_t row, int64_t first) {
  const int64_t bytes = element_bits(dtype) / 8, step = args->stride * bytes, ahead = distance_of(args, bytes);
  const char *keys = args->vectors + first * step;
  vf sums[ROWS][VECTORS];
  EACH_SUM
    sums[r][v] = v_zero();
  for (int64_t k = 0; k < args->size; k += LANES, keys += LANES * bytes) {
    UNROLLED
    for (int v = 0; v < count; v++) {
      const vf key = v_load_as(dtype, keys + v * step);
      if (!row && k * bytes % LINE == 0)
        fetch(keys, v * step + ahead);
      UNROLLED
      for (int r = 0; r < rows; r++)
        sums[r][v] = v_fma(v_load(args->rows[row + r] + k), key, sums[r][v]);
    }
  }
  UNROLLED
  for (int r = 0; r < rows; r++) {
    float *out = args->out + (row + r) * args->out_stride + first;
    if (count == VECTORS)
      v_store_sums(out, sums[r]);
    else
      *out = v_fold_lanes(IR_SUM, sums[r][0]);
  }
}

INLINE void dot_all_rows(graft_dtype dtype, int count, const dot_args *args, int64_t first) {
  int64_t row = 0;
  for (; row + ROWS <= args->row_count; row += ROWS)
    dot_tile(dtype, ROWS, count, args, row, first);
  if (args->row_count - row == 2)
    dot_tile(dtype, 2, count, args, row, first);
  else if (row < args->row_count)
    dot_tile(dtype, 1, count, args, row, first);
}

INLINE void dot_as(graft_dtype dtype, const dot_args *args) {
  int64_t first = 0;
  for (; first + VECTORS <= args->count; first += VECTORS)
    dot_all_rows(dtype, VECTORS, args, first);
  for (; first < args->count; first++)
    dot_all_rows(dtype, 1, args, first);
}

void KERNEL(dot_rows)(const dot_args *args) {
  const dot_args local = *args;
  if (local.dtype == GRAFT_F32)
    dot_as(GRAFT_F32, &local);
  else if (local.dtype == GRAFT_BF16)
    dot_as(GRAFT_BF16, &local);
  else
    dot_as(GRAFT_F16, &local);
}

typedef struct mix_place {
  int64_t row, column, first, end;
} mix_place;

SPECIALISED void mix_tile(graft_dtype dtype, int rows, int count, const dot_args *args, mix_place at) {
  const int64_t bytes = element_bits(dtype) / 8, step = args->stride * bytes;
  const char *values = args->vectors + at.first * step + at.column * bytes;
  float *out = args->out + at.row * args->out_stride + at.column;
  vf sums[ROWS][VECTORS];
  EACH_SUM
    sums[r][v] = v_zero();
  for (int64_t key = at.first; key < at.end; key++, values += step) {
    UNROLLED
    for (int64_t line = 0; line < count * LANES * bytes; line += LINE)
      fetch(values, KEYS_AT_ONCE * step + line);
    EACH_SUM
      sums[r][v] = v_fma(v_all(args->rows[at.row + r][key]), v_load_as(dtype, values + v * LANES * bytes), sums[r][v]);
  }
  EACH_SUM
    v_store(out + r * args->out_stride + v * LANES, sums[r][v] + v_load(out + r * args->out_stride + v * LANES));
}

INLINE void mix_all_rows(graft_dtype dtype, int count, const dot_args *args, mix_place at) {
  for (; at.row + ROWS <= args->row_count; at.row += ROWS)
    mix_tile(dtype, ROWS, count, args, at);
  if (args->row_count - at.row == 2)
    mix_tile(dtype, 2, count, args, at);
  else if (at.row < args->row_count)
    mix_tile(dtype, 1, count, args, at);
}

INLINE void mix_as(graft_dtype dtype, const dot_args *args) {
  for (int64_t first = 0; first < args->count; first += KEYS_AT_ONCE) {
    mix_place at = {0, 0, first, sdk_min(first + KEYS_AT_ONCE, args->count)};
    for (; at.column + (int64_t)VECTORS * LANES <= args->size; at.column += (int64_t)VECTORS * LANES)
      mix_all_rows(dtype, VECTORS, args, at);
    for (; at.column < args->size; at.column += LANES)
      mix_all_rows(dtype, 1, args, at);
  }
}

void KERNEL(mix_rows)(const dot_args *args) {
  const dot_args local = *args;
  for (int64_t r = 0; r < local.row_count; r++)
    memset(local.out + r * local.out_stride, 0, (size_t)local.size * sizeof(float));
  if (local.dtype == GRAFT_F32)
    mix_as(GRAFT_F32, &local);
  else if (local.dtype == GRAFT_BF16)
    mix_as(GRAFT_BF16, &local);
  else
    mix_as(GRAFT_F16, &local);
}
