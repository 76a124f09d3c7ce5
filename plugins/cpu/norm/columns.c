/* Softmax and normalisation down columns: each lane is a row of the op. That needs no sums across lanes, so it suits
 * short rows, and rows that are not contiguous anyway. */
#include "plugins/cpu/norm/norm.h"

enum { SHORT_SOFTMAX = 48, SHORT_NORM = 12, LONGEST_ROW = 4096, WIDTH = 64 };

typedef struct columns_step {
  step base;
  chain_loop in, out;
  columns_args form;
  int64_t blocks_across, blocks, task_blocks;
} columns_step;

/* Where the op's rows are contiguous, a block is one stretch of memory, but its transposition jumps about in it and
 * hides that from the processor. */
static void fetch_block(const chain_loop *chain, const operand_map *map, const worker *thread, const region *part) {
  int64_t bytes = sdk_bits(map->dtype) / 8, step = map->strides[chain->rank];
  if (map->buffer < 0 || step != part->rows || part->column + 2 * (int64_t)WIDTH > chain->columns)
    return;
  const char *next = loop_address(chain, map, thread, part->row, part->column + WIDTH);
  for (int64_t at = 0; at < WIDTH * step * bytes; at += 64)
    __builtin_prefetch(next + at, 0, 2);
}

static void columns_task(const void *context, int64_t task, worker *thread) {
  const columns_step *self = context;
  columns_args args = self->form;
  args.data = (float *)thread->scratch;
  region part = {.rows = args.length,
                 .anchor = args.data,
                 .anchor_stride = WIDTH,
                 .result_stride = WIDTH,
                 .result_dtype = GRAFT_F32};
  for (int64_t block = task * self->task_blocks; block < sdk_min((task + 1) * self->task_blocks, self->blocks);
       block++) {
    part.row = block / self->blocks_across * args.length;
    part.column = block % self->blocks_across * WIDTH;
    args.columns = part.columns = sdk_min(WIDTH, self->in.columns - part.column);
    part.result = args.data;
    cpu.elementwise->run(&self->in, thread, &part);
    for (int i = 0; i < self->in.operand_count; i++)
      fetch_block(&self->in, &self->in.operands[i], thread, &part);
    cpu.norm->columns(&args);
    fetch_block(&self->out, self->out.target, thread, &part);
    part.result = NULL;
    cpu.elementwise->run(&self->out, thread, &part);
  }
}

static graft_status run_columns(const step *base, execution *now) {
  const columns_step *self = (const columns_step *)base;
  run_tasks(now, sdk_ceil_div(self->blocks, self->task_blocks), columns_task, self);
  return GRAFT_OK;
}

static bool flattens(sdk_chain *chain, int first, int end) {
  int64_t stride;
  for (int i = !chain->target.buffer; i <= chain->operand_count; i++)
    if (sdk_ref_has_blocks(sdk_chain_ref(chain, i)) ||
        !sdk_flattens(&sdk_chain_ref(chain, i)->desc, first, end, &stride))
      return false;
  return true;
}

int columns_first_axis(const ir_node *anchor, sdk_chain *in, sdk_chain *out) {
  const graft_desc *source = &sdk_chain_largest(in)->desc;
  int last = source->rank - 1, first = last;
  while (first > 0 && flattens(in, first - 1, last) && flattens(out, first - 1, last))
    first--;
  bool suits = source->dims[last] <= (anchor->kind == IR_SOFTMAX ? SHORT_SOFTMAX : SHORT_NORM) ||
               (source->strides[last] > 1 && source->dims[last] <= LONGEST_ROW);
  return suits && sdk_count(source, first, last) >= MAX_LANES ? first : -1;
}

graft_status emit_columns(builder *build, const ir_node *anchor, sdk_chain *in, sdk_chain *out, int first_axis) {
  graft_desc probe = sdk_probe(&out->target.desc);
  columns_step self = {.base.run = run_columns,
                       .form = {.stride = WIDTH,
                                .length = probe.dims[probe.rank - 1],
                                .is_softmax = anchor->kind == IR_SOFTMAX,
                                .is_centred = anchor->rows.is_centred,
                                .mode = anchor->rows.softmax,
                                .epsilon = anchor->rows.epsilon}};
  sdk_move_axis(&probe, probe.rank - 1, first_axis);
  sdk_chain_view(in, &probe);
  sdk_chain_view(out, &probe);
  GRAFT_TRY(chain_loop_build(build, in, first_axis + 1, &self.in));
  GRAFT_TRY(chain_loop_build(build, out, first_axis + 1, &self.out));
  self.blocks_across = sdk_ceil_div(self.in.columns, WIDTH);
  self.blocks = self.in.rows / self.form.length * self.blocks_across;
  self.task_blocks = sdk_ceil_div(TASK_ELEMENTS, self.form.length * WIDTH);
  NAME_STEP(self, "%s of %" PRId64 " down %" PRId64 "x%" PRId64, self.form.is_softmax ? "softmax" : "norm",
            self.form.length, self.in.rows / self.form.length, self.in.columns);
  return add_step(build, &self.base, sizeof self, self.form.length * WIDTH * (int64_t)sizeof(float));
}
