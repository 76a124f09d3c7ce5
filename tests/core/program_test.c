#include "tests/support/compiled.h"

static graft_context *context_of(model *graph, graft_program **out_program) {
  graft_graph *built = model_graph(graph);
  graft_context *context;
  OK(graft_program_create(built, NULL, GRAFT_POLICY_FUSION, out_program));
  OK(graft_context_create(*out_program, &context));
  graft_graph_destroy(built);
  model_destroy(graph);
  return context;
}

static float last_result(graft_context *context, int64_t rows) {
  graft_desc desc;
  const void *data;
  OK(graft_context_run(context));
  OK(graft_context_output(context, "3", &desc, &data));
  ck_assert_int_eq(desc.dims[0], rows);
  return ((const float *)data)[rows - 1];
}

TEST(program_compiles_for_the_shapes_that_it_meets) {
  graft_program *program;
  graft_context *context = context_of(model_of("MatMul", "f32[?,2] f32[2,1]c"), &program), *other;
  float input[80], weights[] = {1, 10};
  for (int i = 0; i < 80; i++)
    input[i] = (float)i;
  OK(graft_context_create(program, &other));
  OK(graft_program_bind(program, "2", desc_of(0, "f32[2,1]"), weights));
  for (int round = 0; round < 80; round++) {
    int rows = round % 40 + 1;
    OK(graft_context_bind(round % 2 ? context : other, "1", desc_of(0, format("f32[%d,2]", rows)), input));
    ck_assert_float_eq(last_result(round % 2 ? context : other, rows), 22 * rows - 12);
  }
  weights[1] = 0;
  OK(graft_program_bind(program, "2", desc_of(0, "f32[2,1]"), weights));
  graft_program_destroy(program);
  ck_assert_float_eq(last_result(context, 40), 78);
  graft_context_destroy(context);
  graft_context_destroy(other);
}

TEST(bad_bindings_are_named) {
  graft_program *program;
  graft_context *context = context_of(model_of("Add", "f32[2,2] f32[2]"), &program);
  float data[4] = {0}, out[4];
  REFUSED(graft_context_bind(context, "x", desc_of(0, "f32[2]"), data), GRAFT_NOT_FOUND,
          "no input named \"x\"; its inputs are: 1 2");
  REFUSED(graft_context_bind(context, "1", desc_of(0, "s32[2]"), data), GRAFT_INVALID_TYPE,
          "tensor 1 is f32, and is given s32");
  OK(graft_context_bind(context, "1", desc_of(0, "f32[2,2]"), data));
  REFUSED(graft_context_run(context), GRAFT_INVALID_ARGUMENT, "input 2 is not bound");
  OK(graft_context_bind(context, "2", desc_of(0, "f32[3]"), data));
  REFUSED(graft_context_run(context), GRAFT_INVALID_SHAPE, "op 3 (Add)");
  OK(graft_context_bind(context, "2", desc_of(0, "f32[2]"), NULL));
  REFUSED(graft_context_run(context), GRAFT_INVALID_ARGUMENT, "tensor 2 is bound to NULL");
  OK(graft_context_bind(context, "2", desc_of(0, "f32[2]"), data));
  OK(graft_context_bind_output(context, "3", desc_of(0, "f32[2,2]{1,1}"), out));
  REFUSED(graft_context_run(context), GRAFT_INVALID_SHAPE, "the elements of output 3 overlap");
  OK(graft_context_bind_output(context, "3", desc_of(0, "f32[2,2]"), out));
  OK(graft_context_run(context));
  graft_context_destroy(context);
  graft_program_destroy(program);
}

TEST(unbound_input_is_missing_again) {
  graft_program *program;
  graft_context *context = context_of(model_of("Add", "f32[1] f32[1]"), &program);
  const float one = 1, ten = 10;
  OK(graft_program_bind(program, "1", desc_of(0, "f32[1]"), &one));
  OK(graft_context_bind(context, "1", desc_of(0, "f32[1]"), &ten));
  OK(graft_context_bind(context, "2", desc_of(0, "f32[1]"), &ten));
  ck_assert_float_eq(last_result(context, 1), 20);
  OK(graft_context_unbind(context, "1"));
  ck_assert_float_eq(last_result(context, 1), 11);
  OK(graft_context_unbind(context, "2"));
  REFUSED(graft_context_run(context), GRAFT_INVALID_ARGUMENT, "input 2 is not bound");
  REFUSED(graft_context_unbind(context, "x"), GRAFT_NOT_FOUND, "no input named");
  graft_context_destroy(context);
  graft_program_destroy(program);
}

TEST(kept_output_outlives_later_runs_and_the_context) {
  graft_program *program;
  graft_context *context = context_of(model_of("Add", "f32[?] f32[1]"), &program);
  graft_result *kept;
  const void *data;
  float values[] = {1, 2, 3};
  OK(graft_context_bind(context, "1", desc_of(0, "f32[1]"), values));
  OK(graft_context_bind(context, "2", desc_of(0, "f32[1]"), values));
  ck_assert_float_eq(last_result(context, 1), 2);
  OK(graft_context_output(context, "3", NULL, &data));
  OK(graft_context_keep_output(context, "3", &kept));
  values[0] = 5;
  ck_assert_float_eq(last_result(context, 1), 10);
  OK(graft_context_bind(context, "1", desc_of(0, "f32[3]"), values));
  ck_assert_float_eq(last_result(context, 3), 8);
  graft_context_destroy(context);
  graft_program_destroy(program);
  ck_assert_float_eq(*(const float *)data, 2);
  graft_result_destroy(kept);
}

/* The ports are huge, or else only an intermediate is. */
TEST_EACH(graph_beyond_the_machines_memory_is_refused, 4) {
  setenv("GRAFT_BACKENDS", _i / 2 ? "reference" : "", 1);
  model *graph = model_of("MatMul", "f32[4000000,1] f32[1,4000000]");
  if (_i % 2)
    OP(graph, "MatMul", 3, 1);
  graft_program *program;
  graft_context *context = context_of(graph, &program);
  OK(graft_context_bind(context, "1", desc_of(0, "f32[4000000,1]"), NULL));
  OK(graft_context_bind(context, "2", desc_of(0, "f32[1,4000000]"), NULL));
  REFUSED(graft_context_run(context), GRAFT_OUT_OF_MEMORY, "MiB of memory, and the host has");
  graft_context_destroy(context);
  graft_program_destroy(program);
}
