/* A copy that transposes many small matrices, as a channel shuffle does. They would leave most of a tile empty. */
#include "plugins/cpu/elementwise/elementwise.h"

enum { MOST_ELEMENTS = 2048, MOST_SIDE = 4 };

typedef struct shuffle_step {
  step base;
  chain_loop chain;
  const int32_t *offsets;
  int64_t side, matrices, task_matrices;
} shuffle_step;

bool is_shuffle(const chain_loop *chain) {
  if (chain->rank < 2 || chain->length != 1 || chain->code->instruction.opcode != SDK_LOAD || !chain->transposes)
    return false;
  const operand_map *from = chain->operands, *to = chain->target;
  int64_t side = chain->dims[chain->rank - 1];
  for (int i = 0; i <= chain->rank; i++)
    if (from->block[i] > 1)
      return false;
  return from->dtype == to->dtype && sdk_bits(to->dtype) == 32 && loop_has_rows(chain, to) &&
         loop_row_stride(chain, to) == chain->columns && from->strides[chain->rank] <= MOST_ELEMENTS &&
         sdk_min(side, chain->columns) <= MOST_SIDE && side * chain->columns <= MOST_ELEMENTS;
}

static void shuffle_task(const void *context, int64_t task, worker *thread) {
  const shuffle_step *self = context;
  const chain_loop *chain = &self->chain;
  const int axis = chain->rank - 2;
  int64_t end = sdk_min((task + 1) * self->task_matrices, self->matrices);
  shuffle_args args = {.offsets = self->offsets,
                       .in_stride = chain->operands->strides[axis],
                       .out_stride = chain->target->strides[axis],
                       .count = self->side * chain->columns};
  for (int64_t first = task * self->task_matrices; first < end; first += args.rows) {
    args.rows = sdk_min(end - first, chain->dims[axis] - first % chain->dims[axis]);
    args.in = loop_address(chain, chain->operands, thread, first * self->side, 0);
    args.out = loop_address(chain, chain->target, thread, first * self->side, 0);
    cpu.elementwise->shuffle(&args);
  }
}

static graft_status run_shuffle(const step *base, execution *now) {
  const shuffle_step *self = (const shuffle_step *)base;
  run_tasks(now, sdk_ceil_div(self->matrices, self->task_matrices), shuffle_task, self);
  return GRAFT_OK;
}

graft_status emit_shuffle(builder *build, const chain_loop *chain) {
  int64_t side = chain->dims[chain->rank - 1], count = side * chain->columns;
  int32_t *offsets = sdk_arena_allocate(&build->code->arena, (size_t)sdk_round_up(count, MAX_LANES), sizeof *offsets);
  if (!offsets)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  for (int64_t i = 0; i < count; i++)
    offsets[i] = (int32_t)(i / chain->columns + i % chain->columns * chain->operands->strides[chain->rank]);
  shuffle_step self = {{.run = run_shuffle}, *chain, offsets, side, chain->rows / side, TASK_ELEMENTS / count};
  NAME_STEP(self, "shuffle %" PRId64 "x[%" PRId64 ",%" PRId64 "]", self.matrices, side, chain->columns);
  return add_step(build, &self.base, sizeof self, 0);
}
