/* Each family of fusions is one partition of cpu_avx, runs as the expected kernels, and gives the right result. */
#include "tests/support/compiled.h"

#define SAME " strides=1,1 pads_begin=1,1 pads_end=1,1 dilations=1,1"
#define IN(text) model_input(graph, text)

static void residual_block(model *graph) {
  int x = IN("f32[1,9,9,20]"), conv = OP(graph, "Convolution" SAME, x, IN("f32[3,3,20,20]c"), IN("f32[20]c"));
  OP(graph, "ReLU", OP(graph, "Add", x, conv));
}

static void large_filter_bank(model *graph) {
  OP(graph, "ReLU", OP(graph, "Convolution" SAME, IN("f32[1,20,20,48]"), IN("f32[3,3,48,48]c")));
}

static void pointwise_then_depthwise(model *graph) {
  int x = IN("f32[12,8,6,7]{336,1,56,8}");
  x = OP(graph, "Convolution data_format=NCX weights_format=OIX" SAME " pads_begin=0,0 pads_end=0,0", x,
         IN("f32[40,8,1,1]c"));
  x = OP(graph, "Convolution data_format=NCX weights_format=OIX groups=40" SAME, OP(graph, "Clamp min=0 max=6", x),
         IN("f32[40,1,3,3]c"));
  OP(graph, "Multiply", x, OP(graph, "Sigmoid", x));
}

static void first_layer_then_pool(model *graph) {
  int x = OP(graph, "Convolution" SAME " strides=2,2", IN("f32[12,21,19,3]"), IN("f32[3,3,3,32]c"));
  OP(graph, "MaxPool kernel=3,3" SAME " strides=2,2", OP(graph, "ReLU", x));
}

static void quantized_depthwise(model *graph) {
  int x = OP(graph, "Dequantize scales=0.01 zps=120 > f32", IN("u8[1,7,9,32]"));
  int w = OP(graph, "Dequantize scales=0.002 > f32", IN("s8[3,3,1,32]c"));
  OP(graph, "Quantize scales=0.02 zps=5 > u8", OP(graph, "Convolution groups=32" SAME, x, w));
}

static void quantized_conv(model *graph) {
  int x = OP(graph, "Dequantize scales=0.01 zps=120 > f32", IN("u8[1,7,7,8]"));
  int w = OP(graph, "Dequantize qtype=per_channel axis=3 scales=0.001,0.002,0.003 > f32", IN("s8[3,3,8,3]c"));
  int sum = OP(graph, "Add", OP(graph, "Convolution" SAME, x, w),
               OP(graph, "Dequantize scales=0.01 > f32", IN("s8[1,7,7,3]")));
  OP(graph, "Quantize scales=0.02 zps=5 > u8", OP(graph, "ReLU", sum));
}

static void gated_mlp_on_4_bit_weights(model *graph) {
  int x = IN("f32[3,64]"), weights[3];
  for (int i = 0; i < 3; i++)
    weights[i] = OP(graph, "DynamicDequantize qtype=per_group group_shape=16,1 > f32", IN("u4[64,64]c"),
                    IN("f32[4,64]c"), IN("u8[4,64]c"));
  int gate = OP(graph, "MatMul", x, weights[0]);
  gate = OP(graph, "Multiply", gate, OP(graph, "Sigmoid", gate));
  OP(graph, "MatMul", OP(graph, "Multiply", gate, OP(graph, "MatMul", x, weights[1])), weights[2]);
}

static void projections_of_the_same_rows(model *graph) {
  static const char *const shapes[][2] = {
      {"u4[64,200]c", "f32[2,200]c"}, {"u4[64,70]c", "f32[2,70]c"}, {"s8[64,70]c", "f32[2,70]c"}};
  int x = OP(graph, "SoftMax axis=-1", IN("f32[2,64]")), results[4];
  for (int i = 0; i < 4; i++)
    results[i] = OP(graph, "MatMul", x,
                    OP(graph, "DynamicDequantize qtype=per_group group_shape=32,1 > f32", IN(shapes[i % 3][0]),
                       IN(shapes[i % 3][1])));
  OP(graph, "Add", results[3], OP(graph, "SoftMax axis=-1", results[0]));
  OP(graph, "Add", OP(graph, "SoftMax axis=-1", results[1]), OP(graph, "SoftMax axis=-1", results[2]));
}

static void add_then_norm(model *graph) {
  int sum = OP(graph, "Add", IN("f32[9,70]"), IN("f32[9,70]"));
  OP(graph, "Quantize scales=0.03 > s8",
     OP(graph, "GELU", OP(graph, "LayerNorm keep_stats=0", sum, IN("f32[70]"), IN("f32[70]"))));
}

static void pool_with_sum(model *graph) {
  OP(graph, "ReLU", OP(graph, "Add", OP(graph, "MaxPool kernel=3,3" SAME, IN("f32[1,5,5,19]")), IN("f32[1,5,5,19]")));
}

static void reduction_with_chain(model *graph) {
  OP(graph, "Multiply", OP(graph, "Divide", OP(graph, "ReduceMean axes=1", IN("f32[5,9,19]")), IN("f32[19]")),
     IN("f32[5,1]"));
}

static void heads_split_and_joined(model *graph) {
  int x = OP(graph, "MatMul", IN("f32[11,24]"), IN("f32[24,24]c"));
  x = OP(graph, "StaticTranspose order=1,0,2", OP(graph, "StaticReshape shape=11,3,8 special_zero=0", x));
  x = OP(graph, "MatMul", OP(graph, "SoftMax axis=-1", OP(graph, "MatMul transpose_b=1", x, x)), x);
  OP(graph, "StaticReshape shape=11,24 special_zero=0", OP(graph, "StaticTranspose order=1,0,2", x));
}

/* Grouped queries, soft-capping, and a causal mask from the bottom right, at lengths that fit no tile. */
static void masked_attention(model *graph, const char *fill) {
  int scores = OP(graph, "MatMul transpose_b=1", IN("f32[2,3,267,20]"), IN("f32[2,1,331,20]"));
  scores = OP(graph, "Multiply", OP(graph, "Tanh", OP(graph, "Divide", scores, IN("f32[1]"))), IN("f32[]h=3"));
  int row = OP(graph, "Add", OP(graph, "GenIndex axis=2 > s32", scores), IN("s32[]h=64"));
  int is_seen = OP(graph, "GreaterEqual > boolean", row, OP(graph, "GenIndex axis=3 > s32", scores));
  scores = OP(graph, "Select > f32", is_seen, scores, IN(fill));
  OP(graph, "MatMul", OP(graph, "SoftMax axis=-1 mode=inf_as_zero", scores), IN("f32[2,1,331,70]"));
}

static void causal_attention(model *graph) {
  masked_attention(graph, "f32[1]=-inf");
}

static void attention_with_a_finite_mask(model *graph) {
  masked_attention(graph, "f32[1]=0.5");
}

static void attention_with_dropout_on_compressed_keys(model *graph) {
  int keys =
      OP(graph, "DynamicDequantize qtype=per_group group_shape=1,1,16 > f32", IN("s4[2,45,32]"), IN("f32[2,45,2]"));
  int scores = OP(graph, "Add", OP(graph, "MatMul transpose_b=1", IN("f32[2,7,32]"), keys), IN("f32[7,45]{1025,1}"));
  int kept = OP(graph, "Dropout", OP(graph, "SoftMax axis=-1", scores), IN("s64[]h"), IN("s64[]h"), IN("f32[]h"));
  OP(graph, "MatMul", kept, IN("f32[2,45,9]"));
}

static void bf16_attention(model *graph) {
  int scores = OP(graph, "MatMul transpose_b=1", IN("bf16[2,150,16]"), IN("bf16[2,38,16]"));
  OP(graph, "MatMul", OP(graph, "SoftMax axis=-1", scores), IN("bf16[2,38,16]"));
}

typedef struct family {
  void (*build)(model *graph);
  const char *kernels;
} family;

static const family families[] = {{residual_block, "=conv"},
                                  {large_filter_bank, "=winograd"},
                                  {pointwise_then_depthwise, "=kept conv+depthwise"},
                                  {first_layer_then_pool, "=copy copy conv+pool"},
                                  {quantized_depthwise, "=kept depthwise"},
                                  {quantized_conv, "conv"},
                                  {gated_mlp_on_4_bit_weights, "=matmul matmul"},
                                  {projections_of_the_same_rows, "=softmax matmul softmax softmax softmax"},
                                  {add_then_norm, "=norm"},
                                  {pool_with_sum, "=pool"},
                                  {reduction_with_chain, "=reduce"},
                                  {heads_split_and_joined, "=matmul attention"},
                                  {causal_attention, "=attention"},
                                  {attention_with_a_finite_mask, "=attention"},
                                  {attention_with_dropout_on_compressed_keys, "attention"},
                                  {bf16_attention, "attention"}};

/* Without "=", one small step may come first: a conversion of an operand, or arithmetic on a scalar. */
static void check_family(const char *engine, const family *tested) {
  const char *expected = tested->kernels;
  if (!engine)
    return;
  model *graph = model_create();
  tested->build(graph);
  model_compare(graph, engine, GRAFT_POLICY_FUSION, 0);
  const char *found = kernels_of(graph, engine);
  if (*expected != '=' && strchr(found, ' '))
    found = strchr(found, ' ') + 1;
  ck_assert_str_eq(found, expected + (*expected == '='));
  model_destroy(graph);
}

TEST_EACH(family_runs_fused, (TARGET_COUNT - 1) * COUNT(families)) {
  check_family(use_target(1 + _i / COUNT(families)), &families[_i % COUNT(families)]);
}

static void long_sum_in_place(model *graph) {
  OP(graph, "Tanh", OP(graph, "MatMul transpose_b=1", IN("f32[3,9008]"), IN("f32[70,9008]"), IN("f32[70]")));
}

static void long_sum_packed(model *graph) {
  OP(graph, "ReLU", OP(graph, "MatMul", IN("f32[2,19,9001]"), IN("f32[2,9001,37]c"), IN("f32[37]")));
}

static void long_window(model *graph) {
  OP(graph, "Convolution" SAME, IN("f32[1,2,3,1100]"), IN("f32[3,3,1100,21]"));
}

static void long_decoding(model *graph) {
  int scores = OP(graph, "MatMul transpose_b=1", IN("f32[1,4,1,64]"), IN("f32[1,1,9001,64]"));
  OP(graph, "MatMul", OP(graph, "SoftMax axis=-1", scores), IN("f32[1,1,9001,64]"));
}

static const family long_sums[] = {{long_sum_in_place, "=matmul total"},
                                   {long_sum_packed, "=matmul total"},
                                   {long_window, "=conv total"},
                                   {long_decoding, "=attention"}};

TEST_EACH(threads_share_long_sums, (TARGET_COUNT - 1) * COUNT(long_sums)) {
  const char *engine = use_target(1 + _i / COUNT(long_sums));
  setenv("GRAFT_NUM_THREADS", "7", 1);
  check_family(engine, &long_sums[_i % COUNT(long_sums)]);
}
