/* What lowering and scheduling make of a graph, as a backend sees it. */
#include "core/plan/placement.h"
#include "sdk/ir/dequantization.h"
#include "sdk/lower/lower.h"
#include "sdk/schedule/schedule.h"
#include "tests/support/model.h"

#define IN(text) model_input(graph, text)
#define SAME " strides=1,1 pads_begin=1,1 pads_end=1,1 dilations=1,1"

static const graft_host host = {
    .size = sizeof host, .fail = graft_fail, .dtype_name = graft_dtype_name, .plan_buffers = placement_plan};

typedef struct schedule {
  ir_graph ir;
  const char *steps; /* each as its anchor, and the number of instructions that compute after it */
  bool has_integer_product;
  sdk_scaled_load left;            /* of the last product */
  int64_t strides[GRAFT_MAX_RANK]; /* of the first output */
  graft_executable executable;
} schedule;

static graft_status note_step(void *backend, const ir_node *anchor, sdk_chain *chain) {
  static const char *const names[IR_INTEGER + 1] = {
      [IR_MAP] = "map",         [IR_MATMUL] = "matmul", [IR_CONV] = "conv",    [IR_POOLING] = "pooling",
      [IR_SOFTMAX] = "softmax", [IR_NORM] = "norm",     [IR_REDUCE] = "reduce"};
  schedule *self = backend;
  sdk_chain argument;
  int count = 0;
  for (int i = 0; i < chain->length; i++)
    count += sdk_arity(chain->code[i].opcode) > 0;
  for (uint32_t i = anchor ? anchor->arg_count : 0; i-- > 0;)
    sdk_chain_of(&self->ir, anchor->args[i], &argument);
  const bool is_attention = anchor && anchor->args[0]->fusion.is_nested;
  if (anchor && anchor->kind == IR_MATMUL && !is_attention) {
    self->has_integer_product = anchor->product.is_integer;
    sdk_chain_loads_bytes(&argument, &self->left);
  }
  self->steps = format("%s%s%s+%d", self->steps, *self->steps ? " " : "",
                       is_attention ? "attention" : names[anchor ? anchor->kind : IR_MAP], count);
  return GRAFT_OK;
}

static bool accept_all(const void *backend, const ir_node *scores, const ir_node *softmax, const ir_node *values) {
  return backend && scores && softmax && values;
}

/* It takes over the model, which has one output. */
static schedule schedule_of(model *graph, bool may_choose_strides) {
  graft_graph *built = model_graph(graph);
  const graft_view *view;
  sdk_arena lasting = {0};
  schedule self = {.steps = ""};
  OK(graft_graph_view(built, &view));
  graft_output output = {.size = sizeof output, .desc = view->tensors[view->outputs[0]]};
  sdk_make_dense(&output.desc);
  output.desc.layout = GRAFT_LAYOUT_STRIDED;
  OK(ir_start(&self.ir, &host, view, &lasting));
  OK(sdk_lower(&self.ir));
  sdk_lower_output(&self.ir, 0, self.ir.values[view->outputs[0]], &output.desc, may_choose_strides);
  sdk_fuse(&self.ir);
  sdk_nest_attention(&self.ir, accept_all, &self);
  OK(sdk_emit(&self.ir, note_step, &self));
  OK(sdk_plan_memory(&self.ir, (graft_output *[]){&output}, &self.executable));
  memcpy(self.strides, output.desc.strides, sizeof self.strides);
  ir_free(&self.ir);
  sdk_arena_free(&lasting);
  graft_graph_destroy(built);
  model_destroy(graph);
  return self;
}

static void expect_steps(model *graph, const char *steps) {
  const char *found = schedule_of(graph, false).steps;
  ck_assert_str_eq(found, steps);
}

TEST(elementwise_ops_become_one_chain) {
  model *graph = model_of("Exp", "f32[4,8]");
  OP(graph, "Multiply", OP(graph, "Add", 2, IN("f32[8]")), 2);
  expect_steps(graph, "map+3");
}

TEST(chains_run_before_and_after_an_anchor) {
  model *graph = model_of("Abs", "f32[4,8]");
  OP(graph, "Tanh", OP(graph, "MatMul", 2, IN("f32[8,3]"), IN("f32[3]")));
  expect_steps(graph, "matmul+2");
}

TEST(value_that_two_anchors_read_is_stored) {
  model *graph = model_of("Exp", "f32[8,8]");
  OP(graph, "Add", OP(graph, "MatMul", 2, IN("f32[8,8]")), OP(graph, "SoftMax axis=1", 2));
  expect_steps(graph, "map+1 matmul+0 softmax+1");
}

TEST(long_chain_is_cut) {
  model *graph = model_of("Exp", "f32[4]");
  for (int i = 1; i < 60; i++)
    OP(graph, "Tanh", graph->drawn.count);
  expect_steps(
      graph, format("map+%d map+%d", 60 - (SDK_CHAIN_MAX - SDK_CHAIN_SPARE - 1), SDK_CHAIN_MAX - SDK_CHAIN_SPARE - 1));
}

TEST(transposes_and_reshapes_of_a_result_are_its_strides) {
  model *graph = model_of("MatMul", "f32[6,5] f32[5,8]");
  OP(graph, "StaticReshape shape=2,4,6 special_zero=0", OP(graph, "StaticTranspose order=1,0", 3));
  expect_steps(graph, "matmul+0");
}

TEST(two_products_around_a_softmax_are_attention) {
  model *graph = model_of("MatMul", "f32[2,9,4] f32[2,4,7]");
  OP(graph, "MatMul", OP(graph, "SoftMax axis=-1", OP(graph, "Multiply", 3, IN("f32[]"))), IN("f32[2,7,4]"));
  expect_steps(graph, "attention+0");
}

TEST(image_is_written_with_its_channels_last_if_that_is_allowed) {
  model *graph = model_of("Convolution data_format=NCX" SAME, "f32[1,3,5,6] f32[3,3,3,4]");
  schedule found = schedule_of(graph, true);
  ck_assert(found.strides[1] == 1 && found.strides[3] == 4 && found.strides[2] == 24);
}

TEST_EACH(scales_of_bytes_move_behind_the_product_unless_they_vary_along_its_sum, 2) {
  model *graph = model_of("Dequantize scales=0.5 zps=7 > f32", "u8[4,2]");
  OP(graph, "MatMul", 2, OP(graph, format("Dequantize qtype=per_channel axis=%d scales=2,4 > f32", _i), IN("s8[2,2]")));
  schedule found = schedule_of(graph, false);
  ck_assert_str_eq(found.steps, _i ? "matmul+1" : "matmul+0");
  ck_assert_int_eq(found.has_integer_product, _i);
  ck_assert(found.left.operand == 0 && found.left.zero_point == 7 && found.left.scale == (_i ? 1 : 0.5F));
}

TEST_EACH(bf16_is_rounded_for_a_product_and_not_within_a_chain, 2) {
  model *graph = model_of("SoftMax axis=1", "bf16[8,8]");
  int powers = OP(graph, "Exp", 2);
  OP(graph, _i ? "MatMul" : "Add", powers, IN("bf16[8,8]"));
  expect_steps(graph, _i ? "softmax+1 matmul+0" : "softmax+2");
}

TEST(temporaries_take_turns_in_the_scratch_memory) {
  model *graph = model_of("MatMul", "f32[16,16] f32[16,16]");
  for (int i = 0; i < 9; i++)
    OP(graph, "MatMul", graph->drawn.count, 2);
  ck_assert_uint_eq(schedule_of(graph, false).executable.scratch_bytes, 2 * sizeof(float[16][16]));
}

TEST_EACH(output_may_replace_an_input_that_is_read_in_the_same_order, 2) {
  model *graph = model_of("Exp", "f32[8,8]");
  OP(graph, _i ? "StaticTranspose order=1,0" : "Abs", 2);
  ck_assert_uint_eq(schedule_of(graph, false).executable.inplace_count, !_i);
}

TEST(every_op_has_traits) {
  unsigned traits;
  for (size_t i = 0; graft_op_kind_name(i); i++)
    ck_assert_msg(sdk_traits_of(graft_op_kind_name(i), &traits), "base/traits.c lacks %s", graft_op_kind_name(i));
  ck_assert(!sdk_traits_of("com.example.Convolution", &traits) && !traits);
}
