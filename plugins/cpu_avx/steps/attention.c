/* Attention: for a block of query rows, the scores with their chain (scale, masks, soft-capping), the softmax with its
 * chain (casts, dropout, quantization), and the product with the values. The scores never leave the thread's cache. */
#include "plugins/cpu_avx/steps/gemm.h"

typedef struct attention_step {
  step base;
  gemm scores, values;
  program weights; /* follows the softmax */
  ir_softmax mode;
  bool converts; /* `weights` does more than pass f32 on */
  int64_t row_blocks, width;
  int64_t scores_at, weights_at, keys_at, values_at; /* in a thread's scratch memory */
} attention_step;

/* With several blocks of rows, a thread packs a head's keys and values once for all of them. */
static void multiply_strips(const attention_step *self, const gemm *product, worker *thread, gemm_part part,
                            int64_t packed_at, float *result) {
  char *packed = self->row_blocks > 1 ? thread->scratch + packed_at : NULL;
  for (int64_t strip = 0; packed && thread->memo[0] != part.batch && strip < product->strips; strip++)
    gemm_pack_strip(product, thread, part.batch, strip, packed);
  part.packed_batch = packed;
  part.result_stride = self->width;
  for (part.strip = 0; part.strip < product->strips; part.strip++) {
    part.upcoming = packed ? packed + (part.strip + 1) % product->strips * product->strip_bytes : NULL;
    part.result = result ? result + part.strip * STRIP : NULL;
    gemm_multiply(product, thread, &part);
  }
}

static void attention_task(const void *context, int64_t task, worker *thread) {
  const attention_step *self = context;
  gemm_part part = {.batch = task / self->row_blocks, .first = task % self->row_blocks * self->scores.task_rows};
  part.rows = sdk_min(self->scores.task_rows, self->scores.m - part.first);
  float *scores = (float *)(thread->scratch + self->scores_at);
  gemm_find_rows(&self->scores, thread, part.batch, part.first, part.rows);
  multiply_strips(self, &self->scores, thread, part, self->keys_at, scores);

  char **table = (char **)(thread->scratch + self->values.table_at);
  region row = {.rows = 1, .columns = self->scores.n, .result_dtype = gemm_left_type(self->values.types.kind)};
  for (int64_t r = 0; r < part.rows; r++) {
    row.row = part.batch * self->scores.m + part.first + r;
    row.anchor = scores + r * self->width;
    row.result = self->converts
                     ? thread->scratch + self->weights_at + r * self->width * (sdk_bits(row.result_dtype) / 8)
                     : (char *)row.anchor;
    cpu.kernels->softmax(row.anchor, scores + r * self->width, row.columns, self->mode);
    if (self->converts)
      cpu.kernels->run(&self->weights, thread, &row);
    table[r] = row.result;
  }
  multiply_strips(self, &self->values, thread, part, self->values_at, NULL);
  thread->memo[0] = part.batch;
}

static graft_status run_attention(const step *base, execution *now) {
  const attention_step *self = (const attention_step *)base;
  run_tasks(now, self->scores.batch * self->row_blocks, attention_task, self);
  return GRAFT_OK;
}

bool attention_accepts(const ir_node *scores, const ir_node *values) {
  return sdk_elements(&scores->args[0]->desc) && sdk_elements(&scores->desc) && sdk_elements(&values->desc);
}

static void cut_rows(const builder *build, attention_step *self) {
  enum { LEAST_ROWS = 4 * TILE_ROWS, MOST_ROWS = 22 * TILE_ROWS };
  int64_t m = self->scores.m, fitting = cpu.cache_bytes / 2 / (self->width * (int64_t)sizeof(float));
  self->row_blocks = sdk_ceil_div(m, sdk_min(sdk_max(fitting, LEAST_ROWS), MOST_ROWS));
  while (self->scores.batch * self->row_blocks < build->threads && m / (self->row_blocks + 1) >= TILE_ROWS)
    self->row_blocks++;
  self->scores.task_rows = self->values.task_rows = sdk_round_up(sdk_ceil_div(m, self->row_blocks), TILE_ROWS);
  self->row_blocks = sdk_ceil_div(m, self->scores.task_rows);
}

static graft_status add_attention(builder *build, attention_step *self) {
  int64_t total = 0;
  /* An odd number of cache lines keeps the rows of a tile from falling into the same sets. */
  self->width = sdk_round_up(self->scores.n, 2 * (int64_t)MAX_LANES) + MAX_LANES;
  cut_rows(build, self);
  gemm_carve(&self->scores, &total);
  gemm_carve(&self->values, &total);
  self->scores_at = carve(&total, sdk_times(self->scores.task_rows, self->width), sizeof(float));
  self->weights_at = self->values.types.kind < BF16_PAIRS
                         ? self->scores_at
                         : carve(&total, sdk_times(self->scores.task_rows, self->width), 2);
  self->keys_at = carve(&total, self->row_blocks > 1, self->scores.batch_bytes);
  self->values_at = carve(&total, self->row_blocks > 1, self->values.batch_bytes);
  NAME_STEP(*self, "attention %" PRId64 "x[%" PRId64 ",%" PRId64 ",%" PRId64 "]", self->scores.batch, self->scores.m,
            self->scores.n, self->scores.k);
  return add_step(build, &self->base, sizeof *self, total);
}

graft_status emit_attention(builder *build, const ir_node *anchor, sdk_chain *out) {
  enum { KEYS, VALUES, QUERIES, SCORES, WEIGHTS, LEFT, CHAINS };
  sdk_chain *chains = sdk_pool_allocate(&build->ir.nodes, CHAINS, sizeof *chains);
  if (!chains)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  const ir_node *softmax = sdk_nested_chain(&build->ir, anchor->args[0], &chains[WEIGHTS]);
  const ir_node *scores = sdk_nested_chain(&build->ir, softmax->args[0], &chains[SCORES]);
  sdk_chain_of(&build->ir, scores->args[0], &chains[QUERIES]);
  sdk_chain_of(&build->ir, scores->args[1], &chains[KEYS]);
  sdk_chain_of(&build->ir, anchor->args[1], &chains[VALUES]);
  chains[LEFT].length = chains[LEFT].operand_count = 1; /* a stand-in for the weights, as if they were loaded */
  chains[LEFT].target = chains[LEFT].operands[0] = chains[WEIGHTS].target;
  attention_step self = {.base.run = run_attention, .mode = softmax->softmax};
  self.scores.types = gemm_choose(build, scores, &chains[QUERIES], &chains[KEYS]);
  self.values.types = gemm_choose(build, anchor, &chains[LEFT], &chains[VALUES]);
  sdk_chain_round(&chains[SCORES]);
  if (chains[WEIGHTS].target.desc.dtype != gemm_left_type(self.values.types.kind))
    sdk_chain_round(&chains[WEIGHTS]);
  if (chains[LEFT].length == 3) { /* from s8 to u8 */
    int last = chains[WEIGHTS].length - 1;
    chains[WEIGHTS].code[last + 1] = chains[LEFT].code[1];
    chains[WEIGHTS].code[last + 2] = (sdk_instruction){.opcode = SDK_ADD, .args = {last, last + 1}};
    chains[WEIGHTS].length += 2;
  }
  self.converts = chains[WEIGHTS].length > 1 || self.values.types.kind >= BF16_PAIRS;

  sdk_chain *folded[] = {&chains[KEYS], &chains[VALUES], &chains[QUERIES], &chains[SCORES], &chains[WEIGHTS], out};
  int batch_rank = matmul_fold_batch(folded, 6, 2), last_axis = out->target.desc.rank - 1;
  matmul_measure(&self.scores, batch_rank, &chains[QUERIES].target.desc, &chains[SCORES].target.desc);
  matmul_measure(&self.values, batch_rank, &chains[WEIGHTS].target.desc, &out->target.desc);
  flavour kind = self.scores.types.kind;
  GRAFT_TRY(chain_in_memory(build, &chains[QUERIES], gemm_left_type(kind), flavour_unit(kind), &self.scores.a));
  GRAFT_TRY(gemm_plan(build, &self.scores, &chains[KEYS], &chains[SCORES]));
  GRAFT_TRY(gemm_plan(build, &self.values, &chains[VALUES], out));
  GRAFT_TRY(program_build(build, &chains[WEIGHTS], last_axis, &self.weights));
  return add_attention(build, &self);
}
