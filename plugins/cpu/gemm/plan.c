/* The choice of instructions and of block sizes for a product. */
#include "plugins/cpu/gemm/gemm.h"
#include "sdk/ir/dequantization.h"

graft_dtype gemm_left_type(gemm_type kind) {
  if (kind >= S16_PAIRS)
    return kind < U8_S8_QUADS ? GRAFT_S16 : GRAFT_U8;
  return kind == BF16_PAIRS ? GRAFT_BF16 : GRAFT_F32;
}

/* Whether a chain is bytes less one zero point, and which that is if the bytes are taken as u8. */
static bool is_shifted_bytes(const sdk_chain *chain, int32_t *out_zero_point) {
  sdk_scaled_load bytes;
  if (!sdk_chain_loads_bytes(chain, &bytes) || bytes.scale != 1)
    return false;
  *out_zero_point = (int32_t)bytes.zero_point + (chain->operands->desc.dtype == GRAFT_S8 ? 128 : 0);
  return true;
}

/* The zero point, if a chain is u8 less one of u8 that is known only at run time. */
static const sdk_ref *varying_zero_of(const sdk_chain *chain) {
  const sdk_dequantization parts = sdk_dequantization_of(chain, &chain->code[chain->length - 1]);
  if (parts.load != chain->code || parts.scale || !parts.zero_point || parts.zero_point->opcode != SDK_LOAD)
    return NULL;
  const sdk_ref *zero = &chain->operands[parts.zero_point->args[0]];
  return chain->operands->desc.dtype == GRAFT_U8 && zero->desc.dtype == GRAFT_U8 && sdk_ref_is_uniform(zero) ? zero
                                                                                                             : NULL;
}

/* The instructions for bytes need a right operand within s8, and without dot products a constant one, whose search for
 * overflows is done once. The left one's zero point moves into a correction. */
static gemm_operands choose_integers(const builder *build, sdk_chain *a, const sdk_chain *b) {
  int32_t left_zero = 0, right_zero;
  const sdk_ref *varying = varying_zero_of(a);
  const bool has_quads = gemm_has_dots();
  const bool left_is_u8 = varying || (is_shifted_bytes(a, &left_zero) && left_zero >= 0 && left_zero <= UINT8_MAX);
  const bool right_is_s8 = is_shifted_bytes(b, &right_zero) && right_zero == 128;
  const bool is_kept = right_is_s8 && is_constant_input(build, b->operands);
  if (!left_is_u8 || !right_is_s8 || (!has_quads && !(is_kept && cpu.tile.multiply[U8_S8_NARROW])))
    return (gemm_operands){.kind = is_kept ? S16_S8_PAIRS : S16_PAIRS};
  gemm_operands types = {has_quads ? U8_S8_QUADS : U8_S8_NARROW, left_zero, a->operands->desc.dtype == GRAFT_S8,
                         varying ? varying->buffer : NULL, varying ? varying->offset : 0};
  a->length = a->operand_count = 1;
  if (types.shifts_left)
    sdk_chain_add_scalar(a, 128);
  return types;
}

static bool comes_from_integers(const sdk_chain *chain) {
  return chain->operand_count && sdk_is_integer(sdk_chain_largest(chain)->desc.dtype);
}

gemm_operands gemm_choose(const builder *build, const ir_node *anchor, int64_t rows, sdk_chain *a, const sdk_chain *b) {
  const graft_view *view = build->ir.view;
  graft_dtype dtype = b->target.desc.dtype;
  int64_t depth = a->target.desc.dims[a->target.desc.rank - 1];
  if (anchor->product.is_integer)
    return choose_integers(build, a, b);
  bool may_round = (view->math_mode == GRAFT_MATH_BF16 || view->math_mode == GRAFT_MATH_ANY) && dtype == GRAFT_F32 &&
                   (view->math_applies_to_int || !comes_from_integers(b));
  /* A few rows are quicker with weights that are read in place or unpacked in registers, and those kernels take f32. */
  bool is_kept = sdk_chain_plain(b) && is_constant_input(build, b->operands);
  /* An odd depth would need a zero after each row. */
  if (cpu.tile.multiply[BF16_PAIRS] && (rows > SKINNY_ROWS || is_kept) && depth % 2 == 0 &&
      (may_round || (dtype == GRAFT_BF16 && a->target.desc.dtype == GRAFT_BF16)))
    return (gemm_operands){.kind = BF16_PAIRS};
  /* Only a kept copy gains from staying small. Other chains need the packing to round their results. */
  if ((dtype == GRAFT_BF16 || dtype == GRAFT_F16) && (is_kept || !sdk_chain_plain(b)))
    return (gemm_operands){.kind = dtype == GRAFT_BF16 ? F32_BF16 : F32_F16};
  return (gemm_operands){.kind = F32_F32};
}

/* A block takes up to a quarter of the cache: the next one arrives meanwhile, and the rows need room too. */
static void cut_depth(gemm *self) {
  int64_t limit = self->panels ? self->k : cpu.cache_bytes / 4 / cpu.tile.strip / gemm_lane_bytes(self->types.kind);
  self->depth = sdk_ceil_div(self->k, gemm_unit(self->types.kind));
  self->block_taps = self->blocks_per_tap = self->blocks = self->splits = 1;
  if (!self->depth || !self->taps) { /* one empty block gives the zeros */
    self->depth = self->taps = 0;
    return;
  }
  self->blocks_per_tap = sdk_ceil_div(self->depth, limit);
  self->block_depth = sdk_min(sdk_round_up(sdk_ceil_div(self->depth, self->blocks_per_tap), MAX_LANES), self->depth);
  self->blocks_per_tap = sdk_ceil_div(self->depth, self->block_depth);
  self->block_taps = sdk_ceil_div(self->taps, sdk_ceil_div(self->taps, sdk_max(limit / self->depth, 1)));
  self->blocks = sdk_ceil_div(self->taps, self->block_taps) * self->blocks_per_tap;
}

static int64_t packed_bytes(const gemm *self, int64_t columns) {
  return sdk_times(sdk_times(self->taps, self->depth), gemm_unit_bytes(self, columns)) +
         self->blocks * gemm_sums_bytes(self);
}

static bool is_skinny(const gemm *self, const sdk_chain *b) {
  const sdk_ref *plain = sdk_chain_plain(b);
  int last = b->target.desc.rank - 1;
  if (!plain || self->m > SKINNY_ROWS || self->taps != 1 || self->types.kind >= BF16_PAIRS ||
      sdk_bits(plain->desc.dtype) < 16 || plain->desc.dims[last - 1] != self->k)
    return false;
  if (self->b.operands->strides[self->b.rank] == 1)
    return self->n % cpu.lanes == 0 && !b->extents.of_axis[last];
  return plain->desc.strides[last - 1] == 1 && self->k % cpu.lanes == 0 && !b->extents.of_axis[last - 1];
}

static void measure_strips(gemm *self) {
  self->split_blocks = self->blocks;
  self->strips = sdk_ceil_div(self->n, cpu.tile.strip);
  self->strip_bytes = packed_bytes(self, cpu.tile.strip);
  self->batch_bytes = sdk_round_up(sdk_times(self->n / cpu.tile.strip, self->strip_bytes) +
                                       (self->n % cpu.tile.strip ? packed_bytes(self, self->n % cpu.tile.strip) : 0),
                                   64);
}

/* The rows from the last axis with an extent on, unless that is the first of the rows' axes. */
static int64_t rows_in_a_run(const gemm *self, const graft_desc *shape) {
  int axis = shape->rank - 2;
  while (axis > self->batch_rank && !self->extents.of_axis[axis])
    axis--;
  return axis > self->batch_rank ? sdk_count(shape, axis, shape->rank - 1) : 0;
}

static void fit_signal(gemm *self, const execution *now) {
  const signal_extents *signal = &self->signal;
  if (signal->of_result)
    self->m =
        sdk_min(self->m, sdk_ceil_div(sdk_max(extent_in(now, signal->of_result) - signal->phase, 1), signal->stride));
  self->window.large[2] = extent_in(now, signal->of_image);
}

void gemm_fit(gemm *self, const execution *now) {
  const graft_desc *a = &self->a.desc;
  if (self->has_window) {
    fit_signal(self, now);
    return;
  }
  shape_fit(&self->a.desc, &self->extents, now);
  loop_fit(&self->b, now);
  loop_fit(&self->out.chain, now);
  self->batch = sdk_count(a, 0, self->batch_rank);
  self->m = sdk_count(a, self->batch_rank, a->rank - 1);
  self->n = self->out.chain.columns;
  self->run_rows = self->run_rows ? rows_in_a_run(self, a) : 0;
  if (!self->depth)
    return;
  self->depth = sdk_ceil_div(self->k, gemm_unit(self->types.kind));
  self->blocks = self->blocks_per_tap = sdk_ceil_div(self->depth, self->block_depth);
  measure_strips(self);
}

graft_status gemm_plan(builder *build, gemm *self, const sdk_chain *b, const sdk_chain *out) {
  cut_depth(self);
  measure_strips(self);
  self->run_rows = self->cuts_runs ? rows_in_a_run(self, &out->target.desc) : 0;
  if (self->has_window)
    self->image = image_map_of(&self->a, 1);
  GRAFT_TRY(chain_loop_build(build, b, b->target.desc.rank - 1, &self->b));
  self->is_skinny = is_skinny(self, b);
  return (self->has_local_result ? epilogue_build_local
                                 : epilogue_build)(build, out, self->run_rows ? self->run_rows : self->m, &self->out);
}

void gemm_carve(gemm *self, int64_t *scratch_bytes) {
  self->table_at = carve(scratch_bytes, sdk_times(sdk_max(self->taps, 1), self->task_rows), sizeof(char *));
  self->tile_at = carve(scratch_bytes, self->task_rows * cpu.tile.strip, sizeof(float));
  self->padding_at = carve(scratch_bytes, self->has_window ? self->depth : 0, 4);
  self->staging_at = carve(scratch_bytes, cpu.tile.strip * cpu.tile.strip, sizeof(float));
  self->block_at =
      carve(scratch_bytes,
            self->block_taps * self->block_depth * gemm_unit_bytes(self, cpu.tile.strip) + gemm_sums_bytes(self), 1);
  self->widened_at =
      carve(scratch_bytes, gemm_widens(self) * self->block_taps * self->block_depth * cpu.tile.strip, sizeof(float));
}
