/* A recurrent layer as one step. Where there are enough sequences and directions, each thread takes some through all
 * their time. Otherwise the threads share the units of each turn, and so each keeps its weights in its own cache. */
#include "plugins/cpu/recurrent/recurrent.h"
#include "plugins/cpu/gemm/repacking.h"
#include "plugins/cpu/recurrent/kernels.h"

enum { ROWS = 12, MOST_GATES = 4, FEW_ROWS = 3, LEAST_SHARED_TERMS = 1 << 16 };
/* A sequence's rows of `work`. The last has an LSTM's memory, or a GRU's state times its reset gate. */
enum { EVEN_STATE, ODD_STATE, THIRD, WORK_ROWS };

/* The weights are packed as [direction][block of units][gate][size][CELL_UNITS]. */
typedef struct recurrent_step {
  repacking_step base;
  sdk_recurrence layer;
  sdk_ref inputs, first_states, lengths, extras, work, out;
  chain_loop weights;    /* rows [direction, gate, size] */
  sdk_ref packed;        /* for the runs in which no copy is kept */
  int64_t blocks, width; /* the second is that of the rows of `work`, which share no cache line */
  const graft_node *origin;
} recurrent_step;

typedef struct recurrent_call {
  const recurrent_step *self;
  const float *packed;
  int64_t batch, longest;                                          /* the first leaves out empty sequences at the end */
  int64_t first_direction, directions, group_rows, groups, shares; /* of what runs at once */
  int64_t turn;                                                    /* which tasks that share units are at */
  bool only_resets;
} recurrent_call;

/* A task's. */
typedef struct portion {
  int64_t direction, first_row, end_row, first_block, end_block;
} portion;

static float *floats_of(const sdk_ref *ref, char *const *buffers, int64_t index) {
  return (float *)dense_address(ref, buffers, index);
}

static int64_t length_of(const recurrent_step *self, char *const *buffers, int64_t row) {
  return sdk_load_integer(GRAFT_S32, dense_address(&self->lengths, buffers, 0), row);
}

/* In any tensor of [planes, batch, directions, size]. */
static int64_t place_of(const sdk_recurrence *layer, int64_t plane, int64_t row, int64_t direction) {
  return ((plane * layer->batch + row) * layer->directions + direction) * layer->size;
}

static float *work_of(const recurrent_step *self, char *const *buffers, int64_t direction, int64_t row, int64_t which) {
  return floats_of(&self->work, buffers, ((direction * self->layer.batch + row) * WORK_ROWS + which) * self->width);
}

static void pack_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const recurrent_step *self = (const recurrent_step *)call->self;
  const int64_t gates = self->layer.gates, size = self->layer.size, unit = task / gates % self->blocks * CELL_UNITS;
  float *packed =
      memset((float *)call->packed + task * size * CELL_UNITS, 0, (size_t)size * CELL_UNITS * sizeof(float));
  cpu.elementwise->run(&self->weights, thread,
                       &(region){(task / gates / self->blocks * gates + task % gates) * size, size, unit,
                                 sdk_min(CELL_UNITS, size - unit), .result = packed, .result_stride = CELL_UNITS,
                                 .result_dtype = GRAFT_F32});
}

static void start_task(const void *context, int64_t number, worker *thread) {
  const recurrent_step *self = context;
  const sdk_recurrence *layer = &self->layer;
  const int64_t row = number / layer->directions, direction = number % layer->directions,
                length = length_of(self, thread->buffers, row);
  const size_t bytes = (size_t)layer->size * sizeof(float);
  for (int64_t i = 0; i < layer->states; i++)
    memcpy(work_of(self, thread->buffers, direction, row, i ? THIRD : EVEN_STATE),
           floats_of(&self->first_states, thread->buffers, place_of(layer, i, row, direction)), bytes);
  for (int64_t plane = length ? layer->states + length : 0; plane < layer->states + layer->length; plane++)
    memset(floats_of(&self->out, thread->buffers, place_of(layer, plane, row, direction)), 0, bytes);
}

/* Some sequences of one direction that have not ended. */
typedef struct row_tile {
  const float *packed;
  int64_t direction, turn, count, rows[ROWS];
  bool only_resets;
} row_tile;

static void multiply(const recurrent_step *self, const worker *thread, const row_tile *tile, int64_t unit) {
  const sdk_recurrence *layer = &self->layer;
  const float *rows[ROWS];
  for (int64_t gate = 0; gate < layer->gates; gate++) {
    if (layer->cell == SDK_GRU && tile->only_resets != (gate == 1))
      continue;
    for (int64_t i = 0; i < tile->count; i++)
      rows[i] = work_of(self, thread->buffers, tile->direction, tile->rows[i],
                        layer->cell == SDK_GRU && gate == 2 ? THIRD : tile->turn % 2);
    const int64_t number = (tile->direction * self->blocks + unit / CELL_UNITS) * layer->gates + gate;
    cpu.recurrent->recall(&(recall_args){rows, tile->packed + number * layer->size * CELL_UNITS, tile->count,
                                         layer->size, (float *)thread->scratch + gate * CELL_UNITS,
                                         (int64_t)MOST_GATES * CELL_UNITS});
  }
}

static void advance_block(const recurrent_step *self, const worker *thread, const row_tile *tile, int64_t unit) {
  const sdk_recurrence *layer = &self->layer;
  char *const *buffers = thread->buffers;
  const int64_t direction = tile->direction, count = sdk_min(CELL_UNITS, layer->size - unit);
  cell_args args = {layer->cell, tile->only_resets,  layer->activations[direction], layer->clip,
                    count,       .size = layer->size};
  if (self->extras.buffer && layer->extras)
    args.extras = floats_of(&self->extras, buffers, direction * layer->extras * layer->size + unit);
  multiply(self, thread, tile, unit);
  for (int64_t i = 0; i < tile->count; i++) {
    const int64_t row = tile->rows[i], length = length_of(self, buffers, row);
    const int64_t time = layer->reverses[direction] ? length - 1 - tile->turn : tile->turn;
    args.inputs = floats_of(&self->inputs, buffers, place_of(layer, time, row, direction) * layer->gates + unit);
    args.sums = (const float *)thread->scratch + i * MOST_GATES * CELL_UNITS;
    args.state = work_of(self, buffers, direction, row, tile->turn % 2) + unit;
    args.memory = work_of(self, buffers, direction, row, THIRD) + unit;
    args.out = tile->only_resets ? args.memory : work_of(self, buffers, direction, row, (tile->turn + 1) % 2) + unit;
    cpu.recurrent->cell(&args);
    if (tile->only_resets)
      continue;
    memcpy(floats_of(&self->out, buffers, place_of(layer, layer->states + time, row, direction) + unit), args.out,
           (size_t)count * sizeof(float));
    for (int64_t state = 0; state < layer->states && tile->turn == length - 1; state++)
      memcpy(floats_of(&self->out, buffers, place_of(layer, state, row, direction) + unit),
             state ? args.memory : args.out, (size_t)count * sizeof(float));
  }
}

/* Every other turn goes backwards through the weights, and so starts with those that the cache still has. */
static void advance(const recurrent_call *call, const worker *thread, const portion *part, int64_t turn,
                    bool only_resets) {
  const recurrent_step *self = call->self;
  for (int64_t i = part->first_block; i < part->end_block; i++) {
    const int64_t block = turn % 2 ? part->end_block - 1 - (i - part->first_block) : i;
    for (int64_t row = part->first_row; row < part->end_row;) {
      row_tile tile = {call->packed, part->direction, turn, .only_resets = only_resets};
      for (; row < part->end_row && tile.count < ROWS; row++)
        if (turn < length_of(self, thread->buffers, row))
          tile.rows[tile.count++] = row;
      if (tile.count)
        advance_block(self, thread, &tile, block * CELL_UNITS);
    }
  }
}

static portion portion_of(const recurrent_call *call, int64_t task) {
  const int64_t share = task % call->shares, row = task / call->shares % call->groups * call->group_rows;
  const int64_t blocks = call->self->blocks;
  return (portion){call->first_direction + task / call->shares / call->groups, row,
                   sdk_min(row + call->group_rows, call->batch), share * blocks / call->shares,
                   (share + 1) * blocks / call->shares};
}

static void sequences_task(const void *context, int64_t task, worker *thread) {
  const recurrent_call *call = context;
  const portion part = portion_of(call, task);
  for (int64_t turn = 0; turn < call->longest; turn++) {
    if (call->self->layer.cell == SDK_GRU)
      advance(call, thread, &part, turn, true);
    advance(call, thread, &part, turn, false);
  }
}

static void turn_task(const void *context, int64_t task, worker *thread) {
  const recurrent_call *call = context;
  const portion part = portion_of(call, task);
  advance(call, thread, &part, call->turn, call->only_resets);
}

static graft_status read_lengths(recurrent_call *call, const execution *now) {
  const recurrent_step *self = call->self;
  for (int64_t row = 0; row < self->layer.batch; row++) {
    const int64_t length = length_of(self, now->buffers, row);
    if (length < 0 || length > self->layer.length)
      return host->fail(GRAFT_INVALID_ARGUMENT,
                        "op %" PRIu64 " (%s \"%.200s\"): length %" PRId64 " is out of range for %" PRId64 " steps",
                        self->origin->id, self->origin->kind, self->origin->name, length, self->layer.length);
    call->batch = length ? row + 1 : call->batch;
    call->longest = sdk_max(call->longest, length);
  }
  return GRAFT_OK;
}

/* Directions go one after the other where a few rows would wait for weights that outgrow a cache. */
static void share_work(recurrent_call *call, int64_t all_threads) {
  const sdk_recurrence *layer = &call->self->layer;
  const int64_t weights = layer->gates * layer->size * layer->size, bytes = weights * (int64_t)sizeof(float);
  const bool are_spread =
      call->batch < FEW_ROWS && bytes > cpu.cache_bytes * sdk_max(all_threads / layer->directions, 1);
  call->directions = are_spread ? 1 : layer->directions;
  const int64_t threads = sdk_max(all_threads / call->directions, 1);
  call->group_rows = sdk_min(sdk_max(sdk_ceil_div(call->batch, threads), FEW_ROWS), call->batch);
  call->groups = sdk_ceil_div(call->batch, call->group_rows);
  const int64_t most = sdk_min(sdk_times(call->group_rows, weights) / LEAST_SHARED_TERMS, layer->size / CELL_UNITS);
  call->shares = sdk_max(sdk_min(threads / call->groups, most), 1);
}

static void run_turns(recurrent_call *call, int64_t tasks, const execution *now) {
  for (call->turn = 0; call->turn < call->longest; call->turn++)
    for (int half = call->self->layer.cell == SDK_GRU; half >= 0; half--) {
      call->only_resets = half;
      run_tasks(now, tasks, turn_task, call);
    }
}

static graft_status run_recurrent(const step *base, execution *now) {
  const recurrent_step *self = (const recurrent_step *)base;
  const sdk_recurrence *layer = &self->layer;
  recurrent_call call = {.self = self};
  GRAFT_TRY(read_lengths(&call, now));
  run_tasks(now, layer->batch * layer->directions, start_task, self);
  if (!call.batch)
    return GRAFT_OK;
  repacking_call packing;
  GRAFT_TRY(repacking_fetch(&self->base, now, &packing));
  if (!packing.packed) {
    packing.packed = dense_address(&self->packed, now->buffers, 0);
    run_tasks(now, self->base.pack_tasks, pack_task, &packing);
  }
  call.packed = (const float *)packing.packed;
  share_work(&call, now->code->thread_count);
  const int64_t tasks = call.directions * call.groups * call.shares;
  for (; call.first_direction < layer->directions; call.first_direction += call.directions)
    if (call.shares == 1)
      run_tasks(now, tasks, sequences_task, &call);
    else
      run_turns(&call, tasks, now);
  return GRAFT_OK;
}

static graft_status plan_packing(builder *build, ir_node *arg, recurrent_step *self) {
  const sdk_recurrence *layer = &self->layer;
  sdk_chain chain;
  sdk_chain_of(&build->ir, arg, &chain);
  sdk_chain_group(&chain, 1, layer->gates);
  sdk_chain_move_axis(&chain, 0, 1);
  sdk_chain_move_axis(&chain, 2, 3);
  GRAFT_TRY(chain_loop_build(build, &chain, 3, &self->weights));
  if (sdk_chain_plain(&chain) && is_constant_input(build, chain.operands))
    repacking_identify(&self->base, PACKED_RECURRENT, &chain, &self->weights);
  self->base.pack = pack_task;
  self->base.pack_tasks = layer->directions * self->blocks * layer->gates;
  graft_desc packed = {.dtype = GRAFT_F32, .rank = 3, .dims = {self->base.pack_tasks, layer->size, CELL_UNITS}};
  sdk_make_dense(&packed);
  GRAFT_TRY(sdk_temporary(&build->ir, &packed, &self->packed));
  self->base.bytes = (int64_t)self->packed.buffer->life.bytes;
  return GRAFT_OK;
}

graft_status emit_recurrent(builder *build, const ir_node *anchor, sdk_chain *out) {
  recurrent_step self = {.base.base.run = run_recurrent,
                         .layer = sdk_recurrence_of(anchor->indexing.origin, &anchor->args[0]->desc),
                         .origin = anchor->indexing.origin};
  const sdk_recurrence *layer = &self.layer;
  self.blocks = sdk_ceil_div(layer->size, CELL_UNITS);
  self.width = sdk_round_up(layer->size, MAX_LANES);
  graft_desc work = {.dtype = GRAFT_F32, .rank = 3, .dims = {layer->directions * layer->batch, WORK_ROWS, self.width}};
  sdk_make_dense(&work);
  GRAFT_TRY(dense_argument(build, anchor->args[0], &self.inputs));
  GRAFT_TRY(plan_packing(build, anchor->args[1], &self));
  GRAFT_TRY(dense_argument(build, anchor->args[2], &self.first_states));
  GRAFT_TRY(dense_argument(build, anchor->args[3], &self.lengths));
  if (anchor->arg_count > 4)
    GRAFT_TRY(dense_argument(build, anchor->args[4], &self.extras));
  GRAFT_TRY(sdk_temporary(&build->ir, &work, &self.work));
  GRAFT_TRY(dense_result(build, &out->target, &self.out));
  NAME_STEP(self.base, "recurrent %" PRId64 "x[%" PRId64 ",%" PRId64 "x%" PRId64 "]", layer->length,
            layer->batch * layer->directions, layer->gates, layer->size);
  GRAFT_TRY(add_repacking_step(build, &self.base, sizeof self, (int64_t)sizeof(float[ROWS][MOST_GATES][CELL_UNITS])));
  return emit_dense_copy(build, &self.out, &out->target);
}
