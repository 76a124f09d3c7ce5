/* The post-ops of a product or a window in their general form: any types, scales and quantization, in one pass. */
#include "plugins/cpu/elementwise/epilogue_kernel.h"

/* So many rows share the loads of their scales and their bias. */
enum { ROWS = 4 };

INLINE void finish_rows(const typed_post_ops *end, post_op_types types, const sums_tile *tile, int64_t row, int rows,
                        int64_t column) {
  const tile_span at = {tile->row + row, tile->column + column, rows, 1};
  vf sums[ROWS][PANEL_VECTORS];
  EACH_IN(at) sums[r][v] = v_load(tile->sums + (row + r) * tile->stride + column);
  apply_typed_post_ops(end, types, at, sums);
  EACH_IN(at) v_store_as(types.out, typed_out(end, types.out, at, r, v), sums[r][v]);
}

SPECIALISED void finish_as(graft_dtype addend_dtype, graft_dtype out_dtype, const typed_post_ops *given,
                           const sums_tile *given_tile) {
  const typed_post_ops end = *given;
  const sums_tile tile = *given_tile;
  const post_op_types types = {end.bias_dtype, addend_dtype, out_dtype};
  for (int64_t c = 0; c < tile.columns; c += LANES) {
    int64_t row = 0;
    for (; row + ROWS <= tile.rows; row += ROWS)
      finish_rows(&end, types, &tile, row, ROWS, c);
    for (; row < tile.rows; row++)
      finish_rows(&end, types, &tile, row, 1, c);
  }
}

INLINE void choose_addend(graft_dtype out_dtype, const typed_post_ops *end, const sums_tile *tile) {
  if (!end->addend || end->addend_dtype == out_dtype)
    finish_as(out_dtype, out_dtype, end, tile);
  else
    finish_as(end->addend_dtype, out_dtype, end, tile);
}

void KERNEL(finish)(const typed_post_ops *end, const sums_tile *tile) {
  if (end->out_dtype == GRAFT_U8)
    choose_addend(GRAFT_U8, end, tile);
  else if (end->out_dtype == GRAFT_S8)
    choose_addend(GRAFT_S8, end, tile);
  else if (end->out_dtype == GRAFT_BF16)
    choose_addend(GRAFT_BF16, end, tile);
  else if (end->out_dtype == GRAFT_F16)
    choose_addend(GRAFT_F16, end, tile);
  else
    choose_addend(GRAFT_F32, end, tile);
}
