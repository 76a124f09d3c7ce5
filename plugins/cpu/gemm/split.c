/* Products with few rows and columns, whose long sums the threads share. */
#include "plugins/cpu/gemm/gemm.h"
#include "plugins/cpu/norm/kernels.h"

/* A part should have this many multiplications, to outweigh the further step. */
enum { LEAST_WORK = 1 << 16, TOTAL_ROWS = 16 };

static int64_t row_floats(const gemm *self) {
  return self->strips * cpu.tile.strip;
}

graft_status gemm_split(builder *build, gemm *self, int64_t tasks) {
  /* Integer sums would be rounded before they are complete. */
  if (tasks >= build->threads || self->types.kind >= S16_PAIRS)
    return GRAFT_OK;
  int64_t work = sdk_times(sdk_times(self->task_rows * sdk_min(self->n, cpu.tile.strip), self->taps), self->k);
  int64_t splits = sdk_min(sdk_min(sdk_ceil_div(build->threads, tasks), work / LEAST_WORK), self->blocks);
  if (splits < 2)
    return GRAFT_OK;
  self->split_blocks = sdk_ceil_div(self->blocks, splits);
  self->splits = sdk_ceil_div(self->blocks, self->split_blocks);
  graft_desc desc = {.dtype = GRAFT_F32, .rank = 3, .dims = {self->splits, self->batch * self->m, row_floats(self)}};
  sdk_ref partials;
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&build->ir, &desc, &partials));
  self->partials = partials.buffer;
  return GRAFT_OK;
}

static float *partial_row(const gemm *self, const worker *thread, int64_t split, int64_t row) {
  return (float *)thread->buffers[self->partials->number] + (split * self->batch * self->m + row) * row_floats(self);
}

void gemm_aim_at_partials(const gemm *self, const worker *thread, gemm_part *part) {
  part->result =
      partial_row(self, thread, part->split, part->batch * self->m + part->first) + part->strip * cpu.tile.strip;
  part->result_stride = row_floats(self);
  part->is_raw = true;
}

typedef struct total_step {
  step base;
  gemm product;
} total_step;

static void total_task(const void *context, int64_t task, worker *thread) {
  const gemm *self = context;
  const int64_t rows = self->batch * self->m;
  region part = {.row = task * TOTAL_ROWS, .columns = self->n, .anchor_stride = row_floats(self)};
  part.rows = sdk_min(TOTAL_ROWS, rows - part.row);
  part.anchor = partial_row(self, thread, 0, part.row);
  for (int64_t row = part.row; row < part.row + part.rows; row++)
    cpu.norm->fold_rows(partial_row(self, thread, 1, row), rows * row_floats(self), self->splits - 1, self->n, IR_SUM,
                        1, partial_row(self, thread, 0, row));
  cpu.elementwise->run(&self->out.chain, thread, &part);
}

static graft_status run_total(const step *base, execution *now) {
  const gemm *product = &((const total_step *)base)->product;
  run_tasks(now, sdk_ceil_div(product->batch * product->m, TOTAL_ROWS), total_task, product);
  return GRAFT_OK;
}

graft_status emit_gemm_total(builder *build, const gemm *self) {
  total_step total = {.base.run = run_total, .product = *self};
  NAME_STEP(total, "total of %" PRId64 " parts", self->splits);
  return add_step(build, &total.base, sizeof total, 0);
}
