/* Post-ops on a tile of sums that is in registers. Each stage passes over the whole tile, so it is tested for once. */
#ifndef GRAFT_CPU_ELEMENTWISE_EPILOGUE_KERNEL_H
#define GRAFT_CPU_ELEMENTWISE_EPILOGUE_KERNEL_H

#include "plugins/cpu/elementwise/kernels.h"
#include "plugins/cpu/simd/convert.h"

/* A tile's place within the post-ops' region. Its sizes are constants, so that the loops over it unroll. */
typedef struct tile_span {
  int64_t row, column;
  int rows, vectors;
} tile_span;

#define EACH_IN(span)                                                                                                  \
  UNROLLED                                                                                                             \
  for (int r = 0; r < (span).rows; r++)                                                                                \
    UNROLLED                                                                                                           \
  for (int v = 0; v < (span).vectors; v++)

INLINE int64_t element_at(tile_span at, int r, int v, int64_t stride) {
  return (at.row + r) * stride + at.column + (int64_t)v * LANES;
}

INLINE vf hard_gated(const cheap_activation *how, vf x) {
  return x * (v_clamp(v_fma(x, v_all(how->slope), v_all(how->shift)), 0, how->limit) * how->factor);
}

INLINE void activate(const post_ops *end, tile_span at, vf sums[][PANEL_VECTORS]) {
  if (end->clamps)
    EACH_IN(at) sums[r][v] = v_clamp(sums[r][v], end->low, end->high);
  if (end->activation.kind == HARD_GATED)
    EACH_IN(at) sums[r][v] = hard_gated(&end->activation, sums[r][v]);
  else if (end->activation.kind == LEAKY)
    EACH_IN(at) sums[r][v] = v_select(v_less(sums[r][v], v_zero()), sums[r][v] * end->activation.slope, sums[r][v]);
}

/* Also stores the results. The last vector of a row has `last_count` columns, or a whole vector if that is fewer. */
INLINE void apply_post_ops(const post_ops *end, tile_span at, int64_t last_count, vf sums[][PANEL_VECTORS]) {
#define LANE_COUNT (v == at.vectors - 1 ? last_count : LANES)
  if (end->bias)
    EACH_IN(at) sums[r][v] += v_load_up_to(end->bias + element_at(at, r, v, 0), LANE_COUNT);
  if (end->addend)
    EACH_IN(at) sums[r][v] += v_load_up_to(end->addend + element_at(at, r, v, end->addend_stride), LANE_COUNT);
  activate(end, at, sums);
  EACH_IN(at) v_store_up_to(end->out + element_at(at, r, v, end->out_stride), sums[r][v], LANE_COUNT);
#undef LANE_COUNT
}

/* The same for `count` columns of one row. */
INLINE void v_finish(const post_ops *end, int64_t row, int64_t column, int64_t count, vf sum) {
  vf sums[1][PANEL_VECTORS] = {{sum}};
  apply_post_ops(end, (tile_span){row, column, 1, 1}, count, sums);
}

/* The types of typed post-ops, as constants where the caller knows them. `bias` is for one that is not f32. */
typedef struct post_op_types {
  graft_dtype bias, addend, out;
} post_op_types;

INLINE vf requantized(const requantization *how, graft_dtype dtype, vf x) {
  if (dtype != GRAFT_U8) /* whose NaN is its lowest */
    x = v_select(v_is_nan(x), v_all(how->nan * how->step), x);
  x = v_min(v_max(x, v_all(how->low * how->step)), v_all(how->high * how->step));
  return v_rint(v_divide_by(x, v_all(how->step), v_all(1 / how->step))) * how->scale;
}

/* Leaves the results in `sums`, for the caller to convert and store. */
INLINE void apply_typed_post_ops(const typed_post_ops *end, post_op_types types, tile_span at,
                                 vf sums[][PANEL_VECTORS]) {
  UNROLLED
  for (int v = 0; v < at.vectors; v++) {
    const int64_t column = element_at(at, 0, v, 0);
    vf scale = end->scales ? v_load(end->scales + column) * end->scale : v_all(end->scale), bias = v_zero();
    if (end->bias)
      bias = end->bias_dtype == GRAFT_F32 ? v_load(end->bias + column * 4)
                                          : v_load_as(types.bias, end->bias + column * (element_bits(types.bias) / 8));
    UNROLLED
    for (int r = 0; r < at.rows; r++)
      sums[r][v] = v_fma(sums[r][v], scale, bias);
  }
  if (element_bits(types.out) == 8 && end->between.step != 0)
    EACH_IN(at) sums[r][v] = requantized(&end->between, types.out, sums[r][v]);
  if (end->addend)
    EACH_IN(at) {
      const char *addend = end->addend + element_at(at, r, v, end->addend_stride) * (element_bits(types.addend) / 8);
      sums[r][v] = v_fma(v_load_as(types.addend, addend) - end->addend_zero, v_all(end->addend_scale), sums[r][v]);
    }
  EACH_IN(at) sums[r][v] = v_clamp(sums[r][v], end->low, end->high);
  if (element_bits(types.out) != 8)
    return;
  EACH_IN(at) sums[r][v] = v_divide_by(sums[r][v], v_all(end->divisor), v_all(1 / end->divisor));
  if (end->rounds_first)
    EACH_IN(at) sums[r][v] = v_rint(sums[r][v]);
  EACH_IN(at) sums[r][v] += end->zero_point;
}

INLINE char *typed_out(const typed_post_ops *end, graft_dtype dtype, tile_span at, int r, int v) {
  return end->out + element_at(at, r, v, end->out_stride) * (element_bits(dtype) / 8);
}

#endif
