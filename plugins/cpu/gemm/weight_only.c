/* A few rows times constant weights of 4 or 8 bits, with scales for groups of rows. The weights are reordered once, at
 * their own size, so that a task streams through its columns; the scales are applied to the sums of each group. */
#include "plugins/cpu/gemm/gemm.h"
#include "sdk/ir/dequantization.h"

#include <math.h>

enum {
  MOST_ROWS = 24,
  MOST_COLUMNS = 128,
  GROUPS_AT_ONCE = 16,
  PACKED_AT_ONCE = 2 * GROUPS_AT_ONCE,
  LONGEST_GROUP = 128
};

/* The scales or the zero points. A kept copy is [task][group][column], so that it streams like the weights. */
typedef struct parameters {
  repacking_step copy;
  chain_loop chain;
  graft_dtype dtype;
  int64_t width;
} parameters;

typedef struct weight_only_step {
  repacking_step base;
  gemm product;
  chain_loop weights;
  parameters parameters[2];
  int bits;
  float offset;         /* makes the weights unsigned */
  int64_t group, width; /* the rows that share a scale, and the columns of a task */
} weight_only_step;

typedef struct weight_only_scratch {
  float parameters[2][GROUPS_AT_ONCE * MOST_COLUMNS], sums[MOST_ROWS][MOST_COLUMNS];
  char *rows[MOST_ROWS];
} weight_only_scratch;

static region columns_of(const weight_only_step *self, int64_t task) {
  return (region){.column = task * self->width,
                  .columns = sdk_min(self->width, self->product.n - task * self->width),
                  .result_stride = self->width,
                  .result_dtype = GRAFT_F32};
}

static char *weights_at(const repacking_call *call, int64_t task, int64_t k) {
  return call->packed + (task * ((const weight_only_step *)call->self)->product.k + k) * cpu.lanes * 4;
}

static void pack_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const weight_only_step *self = (const weight_only_step *)call->self;
  region part = columns_of(self, task);
  part.result = memset(thread->scratch, 0, (size_t)PACKED_AT_ONCE * MOST_COLUMNS * sizeof(float));
  for (; part.row < self->product.k; part.row += part.rows) {
    part.rows = sdk_min(PACKED_AT_ONCE, self->product.k - part.row);
    cpu.elementwise->run(&self->weights, thread, &part);
    cpu.gemm->pack_weight_only(part.result, self->width, part.rows, self->bits, self->offset,
                               weights_at(call, task, part.row));
  }
}

static char *kept_parameters(const repacking_call *call, int64_t task, int64_t group) {
  const parameters *self = (const parameters *)call->self;
  return call->packed + (task * self->chain.rows + group) * self->width * (sdk_bits(self->dtype) / 8);
}

static void load_parameters(const parameters *self, const worker *thread, int64_t task, int64_t group, int64_t count,
                            void *out) {
  region part = {.row = group,
                 .rows = count,
                 .column = task * self->width,
                 .result = out,
                 .result_stride = self->width,
                 .result_dtype = self->dtype};
  part.columns = sdk_min(self->width, self->chain.columns - part.column);
  if (part.columns < self->width)
    memset(out, 0, (size_t)(count * self->width) * sdk_bits(self->dtype) / 8);
  cpu.elementwise->run(&self->chain, thread, &part);
}

static void pack_parameters_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const parameters *self = (const parameters *)call->self;
  load_parameters(self, thread, task, 0, self->chain.rows, kept_parameters(call, task, 0));
}

static const void *parameters_at(const repacking_call *call, const worker *thread, int64_t task, int64_t group,
                                 int64_t count, void *local) {
  if (call->packed)
    return kept_parameters(call, task, group);
  load_parameters((const parameters *)call->self, thread, task, group, count, local);
  return local;
}

/* `context` has the calls of the weights, the scales and the zero points. */
static void multiply_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *calls = context;
  const weight_only_step *self = (const weight_only_step *)calls->self;
  const gemm *product = &self->product;
  weight_only_scratch *scratch = (weight_only_scratch *)thread->scratch;
  weight_only_args args = {.bits = self->bits, .offset = self->offset, .group = self->group};
  if (thread->holds.operand < 0)
    gemm_find_rows(product, thread, 0, 0, product->m);
  thread->holds.operand = 0;
  memset(scratch->sums, 0, (size_t)product->m * sizeof *scratch->sums);
  for (int64_t k = 0; k < product->k; k += args.depth) {
    args.depth = sdk_min(GROUPS_AT_ONCE * self->group, product->k - k);
    int64_t group = k / self->group, count = sdk_ceil_div(args.depth, self->group);
    args.weights = weights_at(calls, task, k);
    args.scales = parameters_at(&calls[1], thread, task, group, count, scratch->parameters[0]);
    args.zero_points = parameters_at(&calls[2], thread, task, group, count, scratch->parameters[1]);
    for (int64_t row = 0; row < product->m; row++) {
      args.x = (const float *)scratch->rows[row] + k;
      args.out = scratch->sums[row];
      cpu.gemm->multiply_weight_only(&args);
    }
  }
  region results = columns_of(self, task);
  results.rows = product->m;
  results.anchor = scratch->sums[0];
  results.anchor_stride = MOST_COLUMNS;
  cpu.elementwise->run(&product->out.chain, thread, &results);
}

static graft_status run_weight_only(const step *base, execution *now) {
  const weight_only_step *self = (const weight_only_step *)base;
  repacking_call calls[3];
  GRAFT_TRY(repacking_fetch(&self->base, now, &calls[0]));
  if (!calls->packed)
    return self->base.otherwise->run(self->base.otherwise, now);
  for (int i = 0; i < 2; i++)
    GRAFT_TRY(repacking_fetch(&self->parameters[i].copy, now, &calls[i + 1]));
  run_tasks(now, self->base.tasks, multiply_task, calls);
  return GRAFT_OK;
}

/* The instructions of (weights - zero points) * scales, perhaps rounded. */
typedef struct grouped_weights {
  const sdk_instruction *weights, *zero_points, *scales;
  int64_t group;
} grouped_weights;

/* Narrows the group to the rows over which a parameter stays the same. */
static bool take_parameter(const sdk_chain *b, const sdk_instruction *parameter, int64_t *group) {
  int axis = b->target.desc.rank - 2;
  if (parameter->opcode != SDK_LOAD)
    return parameter->opcode == SDK_SCALAR;
  const sdk_ref *ref = &b->operands[parameter->args[0]];
  if (!ref->desc.strides[axis])
    return true;
  if (*group && *group != ref->block[axis])
    return false;
  *group = ref->block[axis];
  return true;
}

static bool take_apart(const sdk_chain *b, grouped_weights *out) {
  static const sdk_instruction no_shift = {.opcode = SDK_SCALAR};
  const sdk_instruction *last = &b->code[b->length - 1];
  if (last->opcode == SDK_NARROW && sdk_bits(last->dtype) == 16)
    last = &b->code[last->args[0]];
  sdk_dequantization parts = sdk_dequantization_of(b, last);
  *out = (grouped_weights){parts.load, parts.zero_point ? parts.zero_point : &no_shift, parts.scale, 0};
  if (!out->weights || !out->scales || !take_parameter(b, out->scales, &out->group) ||
      !take_parameter(b, out->zero_points, &out->group))
    return false;
  out->group = out->group ? out->group : LONGEST_GROUP;
  return true;
}

/* The kernel takes zero points as bf16. */
static bool fits_bf16(const sdk_chain *b, const sdk_instruction *zero_points) {
  const float value = zero_points->parameters[0];
  if (zero_points->opcode == SDK_SCALAR)
    return fabsf(value) <= 256 && floorf(value) == value;
  return sdk_bits(b->operands[zero_points->args[0]].desc.dtype) <= 8;
}

bool weight_only_pays(const builder *build, const gemm *product, const sdk_chain *b) {
  grouped_weights parts;
  if (product->batch != 1 || product->m > MOST_ROWS || product->types.kind >= BF16_PAIRS || !product->k ||
      product->k % 2 || !take_apart(b, &parts))
    return false;
  const sdk_ref *weights = &b->operands[parts.weights->args[0]];
  graft_dtype dtype = weights->desc.dtype;
  return is_constant_input(build, weights) && fits_bf16(b, parts.zero_points) && parts.group >= 8 &&
         parts.group % 2 == 0 && (dtype == GRAFT_S4 || dtype == GRAFT_U4 || dtype == GRAFT_S8 || dtype == GRAFT_U8);
}

/* One load or scalar of the chain as a loop of its own, with a row for each `group` rows. */
static graft_status isolate(builder *build, const sdk_chain *b, const sdk_instruction *part, int64_t group,
                            sdk_chain *chain, chain_loop *out) {
  int axis = b->target.desc.rank - 2;
  *chain = (sdk_chain){.length = 1, .operand_count = part->opcode == SDK_LOAD, .code = {*part}, .target = b->target};
  chain->operands[0] = b->operands[chain->operand_count ? part->args[0] : 0];
  chain->code[0].args[0] = 0;
  chain->operands[0].block[axis] = 1;
  chain->target.desc.dims[axis] = chain->operands[0].desc.dims[axis] = sdk_ceil_div(b->target.desc.dims[axis], group);
  return chain_loop_build(build, chain, axis + 1, out);
}

graft_status emit_weight_only(builder *build, const gemm_step *expanding, const sdk_chain *b) {
  const gemm *product = &expanding->product;
  step *backup;
  grouped_weights parts = {0};
  sdk_chain chain;
  if (!take_apart(b, &parts))
    return host->fail(GRAFT_BACKEND_ERROR, "these weights are not quantized");
  GRAFT_TRY(gemm_step_keep(build, expanding, &backup));
  graft_dtype dtype = b->operands[parts.weights->args[0]].desc.dtype;
  weight_only_step self = {.product = *product, .bits = (int)sdk_bits(dtype), .group = parts.group};
  self.offset = dtype == GRAFT_S4 || dtype == GRAFT_S8 ? (float)(1 << (self.bits - 1)) : 0;
  self.width = (int64_t)cpu.lanes * 32 / self.bits;
  self.product.table_at = offsetof(weight_only_scratch, rows);
  int64_t tasks = sdk_ceil_div(product->n, self.width);
  for (int i = 0; i < 2; i++) {
    parameters *each = &self.parameters[i];
    *each = (parameters){.copy = {.pack = pack_parameters_task, .pack_tasks = tasks},
                         .dtype = i ? GRAFT_BF16 : GRAFT_F32,
                         .width = self.width};
    GRAFT_TRY(isolate(build, b, i ? parts.zero_points : parts.scales, self.group, &chain, &each->chain));
    if (!chain.operand_count || !is_constant_input(build, chain.operands))
      continue;
    repacking_identify(&each->copy, PACKED_PARAMETERS, &chain, &each->chain);
    each->copy.key.details[0] = each->dtype;
    each->copy.key.details[1] = each->width;
    each->copy.bytes = tasks * each->chain.rows * each->width * (sdk_bits(each->dtype) / 8);
    build->constant_bytes += each->copy.bytes;
  }
  GRAFT_TRY(isolate(build, b, parts.weights, 1, &chain, &self.weights));
  self.base = (repacking_step){.base.run = run_weight_only,
                               .otherwise = backup,
                               .bytes = sdk_times(tasks * cpu.lanes * 4, product->k) + 64,
                               .pack = pack_task,
                               .pack_tasks = tasks,
                               .tasks = tasks};
  repacking_identify(&self.base, PACKED_WEIGHT_ONLY, &chain, &self.weights);
  NAME_STEP(self.base, "matmul f32*%s [%" PRId64 ",%" PRId64 ",%" PRId64 "]", host->dtype_name(dtype), product->m,
            product->k, product->n);
  return add_repacking_step(build, &self.base, sizeof self, sizeof(weight_only_scratch));
}
