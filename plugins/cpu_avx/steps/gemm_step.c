/* A product as a step: its tasks, and the packed copy of a constant. */
#include "plugins/cpu_avx/steps/gemm.h"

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
  if (thread->memo[0] != part.batch * self->row_blocks + row_block)
    gemm_find_rows(product, thread, part.batch, part.first, part.rows);
  thread->memo[0] = part.batch * self->row_blocks + row_block;
  if (product->partials)
    gemm_aim_at_partials(product, thread, &part);
  gemm_multiply(product, thread, &part);
}

/* A copy is kept of a constant that is just loaded, or is bytes less one zero point. Weights that are only stored
 * quantized stay that small, and are expanded a block at a time. */
static void find_constant(const builder *build, gemm_step *self, const sdk_chain *b) {
  const gemm *product = &self->product;
  bool is_integer = product->types.kind >= S16_PAIRS;
  bool is_shifted = is_integer && b->length == 3 && b->code[1].opcode == SDK_SCALAR;
  if (b->operand_count != 1 || (b->length != 1 && !is_shifted) || !is_constant_input(build, b->operands) ||
      (!is_integer && sdk_bits(b->operands->desc.dtype) < 16) || !product->taps)
    return;
  const int64_t details[] = {product->types.kind,
                             product->types.zero_point,
                             is_shifted ? (int64_t)b->code[1].parameters[0] : 0,
                             product->batch,
                             product->taps,
                             product->k};
  repacking_identify(&self->base, PACKED_PANELS, b, &product->b);
  memcpy(self->base.key.details, details, sizeof self->base.key.details);
}

/* Threads split the larger operand, so that each reads only its share of that one. */
static void cut_rows(const builder *build, gemm_step *self) {
  enum { TABLE_ENTRIES = 8192, LEAST_ROWS = 4 * TILE_ROWS, TASKS_PER_THREAD = 4 };
  gemm *product = &self->product;
  self->keeps_strip = product->n * product->taps >= product->m || !(self->base.constant || self->base.panels);
  int64_t most = sdk_min(self->keeps_strip ? MOST_STRIP_ROWS : 16 * TILE_ROWS,
                         sdk_max(TABLE_ENTRIES / sdk_max(product->taps, 1), TILE_ROWS));
  int64_t blocks = sdk_ceil_div(product->m, most), columns = sdk_times(product->batch, product->strips);
  while (sdk_times(blocks, columns) % build->threads &&
         sdk_times(blocks, columns) < 2 * TASKS_PER_THREAD * build->threads && product->m / (blocks + 1) >= LEAST_ROWS)
    blocks++;
  product->task_rows = sdk_ceil_div(product->m, blocks);
  self->row_blocks = sdk_ceil_div(product->m, product->task_rows);
}

/* Adds a faster step, and keeps this one, without its packed copy, for runs in which no copy is kept. */
static graft_status emit_faster(builder *build, const gemm_step *self, int64_t scratch_bytes, const sdk_chain *b,
                                const sdk_chain *out) {
  gemm_step unpacked = *self;
  step *backup;
  unpacked.base.constant = NULL;
  unpacked.base.base.run = repacking_run;
  GRAFT_TRY(keep_step(build, &unpacked.base.base, sizeof unpacked, scratch_bytes, &backup));
  if (self->product.has_window)
    return emit_winograd(build, self, b, out, backup);
  return emit_quantized(build, &self->product, b, backup);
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

graft_status emit_gemm(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out) {
  static const char *const flavours[] = {"f32", "f32*bf16", "f32*f16", "bf16", "s16", "u8*s8", "u8*s8"};
  gemm_step self = {.base.compute = multiply_task};
  int64_t scratch_bytes = 0;
  GRAFT_TRY(gemm_step_start(build, product, b, out, &self));
  cut_rows(build, &self);
  gemm_carve(&self.product, &scratch_bytes);
  self.base.tasks = self.base.pack_tasks * self.row_blocks;
  if (product->has_window ? self.base.constant && winograd_pays(product) : quantized_pays(build, product, b))
    return emit_faster(build, &self, scratch_bytes, b, out);
  NAME_STEP(self.base, "%s %s %" PRId64 "x[%" PRId64 ",%" PRId64 "*%" PRId64 ",%" PRId64 "]%s",
            product->has_window ? "conv" : "matmul", flavours[product->types.kind], product->batch, product->m,
            product->taps, product->k, product->n, epilogue_label(&product->out));
  GRAFT_TRY(gemm_split(build, &self.product, self.base.tasks));
  self.base.tasks *= self.product.splits;
  if (!self.product.partials && streaming_pays(build, product))
    GRAFT_TRY(streaming_step(build, product, &self.base.otherwise));
  GRAFT_TRY(add_repacking_step(build, &self.base, sizeof self, scratch_bytes));
  return self.product.partials ? emit_gemm_total(build, &self.product) : GRAFT_OK;
}
