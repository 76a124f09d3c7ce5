/* Packing the right operand of a product. */
#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/simd/convert.h"

/* Joins the rows of one unit into a lane each, and adds up integers. */
INLINE vf join_rows(gemm_type kind, const float *rows, vu *sums) {
  if (kind == BF16_PAIRS)
    return (vf)(v_round_bf16(v_load(rows)) >> 16 | v_round_bf16(v_load(rows + STRIP)));
  if (kind < BF16_PAIRS)
    return v_load(rows);
  int bits = 8 * gemm_lane_bytes(kind) / gemm_unit(kind);
  vu joined = {0};
  UNROLLED
  for (int i = 0; i < gemm_unit(kind); i++) {
    vu whole = (vu)v_to_int(v_load(rows + (int64_t)i * STRIP));
    joined |= (whole & ((1U << bits) - 1)) << i * bits;
    *sums += whole;
  }
  return (vf)joined;
}

SPECIALISED void pack_rows(gemm_type kind, const pack_args *args) {
  const int64_t lane_bytes = gemm_lane_bytes(kind), columns = sdk_round_up(args->columns, LANES), units = args->units;
  for (int64_t c = 0; c < columns; c += LANES) {
    int64_t panel = c / PANEL * PANEL, width = sdk_min(columns - panel, PANEL);
    char *out = args->block + (panel * args->block_depth + args->first_unit * width + c - panel) * lane_bytes;
    const float *rows = args->rows + c;
    vu sums = {0};
    for (int64_t u = 0; u < units; u++, out += width * lane_bytes, rows += (int64_t)gemm_unit(kind) * STRIP) {
      vf lanes = join_rows(kind, rows, &sums);
      if (kind == S16_S8_PAIRS)
        v_narrow_16(out, (vi)lanes);
      else if (lane_bytes == 2)
        v_store_as(kind == F32_BF16 ? GRAFT_BF16 : GRAFT_F16, out, lanes);
      else
        v_store(out, lanes);
    }
    if (args->column_sums)
      v_store(args->column_sums + c, (vf)((vu)v_load(args->column_sums + c) + sums));
  }
}

void KERNEL(pack)(const pack_args *args) {
  if (args->kind == F32_F32)
    pack_rows(F32_F32, args);
  else if (args->kind == F32_BF16)
    pack_rows(F32_BF16, args);
  else if (args->kind == F32_F16)
    pack_rows(F32_F16, args);
  else if (args->kind == BF16_PAIRS)
    pack_rows(BF16_PAIRS, args);
  else if (args->kind == S8_BLOCKS)
    KERNEL(pack_blocks)(args);
  else if (args->kind == S16_PAIRS)
    pack_rows(S16_PAIRS, args);
  else if (args->kind == S16_S8_PAIRS)
    pack_rows(S16_S8_PAIRS, args);
  else
    pack_rows(U8_S8_QUADS, args);
}

void KERNEL(widen)(gemm_type kind, const char *block, int64_t count, float *out) {
  for (int64_t i = 0; i < count && kind == F32_BF16; i += LANES)
    v_store(out + i, v_load_as(GRAFT_BF16, block + 2 * i));
  for (int64_t i = 0; i < count && kind == F32_F16; i += LANES)
    v_store(out + i, v_load_as(GRAFT_F16, block + 2 * i));
  for (int64_t i = 0; i < count && kind == S16_S8_PAIRS; i += LANES)
    v_store(out + i, (vf)v_widen_s8_pairs(block + 2 * i));
}
