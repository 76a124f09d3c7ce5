/* A few rows times a wide right operand that is not packed. A strip of it would be a few cache lines of each page, so a
 * task takes long runs of its rows, and keeps the sums in the first-level cache. */
#include "plugins/cpu/gemm/gemm.h"

enum { LEAST_ROW_BYTES = 2048, LEAST_COLUMNS = 256, SUM_FLOATS = 4096 };

typedef struct stream_step {
  step base;
  gemm product;
  int64_t task_columns, tasks_across, sums_at;
} stream_step;

bool streaming_pays(const builder *build, const gemm *product) {
  const operand_map *b = product->b.operands;
  return product->is_skinny && b->strides[product->b.rank] == 1 &&
         loop_row_stride(&product->b, b) >= LEAST_ROW_BYTES / (sdk_bits(b->dtype) / 8) &&
         sdk_times(product->batch, product->n / LEAST_COLUMNS) >= build->threads;
}

static void stream_task(const void *context, int64_t task, worker *thread) {
  const stream_step *self = context;
  const gemm *product = &self->product;
  const operand_map *b = product->b.operands;
  int64_t batch = task / self->tasks_across, column = task % self->tasks_across * self->task_columns;
  skinny_args args = {.a = (const float *const *)(thread->scratch + product->table_at),
                      .b = loop_address(&product->b, b, thread, batch * product->k, column),
                      .dtype = b->dtype,
                      .depth_stride = loop_row_stride(&product->b, b),
                      .column_stride = 1,
                      .rows = product->m,
                      .depth = product->k,
                      .columns = sdk_min(self->task_columns, product->n - column),
                      .out = (float *)(thread->scratch + self->sums_at)};
  gemm_find_rows(product, thread, batch, 0, product->m);
  cpu.gemm->stream(&args);
  region sums = {batch * product->m, product->m,         column,
                 args.columns,       .anchor = args.out, .anchor_stride = args.columns};
  cpu.elementwise->run(&product->out.chain, thread, &sums);
}

static graft_status run_stream(const step *base, execution *now) {
  const stream_step *self = (const stream_step *)base;
  run_tasks(now, self->product.batch * self->tasks_across, stream_task, self);
  return GRAFT_OK;
}

graft_status streaming_step(builder *build, const gemm *product, step **out_step) {
  int64_t scratch_bytes = 0, sharers = sdk_ceil_div(build->threads, product->batch);
  int64_t pieces = sdk_round_up(sdk_ceil_div(product->n, SUM_FLOATS / product->m), sharers);
  stream_step self = {.base.run = run_stream, .product = *product};
  self.task_columns = sdk_round_up(sdk_ceil_div(product->n, pieces), cpu.tile.strip);
  self.tasks_across = sdk_ceil_div(product->n, self.task_columns);
  self.product.table_at = carve(&scratch_bytes, product->m, sizeof(char *));
  self.product.padding_at = carve(&scratch_bytes, product->has_window ? product->depth : 0, 4);
  self.sums_at = carve(&scratch_bytes, product->m * self.task_columns, sizeof(float));
  return keep_step(build, &self.base, sizeof self, scratch_bytes, out_step);
}
