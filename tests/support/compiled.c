#include "tests/support/compiled.h"

/* A backend that is named has to run all itself. */
graft_engine *engine_of(const char *spec) {
  graft_engine *engine;
  const graft_engine_options options = {sizeof options, .has_no_fallback = strcmp(spec, "gpu") != 0};
  OK(graft_engine_open_with(spec, &options, &engine));
  return engine;
}

graft_partition_info info_of(const graft_partition *partition) {
  graft_partition_info info = {.size = sizeof info};
  OK(graft_partition_describe(partition, &info));
  return info;
}

const char *partitions_of(const model *self, const char *engine_name, graft_policy policy) {
  graft_graph *graph = model_graph(self);
  graft_engine *engine = engine_of(engine_name);
  graft_partition **list;
  size_t count;
  const char *text = "";
  OK(graft_graph_partition(graph, engine, policy, &list, &count));
  graft_graph_destroy(graph);
  graft_engine_destroy(engine);
  for (size_t i = 0; i < count; i++) {
    graft_partition_info info = info_of(list[i]);
    text = format("%s%s%s", text, i ? " " : "", info.backend);
    for (uint32_t n = 0; n < info.view->node_count; n++)
      text = format("%s%c%d", text, n ? ',' : ':', (int)info.view->nodes[n]->id);
  }
  graft_partition_list_destroy(list, count);
  return text;
}

graft_compiled *compile_whole(const model *self, graft_engine *engine) {
  graft_graph *graph = model_graph(self);
  graft_partition **list;
  graft_compiled *compiled;
  graft_desc inputs[16], outputs[16];
  size_t count;
  OK(graft_graph_partition(graph, engine, GRAFT_POLICY_FUSION, &list, &count));
  ck_assert_uint_eq(count, 1);
  const graft_view *view = info_of(list[0]).view;
  for (uint32_t i = 0; i < view->input_count; i++)
    inputs[i] = view->tensors[view->inputs[i]];
  for (uint32_t i = 0; i < view->output_count; i++)
    outputs[i] = view->tensors[view->outputs[i]];
  OK(graft_partition_compile(list[0], engine, inputs, view->input_count, outputs, view->output_count, &compiled));
  graft_partition_list_destroy(list, count);
  graft_graph_destroy(graph);
  return compiled;
}

graft_tensor *tensor_of(graft_engine *engine, const char *text, void *data) {
  graft_desc desc = desc_of(0, text);
  graft_tensor *tensor;
  OK(data ? graft_tensor_wrap(engine, &desc, data, &tensor) : graft_tensor_create(engine, &desc, &tensor));
  return tensor;
}

static void note_kernel(void *user, const graft_timing *timing) {
  char *names = user;
  if (timing->kernel)
    snprintf(names + strlen(names), 256 - strlen(names), "%s%.*s", names[0] ? " " : "",
             (int)strcspn(timing->kernel, " "), timing->kernel);
}

const char *kernels_of(model *graph, const char *engine_name) {
  char names[256] = "";
  graft_graph *built = model_graph(graph);
  graft_engine *engine = engine_of(engine_name);
  graft_program *program;
  graft_context *context;
  graft_program_info info = {.size = sizeof info};
  OK(graft_program_create(built, engine, GRAFT_POLICY_FUSION, &program));
  OK(graft_program_describe(program, &info));
  ck_assert_uint_eq(info.partition_count, 1);
  OK(graft_context_create(program, &context));
  for (uint32_t i = 0; i < info.view->input_count; i++) {
    const guarded *input = &graph->inputs[info.view->tensors[info.view->inputs[i]].id];
    OK(graft_context_bind(context, info.input_names[i], input->desc, input->data));
  }
  OK(graft_context_observe(context, note_kernel, names));
  OK(graft_context_run(context));
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_engine_destroy(engine);
  graft_graph_destroy(built);
  return format("%s", names);
}
