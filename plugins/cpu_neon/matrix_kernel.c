/* The GEMM's tiles on instructions that multiply two rows by two columns, two units deep: SMMLA and BFMMLA. Both
 * operands are arranged in pairs of units first, so that the inner loop only loads and multiplies. */
#include "plugins/cpu/gemm/tile_kernel.h"
#include "plugins/cpu_neon/kernels.h"

enum { ROW_PAIRS = TILE_ROWS / 2, COLUMN_PAIRS = 2 * PANEL_VECTORS };

/* Each two units of a panel become its columns' pairs, in the same place. A last one that is odd stays as it is. */
void KERNEL(arrange_block)(char *block, int64_t units, int64_t columns) {
  for (int64_t first = 0; first < columns; first += PANEL) {
    const int64_t vectors = sdk_ceil_div(sdk_min(columns - first, PANEL), LANES);
    char *pair = block + first * units * 4;
    for (int64_t u = 0; u + 1 < units; u += 2) {
      vf given[COLUMN_PAIRS];
      memcpy(given, pair, 2 * (size_t)vectors * sizeof(vf));
      for (int64_t c = 0; c < 2 * vectors; c++, pair += sizeof(vf))
        v_store(pair, v_mix_halves(given[c / 2], given[vectors + c / 2], (int)(c % 2)));
    }
  }
}

INLINE void put_unit(const char *const *a, int64_t k, uint32_t flip, int64_t unit, row_pair *out) {
  for (int r = 0; r < TILE_ROWS; r++) {
    uint32_t word;
    memcpy(&word, a[r] + 4 * k, sizeof word);
    out[unit / 2][r][unit % 2] = word ^ flip;
    if (unit % 2 == 0)
      out[unit / 2][r][1] = 0;
  }
}

void KERNEL(prepare_rows)(const tile *at, int64_t rows, prepared_rows *prepared) {
  row_pair *out = prepared->pairs;
  const gemm_args *args = at->args;
  const uint32_t flip = args->kind == U8_S8_QUADS ? BYTE_FLIP : 0;
  const int64_t depth = args->depth;
  for (int64_t tap = 0, unit = 0; tap < args->taps; tap++) {
    const char *a[TILE_ROWS];
    int64_t k = 0;
    tile_find_rows(at, rows, tap, a);
    if (unit % 2 && depth)
      put_unit(a, k++, flip, unit++, out);
    for (; k + LANES <= depth; k += LANES, unit += LANES) {
      UNROLLED
      for (int r = 0; r < TILE_ROWS; r += 2) {
        const vf upper = (vf)((vu)v_load(a[r] + 4 * k) ^ flip), lower = (vf)((vu)v_load(a[r + 1] + 4 * k) ^ flip);
        v_store(out[unit / 2][r], v_join_halves(upper, lower, 0));
        v_store(out[unit / 2 + 1][r], v_join_halves(upper, lower, 1));
      }
    }
    while (k < depth)
      put_unit(a, k++, flip, unit++, out);
  }
}

INLINE void multiply_pair(gemm_type kind, int pairs, int vectors, const void *rows, const char *b,
                          vf sums[ROW_PAIRS][COLUMN_PAIRS]) {
  vf left[ROW_PAIRS];
  UNROLLED
  for (int64_t p = 0; p < pairs; p++)
    left[p] = v_load((const char *)rows + p * sizeof(vf));
  UNROLLED
  for (int64_t c = 0; c < 2 * vectors; c += 2) {
    const vf columns[] = {v_load(b + c * sizeof(vf)), v_load(b + (c + 1) * sizeof(vf))};
    UNROLLED
    for (int i = 0; i < 2 * pairs; i++)
      sums[i / 2][c + i % 2] = v_multiply_matrices(kind, sums[i / 2][c + i % 2], left[i / 2], columns[i % 2]);
  }
}

/* The unit after an odd depth's last may be in the block all the same, and hold anything. */
INLINE void arrange_last(const gemm_args *args, int vectors, const char *b, vf *out) {
  const bool is_paired = args->taps * args->depth < args->panel_depth;
  for (int64_t c = 0; c < 2 * vectors; c++)
    out[c] = is_paired ? (vf)((vu64)v_load(b + c * sizeof(vf)) & UINT32_MAX)
                       : v_mix_halves(v_load(b + c / 2 * sizeof(vf)), v_zero(), (int)(c % 2));
}

INLINE void sum_tile(int rows, int vectors, gemm_type kind, tile *at, vf out[TILE_ROWS][PANEL_VECTORS]) {
  const int pairs = (rows + 1) / 2;
  const int64_t units = at->args->taps * at->args->depth;
  const row_pair *left = at->prepared->pairs, *end = left + units / 2;
  const char *b = at->b;
  uintptr_t fetch = at->fetch, step = at->fetch_step;
  vf sums[ROW_PAIRS][COLUMN_PAIRS] = {0}, last[COLUMN_PAIRS];
  for (; left < end; left++, b += 2 * (size_t)vectors * sizeof(vf), fetch += step) {
    __builtin_prefetch((const void *)fetch, 0, 2); /* NOLINT(performance-no-int-to-ptr): it may pass the end */
    multiply_pair(kind, pairs, vectors, left, b, sums);
  }
  at->fetch = fetch;
  if (units % 2) {
    arrange_last(at->args, vectors, b, last);
    multiply_pair(kind, pairs, vectors, left, (const char *)last, sums);
  }
  EACH_SUM
    out[r][v] = v_join_halves(sums[r / 2][2 * v], sums[r / 2][2 * v + 1], r % 2);
}

#define FOR_PAIRS(vectors, kind)                                                                                       \
  (rows > 4   ? sum_tile(6, vectors, kind, at, out)                                                                    \
   : rows > 2 ? sum_tile(4, vectors, kind, at, out)                                                                    \
              : sum_tile(2, vectors, kind, at, out))
#define FOR_WIDTH(kind)                                                                                                \
  (vectors == 4   ? FOR_PAIRS(4, kind)                                                                                 \
   : vectors == 3 ? FOR_PAIRS(3, kind)                                                                                 \
   : vectors == 2 ? FOR_PAIRS(2, kind)                                                                                 \
                  : FOR_PAIRS(1, kind))

void KERNEL(sum_prepared)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]) {
  if (at->args->kind == BF16_PAIRS)
    FOR_WIDTH(BF16_PAIRS);
  else
    FOR_WIDTH(U8_S8_QUADS);
}
