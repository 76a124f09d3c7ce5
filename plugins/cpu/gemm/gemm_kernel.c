/* The GEMM micro-kernel: up to TILE_ROWS rows by one panel of sums stay in registers for a whole packed block. The
 * rows come through pointers, so convolutions need no copy of their patches. */
#include "plugins/cpu/elementwise/epilogue_kernel.h"
#include "plugins/cpu/gemm/tile_kernel.h"

enum { LINE = 64 };
_Static_assert(TILE_ROWS >= 4 && PANEL_VECTORS <= 4 && STRIP / PANEL <= MOST_PANELS,
               "the choices below cover the tile");

INLINE bool is_arranged(gemm_type kind, const gemm_args *args) {
  return HAS_MATRICES && (kind == U8_S8_QUADS || kind == BF16_PAIRS) && args->is_arranged;
}

INLINE void accumulate(gemm_type kind, int rows, int vectors, tile *at, vf sums[TILE_ROWS][PANEL_VECTORS]) {
  const gemm_args *args = at->args;
  const int64_t unit_bytes = (int64_t)vectors * LANES * gemm_lane_bytes(kind), end = args->a_offset + args->depth * 4;
  const char *b = at->b;
  uintptr_t fetch = at->fetch, fetch_step = at->fetch_step;
  for (int64_t tap = 0; tap < args->taps; tap++) {
    const char *a[TILE_ROWS];
    int64_t k = args->a_offset;
    UNROLLED
    for (int r = 0; r < rows; r++)
      a[r] = args->a[tap * args->a_tap_stride + at->row + r];
    for (; k + 4 * (ROUND - 1) < end; k += 4 * ROUND, b += ROUND * unit_bytes, fetch += fetch_step) {
      __builtin_prefetch((const void *)fetch, 0, 2); /* NOLINT(performance-no-int-to-ptr): it may pass the end */
      multiply_round(kind, rows, vectors, a, k, b, sums);
    }
    for (; ROUND > 1 && k < end; k += 4, b += unit_bytes)
      multiply_unit(kind, rows, vectors, a, k, b, sums);
  }
  at->fetch = fetch;
}

INLINE vf add_sums(gemm_type kind, vf a, vf b) {
  return kind >= S16_PAIRS ? (vf)((vu)a + (vu)b) : a + b;
}

#define AT(pointer, stride) ((pointer) + (at->row + r) * (stride) + at->column + (int64_t)v * LANES)

/* For a whole panel. */
INLINE void finish_typed(graft_dtype dtype, int rows, const tile *at, vf sums[TILE_ROWS][PANEL_VECTORS]) {
  const typed_post_ops end = *at->args->typed;
  const tile_span span = {at->row, at->column, rows, PANEL_VECTORS};
  apply_typed_post_ops(&end, (post_op_types){GRAFT_BF16, dtype, dtype}, span, sums);
  UNROLLED
  for (int r = 0; r < rows; r++)
    v_store_panel(dtype, typed_out(&end, dtype, span, r, 0), sums[r]);
}

INLINE bool is_all_of(const typed_post_ops *end, graft_dtype dtype) {
  return end->out_dtype == dtype && (!end->addend || end->addend_dtype == dtype) &&
         (end->bias_dtype == GRAFT_F32 || end->bias_dtype == GRAFT_BF16);
}

INLINE void choose_typed(gemm_type kind, int rows, int vectors, const tile *at, vf sums[TILE_ROWS][PANEL_VECTORS]) {
  const typed_post_ops *end = at->args->typed;
  const bool is_large = vectors == PANEL_VECTORS && rows > 2;
  if (is_large && kind == BF16_PAIRS && is_all_of(end, GRAFT_BF16)) {
    finish_typed(GRAFT_BF16, rows, at, sums);
  } else if (is_large && kind >= U8_S8_QUADS && is_all_of(end, GRAFT_U8)) {
    finish_typed(GRAFT_U8, rows, at, sums);
  } else if (is_large && kind >= U8_S8_QUADS && is_all_of(end, GRAFT_S8)) {
    finish_typed(GRAFT_S8, rows, at, sums);
  } else {
    float local[TILE_ROWS][PANEL];
    EACH_SUM
      v_store(&local[r][v * LANES], sums[r][v]);
    KERNEL(finish)(end, &(sums_tile){local[0], PANEL, at->row, rows, at->column, (int64_t)vectors * LANES});
  }
}

/* Only a panel's last vector can be cut short. */
INLINE void finish_tile(gemm_type kind, int rows, int vectors, const tile *at, vf sums[TILE_ROWS][PANEL_VECTORS]) {
  const gemm_args *args = at->args;
  const post_ops end = args->end;
  const int64_t last_count = args->columns - at->column - (int64_t)(vectors - 1) * LANES;
  if (kind >= U8_S8_QUADS && args->column_sums)
    EACH_SUM
      sums[r][v] = (vf)((vu)sums[r][v] - (vu)v_load(AT(args->column_sums, 0)) * (uint32_t)args->zero_point);
  if (args->partial)
    EACH_SUM
      sums[r][v] = add_sums(kind, sums[r][v], v_load(AT(args->partial, STRIP)));
  if (kind >= S16_PAIRS && args->is_last)
    EACH_SUM
      sums[r][v] = v_to_float((vi)sums[r][v]);
  if (args->typed)
    choose_typed(kind, rows, vectors, at, sums);
  else
    apply_post_ops(&end, (tile_span){at->row, at->column, rows, vectors}, last_count, sums);
}

/* What the post-ops will read or write arrives while the tile is multiplied. */
INLINE void fetch_ends(int rows, int vectors, const tile *at) {
  const post_ops *end = &at->args->end;
  const typed_post_ops *typed = at->args->typed;
  if (!typed) {
    EACH_SUM
      if (v * LANES * sizeof(float) % LINE == 0)
        __builtin_prefetch(end->addend ? AT(end->addend, end->addend_stride) : AT(end->out, end->out_stride));
    return;
  }
  const char *base = typed->addend ? typed->addend : typed->out;
  int64_t bytes = element_bits(typed->addend ? typed->addend_dtype : typed->out_dtype) / 8;
  int64_t stride = (typed->addend ? typed->addend_stride : typed->out_stride) * bytes;
  base += at->row * stride + at->column * bytes;
  for (int64_t line = 0; line < bytes * vectors * LANES; line += LINE) {
    UNROLLED
    for (int r = 0; r < rows; r++)
      __builtin_prefetch(base + r * stride + line);
  }
}

SPECIALISED void multiply_tile(gemm_type kind, int rows, int vectors, tile *shared) {
  tile local = *shared, *at = &local;
  vf sums[TILE_ROWS][PANEL_VECTORS];
  EACH_SUM
    sums[r][v] = v_zero();
  fetch_ends(rows, vectors, at);
  if (kind == U8_S8_NARROW || kind == S8_BLOCKS || is_arranged(kind, at->args)) {
    vf totals[TILE_ROWS][PANEL_VECTORS];
    if (kind == S8_BLOCKS)
      KERNEL(sum_blocks)(shared, rows, vectors, totals);
    else
      KERNEL(sum_prepared)(shared, rows, vectors, totals);
    EACH_SUM
      sums[r][v] = totals[r][v];
  } else {
    accumulate(kind, rows, vectors, at, sums);
    shared->fetch = at->fetch;
  }
  finish_tile(kind, rows, vectors, at, sums);
}

INLINE void multiply_sized(int rows, int vectors, gemm_type kind, tile *at) {
  multiply_tile(kind, rows, vectors, at);
}

/* There is code for the three greatest heights, and for 2 and 1. The last rows are spread evenly over the tiles: 49
 * make four of 6 and five of 5, not eight of 6 and a slow one of 1. */
INLINE int64_t next_height(int64_t left) {
  enum { SPREAD_ROWS = (TILE_ROWS - 1) * (TILE_ROWS - 1) };
  const int64_t rows = left > SPREAD_ROWS ? TILE_ROWS : sdk_ceil_div(left, sdk_ceil_div(left, TILE_ROWS));
  return rows >= TILE_ROWS - 2 ? rows : sdk_min(rows, 2);
}

INLINE void multiply_panel(gemm_type kind, int vectors, tile *at, int64_t first, int64_t end) {
  int64_t rows;
  for (at->row = first; at->row < end; at->row += rows) {
    rows = next_height(end - at->row);
    FOR_HEIGHT(multiply_sized, rows, vectors, kind, at);
  }
}

INLINE void multiply_rows(gemm_type kind, tile *at, int64_t first, int64_t end) {
  const gemm_args *args = at->args;
  for (at->column = 0, at->b = args->b; at->column < args->columns;
       at->column += PANEL, at->b += args->panel_depth * PANEL * gemm_lane_bytes(kind)) {
    int64_t vectors = sdk_ceil_div(args->columns - at->column, LANES);
    if (vectors >= PANEL_VECTORS)
      multiply_panel(kind, PANEL_VECTORS, at, first, end);
    else if (vectors == 1)
      multiply_panel(kind, 1, at, first, end);
    else if (vectors == 2)
      multiply_panel(kind, 2, at, first, end);
    else
      multiply_panel(kind, PANEL_VECTORS - 1, at, first, end);
  }
}

/* Rows that have to be prepared first pass all panels, one tile after another. */
INLINE void multiply_block(gemm_type kind, const gemm_args *args) {
  const int64_t units = args->taps * args->depth;
  const int64_t round = kind == U8_S8_NARROW ? GROUP_UNITS / 2 : is_arranged(kind, args) ? 2 : ROUND;
  const int64_t rounds = sdk_max(kind == S8_BLOCKS ? units * FETCHES_IN_A_BLOCK : units / round, 1);
  const int64_t steps = sdk_ceil_div(args->rows, TILE_ROWS) * sdk_ceil_div(args->columns, PANEL) * rounds;
  prepared_rows prepared;
  tile at = {.args = args, .fetch = (uintptr_t)args->next, .prepared = &prepared};
  at.fetch_step = (uintptr_t)sdk_min(sdk_ceil_div(args->next_bytes, steps), LINE);
  for (int64_t first = 0, rows = args->rows; first < args->rows; first += rows) {
    if (kind == U8_S8_NARROW || is_arranged(kind, args)) {
      at.row = first;
      KERNEL(prepare_rows)(&at, rows = next_height(args->rows - first), &prepared);
    }
    multiply_rows(kind, &at, first, first + rows);
  }
}

#define TYPE_FUNCTION(kind)                                                                                            \
  static void multiply_##kind(const gemm_args *args) {                                                                 \
    multiply_block(kind, args);                                                                                        \
  }
TYPE_FUNCTION(F32_F32)
TYPE_FUNCTION(F32_BF16)
TYPE_FUNCTION(F32_F16)
TYPE_FUNCTION(BF16_PAIRS)
TYPE_FUNCTION(S8_BLOCKS)
TYPE_FUNCTION(S16_PAIRS)
TYPE_FUNCTION(S16_S8_PAIRS)
TYPE_FUNCTION(U8_S8_QUADS)
TYPE_FUNCTION(U8_S8_NARROW)

const gemm_tile KERNEL(tile) = {TILE_ROWS,
                                PANEL,
                                STRIP,
                                {[F32_F32] = multiply_F32_F32,
                                 [F32_BF16] = multiply_F32_BF16,
                                 [F32_F16] = multiply_F32_F16,
                                 [BF16_PAIRS] = HAS_BF16_DOTS ? multiply_BF16_PAIRS : NULL,
                                 [S8_BLOCKS] = multiply_S8_BLOCKS,
                                 [S16_PAIRS] = multiply_S16_PAIRS,
                                 [S16_S8_PAIRS] = multiply_S16_S8_PAIRS,
                                 [U8_S8_QUADS] = multiply_U8_S8_QUADS,
                                 [U8_S8_NARROW] = HAS_MATRICES ? NULL : multiply_U8_S8_NARROW},
                                .byte_offset = BYTE_OFFSET};
