/* A chain on its own: element-wise ops, copies and reorders. */
#include "plugins/cpu/elementwise/elementwise.h"

typedef struct map_step {
  step base;
  chain_loop chain;
  bool copies_bytes;
  int64_t task_rows, task_columns, tasks_across;
} map_step;

static void map_task(const void *context, int64_t task, worker *thread) {
  const map_step *self = context;
  region part = {.row = task / self->tasks_across * self->task_rows,
                 .column = task % self->tasks_across * self->task_columns};
  part.rows = sdk_min(self->task_rows, self->chain.rows - part.row);
  part.columns = sdk_min(self->task_columns, self->chain.columns - part.column);
  const chain_loop *chain = &self->chain;
  if (!self->copies_bytes)
    cpu.elementwise->run(chain, thread, &part);
  for (int64_t row = part.row; self->copies_bytes && row < part.row + part.rows; row++)
    memmove(loop_address(chain, chain->target, thread, row, part.column),
            loop_address(chain, chain->operands, thread, row, part.column),
            (size_t)part.columns * sdk_bits(chain->target->dtype) / 8);
}

static void cut_tasks(map_step *self) {
  self->task_columns = sdk_min(self->chain.columns, self->chain.transposes ? TASK_ELEMENTS / 64 : TASK_ELEMENTS);
  self->task_rows = TASK_ELEMENTS / self->task_columns;
  self->tasks_across = sdk_ceil_div(self->chain.columns, self->task_columns);
}

static graft_status run_map(const step *base, execution *now) {
  const map_step *self = (const map_step *)base;
  map_step fitted;
  if (self->chain.has_extents) {
    fitted = *self;
    loop_fit(&fitted.chain, now);
    cut_tasks(&fitted);
    self = &fitted;
  }
  run_tasks(now, sdk_ceil_div(self->chain.rows, self->task_rows) * self->tasks_across, map_task, self);
  return GRAFT_OK;
}

/* Follows the target through memory. If the source's fastest axis is another, that one comes just before the last, so
 * that tiles are transposed in registers. */
static void order_axes(sdk_chain *chain) {
  int order[GRAFT_MAX_RANK], last = chain->target.desc.rank - 1;
  graft_desc probe = sdk_probe(&chain->target.desc);
  sdk_memory_order(&chain->target.desc, order);
  sdk_permute(&probe, order);
  sdk_chain_view(chain, &probe);
  const graft_desc *source = &sdk_chain_largest(chain)->desc;
  if (last < 1 || source->strides[last] <= 1)
    return;
  sdk_memory_order(source, order);
  probe = sdk_probe(&chain->target.desc);
  if (source->strides[order[last]] == 1)
    sdk_move_axis(&probe, order[last], last - 1);
  sdk_chain_view(chain, &probe);
}

static graft_status add_map(builder *build, sdk_chain *chain) {
  map_step self = {.base.run = run_map};
  order_axes(chain);
  GRAFT_TRY(chain_loop_build(build, chain, 0, &self.chain));
  if (is_shuffle(&self.chain))
    return emit_shuffle(build, &self.chain);
  self.copies_bytes = sdk_chain_plain(chain) && sdk_bits(chain->target.desc.dtype) < 32 &&
                      self.chain.columns >= 2 * (int64_t)MAX_LANES && loop_has_rows(&self.chain, self.chain.target) &&
                      loop_has_rows(&self.chain, self.chain.operands);
  cut_tasks(&self);
  NAME_STEP(self, "%s %" PRId64 "x%" PRId64, chain->length == 1 ? "copy" : "chain", self.chain.rows,
            self.chain.columns);
  return add_step(build, &self.base, sizeof self, 0);
}

/* A chain only moves s64 elements, so it can move their low and their high halves in turn. */
static graft_status add_halves(builder *build, const sdk_chain *chain) {
  for (int half = 0; half < 2; half++) {
    sdk_chain part = *chain;
    for (int i = 0; i <= part.operand_count; i++) {
      sdk_ref *ref = sdk_chain_ref(&part, i);
      if (ref->desc.dtype != GRAFT_S64)
        continue;
      ref->desc.dtype = GRAFT_S32;
      ref->offset = 2 * ref->offset + half;
      for (int axis = 0; axis < ref->desc.rank; axis++)
        ref->desc.strides[axis] *= 2;
    }
    GRAFT_TRY(add_map(build, &part));
  }
  return GRAFT_OK;
}

graft_status emit_map(builder *build, sdk_chain *chain) {
  if (!sdk_elements(&chain->target.desc))
    return GRAFT_OK;
  return chain->target.desc.dtype == GRAFT_S64 ? add_halves(build, chain) : add_map(build, chain);
}

graft_status emit_copy(builder *build, const sdk_ref *from, const sdk_ref *to) {
  sdk_chain chain = {
      .length = 1, .operand_count = 1, .code = {{.opcode = SDK_LOAD}}, .target = *to, .operands = {*from}};
  return emit_map(build, &chain);
}

graft_status emit_fill(builder *build, const sdk_ref *to, float value) {
  sdk_chain chain = {.length = 1, .code = {{.opcode = SDK_SCALAR, .parameters = {value}}}, .target = *to};
  return emit_map(build, &chain);
}

graft_status chain_in_memory(builder *build, sdk_chain *chain, graft_dtype dtype, int64_t padding, sdk_ref *out_ref) {
  graft_desc whole = chain->target.desc;
  int last = whole.rank - 1;
  chain->target.desc.dtype = dtype;
  const sdk_ref *plain = sdk_chain_plain(chain);
  if (plain && (plain->desc.strides[last] == 1 || whole.dims[last] == 1) && whole.dims[last] % padding == 0) {
    *out_ref = *plain;
    return GRAFT_OK;
  }
  for (int axis = 0; axis < last; axis++)
    if (whole.dims[axis] && sdk_chain_ignores(chain, axis))
      sdk_chain_slice(chain, axis, 0, 1, 1);
  graft_desc dense = chain->target.desc;
  sdk_make_dense(&dense);
  GRAFT_TRY(sdk_temporary(&build->ir, &dense, &chain->target));
  chain->target.buffer->life.bytes += (size_t)(padding - 1) * sdk_bits(dtype) / 8;
  *out_ref = chain->target;
  sdk_broadcast(&out_ref->desc, &whole);
  return emit_map(build, chain);
}

graft_status chain_store(builder *build, sdk_chain *chain) {
  sdk_ref stored, target = chain->target;
  GRAFT_TRY(
      chain_in_memory(build, chain, sdk_bits(target.desc.dtype) < 32 ? GRAFT_F32 : target.desc.dtype, 1, &stored));
  chain->length = chain->operand_count = 1;
  chain->code[0] = (sdk_instruction){.opcode = SDK_LOAD};
  chain->operands[0] = stored;
  chain->target = target;
  return GRAFT_OK;
}
