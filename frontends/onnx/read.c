#include "frontends/onnx/read.h"
#include "frontends/onnx/check/check.h"
#include "frontends/onnx/interpret/interpret.h"

static void destroy(graph_source *source) {
  model *self = (model *)source;
  for (uint32_t i = 0; i < source->part_count; i++)
    graft_program_destroy(source->parts[i]);
  free(source->parts);
  for (const weight_constant *each = self->constants; each; each = each->next_in_model)
    source_constant_release(each->constant);
  external_close_all(self);
  for (spilled_file *each = self->spilled; each; each = each->next)
    file_close(&each->content);
  if (self->owns_host)
    graft_engine_destroy(self->host);
  file_close(&self->file);
  sdk_arena_free(&self->memory);
  free((void *)self->fixed);
  free(self->slots);
  free(self);
}

static bool has_converter(const Onnx__Node *node) {
  return find_converter(node) || (*domain_of(node) && graft_op_kind_schema(custom_kind(node).text));
}

static graft_status load(model *self, graft_engine *engine, const graft_load_options *options) {
  const Onnx__Model *proto;
  const Onnx__Graph *graph;
  GRAFT_TRY(wire_unpack(&self->file, &self->memory, &proto));
  if (!proto->n_opsets)
    return FAIL(GRAFT_INVALID_FILE, "the model names no opset, so it is damaged or cut short");
  self->opset = standard_opset(proto->opsets, proto->n_opsets, 0);
  self->keeps_unused_rows = options->keeps_unused_rows;
  GRAFT_TRY(external_take_given(self, options));
  GRAFT_TRY(model_describe_metadata(self, proto));
  GRAFT_TRY(model_inline_functions(self, proto, has_converter, &graph));
  GRAFT_TRY(model_resolve(self, graph));
  GRAFT_TRY(model_check_support(self, graph));
  model_find_origins(self);
  GRAFT_TRY(model_describe_ports(self, graph));
  return model_write_scripts(self, engine, options->policy);
}

graft_status onnx_read(whole_file *file, const char *path, graft_engine *engine, const graft_load_options *options,
                       graft_program **out_program) {
  graft_engine_info info = {.size = sizeof info};
  if (engine)
    GRAFT_TRY(graft_engine_describe(engine, &info));
  model *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY();
  self->whole = (region){{.specialize = region_specialize, .destroy = destroy}, .owner = self};
  self->engine = engine;
  self->host = info.kind == GRAFT_ENGINE_CPU ? engine : NULL;
  self->file = *file;
  *file = (whole_file){0};
  self->path = path;
  graft_status status = load(self, engine, options);
  self->path = NULL;
  if (status == GRAFT_OK)
    return program_from_source(&self->whole.source, engine ? engine : self->host, options->policy, out_program);
  destroy(&self->whole.source);
  return status;
}
