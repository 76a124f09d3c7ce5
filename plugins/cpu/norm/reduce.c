/* Reductions. The input is read along its fastest axis: if that one is kept, rows fold into each other, and if not,
 * each row folds into a number. A task gives a run of results along the output's last axis. If those are too few for
 * the threads, it folds only a share of their elements, and a second round of tasks folds the shares. */
#include "plugins/cpu/norm/norm.h"

#include <math.h>

enum { RUN = 1024, LOCAL_FLOATS = 4096, LEVEL_BLOCKS = 64, LEAST_SHARE = TASK_ELEMENTS, LEAST_ROW_IN_PLACE = 64 };

typedef struct reduce_step {
  step base;
  chain_loop in, out;
  ir_fold fold;
  bool keeps_columns;
  float factor; /* of each element, if columns are kept */
  int64_t rows_per_result, task_columns, tasks_across;
  int64_t shares;
  const sdk_buffer *partials; /* [run][share][RUN], if there are several shares */
} reduce_step;

typedef struct span {
  int64_t first, end;
} span;

typedef struct reduce_scratch {
  float local[LOCAL_FLOATS], partial[RUN], results[RUN];
} reduce_scratch;

static void fill_neutral(ir_fold fold, float *values, int64_t count) {
  static const float neutrals[] = {[IR_SUM] = 0, [IR_PRODUCT] = 1, [IR_MAXIMUM] = -INFINITY, [IR_MINIMUM] = INFINITY};
  for (int64_t i = 0; i < sdk_round_up(count, MAX_LANES); i++)
    values[i] = neutrals[fold];
}

static span share_of(const reduce_step *self, int64_t share, int64_t count) {
  int64_t size = sdk_ceil_div(count, self->shares);
  return (span){sdk_min(share * size, count), sdk_min((share + 1) * size, count)};
}

/* Sums are formed on three levels, so that their error grows slowly with their length. */
static void fold_down(const reduce_step *self, worker *thread, const region *results, int64_t share) {
  reduce_scratch *scratch = (reduce_scratch *)thread->scratch;
  span rows = share_of(self, share, self->rows_per_result);
  int64_t width = sdk_round_up(results->columns, MAX_LANES), end = results->row * self->rows_per_result + rows.end;
  region part = {.row = results->row * self->rows_per_result + rows.first,
                 .column = results->column,
                 .columns = results->columns,
                 .result = scratch->local,
                 .result_stride = width,
                 .result_dtype = GRAFT_F32};
  const operand_map *map = self->in.operands;
  bool is_in_place = loop_is_plain(&self->in) && self->in.rank == 1 && part.columns == width;
  int64_t stride = is_in_place ? loop_row_stride(&self->in, map) : width;
  while (part.row < end) {
    fill_neutral(self->fold, scratch->partial, part.columns);
    for (int block = 0; block < LEVEL_BLOCKS && part.row < end; block++, part.row += part.rows) {
      part.rows = sdk_min(LOCAL_FLOATS / width, end - part.row);
      if (!is_in_place)
        cpu.elementwise->run(&self->in, thread, &part);
      const float *in = is_in_place ? loop_address(&self->in, map, thread, part.row, part.column) : scratch->local;
      cpu.norm->fold_rows(in, stride, part.rows, part.columns, self->fold, self->factor, scratch->partial);
    }
    cpu.norm->fold_rows(scratch->partial, 0, 1, part.columns, self->fold, 1, scratch->results);
  }
}

static double combine(ir_fold fold, double total, double x) {
  if (fold == IR_SUM || fold == IR_PRODUCT)
    return fold == IR_SUM ? total + x : total * x;
  return isnan(x) || (fold == IR_MAXIMUM ? x > total : x < total) ? x : total;
}

static void fold_across(const reduce_step *self, worker *thread, const region *results, int64_t share) {
  reduce_scratch *scratch = (reduce_scratch *)thread->scratch;
  double totals[RUN] = {0};
  const bool is_in_place = loop_is_plain(&self->in) && self->in.columns >= LEAST_ROW_IN_PLACE;
  int64_t width = sdk_min(sdk_round_up(self->in.columns, MAX_LANES), LOCAL_FLOATS);
  int64_t first = (results->row * self->out.columns + results->column) * self->rows_per_result;
  span rows = {0, results->columns * self->rows_per_result}, columns = {0, self->in.columns};
  span *shared = rows.end >= self->shares ? &rows : &columns; /* with shares, a run is one result */
  *shared = share_of(self, share, shared->end);
  region part = {.result = scratch->local, .result_stride = width, .result_dtype = GRAFT_F32};
  for (int64_t i = 0; i < results->columns; i++)
    totals[i] = scratch->results[i];
  for (part.row = first + rows.first; part.row < first + rows.end; part.row += part.rows) {
    part.rows = sdk_min(LOCAL_FLOATS / width, first + rows.end - part.row);
    for (part.column = columns.first; part.column < columns.end; part.column += width) {
      part.columns = sdk_min(width, columns.end - part.column);
      if (!is_in_place)
        cpu.elementwise->run(&self->in, thread, &part);
      for (int64_t r = 0; r < part.rows; r++) {
        const float *row = is_in_place ? loop_address(&self->in, self->in.operands, thread, part.row + r, part.column)
                                       : scratch->local + r * width;
        double *total = &totals[(part.row + r - first) / self->rows_per_result];
        *total = combine(self->fold, *total, cpu.norm->fold_row(row, part.columns, self->fold));
      }
    }
  }
  for (int64_t i = 0; i < results->columns; i++)
    scratch->results[i] = (float)totals[i];
}

static region start_run(const reduce_step *self, const worker *thread, int64_t run) {
  float *values = ((reduce_scratch *)thread->scratch)->results;
  region results = {run / self->tasks_across, 1, run % self->tasks_across * self->task_columns, .anchor = values};
  results.columns = sdk_min(self->task_columns, self->out.columns - results.column);
  fill_neutral(self->fold, values, results.columns);
  return results;
}

static float *partial_of(const reduce_step *self, const worker *thread, int64_t task) {
  return (float *)thread->buffers[self->partials->number] + task * RUN;
}

static void reduce_task(const void *context, int64_t task, worker *thread) {
  const reduce_step *self = context;
  region results = start_run(self, thread, task / self->shares);
  if (self->rows_per_result)
    (self->keeps_columns ? fold_down : fold_across)(self, thread, &results, task % self->shares);
  if (self->partials)
    memcpy(partial_of(self, thread, task), results.anchor,
           (size_t)sdk_round_up(results.columns, MAX_LANES) * sizeof(float));
  else
    cpu.elementwise->run(&self->out, thread, &results);
}

static void total_task(const void *context, int64_t run, worker *thread) {
  const reduce_step *self = context;
  region results = start_run(self, thread, run);
  cpu.norm->fold_rows(partial_of(self, thread, run * self->shares), RUN, self->shares, results.columns, self->fold, 1,
                      (float *)results.anchor);
  cpu.elementwise->run(&self->out, thread, &results);
}

static graft_status run_reduce(const step *base, execution *now) {
  const reduce_step *self = (const reduce_step *)base;
  reduce_step fitted;
  if (self->in.has_extents && self->rows_per_result) {
    fitted = *self;
    loop_fit(&fitted.in, now);
    loop_fit(&fitted.out, now);
    fitted.rows_per_result = fitted.in.rows / fitted.out.rows / (self->keeps_columns ? 1 : fitted.out.columns);
    fitted.tasks_across = sdk_ceil_div(fitted.out.columns, self->task_columns);
    self = &fitted;
  }
  run_tasks(now, self->out.rows * self->tasks_across * self->shares, reduce_task, self);
  if (self->partials)
    run_tasks(now, self->out.rows * self->tasks_across, total_task, self);
  return GRAFT_OK;
}

/* Threads rather share the rows than the columns, so that each reads its memory in order. */
static graft_status cut_tasks(builder *build, reduce_step *self, int64_t length) {
  int64_t whole_run = self->keeps_columns ? sdk_min(RUN, self->out.columns) : 1;
  int64_t runs = self->out.rows * sdk_ceil_div(self->out.columns, whole_run);
  self->shares = sdk_max(sdk_min(sdk_ceil_div(build->threads, runs), length * whole_run / LEAST_SHARE), 1);
  int64_t columns = sdk_ceil_div(self->out.columns, sdk_ceil_div(build->threads, self->out.rows * self->shares));
  if (self->keeps_columns)
    self->task_columns = sdk_min(RUN, sdk_round_up(columns, MAX_LANES));
  else
    self->task_columns = self->shares > 1 ? 1 : sdk_min(RUN, columns);
  self->tasks_across = sdk_ceil_div(self->out.columns, self->task_columns);
  if (self->shares == 1)
    return GRAFT_OK;
  graft_desc desc = {.dtype = GRAFT_F32, .rank = 3, .dims = {self->out.rows * self->tasks_across, self->shares, RUN}};
  sdk_ref partials;
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&build->ir, &desc, &partials));
  self->partials = partials.buffer;
  return GRAFT_OK;
}

/* Puts the kept axes, and then the reduced ones, in the input's order. Tells whether its fastest one is kept, in which
 * case that goes last. */
static bool order_axes(sdk_chain *in, sdk_chain *out) {
  int rank = in->target.desc.rank, kept = out->target.desc.rank, by_memory[GRAFT_MAX_RANK], order[GRAFT_MAX_RANK] = {0};
  sdk_memory_order(&sdk_chain_largest(in)->desc, by_memory);
  for (int i = 0, next_kept = 0, next_reduced = kept; i < rank; i++)
    order[by_memory[i] < kept ? next_kept++ : next_reduced++] = by_memory[i];
  bool keeps_columns = by_memory[rank - 1] < kept;
  graft_desc in_probe = sdk_probe(&in->target.desc), out_probe = sdk_probe(&out->target.desc);
  sdk_permute(&in_probe, order);
  sdk_permute(&out_probe, order);
  if (keeps_columns)
    sdk_move_axis(&in_probe, kept - 1, rank - 1);
  sdk_chain_view(in, &in_probe);
  sdk_chain_view(out, &out_probe);
  return keeps_columns;
}

/* Without its factor, the chain of a mean only loads, and its rows can be read in place. */
static float take_factor(sdk_chain *in) {
  if (in->length != 3 || in->code[0].opcode != SDK_LOAD || in->code[1].opcode != SDK_SCALAR ||
      in->code[2].opcode != SDK_MULTIPLY)
    return 1;
  in->length = 1;
  return in->code[1].parameters[0];
}

graft_status emit_reduce(builder *build, const ir_node *anchor, sdk_chain *out) {
  reduce_step self = {.base.run = run_reduce, .fold = anchor->fold};
  sdk_chain in;
  sdk_chain_of(&build->ir, anchor->args[0], &in);
  int kept = out->target.desc.rank, rank = in.target.desc.rank;
  int64_t length = sdk_count(&in.target.desc, kept, rank);
  in.extents = out->extents;
  sdk_chain_unmask(&in);
  self.keeps_columns = order_axes(&in, out);
  self.factor = self.keeps_columns ? take_factor(&in) : 1;
  GRAFT_TRY(chain_loop_build(build, &in, self.keeps_columns ? rank - 1 : kept, &self.in));
  GRAFT_TRY(chain_loop_build(build, out, kept - 1, &self.out));
  self.rows_per_result = self.keeps_columns || !length ? length : length / self.in.columns;
  GRAFT_TRY(cut_tasks(build, &self, length));
  NAME_STEP(self, "reduce %" PRId64 "x%" PRId64, self.out.rows * self.out.columns, length);
  return add_step(build, &self.base, sizeof self, sizeof(reduce_scratch));
}
