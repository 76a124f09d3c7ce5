/* What the GEMM's micro-kernels share. */
#ifndef GRAFT_CPU_GEMM_TILE_KERNEL_H
#define GRAFT_CPU_GEMM_TILE_KERNEL_H

#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

/* What a tile's rows need first, once for all panels. On x86 that is for U8_S8_NARROW: the sizes of their first groups.
 * With instructions for matrices it is the rows in pairs of units, for a block of up to a quarter of the cache. */
enum { MOST_GROUPS = 256, MOST_ROW_PAIRS = MOST_CACHE_BYTES / 4 / STRIP / 8 + MAX_LANES };
typedef uint32_t row_pair[TILE_ROWS][2];
typedef union prepared_rows {
  group_size sizes[MOST_GROUPS];
  row_pair pairs[HAS_MATRICES ? MOST_ROW_PAIRS : 1];
} prepared_rows;

/* Subtracts BYTE_OFFSET from the bytes of a unit. */
static const uint32_t BYTE_FLIP = BYTE_OFFSET * 0x01010101U;

/* Where a tile is in the block, and the state of the fetch that runs beside the tiles. */
typedef struct tile {
  const gemm_args *args;
  const char *b;
  int64_t row, column;
  uintptr_t fetch, fetch_step;
  const prepared_rows *prepared;
} tile;

/* Short tiles repeat their last row. */
INLINE void tile_find_rows(const tile *at, int64_t rows, int64_t tap, const char **out_rows) {
  UNROLLED
  for (int r = 0; r < TILE_ROWS; r++)
    out_rows[r] = at->args->a[tap * at->args->a_tap_stride + at->row + sdk_min(r, rows - 1)] + at->args->a_offset;
}

INLINE vf left_units(gemm_type kind, vf units) {
  return kind == U8_S8_QUADS ? (vf)((vu)units ^ BYTE_FLIP) : units;
}

INLINE vf load_packed(gemm_type kind, const char *b) {
  if (kind == F32_BF16 || kind == F32_F16)
    return v_load_as(kind == F32_BF16 ? GRAFT_BF16 : GRAFT_F16, b);
  return kind == S16_S8_PAIRS ? (vf)v_widen_s8_pairs(b) : v_load(b);
}

INLINE void multiply_unit(gemm_type kind, int rows, int vectors, const char *const *a, int64_t k, const char *b,
                          vf sums[TILE_ROWS][PANEL_VECTORS]) {
  vf columns[PANEL_VECTORS];
  UNROLLED
  for (int64_t v = 0; v < vectors; v++)
    columns[v] = load_packed(kind, b + v * LANES * gemm_lane_bytes(kind));
  UNROLLED
  for (int r = 0; r < rows; r++) {
    float unit;
    memcpy(&unit, a[r] + k, sizeof unit);
    vf units = left_units(kind, v_all(unit));
    UNROLLED
    for (int v = 0; v < vectors; v++)
      sums[r][v] = kind < BF16_PAIRS ? v_fma(units, columns[v], sums[r][v])
                                     : v_dot(gemm_widened(kind), sums[r][v], units, columns[v]);
  }
}

#ifdef HAS_LANE_PRODUCTS
INLINE void multiply_lanes(gemm_type kind, int rows, int vectors, const vf *units, const char *b,
                           vf sums[TILE_ROWS][PANEL_VECTORS]) {
  UNROLLED
  for (int i = 0; i < ROUND * vectors; i++) {
    const vf packed = load_packed(kind, b + (int64_t)i * LANES * gemm_lane_bytes(kind));
    const vf columns = v_ready_for_lanes(gemm_widened(kind), packed);
    UNROLLED
    for (int r = 0; r < rows; r++)
      sums[r][i % vectors] = v_dot_by_lane(gemm_widened(kind), sums[r][i % vectors], units[r], i / vectors, columns);
  }
}
#endif

/* ROUND units. Where an instruction can take one lane for all, each row is loaded once. */
INLINE void multiply_round(gemm_type kind, int rows, int vectors, const char *const *a, int64_t k, const char *b,
                           vf sums[TILE_ROWS][PANEL_VECTORS]) {
#ifdef HAS_LANE_PRODUCTS
  vf units[TILE_ROWS];
  UNROLLED
  for (int r = 0; r < rows; r++)
    units[r] = left_units(kind, v_load(a[r] + k));
  multiply_lanes(kind, rows, vectors, units, b, sums);
#else
  const int64_t vector_bytes = (int64_t)LANES * gemm_lane_bytes(kind);
  UNROLLED
  for (int64_t i = 0; i < ROUND; i++) {
    multiply_unit(kind, rows, vectors, a, k + 4 * i, b + i * vectors * vector_bytes, sums);
    __asm__ volatile(""); /* loads that moved up across units would not fit in the registers */
  }
#endif
}

#define EACH_SUM                                                                                                       \
  UNROLLED                                                                                                             \
  for (int r = 0; r < rows; r++)                                                                                       \
    UNROLLED                                                                                                           \
  for (int v = 0; v < vectors; v++)

/* Calls function(rows, vectors, ...) with constants, for each size of tile that there is code for. */
#define FOR_HEIGHT(function, rows, ...)                                                                                \
  (rows == TILE_ROWS       ? function(TILE_ROWS, __VA_ARGS__)                                                          \
   : rows == TILE_ROWS - 1 ? function(TILE_ROWS - 1, __VA_ARGS__)                                                      \
   : rows == TILE_ROWS - 2 ? function(TILE_ROWS - 2, __VA_ARGS__)                                                      \
   : rows == 2             ? function(2, __VA_ARGS__)                                                                  \
                           : function(1, __VA_ARGS__))
#define FOR_TILE(function, rows, vectors, ...)                                                                         \
  (vectors == PANEL_VECTORS ? FOR_HEIGHT(function, rows, PANEL_VECTORS, __VA_ARGS__)                                   \
   : vectors == 1           ? FOR_HEIGHT(function, rows, 1, __VA_ARGS__)                                               \
   : vectors == 2           ? FOR_HEIGHT(function, rows, 2, __VA_ARGS__)                                               \
                            : FOR_HEIGHT(function, rows, PANEL_VECTORS - 1, __VA_ARGS__))

/* narrow_kernel.c, or else cpu_neon/matrix_kernel.c */
void KERNEL(prepare_rows)(const tile *at, int64_t rows, prepared_rows *prepared);
void KERNEL(sum_prepared)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]);

/* blocks_kernel.c */
enum { FETCHES_IN_A_BLOCK = 3 };
void KERNEL(sum_blocks)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]);

#endif
