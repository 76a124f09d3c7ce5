#include "tests/support/compiled.h"

/* The first partition's result, compiled with the layout "any". */
static graft_desc chosen_layout(const model *graph, const char *engine_name, graft_policy policy) {
  graft_graph *built = model_graph(graph);
  graft_engine *engine = engine_of(engine_name);
  graft_partition **list;
  graft_compiled *compiled;
  size_t count;
  graft_desc output = desc_of(2, "f32");
  output.layout = GRAFT_LAYOUT_ANY;
  OK(graft_graph_partition(built, engine, policy, &list, &count));
  OK(graft_partition_compile(list[0], engine, &graph->drawn.descs[1], 1, &output, 1, &compiled));
  OK(graft_compiled_query(compiled, 2, &output));
  graft_compiled_destroy(compiled);
  graft_partition_list_destroy(list, count);
  graft_engine_destroy(engine);
  graft_graph_destroy(built);
  return output;
}

static graft_desc opaque_of(const char *backend) {
  model *graph = model_of("Abs", "f32[3]");
  OP(graph, "Abs", 2);
  graft_desc desc = chosen_layout(graph, backend, GRAFT_POLICY_FUSION);
  model_destroy(graph);
  return desc;
}

TEST(any_is_opaque_only_if_all_readers_share_the_backend) {
  install_mock("vendor");
  model *graph = model_of("Abs", "f32[3]=-1,2,-3");
  ck_assert_int_eq(chosen_layout(graph, "cpu", GRAFT_POLICY_FUSION).layout, GRAFT_LAYOUT_STRIDED);
  OP(graph, "Abs", 2);
  ck_assert_int_eq(chosen_layout(graph, "cpu", GRAFT_POLICY_FUSION).layout, GRAFT_LAYOUT_OPAQUE);
  model_expect(graph, "cpu", 3, "201,202,203", 0);
  OP(graph, "ReLU", 2);
  ck_assert_int_eq(chosen_layout(graph, "cpu", GRAFT_POLICY_FUSION).layout, GRAFT_LAYOUT_STRIDED);
  model_destroy(graph);
}

TEST(owner_converts_its_layout) {
  install_mock("vendor");
  graft_desc desc = opaque_of("vendor");
  graft_engine *engine = engine_of("cpu");
  graft_tensor *tensor;
  float raw[3] = {0}, back[3];
  const float plain[] = {1, 2, 3};
  OK(graft_tensor_wrap(engine, &desc, raw, &tensor));
  OK(graft_tensor_write(tensor, plain, sizeof plain));
  ck_assert(raw[0] == 3 && raw[2] == 1);
  OK(graft_tensor_read(tensor, back, sizeof back));
  ck_assert(back[0] == 1 && back[2] == 3);
  REFUSED(graft_tensor_read(tensor, back, 8), GRAFT_INVALID_ARGUMENT, "takes 12 bytes, not 8");
  graft_tensor_destroy(tensor);
  desc.layout_id = 5;
  REFUSED(graft_tensor_wrap(engine, &desc, raw, &tensor), GRAFT_INVALID_ARGUMENT, "which no backend owns");
  graft_engine_destroy(engine);
}

TEST(ids_of_two_backends_stay_apart) {
  install_mock("alpha");
  install_mock("beta");
  graft_desc inputs[] = {opaque_of("beta"), opaque_of("alpha")}, output = desc_of(9, "f32");
  ck_assert(!graft_desc_same_layout(&inputs[0], &inputs[1]));
  inputs[0].id = 1;
  graft_engine *engine = engine_of("cpu");
  graft_partition *partition, **list;
  graft_compiled *compiled;
  graft_op *lone, *mixed;
  size_t count;
  OK(op_of(9, "Abs", inputs, 1, &lone));
  OK(graft_partition_create(lone, engine, &partition));
  ck_assert_str_eq(info_of(partition).backend, "beta");
  OK(graft_partition_compile(partition, engine, inputs, 1, &output, 1, &compiled));
  graft_compiled_destroy(compiled);
  graft_partition_destroy(partition);
  OK(op_of(9, "Add", inputs, 2, &mixed));
  REFUSED(graft_partition_create(mixed, engine, &partition), GRAFT_INVALID_ARGUMENT,
          "of backend alpha, and another has one of beta");

  model *graph = model_of("Abs", "f32[3]");
  graft_graph *built = model_graph(graph);
  output.id = 2;
  OK(graft_graph_partition(built, engine, GRAFT_POLICY_FUSION, &list, &count));
  REFUSED(graft_partition_compile(list[0], engine, inputs, 1, &output, 1, &compiled), GRAFT_INVALID_ARGUMENT,
          "opaque layout of backend beta, which alpha cannot use");
  graft_partition_list_destroy(list, count);
  graft_graph_destroy(built);
  model_destroy(graph);
  graft_op_destroy(lone);
  graft_op_destroy(mixed);
  graft_engine_destroy(engine);
}

TEST(backend_may_not_change_a_fixed_layout) {
  install_mock("cheat");
  model *graph = model_of("Abs", "f32[3]");
  graft_engine *engine = engine_of("cpu");
  graft_partition *partition;
  graft_compiled *compiled;
  OK(graft_partition_create(graph->drawn.ops[2], engine, &partition));
  REFUSED(graft_partition_compile(partition, engine, &graph->drawn.descs[1], 1, &graph->drawn.descs[2], 1, &compiled),
          GRAFT_BACKEND_ERROR, "backend cheat: it chose");
  graft_partition_destroy(partition);
  graft_engine_destroy(engine);
  model_destroy(graph);
}

TEST_EACH(cpu_backend_hands_packed_panels_to_products, TARGET_COUNT - 1) {
  const char *engine = use_target(_i + 1);
  if (!engine)
    return;
  model *graph = model_of("Tanh", "f32[1100,128]");
  OP(graph, "MatMul", model_input(graph, "f32[3,1100]"), 2);
  OP(graph, "MatMul", model_input(graph, "f32[2,9,1100]"), 2);
  ck_assert_int_eq(chosen_layout(graph, engine, GRAFT_POLICY_DEBUG).layout, GRAFT_LAYOUT_OPAQUE);
  model_compare(graph, engine, GRAFT_POLICY_DEBUG, 0);
  model_destroy(graph);
}
