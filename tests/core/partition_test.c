#include "tests/support/compiled.h"

static model *with_vendor(int *out_input) {
  install_mock("vendor");
  setenv("GRAFT_BACKENDS", "vendor,reference", 1);
  model *graph = model_create();
  *out_input = model_input(graph, "f32[2,2]");
  return graph;
}

static void expect_cut(model *graph, const char *cut) {
  ck_assert_str_eq(partitions_of(graph, "cpu", GRAFT_POLICY_FUSION), cut);
  model_destroy(graph);
}

TEST(pattern_takes_optional_repeated_and_swapped_parts) {
  int x;
  model *graph = with_vendor(&x);
  int scaled = OP(graph, "Multiply", x, OP(graph, "MatMul", x, x));
  int last = OP(graph, "ReLU", OP(graph, "Tanh", OP(graph, "ReLU", scaled)));
  OP(graph, "ReLU", OP(graph, "MatMul", last, x));
  ck_assert_str_eq(partitions_of(graph, "cpu", GRAFT_POLICY_DEBUG),
                   "reference:2 reference:3 reference:4 reference:5 reference:6 reference:7 reference:8");
  expect_cut(graph, "vendor:2,3,4,5 reference:6 vendor:7,8");
}

TEST(match_hides_no_result_that_others_need) {
  int x;
  model *graph = with_vendor(&x);
  int product = OP(graph, "MatMul", x, x);
  OP(graph, "ReLU", product);
  graph->drawn.is_marked[product] = true;
  expect_cut(graph, "reference:2 reference:3");
}

TEST(shared_node_becomes_an_output) {
  int x;
  model *graph = with_vendor(&x);
  int root = OP(graph, "Sqrt", x);
  OP(graph, "Multiply", OP(graph, "Sigmoid", root), root);
  OP(graph, "Log", root);
  OP(graph, "Multiply", OP(graph, "Sigmoid", OP(graph, "Sqrt", x)), root);
  CONTAINS(partitions_of(graph, "cpu", GRAFT_POLICY_FUSION), "vendor:2,3,4 ");
  CONTAINS(partitions_of(graph, "cpu", GRAFT_POLICY_FUSION), "reference:8");
  model_destroy(graph);
}

TEST_EACH(claim_that_closes_a_cycle_is_refused, 2) {
  int x;
  model *graph = with_vendor(&x);
  int first = OP(graph, "Exp", x), between = OP(graph, "Log", first);
  OP(graph, "Exp", _i ? between : first);
  expect_cut(graph, _i ? "vendor:2 reference:3 vendor:4" : "vendor:2,4 reference:3");
}

TEST(merging_goes_around_other_backends) {
  if (!use_target(1))
    return;
  model *graph = model_create();
  int x = model_input(graph, "f32[2,2]"), early = OP(graph, "Exp", x), first = OP(graph, "ReLU", OP(graph, "Abs", x));
  int foreign = OP(graph, "Wildcard > f32[2,2]", first);
  OP(graph, "Add", OP(graph, "Add", foreign, first), early);
  expect_cut(graph, CPU_BACKEND ":3,4 fake:5 " CPU_BACKEND ":2,6,7");
}

TEST(partition_tells_who_declined_and_infers_shapes) {
  install_mock("vendor");
  setenv("GRAFT_BACKENDS", "vendor,reference", 1);
  model *graph = model_of("Add", "bf16[?,3] bf16[3]");
  graft_engine *engine = engine_of("cpu");
  graft_partition *partition, *other;
  graft_desc inputs[] = {desc_of(2, "bf16[3]"), desc_of(1, "bf16[5,3]")}, output;
  OK(graft_partition_create(graph->drawn.ops[3], engine, &partition));
  OK(graft_partition_create(graph->drawn.ops[3], engine, &other));
  graft_partition_info info = info_of(partition);
  ck_assert(info.is_supported && info.engine_kind == GRAFT_ENGINE_CPU && info.id != info_of(other).id);
  ck_assert_uint_eq(info.decline_count, 1);
  ck_assert_str_eq(info.declines->backend, "vendor");
  ck_assert_str_eq(info.declines->reason, "only f32 will do");
  OK(graft_partition_infer(partition, inputs, 2, &output, 1));
  ck_assert(output.id == 3 && output.dims[0] == 5 && output.strides[0] == 3);
  REFUSED(graft_partition_infer(partition, inputs, 1, &output, 1), GRAFT_INVALID_ARGUMENT, "input 1 is not given");
  graft_partition_destroy(partition);
  graft_partition_destroy(other);
  graft_engine_destroy(engine);
  model_destroy(graph);
}

TEST_EACH(unsupported_ops_are_all_listed, 2) {
  setenv("GRAFT_BACKENDS", _i ? "-fake" : "", 1);
  model *graph = model_of("Wildcard > f32[2]", "f32[2]");
  OP(graph, "Wildcard > f32[2]", OP(graph, "Abs", 2));
  graft_graph *built = model_graph(graph);
  graft_program *program;
  REFUSED(graft_program_create(built, NULL, GRAFT_POLICY_FUSION, &program), GRAFT_UNSUPPORTED,
          _i ? "Wildcard 2 Wildcard 4" : "op 4 (Wildcard");
  graft_graph_destroy(built);
  model_destroy(graph);
}

TEST(decline_at_compilation_goes_to_the_next_backend) {
  install_mock("vendor");
  model *graph = model_of("Abs", "f32[7]=-3");
  ck_assert_str_eq(partitions_of(graph, "cpu", GRAFT_POLICY_FUSION), "vendor:2");
  model_expect(graph, "cpu", 2, "3", 0);
  graft_graph *built = model_graph(graph);
  graft_engine *engine = engine_of("vendor");
  graft_program *program;
  graft_context *context;
  OK(graft_program_create(built, engine, GRAFT_POLICY_FUSION, &program));
  OK(graft_context_create(program, &context));
  OK(graft_context_bind(context, "1", graph->drawn.descs[1], NULL));
  REFUSED(graft_context_prepare(context), GRAFT_UNSUPPORTED, "backend vendor: seven is unlucky");
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_engine_destroy(engine);
  graft_graph_destroy(built);
  model_destroy(graph);
}

TEST(backends_are_asked_about_op_kinds) {
  install_mock("vendor");
  graft_engine *vendor = engine_of("vendor"), *reference = engine_of("reference");
  OK(graft_engine_query_op(vendor, "Abs", GRAFT_F32));
  REFUSED(graft_engine_query_op(vendor, "Abs", GRAFT_F16), GRAFT_UNSUPPORTED, "only f32 will do");
  REFUSED(graft_engine_query_op(vendor, "Abs", GRAFT_U8), GRAFT_INVALID_TYPE, "Abs");
  size_t count = 0, supported = 0;
  for (const char *kind; (kind = graft_op_kind_name(count)); count++)
    supported += graft_engine_query_op(reference, kind, GRAFT_F32) == GRAFT_OK;
  ck_assert_uint_eq(count, 106);
  ck_assert_uint_eq(supported, 103); /* all but End, Wildcard and IntegerArithmetic */
  graft_engine_destroy(vendor);
  graft_engine_destroy(reference);
}
