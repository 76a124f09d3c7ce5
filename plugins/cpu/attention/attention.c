/* Attention: for a block of query rows, the scores with their chain (scale, masks, soft-capping), the softmax with its
 * chain (casts, dropout, quantization), and the product with the values. The scores never leave the thread's cache. */
#include "plugins/cpu/attention/attention.h"
#include "plugins/cpu/gemm/gemm.h"
#include "plugins/cpu/norm/kernels.h"

#include <math.h>

enum { MOST_ROWS = 132 };

typedef struct attention_step {
  step base;
  gemm scores, values;
  chain_loop weights; /* follows the softmax */
  ir_softmax mode;
  bool converts;    /* `weights` does more than pass f32 on */
  bool narrows;     /* all that it does is to round to bf16 */
  bool scales_late; /* the results are divided by the sums, in place of the far more weights */
  bool may_skip;
  simple_scores form;
  int64_t row_blocks, width;
  int64_t scores_at, weights_at, keys_at, values_at, sums_at; /* in a thread's scratch memory */
} attention_step;

/* With several blocks of rows, a thread packs a head's keys and values once for all of them. */
static void multiply_strips(const attention_step *self, const gemm *product, worker *thread, gemm_part part,
                            int64_t packed_at, int64_t strips, float *result, int64_t raw_columns) {
  char *packed = self->row_blocks > 1 ? thread->scratch + packed_at : NULL;
  for (int64_t strip = 0; packed && thread->holds.packed_head != part.batch && strip < product->strips; strip++)
    gemm_pack_strip(product, thread, part.batch, strip, packed);
  part.packed_batch = packed;
  part.result_stride = self->width;
  for (part.strip = 0; part.strip < strips; part.strip++) {
    part.upcoming = packed ? packed + (part.strip + 1) % strips * product->strip_bytes : NULL;
    part.result = result ? result + part.strip * cpu.tile.strip : NULL;
    part.is_raw = part.strip * cpu.tile.strip < raw_columns;
    gemm_multiply(product, thread, &part);
  }
}

/* The strips at the end in which a mask gives these rows one score. */
static repeated masked_keys(const attention_step *self, const worker *thread, const gemm_part *part) {
  repeated masked = {0};
  region strip = {.row = part->batch * self->scores.m + part->first, .rows = part->rows};
  for (strip.column = (self->scores.strips - 1) * cpu.tile.strip; self->may_skip && strip.column;
       strip.column -= cpu.tile.strip) {
    strip.columns = sdk_min(cpu.tile.strip, self->scores.n - strip.column);
    float value = masked_value(&self->scores.out.chain, thread, &strip);
    if (isnan(value) || (masked.count && value != masked.value))
      break;
    masked = (repeated){value, masked.count + strip.columns};
  }
  return masked;
}

/* Masked keys all get one weight, so they need only the sum of their values. This gives that sum from a strip of keys
 * on, and works out all of a head's at once. */
static const float *sum_values_from(const attention_step *self, worker *thread, int64_t batch, int64_t first_key) {
  const gemm *values = &self->values;
  const int64_t width = values->strips * cpu.tile.strip;
  float *sums = (float *)(thread->scratch + self->sums_at), *staging = (float *)(thread->scratch + values->staging_at);
  if (thread->holds.summed_head != batch)
    memset(sums + self->scores.strips * width, 0, (size_t)width * sizeof *sums);
  for (int64_t strip = self->scores.strips - 1; strip > 0 && thread->holds.summed_head != batch; strip--) {
    region part = {.row = batch * values->k + strip * cpu.tile.strip,
                   .rows = sdk_min(cpu.tile.strip, values->k - strip * cpu.tile.strip),
                   .result = staging,
                   .result_stride = cpu.tile.strip,
                   .result_dtype = GRAFT_F32};
    memcpy(sums + strip * width, sums + (strip + 1) * width, (size_t)width * sizeof *sums);
    for (; part.column < values->n; part.column += cpu.tile.strip) {
      part.columns = sdk_min(cpu.tile.strip, values->n - part.column);
      cpu.elementwise->run(&values->b, thread, &part);
      cpu.norm->fold_rows(staging, cpu.tile.strip, part.rows, part.columns, IR_SUM, 1,
                          sums + strip * width + part.column);
    }
  }
  thread->holds.summed_head = batch;
  return sums + first_key / cpu.tile.strip * width;
}

/* Turns a block's scores into weights, whose addresses go to the table of the second product. */
static void weigh(const attention_step *self, worker *thread, const gemm_part *part, softmax_args args,
                  float *out_further, float *out_factors) {
  const chain_loop *chain = &self->scores.out.chain;
  char **table = (char **)(thread->scratch + self->values.table_at);
  region row = {.rows = 1, .columns = args.count, .result_dtype = gemm_left_type(self->values.types.kind)};
  for (int64_t r = 0; r < part->rows; r++) {
    row.row = part->batch * self->scores.m + part->first + r;
    row.anchor = args.in = args.out = (float *)(thread->scratch + self->scores_at) + r * self->width;
    row.result = table[r] =
        self->converts ? thread->scratch + self->weights_at + r * self->width * (sdk_bits(row.result_dtype) / 8)
                       : (char *)args.out;
    if (args.raw_count && self->form.addend)
      args.addend = loop_address(chain, self->form.addend, thread, row.row, 0);
    args.narrowed = self->narrows ? row.result : NULL;
    softmax_result result = cpu.norm->softmax(&args);
    out_further[r] = result.further;
    out_factors[r] = result.factor;
    if (self->converts && !self->narrows)
      cpu.elementwise->run(&self->weights, thread, &row);
    if (row.result_dtype == GRAFT_BF16 && args.count % 2) /* they are multiplied in pairs */
      ((uint16_t *)row.result)[args.count] = 0;
  }
}

static void attention_task(const void *context, int64_t task, worker *thread) {
  const attention_step *self = context;
  const chain_loop *chain = &self->scores.out.chain, *out = &self->values.out.chain;
  gemm_part part = {
      .batch = task / self->row_blocks, .first = task % self->row_blocks * self->scores.task_rows, .is_nested = true};
  part.rows = sdk_min(self->scores.task_rows, self->scores.m - part.first);
  gemm_find_rows(&self->scores, thread, part.batch, part.first, part.rows);
  softmax_args args = {.mode = self->mode,
                       .further = masked_keys(self, thread, &part),
                       .scale = simple_factor(&self->form, chain, thread),
                       .leaves_factor = self->scales_late};
  args.count = self->scores.n - args.further.count;
  region block = {.row = part.batch * self->scores.m + part.first, .rows = part.rows, .columns = args.count};
  args.raw_count = args.scale != 0 ? simple_columns(&self->form, chain, thread, block) : 0;
  multiply_strips(self, &self->scores, thread, part, self->keys_at, sdk_ceil_div(args.count, cpu.tile.strip),
                  (float *)(thread->scratch + self->scores_at), args.raw_count);

  float masked_weights[MOST_ROWS], factors[MOST_ROWS];
  weigh(self, thread, &part, args, masked_weights, factors);
  part.depth = args.count;
  part.last_column = masked_weights;
  part.last_row = args.further.count ? sum_values_from(self, thread, part.batch, args.count) : NULL;
  multiply_strips(self, &self->values, thread, part, self->values_at, self->values.strips, NULL, 0);
  for (int64_t r = 0; r < part.rows && self->scales_late; r++)
    cpu.norm->scale_row(loop_address(out, out->target, thread, block.row + r, 0), self->values.n, factors[r]);
  thread->holds.packed_head = part.batch;
}

/* An odd number of cache lines keeps the rows of a tile from falling into the same sets. */
static int64_t row_width(int64_t keys) {
  return sdk_round_up(keys, 2 * (int64_t)MAX_LANES) + MAX_LANES;
}

static void cut_rows(attention_step *self, int64_t threads, int64_t most_rows, int64_t most_blocks) {
  const int64_t m = self->scores.m;
  self->row_blocks = sdk_ceil_div(m, most_rows);
  while (self->scores.batch * self->row_blocks < threads && self->row_blocks < most_blocks &&
         m / (self->row_blocks + 1) >= cpu.tile.rows)
    self->row_blocks++;
  self->scores.task_rows = self->values.task_rows = sdk_round_up(sdk_ceil_div(m, self->row_blocks), cpu.tile.rows);
  self->row_blocks = sdk_ceil_div(m, self->scores.task_rows);
}

/* Blocks never get more rows than the scratch memory was planned for, nor become several where there was one. */
static void fit(attention_step *self, const execution *now) {
  const int64_t most_blocks = self->row_blocks;
  gemm_fit(&self->scores, now);
  self->values.a.desc = self->scores.a.desc;
  self->values.k = self->scores.n;
  gemm_fit(&self->values, now);
  loop_fit(&self->weights, now);
  self->width = row_width(self->scores.n);
  cut_rows(self, now->code->thread_count, self->scores.task_rows, most_blocks);
}

static graft_status run_attention(const step *base, execution *now) {
  const attention_step *self = (const attention_step *)base;
  attention_step fitted;
  if (self->scores.out.chain.has_extents) {
    fitted = *self;
    fit(&fitted, now);
    self = &fitted;
  }
  run_tasks(now, self->scores.batch * self->row_blocks, attention_task, self);
  return GRAFT_OK;
}

/* Long decoding with fewer heads than threads, on keys that have to be worked out first, is left to separate steps,
 * which share a head's keys and values among them. So few rows have few scores. */
static bool is_better_split(const builder *build, const ir_node *scores) {
  enum { LEAST_KEYS = 1024, MOST_HEAD_ROWS = 64 };
  const graft_desc *shape = &scores->args[1]->desc;
  const ir_node *keys = scores->args[1];
  bool is_computed = false;
  for (; keys->arg_count && (keys->kind == IR_VIEW || keys->kind == IR_RESHAPE || keys->kind == IR_MAP);
       keys = keys->args[0])
    is_computed |= keys->kind == IR_MAP && !keys->fusion.is_stored;
  int64_t length = shape->dims[shape->rank - 1];
  int64_t heads = sdk_ceil_div(sdk_elements(&keys->desc), sdk_count(shape, shape->rank - 2, shape->rank));
  return is_computed && !build->ir.extents && heads < build->threads && length >= LEAST_KEYS &&
         sdk_elements(&scores->desc) / length <= heads * MOST_HEAD_ROWS;
}

bool attention_accepts(const void *backend, const ir_node *scores, const ir_node *softmax, const ir_node *values) {
  (void)softmax;
  return sdk_elements(&scores->args[0]->desc) && sdk_elements(&scores->desc) && sdk_elements(&values->desc) &&
         !opaque_panels(scores->args[1]) && !opaque_panels(values->args[1]) && !is_better_split(backend, scores);
}

static graft_status add_attention(builder *build, attention_step *self) {
  int64_t total = 0;
  self->width = row_width(self->scores.n);
  const int64_t fitting = cpu.cache_bytes / 2 / (self->width * (int64_t)sizeof(float));
  cut_rows(self, build->threads,
           sdk_min(sdk_max(fitting, 4 * cpu.tile.rows), MOST_ROWS / cpu.tile.rows * cpu.tile.rows), INT64_MAX);
  gemm_carve(&self->scores, &total);
  gemm_carve(&self->values, &total);
  self->scores_at = carve(&total, sdk_times(self->scores.task_rows, self->width), sizeof(float));
  self->weights_at = self->values.types.kind < BF16_PAIRS
                         ? self->scores_at
                         : carve(&total, sdk_times(self->scores.task_rows, self->width), 2);
  self->keys_at = carve(&total, self->row_blocks > 1, self->scores.batch_bytes);
  self->values_at = carve(&total, self->row_blocks > 1, self->values.batch_bytes);
  self->sums_at =
      carve(&total, sdk_times(self->may_skip * (self->scores.strips + 1), self->values.strips * cpu.tile.strip),
            sizeof(float));
  NAME_STEP(*self, "attention %" PRId64 "x[%" PRId64 ",%" PRId64 ",%" PRId64 "]", self->scores.batch, self->scores.m,
            self->scores.n, self->scores.k);
  return add_step(build, &self->base, sizeof *self, total);
}

static bool keeps_equal_values_equal(const sdk_chain *chain) {
  return chain->length == 1 || (chain->length == 2 && chain->code[1].opcode == SDK_NARROW);
}

/* All chains get the result's extents, and for the keys that of the scores' mask. */
static void share_extents(sdk_chain *chains, sdk_chain *out) {
  const int last = out->target.desc.rank - 1;
  out->extents = chains[QUERIES].extents = extents_within(out->extents, 0, last);
  chains[SCORES].extents = out->extents;
  sdk_chain_unmask(&chains[SCORES]);
  const uint8_t keys = chains[SCORES].extents.of_axis[last];
  for (int i = VALUES; keys && i <= WEIGHTS; i += WEIGHTS - VALUES)
    sdk_chain_unmask(&chains[i]);
  chains[WEIGHTS].extents = chains[SCORES].extents;
  chains[KEYS].extents = chains[VALUES].extents = extents_within(out->extents, 0, last - 1);
  chains[KEYS].extents.of_axis[last] = chains[VALUES].extents.of_axis[last - 1] = keys;
}

graft_status emit_attention(builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain *chains = sdk_arena_allocate(&build->ir.nodes, CHAINS, sizeof *chains);
  if (!chains)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  const ir_node *softmax = sdk_nested_chain(&build->ir, anchor->args[0], &chains[WEIGHTS]);
  const ir_node *scores = sdk_nested_chain(&build->ir, softmax->args[0], &chains[SCORES]);
  sdk_chain_of(&build->ir, scores->args[0], &chains[QUERIES]);
  sdk_chain_of(&build->ir, scores->args[1], &chains[KEYS]);
  sdk_chain_of(&build->ir, anchor->args[1], &chains[VALUES]);
  attention_step self = {.base.run = run_attention, .mode = softmax->rows.softmax};
  sdk_chain *folded[] = {&chains[KEYS], &chains[VALUES], &chains[QUERIES], &chains[SCORES], &chains[WEIGHTS], out};
  int batch_rank = sdk_fold_batch(folded, 6, 2), last_axis = out->target.desc.rank - 1;
  share_extents(chains, out);
  self.scores.extents = self.values.extents = out->extents;
  if (!scores->product.is_integer && !anchor->product.is_integer && decoding_suits(chains, batch_rank))
    return emit_decoding(build, chains, batch_rank, self.mode, out);
  matmul_measure(&self.scores, batch_rank, &chains[QUERIES].target.desc, &chains[SCORES].target.desc);
  matmul_measure(&self.values, batch_rank, &chains[WEIGHTS].target.desc, &out->target.desc);

  chains[LEFT].length = chains[LEFT].operand_count = 1;
  chains[LEFT].target = chains[LEFT].operands[0] = chains[WEIGHTS].target;
  self.scores.types = gemm_choose(build, scores, self.scores.m, &chains[QUERIES], &chains[KEYS]);
  self.values.types = gemm_choose(build, anchor, self.values.m, &chains[LEFT], &chains[VALUES]);
  sdk_chain_round(&chains[SCORES]);
  if (chains[WEIGHTS].target.desc.dtype != gemm_left_type(self.values.types.kind))
    sdk_chain_round(&chains[WEIGHTS]);
  if (self.values.types.shifts_left)
    sdk_chain_add_scalar(&chains[WEIGHTS], 128);
  self.may_skip = self.mode != IR_LOGARITHMIC && self.values.m > SKINNY_ROWS && !anchor->product.is_integer &&
                  keeps_equal_values_equal(&chains[WEIGHTS]);
  self.converts = chains[WEIGHTS].length > 1 || self.values.types.kind >= BF16_PAIRS;

  gemm_type kind = self.scores.types.kind;
  GRAFT_TRY(chain_in_memory(build, &chains[QUERIES], gemm_left_type(kind), gemm_unit(kind), &self.scores.a));
  GRAFT_TRY(gemm_plan(build, &self.scores, &chains[KEYS], &chains[SCORES]));
  GRAFT_TRY(gemm_plan(build, &self.values, &chains[VALUES], out));
  GRAFT_TRY(chain_loop_build(build, &chains[WEIGHTS], last_axis, &self.weights));
  if (!self.scores.is_skinny)
    self.form = simple_scores_of(&self.scores.out.chain);
  if (self.mode != IR_LOGARITHMIC) {
    self.narrows = self.values.types.kind == BF16_PAIRS && chains[WEIGHTS].length == 1;
    self.scales_late = !self.converts && self.values.out.is_simple && out->length == 1;
  }
  return add_attention(build, &self);
}
