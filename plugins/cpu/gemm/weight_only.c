/* The tasks of a product with quantized weights. */
#include "plugins/cpu/gemm/weight_only.h"

enum { MOST_COLUMNS = 128, GROUPS_AT_ONCE = 16, PACKED_AT_ONCE = QUANTIZED_BLOCK };

typedef struct weight_only_scratch {
  float parameters[2][GROUPS_AT_ONCE * MOST_COLUMNS], sums[WEIGHT_ONLY_ROWS * MOST_COLUMNS];
  const char *rows[WEIGHT_ONLY_ROWS];
} weight_only_scratch;
_Static_assert(sizeof(weight_only_scratch) >= sizeof(float[PACKED_AT_ONCE][MOST_COLUMNS]), "packing uses it too");

typedef struct weight_only_call {
  const weight_only_step *self;
  const gemm *product; /* fitted to the run */
  repacking_call weights, parameters[2];
  int64_t task_rows;
} weight_only_call;

typedef struct merged_call {
  weight_only_call calls[MOST_MERGED];
  int count;
  int64_t tasks; /* for a block of rows */
} merged_call;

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
    if (self->is_blockwise)
      cpu.gemm->pack_blockwise(part.result, self->width, self->offset, weights_at(call, task, part.row));
    else
      cpu.gemm->pack_weight_only(part.result, self->width, part.rows, self->bits, self->offset,
                                 weights_at(call, task, part.row));
  }
}

static char *kept_parameters(const repacking_call *call, int64_t task, int64_t group) {
  const group_parameters *self = (const group_parameters *)call->self;
  return call->packed + (task * self->chain.rows + group) * self->width * (sdk_bits(self->dtype) / 8);
}

static void load_parameters(const group_parameters *self, const worker *thread, int64_t task, int64_t group,
                            int64_t count, void *out) {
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
  const group_parameters *self = (const group_parameters *)call->self;
  load_parameters(self, thread, task, 0, self->chain.rows, kept_parameters(call, task, 0));
}

static const void *parameters_at(const repacking_call *call, const worker *thread, int64_t task, int64_t group,
                                 int64_t count, void *local) {
  if (call->packed)
    return kept_parameters(call, task, group);
  load_parameters((const group_parameters *)call->self, thread, task, group, count, local);
  return local;
}

/* What all of a thread's tasks on these rows need of them. */
static void prepare_rows(const weight_only_call *call, worker *thread, int64_t first, int64_t count) {
  const weight_only_step *self = call->self;
  weight_only_scratch *scratch = (weight_only_scratch *)thread->scratch;
  const int64_t depth = call->product->k;
  gemm_find_rows(call->product, thread, 0, first, count);
  for (int64_t r = 0; r < count; r++) {
    float *summaries = (float *)(thread->scratch + self->summaries_at) + r * self->summary_stride;
    char *bytes = thread->scratch + self->bytes_at + r * depth;
    if (self->is_blockwise)
      cpu.gemm->quantize_blocks((const float *)scratch->rows[r], depth, (int8_t *)bytes, summaries);
    else
      cpu.gemm->summarise((const float *)scratch->rows[r], depth, self->group, summaries);
    scratch->rows[r] = self->is_blockwise ? bytes : scratch->rows[r];
  }
  thread->holds.operand = first;
}

static float only_zero_point(const chain_loop *chain, const worker *thread) {
  const operand_map *map = chain->operands;
  return chain->operand_count ? (float)sdk_load(map->dtype, thread->buffers[map->buffer], map->offset)
                              : chain->code->instruction.parameters[0];
}

static bool has_copies(const weight_only_call *call) {
  return call->parameters[0].packed && (call->self->has_one_zero_point || call->parameters[1].packed);
}

static void multiply_columns(const weight_only_call *call, int64_t first, int64_t task, worker *thread) {
  const weight_only_step *self = call->self;
  const gemm *product = call->product;
  weight_only_scratch *scratch = (weight_only_scratch *)thread->scratch;
  const void *rows[WEIGHT_ONLY_ROWS];
  weight_only_args args = {.x = rows,
                           .rows = sdk_min(call->task_rows, product->m - first),
                           .summary_stride = self->summary_stride,
                           .zero_point =
                               self->has_one_zero_point ? only_zero_point(&self->parameters[1].chain, thread) : 0,
                           .bits = self->bits,
                           .offset = self->offset,
                           .group = self->group,
                           .out = scratch->sums,
                           .out_stride = self->width};
  if (thread->holds.operand != first)
    prepare_rows(call, thread, first, args.rows);
  memset(scratch->sums, 0, (size_t)(args.rows * self->width) * sizeof(float));
  for (int64_t k = 0; k < product->k; k += args.depth) {
    args.depth = has_copies(call) ? product->k : sdk_min(GROUPS_AT_ONCE * self->group, product->k - k);
    const int64_t group = k / self->group, count = sdk_ceil_div(args.depth, self->group);
    for (int64_t r = 0; r < args.rows; r++)
      rows[r] = scratch->rows[r] + k * (self->is_blockwise ? 1 : (int64_t)sizeof(float));
    args.summaries =
        (float *)(thread->scratch + self->summaries_at) + 2 * (self->is_blockwise ? k / QUANTIZED_BLOCK : group);
    args.weights = weights_at(&call->weights, task, k);
    args.scales = parameters_at(&call->parameters[0], thread, task, group, count, scratch->parameters[0]);
    if (!self->has_one_zero_point)
      args.zero_points = parameters_at(&call->parameters[1], thread, task, group, count, scratch->parameters[1]);
    (self->is_blockwise ? cpu.gemm->multiply_blockwise : cpu.gemm->multiply_weight_only)(&args);
  }
  region results = {first,
                    args.rows,
                    task * self->width,
                    columns_of(self, task).columns,
                    .anchor = scratch->sums,
                    .anchor_stride = self->width};
  cpu.elementwise->run(&product->out.chain, thread, &results);
}

static void multiply_task(const void *context, int64_t number, worker *thread) {
  const merged_call *all = context;
  const weight_only_call *call = all->calls, *end = call + all->count;
  const int64_t first = number / all->tasks * call->task_rows;
  int64_t task = number % all->tasks;
  for (; call->self->follows || task >= call->self->base.tasks; call++)
    task -= call->self->follows ? 0 : call->self->base.tasks;
  do
    multiply_columns(call++, first, task, thread);
  while (call < end && call->self->follows);
}

static void expand_panel(const void *context, const worker *thread, int64_t row, int64_t depth, int64_t column,
                         float *out) {
  const weight_only_call *call = context;
  const weight_only_step *self = call->self;
  const int64_t task = column / self->width;
  expansion_args args = {{.weights = weights_at(&call->weights, task, 0),
                          .scales = (const float *)kept_parameters(&call->parameters[0], task, 0),
                          .bits = self->bits,
                          .offset = self->offset,
                          .depth = depth,
                          .group = self->group,
                          .out = out},
                         row,
                         column % self->width,
                         sdk_min(cpu.tile.panel, self->product.n - column)};
  if (self->has_one_zero_point)
    args.from.zero_point = only_zero_point(&self->parameters[1].chain, thread);
  else
    args.from.zero_points = (const uint16_t *)kept_parameters(&call->parameters[1], task, 0);
  cpu.gemm->expand_weights(&args);
}

/* As a product of f32. */
static graft_status run_expanded(const weight_only_call *call, execution *now) {
  gemm_step plain = *(const gemm_step *)call->self->base.otherwise;
  if (call->weights.packed && has_copies(call) && !call->self->is_blockwise) {
    plain.product.expand = expand_panel;
    plain.product.expander = call;
  }
  return plain.base.base.run(&plain.base.base, now);
}

static graft_status start_call(const weight_only_step *self, const execution *now, gemm *fitted,
                               weight_only_call *out) {
  *out = (weight_only_call){.self = self, .product = &self->product};
  if (self->product.out.chain.has_extents) {
    *fitted = self->product;
    gemm_fit(fitted, now);
    out->product = fitted;
  }
  const int64_t row_blocks = sdk_ceil_div(out->product->m, WEIGHT_ONLY_ROWS);
  out->task_rows = sdk_ceil_div(out->product->m, row_blocks);
  GRAFT_TRY(repacking_fetch(&self->base, now, &out->weights));
  for (int i = 0; i < 2 && out->weights.packed; i++)
    GRAFT_TRY(repacking_fetch(&self->parameters[i].copy, now, &out->parameters[i]));
  return GRAFT_OK;
}

static graft_status run_weight_only(const step *base, execution *now) {
  merged_call all = {0};
  gemm fitted[MOST_MERGED];
  bool are_packed = true; /* and are better multiplied as that */
  const weight_only_step *self = (const weight_only_step *)base;
  do {
    GRAFT_TRY(start_call(self, now, &fitted[all.count], &all.calls[all.count]));
    are_packed &=
        all.calls[all.count].weights.packed && (self->is_blockwise || all.calls->product->m < LEAST_EXPANDED_ROWS);
    all.tasks += self->follows ? 0 : self->base.tasks;
    all.count++;
  } while ((self = self->merged));
  if (are_packed)
    run_tasks(now, all.tasks * sdk_ceil_div(all.calls->product->m, all.calls->task_rows), multiply_task, &all);
  for (int i = 0; i < all.count && !are_packed; i++)
    GRAFT_TRY(run_expanded(&all.calls[i], now));
  return GRAFT_OK;
}

int64_t weight_only_prepare(weight_only_step *self) {
  const int64_t rows = sdk_min(self->product.m, WEIGHT_ONLY_ROWS), depth = self->product.k;
  int64_t total = 0;
  self->base.base.run = run_weight_only;
  self->base.pack = pack_task;
  self->parameters[0].copy.pack = self->parameters[1].copy.pack = pack_parameters_task;
  self->product.table_at = offsetof(weight_only_scratch, rows);
  self->summary_stride = 2 * sdk_ceil_div(depth, self->is_blockwise ? QUANTIZED_BLOCK : self->group);
  carve(&total, 1, sizeof(weight_only_scratch));
  self->summaries_at = carve(&total, rows * self->summary_stride, sizeof(float));
  self->bytes_at = carve(&total, self->is_blockwise * rows, depth);
  return total;
}
