#include "frontends/onnx/model.h"
#include "frontends/onnx/read.h"

#include <inttypes.h>

static void destroy(graph_source *source) {
  model *self = (model *)source;
  for (const weight_binding *each = self->bindings; each; each = each->next_in_model)
    binding_release(each->bound);
  for (external_file *each = self->externals; each; each = each->next)
    file_close(&each->content);
  graft_engine_destroy(self->host);
  file_close(&self->file);
  sdk_pool_free(&self->memory);
  free(self->fixed);
  free(self);
}

static graft_status find_opset(model *self, const Onnx__Model *proto) {
  for (size_t i = 0; i < proto->n_opsets; i++)
    if (!*text_of(proto->opsets[i]->domain) || strcmp(proto->opsets[i]->domain, "ai.onnx") == 0)
      self->opset = proto->opsets[i]->version;
  if (!proto->n_opsets)
    return FAIL(GRAFT_INVALID_FILE, "the model names no opset, so it is damaged or cut short");
  return GRAFT_OK;
}

static graft_status load(model *self, const char *path) {
  const Onnx__Model *proto;
  const char *slash = strrchr(path, '/');
  size_t length = slash ? (size_t)(slash + 1 - path) : 0;
  char *folder;
  if (!ALLOCATE(self, folder, length + 1))
    return FAIL_MEMORY();
  self->folder = memcpy(folder, path, length);
  GRAFT_TRY(wire_unpack(&self->file, &self->memory, &proto));
  GRAFT_TRY(find_opset(self, proto));
  GRAFT_TRY(model_resolve(self, proto->graph));
  GRAFT_TRY(model_check_support(self));
  return model_describe_ports(self, proto->graph);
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
  self->host = info.kind == GRAFT_ENGINE_CPU ? object_retain(engine) : NULL;
  self->file = *file;
  *file = (whole_file){0};
  graft_status status = load(self, path);
  if (status == GRAFT_OK)
    return program_from_source(&self->source, engine, policy, out_program);
  destroy(&self->source);
  return status;
}
