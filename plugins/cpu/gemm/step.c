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
  const int64_t run_rows = product->run_rows ? product->run_rows : product->m;
  gemm_part part = {.batch = piece / product->splits,
                    .split = piece % product->splits,
                    .first =
                        row_block / self->run_blocks * run_rows + row_block % self->run_blocks * product->task_rows,
                    .strip = self->keeps_strip ? within / self->row_blocks : within % product->strips};
  part.rows = sdk_min(product->task_rows, run_rows - part.first % run_rows);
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
      product->types.kind, gemm_sums_bytes(product), (int64_t)bytes.zero_point, product->batch, product->taps,
      product->k};
  repacking_identify(&self->base, PACKED_PANELS, b, &product->b);
  memcpy(self->base.key.details, details, sizeof self->base.key.details);
}

/* Threads split the larger operand, so that each reads only its share of that one. */
static int64_t most_task_rows(const gemm_step *self) {
  enum { TABLE_ENTRIES = 8192 };
  return sdk_min(self->keeps_strip ? gemm_most_rows() : 16 * cpu.tile.rows,
                 sdk_max(TABLE_ENTRIES / sdk_max(self->product.taps, 1), cpu.tile.rows));
}

static void cut_rows(int64_t threads, gemm_step *self) {
  enum { TASKS_PER_THREAD = 4 };
  gemm *product = &self->product;
  const int64_t least_rows = 4 * cpu.tile.rows, rows = product->run_rows ? product->run_rows : product->m;
  const int64_t runs = product->m / rows, columns = sdk_times(sdk_times(product->batch, product->strips), runs);
  self->keeps_strip = product->n * product->taps >= product->m || !(self->base.constant || self->base.panels);
  int64_t blocks = sdk_ceil_div(rows, most_task_rows(self));
  while (sdk_times(blocks, columns) % threads && sdk_times(blocks, columns) < 2 * TASKS_PER_THREAD * threads &&
         rows / (blocks + 1) >= least_rows)
    blocks++;
  product->task_rows = sdk_ceil_div(rows, blocks);
  self->run_blocks = sdk_ceil_div(rows, product->task_rows);
  self->row_blocks = runs * self->run_blocks;
  self->base.tasks = self->base.pack_tasks * self->row_blocks;
}

/* Runs that are too short for the tiles are multiplied as one, and the chain sorts the results out. */
static graft_status run_fitted(const step *base, execution *now) {
  gemm_step fitted = *(const gemm_step *)base;
  gemm *product = &fitted.product;
  gemm_fit(product, now);
  if (product->run_rows && product->run_rows < product->m && product->run_rows < 2 * cpu.tile.rows) {
    product->run_rows = 0;
    product->out.is_simple = product->out.is_typed = false;
  }
  cut_rows(now->code->thread_count, &fitted);
  return repacking_run(&fitted.base.base, now);
}

static bool skips_padding(const gemm *product) {
  return product->signal.of_image || (product->cuts_runs && product->out.chain.has_extents);
}

graft_status gemm_step_keep(builder *build, const gemm_step *self, step **out_backup) {
  gemm_step unpacked = *self;
  unpacked.base.constant = NULL;
  unpacked.base.base.run = skips_padding(&self->product) ? run_fitted : repacking_run;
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
  cut_rows(build->threads, self);
  const int64_t task_rows = self->product.task_rows;
  if (skips_padding(product)) /* a run cuts them anew */
    self->product.task_rows = sdk_min(product->m, gemm_most_rows());
  gemm_carve(&self->product, &self->scratch_bytes);
  self->product.task_rows = task_rows;
  return GRAFT_OK;
}

graft_status gemm_step_add(builder *build, gemm_step *self) {
  static const char *const type_names[] = {"f32", "f32*bf16", "f32*f16", "bf16", "s8 blocks",
                                           "s16", "s16*s8",   "u8*s8",   "u8*s8"};
  gemm *product = &self->product;
  NAME_STEP(self->base, "%s %s %" PRId64 "x[%" PRId64 ",%" PRId64 "*%" PRId64 ",%" PRId64 "]%s",
            product->has_window ? "conv" : "matmul", type_names[product->types.kind], product->batch, product->m,
            product->taps, product->k, product->n, epilogue_label(&product->out));
  if (skips_padding(product))
    self->base.base.run = run_fitted;
  else
    GRAFT_TRY(gemm_split(build, product, self->base.tasks));
  self->base.tasks *= product->splits;
  if (!product->partials && streaming_pays(build, product))
    GRAFT_TRY(streaming_step(build, product, &self->base.otherwise));
  GRAFT_TRY(add_repacking_step(build, &self->base, sizeof *self, self->scratch_bytes));
  return product->partials ? emit_gemm_total(build, product) : GRAFT_OK;
}
