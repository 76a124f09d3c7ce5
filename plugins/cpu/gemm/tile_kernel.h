/* What the GEMM's micro-kernels share. */
#ifndef GRAFT_CPU_GEMM_TILE_KERNEL_H
#define GRAFT_CPU_GEMM_TILE_KERNEL_H

#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

/* Where a tile is in the block, and the state of the fetch that runs beside the tiles. */
typedef struct tile {
  const gemm_args *args;
  const char *b;
  int64_t row, column;
  uintptr_t fetch, fetch_step;
  const group_size *sizes; /* for U8_S8_NARROW, of its rows' first MOST_GROUPS groups */
} tile;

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
    vf units = v_all(unit);
    UNROLLED
    for (int v = 0; v < vectors; v++)
      sums[r][v] = kind < BF16_PAIRS ? v_fma(units, columns[v], sums[r][v])
                                     : v_dot(gemm_widened(kind), sums[r][v], units, columns[v]);
  }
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

/* narrow_kernel.c */
enum { MOST_GROUPS = 256 };
void KERNEL(measure_groups)(const tile *at, int64_t rows, group_size *out_sizes);
void KERNEL(sum_narrowly)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]);

/* blocks_kernel.c */
enum { FETCHES_IN_A_BLOCK = 3 };
void KERNEL(sum_blocks)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]);

#endif
