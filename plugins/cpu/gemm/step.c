/* A product as a step: its tasks, and the packed copy of a constant. */
#include "plugins/cpu/gemm/gemm.h"
#include "sdk/ir/dequantization.h"

static void pack_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const gemm *product = &((const gemm_step *)call->self)->product;
  int64_t batch = task / product->strips;
  gemm_pack_strip(product, thread, batch, task % product->strips, call->packed + batch * product->batch_bytes);
}

static void multiply_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const gemm_step *self = (const gemm_step *)call->self;
  const gemm *product = &self->product;
  int64_t per_batch = self->row_blocks * product->strips, within = task % per_batch, piece = task / per_batch;
  int64_t row_block = self->keeps_strip ? within % self->row_blocks : within / product->strips;
  gemm_part part = {.batch = piece / product->splits,
                    .split = piece % product->splits,
                    .first = row_block * product->task_rows,
                    .strip = self->keeps_strip ? within / self->row_blocks : within % product->strips};
  part.rows = sdk_min(product->task_rows, product->m - part.first);
  if (call->packed) {
    part.packed_batch = call->packed + part.batch * product->batch_bytes;
    part.upcoming = part.packed_batch + (part.strip + 1) % product->strips * product->strip_bytes;
  }
  if (thread->holds.operand != part.batch * self->row_blocks + row_block)
    gemm_find_rows(product, thread, part.batch, part.first, part.rows);
  thread->holds.operand = part.batch * self->row_blocks + row_block;
  if (product->partials)
    gemm_aim_at_partials(product, thread, &part);
  gemm_multiply(product, thread, &part);
}

/* A copy is kept of a constant that is just loaded, or is bytes less one zero point. Weights that are only stored
 * quantized stay that small, and are expanded a block at a time. */
static void find_constant(const builder *build, gemm_step *self, const sdk_chain *b) {
  const gemm *product = &self->product;
  sdk_scaled_load bytes = {0};
  bool is_packable = product->types.kind >= S16_PAIRS
                         ? sdk_chain_loads_bytes(b, &bytes) && bytes.scale == 1
                         : b->length == 1 && b->operand_count == 1 && sdk_bits(b->operands->desc.dtype) >= 16;
  if (!is_packable || !is_constant_input(build, b->operands) || !product->taps)
    return;
  const int64_t details[] = {
      product->types.kind, product->types.zero_point, (int64_t)bytes.zero_point, product->batch, product->taps,
      product->k};
  repacking_identify(&self->base, PACKED_PANELS, b, &product->b);
  memcpy(self->base.key.details, details, sizeof self->base.key.details);
}

/* Threads split the larger operand, so that each reads only its share of that one. */
static void cut_rows(const builder *build, gemm_step *self) {
  enum { TABLE_ENTRIES = 8192, TASKS_PER_THREAD = 4 };
  const int64_t least_rows = 4 * cpu.tile.rows;
  gemm *product = &self->product;
  self->keeps_strip = product->n * product->taps >= product->m || !(self->base.constant || self->base.panels);
  int64_t most = sdk_min(self->keeps_strip ? gemm_most_rows() : 16 * cpu.tile.rows,
                         sdk_max(TABLE_ENTRIES / sdk_max(product->taps, 1), cpu.tile.rows));
  int64_t blocks = sdk_ceil_div(product->m, most), columns = sdk_times(product->batch, product->strips);
  while (sdk_times(blocks, columns) % build->threads &&
         sdk_times(blocks, columns) < 2 * TASKS_PER_THREAD * build->threads && product->m / (blocks + 1) >= least_rows)
    blocks++;
  product->task_rows = sdk_ceil_div(product->m, blocks);
  self->row_blocks = sdk_ceil_div(product->m, product->task_rows);
}

graft_status gemm_step_keep(builder *build, const gemm_step *self, step **out_backup) {
  gemm_step unpacked = *self;
  unpacked.base.constant = NULL;
  unpacked.base.base.run = repacking_run;
  return keep_step(build, &unpacked.base.base, sizeof unpacked, self->scratch_bytes, out_backup);
}

graft_status gemm_step_start(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out, gemm_step *self) {
  GRAFT_TRY(gemm_plan(build, product, b, out));
  self->product = *product;
  self->base.panels = product->panels;
  self->base.pack = pack_task;
  self->base.pack_tasks = product->batch * product->strips;
  self->base.bytes = sdk_times(product->batch, product->batch_bytes);
  if (!product->panels)
    find_constant(build, self, b);
  return GRAFT_OK;
}

graft_status gemm_step_plan(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out, gemm_step *self) {
  *self = (gemm_step){.base.compute = multiply_task};
  GRAFT_TRY(gemm_step_start(build, product, b, out, self));
  cut_rows(build, self);
  gemm_carve(&self->product, &self->scratch_bytes);
  self->base.tasks = self->base.pack_tasks * self->row_blocks;
  return GRAFT_OK;
}

graft_status gemm_step_add(builder *build, gemm_step *self) {
  static const char *const type_names[] = {"f32", "f32*bf16", "f32*f16", "bf16", "s16", "u8*s8", "u8*s8"};
  gemm *product = &self->product;
  NAME_STEP(self->base, "%s %s %" PRId64 "x[%" PRId64 ",%" PRId64 "*%" PRId64 ",%" PRId64 "]%s",
            product->has_window ? "conv" : "matmul", type_names[product->types.kind], product->batch, product->m,
            product->taps, product->k, product->n, epilogue_label(&product->out));
  GRAFT_TRY(gemm_split(build, product, self->base.tasks));
  self->base.tasks *= product->splits;
  if (!product->partials && streaming_pays(build, product))
    GRAFT_TRY(streaming_step(build, product, &self->base.otherwise));
  GRAFT_TRY(add_repacking_step(build, &self->base, sizeof *self, self->scratch_bytes));
  return product->partials ? emit_gemm_total(build, product) : GRAFT_OK;
}
