/* Products in the math mode int8: which they are, and the step that rounds their rows to blocks of bytes. */
#include "plugins/cpu/gemm/gemm.h"

typedef struct blocks_step {
  step base;
  sdk_ref from, to;
  graft_extents extents;
  int64_t rows, task_rows;
} blocks_step;

/* Smaller products gain nothing, and are often no layer but a table of coordinates or of frequencies. */
bool blocks_pay(const builder *build, const gemm *product, const sdk_chain *b) {
  const graft_dtype dtype = b->operands->desc.dtype;
  return build->ir.view->full_math_mode == GRAFT_MATH_INT8 && b->length == 1 && b->operand_count == 1 &&
         (dtype == GRAFT_F32 || dtype == GRAFT_F16 || dtype == GRAFT_BF16) && is_constant_input(build, b->operands) &&
         product->k >= 2 * QUANTIZED_BLOCK && product->n >= QUANTIZED_BLOCK;
}

static char *row_of(const sdk_ref *ref, const worker *thread, int64_t row) {
  return dense_address(ref, thread->buffers, sdk_offset(&ref->desc, 0, ref->desc.rank - 1, row));
}

static void quantize_task(const void *context, int64_t task, worker *thread) {
  const blocks_step *self = context;
  for (int64_t row = task * self->task_rows; row < sdk_min((task + 1) * self->task_rows, self->rows); row++)
    cpu.gemm->quantize_row((const float *)row_of(&self->from, thread, row),
                           self->from.desc.dims[self->from.desc.rank - 1], gemm_has_dots(),
                           (byte_block *)row_of(&self->to, thread, row));
}

static graft_status run_blocks(const step *base, execution *now) {
  blocks_step fitted = *(const blocks_step *)base;
  shape_fit(&fitted.from.desc, &fitted.extents, now);
  shape_fit(&fitted.to.desc, &fitted.extents, now);
  fitted.rows = sdk_count(&fitted.to.desc, 0, fitted.to.desc.rank - 1);
  run_tasks(now, sdk_ceil_div(fitted.rows, fitted.task_rows), quantize_task, &fitted);
  return GRAFT_OK;
}

static graft_status add_blocks_step(builder *build, const gemm *product) {
  blocks_step self = {.base.run = run_blocks,
                      .from = product->a,
                      .extents = product->extents,
                      .task_rows = sdk_ceil_div(TASK_ELEMENTS / 4, product->k)};
  graft_desc blocks = product->a.desc;
  blocks.dtype = GRAFT_U8;
  blocks.dims[blocks.rank - 1] = sdk_ceil_div(product->k, QUANTIZED_BLOCK) * (int64_t)sizeof(byte_block);
  sdk_make_dense(&blocks);
  GRAFT_TRY(sdk_temporary(&build->ir, &blocks, &self.to));
  NAME_STEP(self, "s8 blocks %" PRId64 "x%" PRId64, product->batch * product->m, product->k);
  step **place = build->link;
  GRAFT_TRY(add_step(build, &self.base, sizeof self, 0));
  build->latest_blocks = (const blocks_step *)*place;
  return GRAFT_OK;
}

/* Products of the same rows, as those for queries, keys and values, share one step. */
graft_status emit_blocks(builder *build, gemm *product) {
  const blocks_step *latest = build->latest_blocks;
  if (!latest || !sdk_ref_same(&latest->from, &product->a) ||
      memcmp(&latest->extents, &product->extents, sizeof latest->extents) != 0)
    GRAFT_TRY(add_blocks_step(build, product));
  product->types = (gemm_operands){.kind = S8_BLOCKS};
  product->a = build->latest_blocks->to;
  sdk_touch(&build->ir, product->a.buffer);
  return GRAFT_OK;
}
