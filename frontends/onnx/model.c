#include "frontends/onnx/model.h"
#include "frontends/onnx/read.h"

static void destroy(graph_source *source) {
  model *self = (model *)source;
  for (const weight_binding *each = self->bindings; each; each = each->next_in_model)
    binding_release(each->bound);
  external_close_all(self);
  graft_engine_destroy(self->host);
  file_close(&self->file);
  sdk_pool_free(&self->memory);
  free(self->fixed);
  free(self);
}

/* The trace that was cut off may have been taking memory from the current block. */
static void recover(graph_source *source) {
  model *self = (model *)source;
  self->memory = (sdk_pool){.blocks = self->memory.blocks};
}

int64_t standard_opset(Onnx__Opset *const *opsets, size_t count, int64_t otherwise) {
  for (size_t i = count; i-- > 0;)
    if (!*text_of(opsets[i]->domain) || strcmp(opsets[i]->domain, "ai.onnx") == 0)
      return opsets[i]->version;
  return otherwise;
}

static graft_status load(model *self) {
  const Onnx__Model *proto;
  const Onnx__Graph *graph;
  GRAFT_TRY(wire_unpack(&self->file, &self->memory, &proto));
  if (!proto->n_opsets)
    return FAIL(GRAFT_INVALID_FILE, "the model names no opset, so it is damaged or cut short");
  self->opset = standard_opset(proto->opsets, proto->n_opsets, 0);
  GRAFT_TRY(model_inline_functions(self, proto, &graph));
  GRAFT_TRY(model_resolve(self, graph));
  GRAFT_TRY(model_check_support(self));
  return model_describe_ports(self, graph);
}

graft_status onnx_read(whole_file *file, const char *path, graft_engine *engine, graft_policy policy,
                       graft_program **out_program) {
  graft_engine_info info = {.size = sizeof info};
  if (engine)
    GRAFT_TRY(graft_engine_describe(engine, &info));
  model *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY();
  self->source = (graph_source){.specialize = model_specialize, .recover = recover, .destroy = destroy};
  self->host = info.kind == GRAFT_ENGINE_CPU ? object_retain(engine) : NULL;
  self->file = *file;
  *file = (whole_file){0};
  self->path = path;
  graft_status status = load(self);
  self->path = NULL;
  if (status == GRAFT_OK)
    return program_from_source(&self->source, engine, policy, out_program);
  destroy(&self->source);
  return status;
}
