#include "tests/support/compiled.h"

#define WINDOW "strides=1,1 pads_begin=0,0 pads_end=0,0 dilations=1,1"

static const struct {
  const char *op, *inputs[3];
  graft_status status;
  const char *message;
} refusals[] = {
    {"Frobnicate", {"f32[2]"}, GRAFT_INVALID_OP, "unknown kind \"Frobnicate\""},
    {"ReLU slope=1", {"f32[2]"}, GRAFT_INVALID_OP, "op 9 (ReLU): unknown attribute \"slope\""},
    {"Clamp min=0", {"f32[2]"}, GRAFT_INVALID_OP, "needs the attribute max"},
    {"SoftMax axis=0.5", {"f32[2]"}, GRAFT_INVALID_OP, "axis must be an integer"},
    {"GELU mode=fast", {"f32[2]"}, GRAFT_INVALID_OP, "one of gelu_erf, gelu_tanh"},
    {"MatMul transpose_a=2", {"f32[2]", "f32[2]"}, GRAFT_INVALID_OP, "at most 1"},
    {"Add", {"f32[2]"}, GRAFT_INVALID_OP, "has 1 inputs, and needs 2"},
    {"MatMul", {"f32[2,2]", "bf16[2,2]"}, GRAFT_INVALID_TYPE, "input 1 (tensor 2) is bf16, and must be f32"},
    {"ReLU", {"u8[2]"}, GRAFT_INVALID_TYPE, "must be f32 or bf16 or f16"},
    {"ReLU", {"f32[-2]"}, GRAFT_INVALID_SHAPE, "negative dimension"},
    {"ReLU", {"f32[4294967296,4294967296]"}, GRAFT_INVALID_SHAPE, "overflows"},
    {"ReLU", {"f32[3,2]{4611686018427387904,1}"}, GRAFT_INVALID_SHAPE, "overflows"},
    {"Add", {"f32[4294967296,1]", "f32[4294967296]"}, GRAFT_INVALID_SHAPE, "overflows"},
    {"ReLU > f32[3]", {"f32[2]"}, GRAFT_INVALID_SHAPE, "declared as f32[3], and the inputs give f32[2]"},
    {"Add", {"f32[2,3]", "f32[4]"}, GRAFT_INVALID_SHAPE, "does not broadcast"},
    {"Add auto_broadcast=none", {"f32[2,3]", "f32[3]"}, GRAFT_INVALID_SHAPE, "auto_broadcast none"},
    {"MatMul", {"f32[2,3]", "f32[4,5]"}, GRAFT_INVALID_SHAPE, "inner sizes are 3 and 4"},
    {"SoftMax axis=2", {"f32[2,3]"}, GRAFT_INVALID_SHAPE, "axis 2 is out of range"},
    {"StaticReshape shape=4,-1 special_zero=0", {"f32[2,3]"}, GRAFT_INVALID_SHAPE, "cannot reshape"},
    {"StaticTranspose order=0,0", {"f32[2,3]"}, GRAFT_INVALID_SHAPE, "axis 0 twice"},
    {"Concat axis=0", {"f32[2,3]", "f32[2,4]"}, GRAFT_INVALID_SHAPE, "must be f32[2,3]"},
    {"Convolution " WINDOW, {"f32[1,5,5,3]", "f32[3,3,4,8]"}, GRAFT_INVALID_SHAPE, "the weights take 4"},
    {"Convolution " WINDOW, {"f32[1,2,5,3]", "f32[3,3,3,8]"}, GRAFT_INVALID_SHAPE, "a window of 3 does not fit"},
    {"Convolution " WINDOW " strides=0,1", {"f32[1,5,5,3]", "f32[3,3,3,8]"}, GRAFT_INVALID_OP, "at least 1"},
    {"Convolution " WINDOW, {"f32[1,5,5,3]", "f32[3,3,3,8]", "f32[7]"}, GRAFT_INVALID_SHAPE, "the bias"},
    {"LayerNorm keep_stats=0", {"f32[2,3]"}, GRAFT_INVALID_OP, "use_affine"},
    {"Dequantize qtype=per_channel scales=1,2 > f32", {"u8[2,3]"}, GRAFT_INVALID_SHAPE, "2 scales for 3 channels"},
};

static graft_status add(graft_graph *graph, uint64_t id, const char *text, const graft_desc *inputs, int count) {
  graft_op *op;
  graft_status status = op_of(id, text, inputs, count, &op);
  if (status == GRAFT_OK)
    status = graft_graph_add_op(graph, op);
  graft_op_destroy(op);
  return status;
}

static graft_status add_unary(graft_graph *graph, uint64_t id, const char *text, uint64_t input, const char *type) {
  graft_desc desc = desc_of(input, type);
  return add(graph, id, text, &desc, 1);
}

TEST_EACH(bad_op_is_refused_with_its_cause, COUNT(refusals)) {
  graft_graph *graph;
  graft_desc inputs[3];
  int count = 0;
  for (; count < 3 && refusals[_i].inputs[count]; count++)
    inputs[count] = desc_of((uint64_t)count + 1, refusals[_i].inputs[count]);
  OK(graft_graph_create(&graph));
  graft_status status = add(graph, 9, refusals[_i].op, inputs, count);
  REFUSED(status == GRAFT_OK ? graft_graph_finalize(graph) : status, refusals[_i].status, refusals[_i].message);
  graft_graph_destroy(graph);
}

static const struct {
  const char *op, *inputs, *shape;
} shapes[] = {
    {"Convolution strides=2,2 dilations=2,2 pads_begin=0,0 pads_end=0,0 auto_pad=SAME_UPPER",
     "f32[1,5,7,2] f32[3,3,2,4]", "f32[1,3,4,4]"},
    {"ConvTranspose strides=2 dilations=1 pads_begin=1 pads_end=0 output_padding=1 groups=2 data_format=NCX "
     "weights_format=IOX",
     "f32[1,4,5] f32[4,3,3]", "f32[1,6,11]"},
    {"MaxPool strides=2 kernel=3 pads_begin=0 pads_end=0 rounding_type=ceil", "f32[1,6,2]", "f32[1,3,2]"},
    {"MatMul", "f32[3] f32[2,3,4]", "f32[2,4]"},
    {"MatMul transpose_a=1", "f32[5,1,3,2] f32[4,3,6]", "f32[5,4,2,6]"},
    {"MatMul", "f32[3] f32[3]", "f32[]"},
    {"StaticReshape shape=0,-1,2 special_zero=1", "f32[3,4,5]", "f32[3,10,2]"},
    {"ReduceSum axes=-1,0 keep_dims=1", "f32[3,4,5]", "f32[1,4,1]"},
    {"Interpolate mode=nearest scales=0.809524", "f32[1,21,2]", "f32[1,17,2]"},
    {"Select > f32", "boolean[4,1] f32[] f32[3]", "f32[4,3]"},
};

TEST_EACH(shapes_are_inferred, COUNT(shapes)) {
  model *graph = model_of(shapes[_i].op, shapes[_i].inputs);
  graft_desc_text found = graft_desc_format(&graph->drawn.descs[graph->drawn.count]);
  ck_assert_str_eq(found.text, shapes[_i].shape);
  model_destroy(graph);
}

TEST(long_chain_in_reverse_order_is_sorted) {
  enum { LENGTH = 20000 };
  graft_graph *graph;
  const graft_view *view;
  OK(graft_graph_create(&graph));
  for (uint64_t id = LENGTH; id; id--)
    OK(add_unary(graph, id, "ReLU", id - 1, id == 1 ? "f32[2,3]" : "f32"));
  OK(graft_graph_finalize(graph));
  OK(graft_graph_view(graph, &view));
  ck_assert_uint_eq(view->nodes[0]->id, 1);
  ck_assert_uint_eq(view->nodes[LENGTH - 1]->id, LENGTH);
  ck_assert_int_eq(view->tensors[view->outputs[0]].dims[1], 3);
  graft_program *program;
  graft_context *context;
  const void *result;
  OK(graft_program_create(graph, NULL, GRAFT_POLICY_FUSION, &program));
  OK(graft_context_create(program, &context));
  const float input[] = {-1, 2, 3, 4, 5, 6};
  OK(graft_context_bind(context, "0", desc_of(0, "f32[2,3]"), input));
  OK(graft_context_prepare(context));
  REFUSED(graft_context_output(context, "20000", NULL, &result), GRAFT_INVALID_ARGUMENT, "has not run");
  OK(graft_context_run(context));
  OK(graft_context_output(context, "20000", NULL, &result));
  ck_assert(((const float *)result)[0] == 0 && ((const float *)result)[5] == 6);
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_graph_destroy(graph);
}

TEST(faults_of_structure_are_named) {
  graft_graph *graph;
  graft_op *op;
  graft_desc in = desc_of(1, "f32[2]"), out = desc_of(2, "f32[2]");
  OK(graft_graph_create(&graph));
  OK(add_unary(graph, 2, "ReLU", 1, "f32[2]"));
  REFUSED(add_unary(graph, 2, "Abs", 1, "f32[2]"), GRAFT_INVALID_GRAPH, "already has an op of this id");
  REFUSED(add_unary(graph, 3, "Abs", 1, "f32[5]"), GRAFT_INVALID_SHAPE,
          "tensor 1 is f32[5] here, and f32[2] elsewhere");
  REFUSED(add_unary(graph, 3, "Abs", 3, "f32[2]"), GRAFT_INVALID_GRAPH, "cycle");
  OK(graft_op_create(7, "Abs", "twin", &op));
  OK(graft_op_add_input(op, &in));
  OK(graft_op_add_output(op, &out));
  REFUSED(graft_graph_add_op(graph, op), GRAFT_INVALID_GRAPH,
          "op 7 (Abs \"twin\"): tensor 2 has two producers; the other is op 2");
  OK(add_unary(graph, 1, "Abs", 2, "f32[2]"));
  REFUSED(graft_graph_finalize(graph), GRAFT_INVALID_GRAPH, "is in a cycle");
  graft_op_destroy(op);
  graft_graph_destroy(graph);
}

TEST(end_marks_an_output) {
  graft_graph *graph;
  const graft_view *view;
  OK(graft_graph_create(&graph));
  OK(add_unary(graph, 9, "End >", 2, "f32[2]"));
  OK(add_unary(graph, 2, "ReLU", 1, "f32[2]"));
  OK(add_unary(graph, 3, "Abs", 2, "f32[2]"));
  REFUSED(graft_graph_view(graph, &view), GRAFT_INVALID_GRAPH, "not finalized");
  OK(graft_graph_finalize(graph));
  REFUSED(add_unary(graph, 4, "Abs", 3, "f32[2]"), GRAFT_INVALID_GRAPH, "cannot change");
  OK(graft_graph_view(graph, &view));
  ck_assert_uint_eq(view->node_count, 2);
  ck_assert_uint_eq(view->output_count, 2);
  graft_graph_destroy(graph);
}

TEST(null_and_foreign_handles_are_refused) {
  graft_graph *graph;
  graft_stream *stream;
  graft_partition **list;
  size_t count;
  OK(graft_graph_create(&graph));
  OK(graft_graph_finalize(graph));
  REFUSED(graft_graph_finalize(NULL), GRAFT_INVALID_ARGUMENT, "graft_graph_finalize: graph is NULL");
  REFUSED(graft_stream_create((graft_engine *)graph, &stream), GRAFT_INVALID_ARGUMENT,
          "engine is not a handle of that kind");
  REFUSED(graft_graph_partition(graph, NULL, GRAFT_POLICY_FUSION, &list, &count), GRAFT_INVALID_ARGUMENT,
          "engine is NULL");
  REFUSED(graft_execute((graft_compiled *)graph, NULL, NULL, 0, NULL, 0), GRAFT_INVALID_ARGUMENT, "compiled");
  REFUSED(graft_context_run(NULL), GRAFT_INVALID_ARGUMENT, "context is NULL");
  graft_op_destroy((graft_op *)graph);
  graft_engine_destroy(NULL);
  OK(graft_graph_finalize(graph));
  graft_graph_destroy(graph);
}
