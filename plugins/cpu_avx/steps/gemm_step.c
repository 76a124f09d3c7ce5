/* A product as a step: its tasks, and the packed copy of a constant. */
#include "plugins/cpu_avx/steps/gemm.h"

enum { KEY_WORDS = 16 + 2 * GRAFT_MAX_RANK };

typedef struct gemm_step {
  step base;
  gemm product;
  int64_t row_blocks;
  bool keeps_strip; /* neighbouring tasks share their strip, and otherwise their rows */
  const sdk_buffer *constant, *panels;
  int64_t key[KEY_WORDS]; /* all that the packed copy depends on */
} gemm_step;

typedef struct gemm_call {
  const gemm_step *self;
  const execution *now;
  char *packed;
} gemm_call;

static void pack_task(const void *context, int64_t task, worker *thread) {
  const gemm_call *call = context;
  const gemm *product = &call->self->product;
  int64_t batch = task / product->strips;
  gemm_pack_strip(product, thread, batch, task % product->strips, call->packed + batch * product->batch_bytes);
}

static graft_status pack_constant(void *context, const graft_run *run, graft_buffer target) {
  (void)run;
  gemm_call *call = context;
  call->packed = graft_buffer_pointer(target);
  run_tasks(call->now, call->self->product.batch * call->self->product.strips, pack_task, call);
  return GRAFT_OK;
}

static void multiply_task(const void *context, int64_t task, worker *thread) {
  const gemm_call *call = context;
  const gemm_step *self = call->self;
  const gemm *product = &self->product;
  int64_t per_batch = self->row_blocks * product->strips, within = task % per_batch;
  int64_t row_block = self->keeps_strip ? within % self->row_blocks : within / product->strips;
  gemm_part part = {.batch = task / per_batch,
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
  gemm_multiply(product, thread, &part);
}

static graft_status run_gemm(const step *base, execution *now) {
  const gemm_step *self = (const gemm_step *)base;
  const gemm *product = &self->product;
  gemm_call call = {self, now, self->panels ? now->buffers[self->panels->number] : NULL};
  if (self->constant) {
    graft_buffer kept;
    GRAFT_TRY(host->constant(now->run, self->constant->port, self->key, sizeof self->key,
                             (size_t)sdk_times(product->batch, product->batch_bytes), pack_constant, &call, &kept));
    call.packed = graft_buffer_pointer(kept);
  }
  run_tasks(now, product->batch * self->row_blocks * product->strips, multiply_task, &call);
  return GRAFT_OK;
}

/* A copy is kept of a constant that is just loaded, or is bytes less one zero point. Weights that are only stored
 * quantized stay that small, and are expanded a block at a time. */
static void find_constant(builder *build, gemm_step *self, const sdk_chain *b) {
  const gemm *product = &self->product;
  const sdk_buffer *buffer = b->operands->buffer;
  bool is_integer = product->types.kind >= S16_PAIRS;
  bool is_shifted = is_integer && b->length == 3 && b->code[1].opcode == SDK_SCALAR;
  if (b->operand_count != 1 || (b->length != 1 && !is_shifted) || !buffer || buffer->kind != SDK_INPUT ||
      build->ir.view->tensors[build->ir.view->inputs[buffer->port]].property != GRAFT_CONSTANT ||
      sdk_ref_has_blocks(b->operands) || (!is_integer && sdk_bits(b->operands->desc.dtype) < 16) || !product->taps)
    return;
  const int64_t facts[] = {product->types.kind,
                           product->types.zero_point,
                           is_shifted ? (int64_t)b->code[1].parameters[0] : 0,
                           product->batch,
                           product->taps,
                           product->k,
                           product->n,
                           product->b.operands->offset,
                           product->b.rank};
  int64_t *key = memcpy(self->key, facts, sizeof facts);
  for (int i = 0; i <= product->b.rank; i++) {
    key[16 + 2 * i] = product->b.dims[i];
    key[17 + 2 * i] = product->b.operands->strides[i];
  }
  self->constant = buffer;
  build->constant_bytes = sdk_times(build->constant_bytes + sdk_times(product->batch, product->batch_bytes), 1);
}

/* Threads split the larger operand, so that each reads only its share of that one. */
static void cut_rows(const builder *build, gemm_step *self) {
  enum { TABLE_ENTRIES = 8192, LEAST_ROWS = 4 * TILE_ROWS, TASKS_PER_THREAD = 4 };
  gemm *product = &self->product;
  self->keeps_strip = product->n * product->taps >= product->m || !(self->constant || self->panels);
  int64_t most = sdk_min(self->keeps_strip ? 44 * TILE_ROWS : 16 * TILE_ROWS,
                         sdk_max(TABLE_ENTRIES / sdk_max(product->taps, 1), TILE_ROWS));
  int64_t blocks = sdk_ceil_div(product->m, most), columns = sdk_times(product->batch, product->strips);
  while (sdk_times(blocks, columns) % build->threads &&
         sdk_times(blocks, columns) < 2 * TASKS_PER_THREAD * build->threads && product->m / (blocks + 1) >= LEAST_ROWS)
    blocks++;
  product->task_rows = sdk_ceil_div(product->m, blocks);
  self->row_blocks = sdk_ceil_div(product->m, product->task_rows);
}

graft_status emit_gemm(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out,
                       const sdk_buffer *panels) {
  static const char *const flavours[] = {"f32", "f32*bf16", "f32*f16", "bf16", "s16", "u8*s8"};
  GRAFT_TRY(gemm_plan(build, product, b, out));
  gemm_step self = {.base.run = run_gemm, .product = *product, .panels = panels};
  int64_t scratch_bytes = 0;
  if (!panels)
    find_constant(build, &self, b);
  cut_rows(build, &self);
  gemm_carve(&self.product, &scratch_bytes);
  NAME_STEP(self, "%s %s %" PRId64 "x[%" PRId64 ",%" PRId64 "*%" PRId64 ",%" PRId64 "]%s",
            product->has_window ? "conv" : "matmul", flavours[product->types.kind], product->batch, product->m,
            product->taps, product->k, product->n, product->out.is_tail ? "" : " + chain");
  return add_step(build, &self.base, sizeof self, scratch_bytes);
}
