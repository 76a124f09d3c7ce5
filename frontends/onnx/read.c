#include "frontends/onnx/read.h"
#include "frontends/onnx/ops/ops.h"

static void destroy(graph_source *source) {
  model *self = (model *)source;
  for (const weight_constant *each = self->constants; each; each = each->next_in_model)
    source_constant_release(each->constant);
  external_close_all(self);
  if (self->owns_host)
    graft_engine_destroy(self->host);
  file_close(&self->file);
  sdk_arena_free(&self->memory);
  free((void *)self->fixed);
  free(self);
}

static bool has_converter(const Onnx__Node *node) {
  return find_converter(node);
}

static graft_status load(model *self) {
  const Onnx__Model *proto;
  const Onnx__Graph *graph;
  GRAFT_TRY(wire_unpack(&self->file, &self->memory, &proto));
  if (!proto->n_opsets)
    return FAIL(GRAFT_INVALID_FILE, "the model names no opset, so it is damaged or cut short");
  self->opset = standard_opset(proto->opsets, proto->n_opsets, 0);
  GRAFT_TRY(model_inline_functions(self, proto, has_converter, &graph));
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
  self->source = (graph_source){.specialize = model_specialize, .destroy = destroy};
  self->host = info.kind == GRAFT_ENGINE_CPU ? engine : NULL;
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
