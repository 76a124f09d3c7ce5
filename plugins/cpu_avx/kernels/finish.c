/* The tail of a product or a window in its general form: any types, scales and quantization, in one pass. */
#include "plugins/cpu_avx/kernels/convert.h"

SPECIALISED void finish_as(graft_dtype addend_dtype, graft_dtype out_dtype, const typed_tail *given,
                           const sums_tile *tile) {
  const typed_tail end = *given;
  const sums_tile at = *tile;
  const int64_t addend_bytes = element_bits(addend_dtype) / 8, out_bytes = element_bits(out_dtype) / 8;
  const vf divisor = v_all(end.divisor), reciprocal = v_all(1 / end.divisor);
  for (int64_t c = 0; c < at.columns; c += LANES) {
    int64_t column = at.column + c;
    vf scale = end.scales ? v_load(end.scales + column) : v_all(end.scale), bias = v_zero();
    if (end.bias)
      bias = v_load_as(end.bias_dtype, end.bias + column * (element_bits(end.bias_dtype) / 8));
    for (int64_t r = 0; r < at.rows; r++) {
      vf x = v_fma(v_load(at.sums + r * at.stride + c), scale, bias);
      if (addend_dtype != GRAFT_DTYPE_UNDEFINED) {
        vf addend = v_load_as(addend_dtype, end.addend + ((at.row + r) * end.addend_stride + column) * addend_bytes);
        x = v_fma(addend - end.addend_zero, v_all(end.addend_scale), x);
      }
      x = v_clamp(x, end.low, end.high);
      if (out_bytes == 1)
        x = v_divide_by(x, divisor, reciprocal) + end.zero_point;
      v_store_as(out_dtype, end.out + ((at.row + r) * end.out_stride + column) * out_bytes, x);
    }
  }
}

INLINE void choose_addend(graft_dtype out_dtype, const typed_tail *end, const sums_tile *tile) {
  if (!end->addend)
    finish_as(GRAFT_DTYPE_UNDEFINED, out_dtype, end, tile);
  else if (end->addend_dtype == out_dtype)
    finish_as(out_dtype, out_dtype, end, tile);
  else
    finish_as(end->addend_dtype, out_dtype, end, tile);
}

void KERNEL(finish)(const typed_tail *end, const sums_tile *tile) {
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
