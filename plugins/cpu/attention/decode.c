/* Attention for a few rows of queries, as in decoding. Keys and values are read where they are, once for all rows of a
 * group. If the threads cannot share the groups evenly, they share each group's keys: one round of tasks gives the
 * scores, and the next the parts of the results. */
#include "plugins/cpu/attention/attention.h"
#include "plugins/cpu/gemm/gemm.h"
#include "plugins/cpu/norm/kernels.h"

#include <math.h>

/* A part of a group has to read so many elements, to outweigh the second round. */
enum { MOST_ROWS = 16, LEAST_PART = 1 << 14, KEYS_AT_ONCE = 512 };

typedef struct decoding_step {
  step base;
  sdk_ref queries, keys, values;
  sdk_ref last, filler; /* if `last` has a buffer, the values after that key are all the filler */
  chain_loop scores, weights, out;
  graft_extents extents; /* of the axes before the last */
  int batch_rank;
  ir_softmax mode;
  bool converts;
  int64_t width, value_width, most_parts;
  const sdk_buffer *shared; /* with several parts: [group][row][width] scores, and [part][group][row][value_width] */
  int64_t sums_at, tile_at; /* in a thread's scratch memory, after a group's scores */
} decoding_step;

typedef struct decoding {
  const decoding_step *self;
  graft_desc shape; /* of the queries in use */
  chain_loop scores, weights, out;
  int64_t groups, rows, parts;
} decoding;

/* Keys from `count` on have no weight, and those from `stored` on the filler as their values. */
typedef struct key_counts {
  int64_t count, stored;
} key_counts;

static const char *address_in(const decoding *call, const sdk_ref *ref, const worker *thread, int64_t group,
                              int64_t offset) {
  for (int i = call->self->batch_rank - 1; i >= 0; group /= call->shape.dims[i--])
    offset += group % call->shape.dims[i] * ref->desc.strides[i];
  return dense_address(ref, thread->buffers, offset);
}

static double number_in(const decoding *call, const sdk_ref *ref, const worker *thread, int64_t group) {
  int32_t element = 0;
  memcpy(&element, address_in(call, ref, thread, group, 0), sdk_bits(ref->desc.dtype) / 8);
  return sdk_load(ref->desc.dtype, &element, 0);
}

static key_counts count_keys(const decoding *call, const worker *thread, int64_t group) {
  const decoding_step *self = call->self;
  const int64_t all = call->scores.columns;
  const int64_t stored =
      self->last.buffer ? sdk_min(sdk_max((int64_t)number_in(call, &self->last, thread, group) + 1, 0), all) : all;
  const region rest = {.row = group * call->rows, .rows = call->rows, .column = stored, .columns = all - stored};
  const bool is_masked = stored && stored < all && !self->converts && self->mode != IR_LOGARITHMIC &&
                         masked_value(&call->scores, thread, &rest) == -INFINITY &&
                         isfinite(number_in(call, &self->filler, thread, group));
  return (key_counts){is_masked ? stored : all, stored};
}

static int64_t part_start(const decoding *call, int64_t count, int64_t part) {
  return sdk_min(sdk_round_up(sdk_ceil_div(count * part, call->parts), MAX_LANES), count);
}

static void score(const decoding *call, const worker *thread, int64_t group, int64_t first, int64_t end, float *out) {
  const decoding_step *self = call->self;
  const int last = call->shape.rank - 1;
  const float *queries[MOST_ROWS];
  float *tile = (float *)(thread->scratch + self->tile_at);
  graft_desc rows = call->shape;
  memcpy(rows.strides, self->queries.desc.strides, sizeof rows.strides);
  for (int64_t r = 0; r < call->rows; r++)
    queries[r] =
        (const float *)address_in(call, &self->queries, thread, group, sdk_offset(&rows, self->batch_rank, last, r));
  for (int64_t key = first; key < end; key += KEYS_AT_ONCE) {
    const dot_args args = {queries,
                           address_in(call, &self->keys, thread, group, key * self->keys.desc.strides[last]),
                           self->keys.desc.dtype,
                           self->keys.desc.strides[last],
                           call->rows,
                           rows.dims[last],
                           sdk_min(KEYS_AT_ONCE, end - key),
                           tile,
                           KEYS_AT_ONCE};
    const region part = {group * call->rows, call->rows, key,         args.count, tile,
                         KEYS_AT_ONCE,       out + key,  self->width, GRAFT_F32};
    cpu.gemm->dot_rows(&args);
    cpu.elementwise->run(&call->scores, thread, &part);
  }
}

static void weigh(const decoding *call, const worker *thread, int64_t group, int64_t count, const float *scores) {
  const decoding_step *self = call->self;
  float *weights = (float *)thread->scratch;
  for (int64_t r = 0; r < call->rows; r++)
    cpu.norm->softmax(&(softmax_args){
        .in = scores + r * self->width, .out = weights + r * self->width, .count = count, .mode = self->mode});
  if (self->converts)
    cpu.elementwise->run(
        &call->weights, thread,
        &(region){group * call->rows, call->rows, 0, count, weights, self->width, weights, self->width, GRAFT_F32});
}

static void mix(const decoding *call, const worker *thread, int64_t group, key_counts keys, int64_t part, float *out) {
  const decoding_step *self = call->self;
  const int64_t first = part_start(call, keys.stored, part), stride = self->values.desc.strides[call->shape.rank - 2];
  const float *weights[MOST_ROWS], *all = (const float *)thread->scratch;
  for (int64_t r = 0; r < call->rows; r++)
    weights[r] = all + r * self->width + first;
  cpu.gemm->mix_rows(&(dot_args){weights, address_in(call, &self->values, thread, group, first * stride),
                                 self->values.desc.dtype, stride, call->rows, call->out.columns,
                                 part_start(call, keys.stored, part + 1) - first, out, self->value_width});
  for (int64_t r = 0; r < call->rows && !part && keys.count > keys.stored; r++) {
    const float rest = cpu.norm->fold_row(all + r * self->width + keys.stored, keys.count - keys.stored, IR_SUM) *
                       (float)number_in(call, &self->filler, thread, group);
    for (int64_t column = 0; column < call->out.columns; column++)
      out[r * self->value_width + column] += rest;
  }
}

static void finish(const decoding *call, const worker *thread, int64_t group, const float *sums) {
  cpu.elementwise->run(&call->out, thread,
                       &(region){group * call->rows, call->rows, 0, call->out.columns, .anchor = sums,
                                 .anchor_stride = call->self->value_width});
}

static void whole_task(const void *context, int64_t group, worker *thread) {
  const decoding *call = context;
  const key_counts keys = count_keys(call, thread, group);
  float *scores = (float *)thread->scratch, *sums = (float *)(thread->scratch + call->self->sums_at);
  score(call, thread, group, 0, keys.count, scores);
  weigh(call, thread, group, keys.count, scores);
  mix(call, thread, group, keys, 0, sums);
  finish(call, thread, group, sums);
}

static float *shared_scores(const decoding *call, const worker *thread, int64_t group) {
  return (float *)thread->buffers[call->self->shared->number] + group * call->rows * call->self->width;
}

static float *shared_sums(const decoding *call, const worker *thread, int64_t group, int64_t part) {
  return shared_scores(call, thread, call->groups) +
         (part * call->groups + group) * call->rows * call->self->value_width;
}

static void scores_task(const void *context, int64_t task, worker *thread) {
  const decoding *call = context;
  const int64_t group = task / call->parts, part = task % call->parts, count = count_keys(call, thread, group).count;
  score(call, thread, group, part_start(call, count, part), part_start(call, count, part + 1),
        shared_scores(call, thread, group));
}

static void values_task(const void *context, int64_t task, worker *thread) {
  const decoding *call = context;
  const int64_t group = task / call->parts, part = task % call->parts;
  const key_counts keys = count_keys(call, thread, group);
  if (thread->holds.summed_head != group)
    weigh(call, thread, group, keys.count, shared_scores(call, thread, group));
  thread->holds.summed_head = group;
  mix(call, thread, group, keys, part, shared_sums(call, thread, group, part));
}

static void total_task(const void *context, int64_t task, worker *thread) {
  (void)task;
  const decoding *call = context;
  const int64_t floats = call->groups * call->rows * call->self->value_width;
  cpu.norm->fold_rows(shared_sums(call, thread, 0, 1), floats, call->parts - 1, floats, IR_SUM, 1,
                      shared_sums(call, thread, 0, 0));
  for (int64_t group = 0; group < call->groups; group++)
    finish(call, thread, group, shared_sums(call, thread, group, 0));
}

/* The fewest that keep the threads within a tenth of even. */
static int64_t count_parts(int64_t groups, int64_t threads, int64_t elements) {
  int64_t parts = 1;
  while (10 * sdk_round_up(groups * parts, threads) > 11 * groups * parts && elements / (parts + 1) >= LEAST_PART)
    parts++;
  return parts;
}

static graft_status run_decoding(const step *base, execution *now) {
  const decoding_step *self = (const decoding_step *)base;
  decoding call = {self, self->queries.desc, self->scores, self->weights, self->out, 0, 0, 0};
  const int last = call.shape.rank - 1;
  shape_fit(&call.shape, &self->extents, now);
  loop_fit(&call.scores, now);
  loop_fit(&call.weights, now);
  loop_fit(&call.out, now);
  call.groups = sdk_count(&call.shape, 0, self->batch_rank);
  call.rows = sdk_count(&call.shape, self->batch_rank, last);
  call.parts = sdk_min(count_parts(call.groups, now->code->thread_count, call.scores.columns * call.shape.dims[last]),
                       self->most_parts);
  run_tasks(now, call.groups * call.parts, call.parts > 1 ? scores_task : whole_task, &call);
  if (call.parts > 1) {
    run_tasks(now, call.groups * call.parts, values_task, &call);
    run_tasks(now, 1, total_task, &call);
  }
  return GRAFT_OK;
}

static bool is_single_for_group(const sdk_ref *ref, int batch_rank) {
  for (int i = batch_rank; i < ref->desc.rank; i++)
    if (ref->desc.strides[i])
      return false;
  return ref->buffer && !sdk_ref_has_blocks(ref) && sdk_bits(ref->desc.dtype) >= 8 && sdk_bits(ref->desc.dtype) <= 32;
}

/* Takes a mask off the values that fills those after some key. */
static void take_limit(sdk_chain *values, int batch_rank, sdk_ref *out_last, sdk_ref *out_filler) {
  const int at = values->length - 1 - (values->length > 1 && values->code[values->length - 1].opcode == SDK_NARROW);
  const sdk_ref *last;
  if (sdk_chain_limited_axis(values, at, &last) != values->target.desc.rank - 2)
    return;
  const sdk_instruction *filler = &values->code[values->code[at].args[2]];
  if (filler->opcode != SDK_LOAD || !is_single_for_group(last, batch_rank) ||
      !is_single_for_group(&values->operands[filler->args[0]], batch_rank))
    return;
  *out_last = *last;
  *out_filler = values->operands[filler->args[0]];
  sdk_chain_bypass(values, at, values->code[at].args[1]);
}

static bool has_vectors_along(const sdk_chain *chain, int axis) {
  const sdk_ref *ref = sdk_chain_plain(chain);
  return ref && (ref->desc.dtype == GRAFT_F32 || sdk_bits(ref->desc.dtype) == 16) && ref->desc.strides[axis] == 1 &&
         ref->desc.dims[axis] % cpu.lanes == 0;
}

bool decoding_suits(const sdk_chain *chains, int batch_rank) {
  const graft_desc *shape = &chains[QUERIES].target.desc;
  const int last = shape->rank - 1;
  sdk_ref limit, filler;
  if (sdk_count(shape, batch_rank, last) > MOST_ROWS || !has_vectors_along(&chains[KEYS], last - 1))
    return false;
  sdk_chain values = chains[VALUES];
  take_limit(&values, batch_rank, &limit, &filler);
  return has_vectors_along(&values, last);
}

static graft_status plan_parts(builder *build, decoding_step *self, int64_t groups, int64_t rows) {
  const int64_t elements = self->scores.columns * self->queries.desc.dims[self->queries.desc.rank - 1];
  sdk_ref shared;
  self->most_parts = count_parts(self->out.has_extents ? 1 : groups, build->threads, elements);
  if (self->most_parts == 1)
    return GRAFT_OK;
  graft_desc desc = {
      .dtype = GRAFT_F32, .rank = 2, .dims = {groups * rows, self->width + self->most_parts * self->value_width}};
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&build->ir, &desc, &shared));
  self->shared = shared.buffer;
  return GRAFT_OK;
}

graft_status emit_decoding(builder *build, sdk_chain *chains, int batch_rank, ir_softmax mode, sdk_chain *out) {
  const graft_desc *shape = &out->target.desc;
  const int last = shape->rank - 1;
  const int64_t groups = sdk_count(shape, 0, batch_rank), rows = sdk_count(shape, batch_rank, last);
  decoding_step self = {.base.run = run_decoding, .extents = out->extents, .batch_rank = batch_rank, .mode = mode};
  take_limit(&chains[VALUES], batch_rank, &self.last, &self.filler);
  self.keys = chains[KEYS].operands[0];
  self.values = chains[VALUES].operands[0];
  sdk_chain_round(&chains[SCORES]);
  sdk_chain_round(&chains[WEIGHTS]);
  self.converts = chains[WEIGHTS].length > 1;
  GRAFT_TRY(chain_in_memory(build, &chains[QUERIES], GRAFT_F32, 1, &self.queries));
  GRAFT_TRY(chain_loop_build(build, &chains[SCORES], last, &self.scores));
  GRAFT_TRY(chain_loop_build(build, &chains[WEIGHTS], last, &self.weights));
  GRAFT_TRY(chain_loop_build(build, out, last, &self.out));
  self.width = sdk_round_up(self.scores.columns, 2 * (int64_t)MAX_LANES) + MAX_LANES;
  self.value_width = sdk_round_up(self.out.columns, MAX_LANES);
  GRAFT_TRY(plan_parts(build, &self, groups, rows));
  int64_t total = 0;
  carve(&total, rows * self.width, sizeof(float));
  self.sums_at = carve(&total, rows * self.value_width, sizeof(float));
  self.tile_at = carve(&total, rows * KEYS_AT_ONCE, sizeof(float));
  NAME_STEP(self, "attention %" PRId64 "x[%" PRId64 ",%" PRId64 ",%" PRId64 "]", groups, rows, self.scores.columns,
            self.queries.desc.dims[last]);
  return add_step(build, &self.base, sizeof self, total);
}
