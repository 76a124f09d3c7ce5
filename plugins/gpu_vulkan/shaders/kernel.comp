/* Each family of sdk/gpu/kernels is built from this file, with FAMILY_name defined. */
#version 450
#if defined(FAMILY_halves) || defined(FAMILY_heads)
#define HALVES
#endif
#if defined(HALVES) || defined(FAMILY_bytes)
#define MATRICES
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#endif
#ifdef FAMILY_dots
#extension GL_EXT_spirv_intrinsics : require
#endif
#if defined(MATRICES) || defined(FAMILY_dots)
#define NARROW
#endif
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_include_directive : require
#ifdef EXTENDED
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#if defined(FAMILY_align) || defined(FAMILY_index) || defined(FAMILY_lines) || defined(FAMILY_recurrent)
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif

#include "sdk/gpu/enums.h"
#include "sdk/gpu/kernels/layout.h"

#include "constants.glsl"
#include "prelude.glsl"

#include "sdk/gpu/kernels/numbers.cl"
#include "sdk/gpu/kernels/functions.cl"
#include "sdk/gpu/kernels/chain.cl"
#include "sdk/gpu/kernels/runs.cl"
#include "sdk/gpu/kernels/operations.cl"

/* spirv.c replaces these bodies. */
#define STUB(type, name) \
  type name(const int batch, const int row, const int column, const int part, const type anchor) { return anchor; }
#define STUBS(number) STUB(uint, chain_##number) STUB(run, chain_run_##number)
STUBS(0) STUBS(1) STUBS(2) STUBS(3) STUBS(4)

#include "sdk/gpu/kernels/operands.cl"
#ifdef NARROW
#include "blocks.glsl"
#else
#include "sdk/gpu/kernels/tiles.cl"
#endif

#if defined(FAMILY_attention)
#include "sdk/gpu/kernels/attention.cl"
#elif defined(FAMILY_fold)
#include "sdk/gpu/kernels/fold.cl"
#elif defined(FAMILY_index)
#include "sdk/gpu/kernels/integers.cl"
#include "sdk/gpu/kernels/index.cl"
#elif defined(FAMILY_align)
#include "sdk/gpu/kernels/integers.cl"
#include "sdk/gpu/kernels/align.cl"
#elif defined(FAMILY_lines)
#include "sdk/gpu/kernels/integers.cl"
#include "sdk/gpu/kernels/lines.cl"
#elif defined(FAMILY_recurrent)
#include "sdk/gpu/kernels/integers.cl"
#include "sdk/gpu/kernels/recurrent.cl"
#elif defined(FAMILY_map)
#include "sdk/gpu/kernels/map.cl"
#elif defined(FAMILY_product)
#include "sdk/gpu/kernels/product.cl"
#elif defined(FAMILY_rows)
#include "sdk/gpu/kernels/rows.cl"
#elif defined(FAMILY_merge)
#include "sdk/gpu/kernels/merge.cl"
#elif defined(FAMILY_vectors)
#include "sdk/gpu/kernels/vectors.cl"
#elif defined(FAMILY_winograd)
#include "sdk/gpu/kernels/winograd.cl"
#elif defined(FAMILY_heads)
#include "heads.glsl"
#elif defined(NARROW)
#include "narrow.glsl"
#else
#include "sdk/gpu/kernels/window.cl"
#endif

/* A launch of many workgroups is a rectangle, whose last line may have some to spare. */
void main() {
  if (GROUP < PARAMETER(P_GROUPS))
    run_kernel();
}
