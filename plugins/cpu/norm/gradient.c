/* The gradient of a layer normalisation's input, with both of a row's sums taken while it is in the cache. */
#include "plugins/cpu/norm/norm.h"

enum { DATA, GRADIENT, RESULT, ROW_KINDS };
enum { MEAN, SCALE, GAMMA, VECTOR_KINDS };

typedef struct gradient_step {
  step base;
  chain_loop chains[ROW_KINDS];
  sdk_ref vectors[VECTOR_KINDS];
  int64_t width, batch_rows, task_rows;
} gradient_step;

static const float *vector_of(const gradient_step *self, const worker *thread, int kind) {
  return (const float *)thread->buffers[self->vectors[kind].buffer->number] + self->vectors[kind].offset;
}

static float *local_row(const gradient_step *self, const worker *thread, int kind, int64_t row) {
  return (float *)thread->scratch + (kind * self->batch_rows + row) * self->width;
}

/* A row of f32 that a chain only loads or stores, or else `otherwise`. */
static const float *row_in_place(const gradient_step *self, const worker *thread, int kind, int64_t row,
                                 const float *otherwise) {
  const chain_loop *chain = &self->chains[kind];
  const operand_map *map = kind == RESULT ? chain->target : chain->operands;
  bool is_there = kind == RESULT ? map->dtype == GRAFT_F32 && loop_has_rows(chain, map) : loop_is_plain(chain);
  return is_there && row < chain->rows ? loop_address(chain, map, thread, row, 0) : otherwise;
}

static void work_on_row(const gradient_step *self, const worker *thread, int64_t first, int64_t r) {
  norm_gradient_args row = {.data = row_in_place(self, thread, DATA, first + r, local_row(self, thread, DATA, r)),
                            .gradient =
                                row_in_place(self, thread, GRADIENT, first + r, local_row(self, thread, GRADIENT, r)),
                            .gamma = vector_of(self, thread, GAMMA),
                            .out = local_row(self, thread, RESULT, r),
                            .count = self->chains->columns,
                            .mean = vector_of(self, thread, MEAN)[first + r],
                            .scale = vector_of(self, thread, SCALE)[first + r]};
  for (int kind = 0; kind < ROW_KINDS; kind++)
    row.next.rows[kind] = row_in_place(self, thread, kind, first + r + self->batch_rows, row.out);
  cpu.norm->norm_gradient(&row);
}

static void gradient_task(const void *context, int64_t task, worker *thread) {
  const gradient_step *self = context;
  int64_t end = sdk_min((task + 1) * self->task_rows, self->chains->rows);
  region part = {.columns = self->chains->columns,
                 .anchor = local_row(self, thread, RESULT, 0),
                 .anchor_stride = self->width,
                 .result_stride = self->width,
                 .result_dtype = GRAFT_F32};
  for (part.row = task * self->task_rows; part.row < end; part.row += part.rows) {
    part.rows = sdk_min(self->batch_rows, end - part.row);
    for (int kind = 0; kind < RESULT; kind++) {
      part.result = local_row(self, thread, kind, 0);
      if (!loop_is_plain(&self->chains[kind]))
        cpu.elementwise->run(&self->chains[kind], thread, &part);
    }
    for (int64_t r = 0; r < part.rows; r++)
      work_on_row(self, thread, part.row, r);
    part.result = NULL;
    cpu.elementwise->run(&self->chains[RESULT], thread, &part);
  }
}

static graft_status run_gradient(const step *base, execution *now) {
  const gradient_step *self = (const gradient_step *)base;
  run_tasks(now, sdk_ceil_div(self->chains->rows, self->task_rows), gradient_task, self);
  return GRAFT_OK;
}

graft_status emit_norm_gradient(builder *build, const ir_node *anchor, sdk_chain *out) {
  gradient_step self = {.base.run = run_gradient};
  sdk_chain in;
  int last = out->target.desc.rank - 1;
  for (int kind = 0; kind < VECTOR_KINDS; kind++) {
    sdk_chain_of(&build->ir, anchor->args[RESULT + kind], &in);
    GRAFT_TRY(chain_in_memory(build, &in, GRAFT_F32, 1, &self.vectors[kind]));
  }
  for (int kind = 0; kind < RESULT; kind++) {
    sdk_chain_of(&build->ir, anchor->args[kind], &in);
    GRAFT_TRY(chain_loop_build(build, &in, last, &self.chains[kind]));
  }
  GRAFT_TRY(chain_loop_build(build, out, last, &self.chains[RESULT]));
  const chain_loop *data = self.chains;
  self.width = sdk_round_up(data->columns, MAX_LANES);
  self.batch_rows = sdk_min(sdk_max(SLOT_FLOATS / self.width, data->transposes ? MAX_LANES : 1), data->rows);
  self.task_rows = sdk_round_up(sdk_ceil_div(TASK_ELEMENTS, self.width), self.batch_rows);
  NAME_STEP(self, "norm gradient %" PRId64 "x%" PRId64, data->rows, data->columns);
  return add_step(build, &self.base, sizeof self, sdk_times(self.batch_rows * self.width, ROW_KINDS * sizeof(float)));
}
