#include "plugins/cpu/gemm/repacking.h"

bool is_constant_input(const builder *build, const sdk_ref *ref) {
  const graft_view *view = build->ir.view;
  return ref->buffer && ref->buffer->kind == SDK_INPUT && !sdk_ref_has_blocks(ref) &&
         view->tensors[view->inputs[ref->buffer->port]].property == GRAFT_CONSTANT;
}

void repacking_identify(repacking_step *self, packed_form form, const sdk_chain *source, const chain_loop *reader) {
  self->constant = source->operands->buffer;
  self->key.form = form;
  self->key.offset = reader->operands->offset;
  for (int i = 0; i <= reader->rank; i++) {
    self->key.dims[i] = reader->dims[i];
    self->key.strides[i] = reader->operands->strides[i];
  }
}

static graft_status pack(void *context, const graft_run *run, graft_buffer target) {
  (void)run;
  repacking_call *call = context;
  call->packed = graft_buffer_pointer(target);
  run_tasks(call->now, call->self->pack_tasks, call->self->pack, call);
  return GRAFT_OK;
}

graft_status repacking_fetch(const repacking_step *self, const execution *now, repacking_call *out_call) {
  graft_buffer kept = {self->panels ? now->buffers[self->panels->number] : NULL, 0};
  *out_call = (repacking_call){self, now, NULL};
  if (self->constant)
    GRAFT_TRY(host->constant(now->run, self->constant->port, &self->key, sizeof self->key, (size_t)self->bytes, pack,
                             out_call, &kept));
  out_call->packed = graft_buffer_pointer(kept);
  return GRAFT_OK;
}

graft_status repacking_run(const step *base, execution *now) {
  const repacking_step *self = (const repacking_step *)base;
  repacking_call call;
  GRAFT_TRY(repacking_fetch(self, now, &call));
  if (!call.packed && self->otherwise)
    return self->otherwise->run(self->otherwise, now);
  run_tasks(now, self->tasks, self->compute, &call);
  return GRAFT_OK;
}

graft_status add_repacking_step(builder *build, repacking_step *added, size_t bytes, int64_t scratch_bytes) {
  if (!added->base.run)
    added->base.run = repacking_run;
  if (added->constant)
    build->constant_bytes = sdk_times(build->constant_bytes + added->bytes, 1);
  return add_step(build, &added->base, bytes, scratch_bytes);
}

typedef struct dense_step {
  repacking_step base;
  chain_loop chain;
} dense_step;

/* The one task, which fills the kept copy if there is one, and else the temporary. */
static void dense_task(const void *context, int64_t task, worker *thread) {
  (void)task;
  const repacking_call *call = context;
  const chain_loop *chain = &((const dense_step *)call->self)->chain;
  if (call->packed)
    call->now->buffers[chain->target->buffer] = call->packed;
  cpu.elementwise->run(chain, thread, &(region){.rows = chain->rows, .columns = chain->columns});
}

static graft_status run_dense(const step *base, execution *now) {
  const dense_step *self = (const dense_step *)base;
  repacking_call call;
  GRAFT_TRY(repacking_fetch(&self->base, now, &call));
  if (call.packed)
    now->buffers[self->chain.target->buffer] = call.packed;
  else
    run_tasks(now, 1, dense_task, &call);
  return GRAFT_OK;
}

graft_status emit_kept_map(builder *build, sdk_chain *chain) {
  if (chain->length != 1 || chain->code->opcode != SDK_LOAD || !is_constant_input(build, chain->operands) ||
      !sdk_elements(&chain->target.desc))
    return emit_map(build, chain);
  dense_step self = {.base = {.base.run = run_dense,
                              .pack = dense_task,
                              .pack_tasks = 1,
                              .bytes = (int64_t)chain->target.buffer->life.bytes}};
  GRAFT_TRY(chain_loop_build(build, chain, 0, &self.chain));
  repacking_identify(&self.base, PACKED_DENSE, chain, &self.chain);
  NAME_STEP(self.base, "kept %" PRId64 "x%" PRId64, self.chain.rows, self.chain.columns);
  return add_repacking_step(build, &self.base, sizeof self, 0);
}
