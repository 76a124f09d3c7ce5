/* Softmax and normalisation: a chain, the kernel, and another chain, on a few rows while they are in the cache. */
#include "plugins/cpu/norm/norm.h"

/* Rows up to this long are normalised several at once. */
enum { SHORT_NORM = SLOT_FLOATS / 8 };

typedef struct rows_step {
  step base;
  chain_loop in, out;
  bool is_softmax, is_centred, is_short;
  bool is_plain;  /* the rows are read in place */
  bool is_affine; /* the kernel does all of `out` */
  const operand_map *gamma, *beta;
  ir_softmax mode;
  float epsilon;
  const operand_map *streamed[3];
  int streamed_count;
  int64_t width, batch_rows, task_rows;
} rows_step;

/* The inputs' and the target's rows of the next batch. */
static lookahead look_ahead(const rows_step *self, const worker *thread, int64_t row) {
  lookahead next = {{0}};
  row += self->batch_rows;
  for (int i = 0; i < self->streamed_count && row < self->in.rows; i++)
    next.rows[i] =
        loop_address(self->streamed[i] == self->out.target ? &self->out : &self->in, self->streamed[i], thread, row, 0);
  return next;
}

static affine_target target_of(const rows_step *self, const worker *thread, int64_t row) {
  const chain_loop *out = &self->out;
  if (!self->is_affine)
    return (affine_target){0};
  return (affine_target){self->gamma ? loop_address(out, self->gamma, thread, 0, 0) : NULL,
                         self->beta ? loop_address(out, self->beta, thread, 0, 0) : NULL,
                         loop_address(out, out->target, thread, row, 0), loop_row_stride(out, out->target)};
}

static void work_on_rows(const rows_step *self, const worker *thread, const region *part) {
  float *local = part->result;
  for (int64_t r = 0; r < part->rows; r++) {
    float *out = local + r * self->width;
    const float *in = self->is_plain ? loop_address(&self->in, self->in.operands, thread, part->row + r, 0) : out;
    lookahead next = self->is_softmax ? (lookahead){{0}} : look_ahead(self, thread, part->row + r);
    const affine_target target = target_of(self, thread, part->row + r);
    if (self->is_softmax)
      cpu.norm->softmax(&(softmax_args){.in = in, .out = out, .count = part->columns, .mode = self->mode});
    else
      cpu.norm->normalise(in, out, part->columns, self->is_centred, self->epsilon, &next, &target);
  }
}

static void work_on_short_rows(const rows_step *self, const worker *thread, const region *part) {
  short_rows all = {part->result,
                    part->result,
                    self->width,
                    self->width,
                    part->rows,
                    part->columns,
                    target_of(self, thread, part->row)};
  if (self->is_plain) {
    all.in = loop_address(&self->in, self->in.operands, thread, part->row, 0);
    all.in_stride = loop_row_stride(&self->in, self->in.operands);
  }
  cpu.norm->normalise_short(&all, self->is_centred, self->epsilon);
}

static void rows_task(const void *context, int64_t task, worker *thread) {
  const rows_step *self = context;
  float *local = (float *)thread->scratch;
  int64_t end = sdk_min((task + 1) * self->task_rows, self->in.rows);
  region part = {.columns = self->in.columns,
                 .anchor = local,
                 .anchor_stride = self->width,
                 .result_stride = self->width,
                 .result_dtype = GRAFT_F32};
  for (part.row = task * self->task_rows; part.row < end; part.row += part.rows) {
    part.rows = sdk_min(self->batch_rows, end - part.row);
    part.result = local;
    if (!self->is_plain)
      cpu.elementwise->run(&self->in, thread, &part);
    (self->is_short ? work_on_short_rows : work_on_rows)(self, thread, &part);
    part.result = NULL;
    if (!self->is_affine)
      cpu.elementwise->run(&self->out, thread, &part);
  }
}

static graft_status run_rows(const step *base, execution *now) {
  const rows_step *self = (const rows_step *)base;
  rows_step fitted;
  if (self->out.has_extents) {
    fitted = *self;
    loop_fit(&fitted.in, now);
    loop_fit(&fitted.out, now);
    self = &fitted;
  }
  run_tasks(now, sdk_ceil_div(self->in.rows, self->task_rows), rows_task, self);
  return GRAFT_OK;
}

/* The operand that an instruction loads, if it is one row of f32 for all. */
static const operand_map *common_row(const chain_loop *chain, int number) {
  const sdk_instruction *load = &chain->code[number].instruction;
  if (load->opcode != SDK_LOAD)
    return NULL;
  const operand_map *map = &chain->operands[load->args[0]];
  for (int i = 0; i < chain->rank; i++)
    if (map->strides[i])
      return NULL;
  return map->dtype == GRAFT_F32 && loop_has_rows(chain, map) ? map : NULL;
}

static void recognise_affine(rows_step *self) {
  const chain_loop *out = &self->out;
  const sdk_instruction *last = &out->code[out->length - 1].instruction;
  const bool has_beta = last->opcode == SDK_MULTIPLY_ADD;
  if (self->is_softmax || (self->is_short && out->rank > 1) || out->target->dtype != GRAFT_F32 ||
      !loop_has_rows(out, out->target))
    return;
  self->is_affine = last->opcode == SDK_ANCHOR;
  if (!has_beta && last->opcode != SDK_MULTIPLY)
    return;
  const int side = out->code[last->args[1]].instruction.opcode == SDK_ANCHOR;
  self->gamma = common_row(out, last->args[!side]);
  self->beta = has_beta ? common_row(out, last->args[2]) : NULL;
  self->is_affine =
      out->code[last->args[side]].instruction.opcode == SDK_ANCHOR && self->gamma && (self->beta || !has_beta);
}

graft_status emit_rows(builder *build, const ir_node *anchor, sdk_chain *out) {
  rows_step self = {.base.run = run_rows,
                    .is_softmax = anchor->kind == IR_SOFTMAX,
                    .is_centred = anchor->rows.is_centred,
                    .mode = anchor->rows.softmax,
                    .epsilon = anchor->rows.epsilon};
  sdk_chain in;
  int last = out->target.desc.rank - 1;
  sdk_chain_of(&build->ir, anchor->args[0], &in);
  const graft_extents extents = extents_within(out->extents, 0, last);
  in.extents = out->extents = (graft_extents){{0}};
  int first_axis = columns_first_axis(anchor, &in, out);
  if (first_axis >= 0)
    return emit_columns(build, anchor, &in, out, first_axis);
  in.extents = out->extents = extents;
  GRAFT_TRY(chain_loop_build(build, &in, last, &self.in));
  GRAFT_TRY(chain_loop_build(build, out, last, &self.out));
  self.width = sdk_round_up(self.in.columns, MAX_LANES);
  self.is_short = !self.is_softmax && self.width <= SHORT_NORM;
  self.is_plain = loop_is_plain(&self.in) && (!self.is_short || self.in.rank <= 1);
  recognise_affine(&self);
  self.batch_rows = sdk_max(SLOT_FLOATS / self.width, self.in.transposes || self.out.transposes ? MAX_LANES : 1);
  self.task_rows = sdk_round_up(sdk_ceil_div(TASK_ELEMENTS / 2, self.width), self.batch_rows);
  for (int i = 0; i <= self.in.operand_count && self.streamed_count < 3; i++) {
    const chain_loop *owner = i < self.in.operand_count ? &self.in : &self.out;
    const operand_map *map = i < self.in.operand_count ? &self.in.operands[i] : self.out.target;
    if (map->dtype == GRAFT_F32 && loop_has_rows(owner, map) && loop_row_stride(owner, map))
      self.streamed[self.streamed_count++] = map;
  }
  NAME_STEP(self, "%s %" PRId64 "x%" PRId64, self.is_softmax ? "softmax" : "norm", self.in.rows, self.in.columns);
  return add_step(build, &self.base, sizeof self,
                  sdk_times(sdk_min(self.batch_rows, self.in.rows) * self.width, sizeof(float)));
}
