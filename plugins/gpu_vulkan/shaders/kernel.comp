/* Each family of sdk/gpu/kernels is built from this file, with FAMILY_name defined. */
#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_include_directive : require
#ifdef EXTENDED
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#ifdef FAMILY_index
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif

#include "sdk/gpu/enums.h"
#include "sdk/gpu/kernels/layout.h"

#include "constants.glsl"
#include "prelude.glsl"

#include "sdk/gpu/kernels/numbers.cl"
#include "sdk/gpu/kernels/functions.cl"
#include "sdk/gpu/kernels/chain.cl"

/* The steps are constants, so the driver unrolls this into straight code. Spare arguments name a harmless value. */
uint run_chain(int head, int axes, int batch, int row, int column, int part, uint anchor) {
  uint values[64], result = 0u;
  [[unroll]] for (int i = 0; i < HEAD_LENGTH(head); i++) {
    int step = step_at(C_STEPS + HEAD_FIRST(head) + i);
    if (STEP_OPCODE(step) == SDK_LOAD)
      result = load(head, axes, step, batch, row, column, part);
    else if (HAS_OPCODE(SDK_KEEP) && STEP_OPCODE(step) == SDK_KEEP)
      result = keep(values[i - 6 & 63], values[i - 5 & 63], values[i - 4 & 63], values[i - 3 & 63], values[i - 2 & 63], result);
    else
      result = compute(step, anchor, values[STEP_ARGUMENT(step, 0)], values[STEP_ARGUMENT(step, 1)], values[STEP_ARGUMENT(step, 2)]);
    values[i] = result;
  }
  return result;
}
#define CHAIN(chain, batch, row, column, part, anchor) run_chain(HEAD(chain), P_AXES(chain), batch, row, column, part, anchor)

#include "sdk/gpu/kernels/operands.cl"

#if defined(FAMILY_attention)
#include "sdk/gpu/kernels/attention.cl"
#elif defined(FAMILY_fold)
#include "sdk/gpu/kernels/fold.cl"
#elif defined(FAMILY_index)
#include "sdk/gpu/kernels/integers.cl"
#include "sdk/gpu/kernels/index.cl"
#elif defined(FAMILY_map)
#include "sdk/gpu/kernels/map.cl"
#elif defined(FAMILY_product)
#include "sdk/gpu/kernels/product.cl"
#elif defined(FAMILY_rows)
#include "sdk/gpu/kernels/rows.cl"
#else
#include "sdk/gpu/kernels/window.cl"
#endif

/* A launch of many workgroups is a rectangle, whose last line may have some to spare. */
void main() {
  if (GROUP < PARAMETER(P_GROUPS))
    run_kernel();
}
