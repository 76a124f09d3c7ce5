/* Each kernel of a backend, against the reference. Buffers end at an unmapped page, and the
 * bytes around and between an output's elements are watched. */
#include "sdk/shape.h"
#include "tests/support/model.h"

static void compare(model *graph, const char *engine) {
  if (is_sampled())
    model_compare(graph, engine, GRAFT_POLICY_FUSION, 1);
  model_destroy(graph);
}

static int operand(model *graph, const char *type, int zero_point, const char *rest) {
  int input = model_input(graph, format("%s%s", type, rest));
  return type[1] == '8' ? OP(graph, format("Dequantize scales=0.0078125 zps=%d > f32", zero_point), input) : input;
}

static const struct {
  const char *left, *right;
  int left_zero, right_zero;
} flavours[] = {{"f32", "f32", 0, 0}, {"bf16", "bf16", 0, 0}, {"f16", "f16", 0, 0},  {"u8", "s8", 0, 0},
                {"u8", "s8", 131, 0}, {"s8", "u8", -3, 128},  {"u8", "u8", 120, 140}};

/* Every tile height and panel width, with and without a ragged last vector, unit and block. */
TEST_EACH(product_tiles, (TARGET_COUNT - 1) * COUNT(flavours)) {
  static const int widths[] = {1, 8, 16, 23, 32, 40, 48, 57, 64, 130}, depths[] = {1, 6, 7, 32};
  const char *engine = use_target(1 + _i / COUNT(flavours));
  for (int n = 0; engine && n < COUNT(widths); n++)
    for (int m = 1; m <= 8; m++) {
      int f = _i % COUNT(flavours), depth = m == 7 && n % 4 == 1 ? 9001 + n % 8 / 4 : depths[(m + n) % COUNT(depths)],
          width = widths[n];
      model *graph = model_create();
      int a = operand(graph, flavours[f].left, flavours[f].left_zero, format("[%d,%d]", m, depth));
      int b = operand(graph, flavours[f].right, flavours[f].right_zero,
                      format("[%d,%d]%s", depth, width, m % 2 ? "c" : ""));
      int sum = OP(graph, "Add", OP(graph, "MatMul > f32", a, b), model_input(graph, format("f32[%d]", width)));
      sum = OP(graph, "Add", sum, model_input(graph, format("f32[%d,%d]", m, width)));
      OP(graph, format("Clamp min=-1 max=1000 > f32[%d,%d]{%d,1}", m, width, width + 3), sum);
      compare(graph, engine);
    }
}

/* Few rows, with the right operand read in place along either axis. */
TEST_EACH(skinny_products, TARGET_COUNT - 1) {
  static const char *const types[] = {"f32", "bf16", "f16"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 3 * 8 * 2; i++) {
    const char *type = types[i % 3];
    compare(i / 24 ? model_of("MatMul transpose_b=1", format("%s[2,%d,48] %s[2,71,48]", type, 1 + i / 3 % 8, type))
                   : model_of("MatMul", format("%s[2,%d,37] %s[2,37,112]", type, 1 + i / 3 % 8, type)),
            engine);
  }
}

/* Positive inputs are the worst case for the offset of unsigned weights. */
TEST_EACH(rows_times_quantized_weights, TARGET_COUNT - 1) {
  static const char *const types[] = {"u4", "s4", "u8", "s8"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 4 * 3 * 2; i++) {
    int group = (int[]){10, 32, 640}[i / 4 % 3], is_transposed = i / 12;
    const char *order = is_transposed ? "%s[139,%d]c" : "%s[%d,139]c";
    model *graph = model_of("Abs", format("f32[%d,640]", 1 + i % 5));
    int inputs[] = {model_input(graph, format(order, types[i % 4], 640)),
                    model_input(graph, format(order, "f32", 640 / group)),
                    i % 3 ? model_input(graph, format(order, types[i % 4], 640 / group)) : 0, 0};
    int weights = model_op(graph,
                           format(is_transposed ? "DynamicDequantize qtype=per_group group_shape=1,%d > f32"
                                                : "DynamicDequantize qtype=per_group group_shape=%d,1 > f32",
                                  group),
                           inputs);
    OP(graph, format("MatMul transpose_b=%d", is_transposed), 2, weights);
    compare(graph, engine);
  }
}

/* Each type of result, with each type of tensor added, scaled and not. */
TEST_EACH(typed_tails, TARGET_COUNT - 1) {
  static const char *const results[] = {"Quantize scales=0.03 zps=9 > u8", "Quantize scales=0.03 > s8",
                                        "TypeCast > bf16", "TypeCast > f16", "Reorder"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < COUNT(results) * COUNT(flavours); i++) {
    int f = i / COUNT(results);
    model *graph = model_create();
    int a = operand(graph, flavours[f].left, flavours[f].left_zero, "[11,12]"),
        b = operand(graph, flavours[f].right, flavours[f].right_zero, "[12,80]c");
    int sum =
        OP(graph, "MatMul > f32", a, b, model_input(graph, format("%s[80]", graft_dtype_name(graph->descs[a].dtype))));
    if (i % 3)
      sum = OP(graph, "ReLU",
               OP(graph, "Add", sum, operand(graph, flavours[(f + i) % COUNT(flavours)].left, 7, "[11,80]{83,1}")));
    OP(graph, results[i % COUNT(results)], sum);
    compare(graph, engine);
  }
}

/* Sizes that fill no tile, vector or strip, and inputs with a large mean. */
TEST_EACH(winograd_convolutions, TARGET_COUNT - 1) {
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 6; i++) {
    model *graph = model_of(i % 3 ? "Abs" : "HardSigmoid alpha=0.001 beta=0.9",
                            format("f32[2,%d,%d,%d]", 13 + i, 30 - 3 * i, 32 + 7 * i));
    int weights = model_input(graph, format("f32[3,3,%d,%d]c", 32 + 7 * i, 90 - 9 * i));
    int sum = OP(graph, format("Convolution strides=1,1 dilations=1,1 pads_begin=%d,1 pads_end=1,%d", i % 3, i % 2), 2,
                 weights, model_input(graph, format("f32[%d]", 90 - 9 * i)));
    OP(graph, i % 2 ? "ReLU" : "Abs", sum);
    compare(graph, engine);
  }
}

#define SLIDE " strides=2,1 pads_begin=1,2 pads_end=2,0"
#define CONV SLIDE " dilations=1,2"
#define SAME " strides=1,1 pads_begin=1,1 pads_end=1,1 dilations=1,1"
#define VOLUME " strides=1,2,3 pads_begin=1,0,2 pads_end=0,1,1 dilations=2,1,2 data_format=NCX"
#define PAIR "T[5,37] T[5,37]"

/* T stands for each float type. */
static const char *const forms[][2] = {
    {"Abs", "T[3,37]"},
    {"Clamp min=-0.5 max=0.25", "T[37]"},
    {"Elu alpha=0.5", "T[37]"},
    {"Exp", "T[2100]"},
    {"GELU", "T[37]"},
    {"GELU mode=gelu_tanh", "T[37]"},
    {"HardSigmoid alpha=2 beta=0.5", "T[37]"},
    {"HardSwish", "T[37]"},
    {"LeakyReLU alpha=0.1", "T[37]"},
    {"Log", "T[37]"},
    {"Mish", "T[37]"},
    {"Pow beta=2.7", "T[37]"},
    {"Reciprocal", "T[]"},
    {"ReLU", "T[0,3]"},
    {"Round", "T[37]"},
    {"Sigmoid", "T[37]"},
    {"SoftPlus beta=3", "T[37]"},
    {"Sqrt", "T[37]"},
    {"Square", "T[37]"},
    {"Tanh", "T[2,1,3,1,2,1,2,1,2,2,2,2]"},
    {"TypeCast > f32", "T[40,50]"},
    {"Reorder", "T[3,40,50]"},
    {"Add", "T[4,1,37] s32[5,1]"},
    {"Subtract > s32", "s32[5,37] s32[37]"},
    {"Multiply", "T[5,37] f32[]h"},
    {"Divide", "T[37] T[5,1]"},
    {"Maximum", PAIR},
    {"Minimum", PAIR},
    {"SquaredDifference", PAIR},
    {"GreaterEqual > boolean", PAIR},
    {"Select > T", "boolean[5,1] " PAIR},
    {"GenIndex axis=1 > s32", "T[3,20,19]"},
    {"BiasAdd data_format=NCX", "T[2,5,19] T[5]"},
    {"PReLU data_format=NCX", "T[2,5,19] T[5]"},
    {"Dropout > T u8", "T[5,37] s64[]h s64[]h f32[]h"},
    {"AbsBackward", PAIR},
    {"ClampBackward min=-0.5 max=0.5", PAIR},
    {"EluBackward alpha=0.5", PAIR},
    {"EluBackward alpha=0.5 use_dst=0", PAIR},
    {"GELUBackward", PAIR},
    {"GELUBackward mode=gelu_tanh", PAIR},
    {"HardSigmoidBackward alpha=1 beta=0.5", PAIR},
    {"HardSwishBackward", "T[5]=-4,-3,1,3,4 T[5]"},
    {"MishBackward", PAIR},
    {"ReLUBackward", PAIR},
    {"SigmoidBackward", PAIR},
    {"SigmoidBackward use_dst=0", PAIR},
    {"SoftPlusBackward beta=2", PAIR},
    {"SqrtBackward", PAIR},
    {"SqrtBackward use_dst=0", PAIR},
    {"TanhBackward", PAIR},
    {"TanhBackward use_dst=0", PAIR},
    {"PReLUBackward > T T", "T[9,5,37] T[5,1] T[9,5,37]"},
    {"BiasAddBackward", "T[9,5,37]"},
    {"Quantize qtype=per_channel axis=0 scales=0.01,0.02 zps=3,100 > u8", "f32[2,37]"},
    {"Quantize scales=0.01 > f8_e4m3", "f32[9,37]"},
    {"Dequantize scales=0.5 > f32", "f8_e5m2[9,37]"},
    {"DynamicQuantize qtype=per_channel > s8", "f32[3,37] f32[37] s8[37]"},
    {"DynamicDequantize qtype=per_group group_shape=4,1 > T", "u4[12,37] T[3,37] u4[3,37]"},
    {"DynamicDequantize qtype=per_group group_shape=1,24 > T", "s4[5,48] f32[5,2]"},
    {"Dequantize qtype=per_channel scales=1,2,3,4 > f32", "s8[6,2,3]"},
    {"StaticTranspose order=2,0,1", "T[3,20,37]"},
    {"StaticTranspose order=1,0", "u8[20,37]"},
    {"StaticReshape shape=6,-1 special_zero=0", "T[4,3,10]"},
    {"Cos", "T[37]=1000.5,-3,0.25,7,2e7"},
    {"Sin", "T[37]=1000.5,-3,0.25,7,2e7"},
    {"Erf", "T[37]"},
    {"Floor", "T[37]=-2,-0.5,0.5,3.75"},
    {"Power", "T[5,37]=-2,0.5,3,0 T[37]=2,3,-1,0,0.5"},
    {"Remainder", "T[5,37]=7.5,-7.5,100 T[37]=2,-3"},
    {"Compare relation=equal > boolean", "T[5,37]=1,2,nan T[37]=1,2"},
    {"Compare relation=greater > boolean", "s64[5,37] s64[37]"},
    {"Cast > s32", "T[37]=-2.75,2.75,nan,1e4"},
    {"Cast > s64", "T[37]=-2.75,2.75,nan,-3e4,inf"},
    {"Cast > T", "s64[5,37]=-3,1000"},
    {"Cast > u8", "s32[5,37]=-3,1000,7"},
    {"Cast > boolean", "T[37]=0,0.25,nan"},
    {"IntegerArithmetic operation=multiply", "s64[5,37]=3e9,-7 s64[37]=5,-11,2"},
    {"IntegerArithmetic operation=modulo", "s32[5,37]=17,-17 s32[5,1]=5,-5,0,-1"},
    {"IntegerArithmetic operation=power", "s8[37]=3,-2,1 s8[37]=5,0,-1,7"},
    {"IntegerArithmetic operation=shift_right", "u8[37] u8[37]=1,7,200"},
    {"IntegerArithmetic operation=xor", "boolean[5,37] boolean[37]"},
    {"Select > s64", "boolean[37] s64[5,37]=-3e12,4 s64[]"},
    {"Expand shape=3,5,37", "T[5,1]"},
    {"Slice starts=1,3 steps=2,1 shape=2,30", "T[5,37]"},
    {"Gather axis=1", "T[3,9,19] s64[2,4]=8,-1,0,3,-9"},
    {"Gather axis=0", "s64[9]=-3e12,4 s32[5]"},
    {"Concat axis=1", "T[3,2,19] T[3,0,19] T[3,5,19]"},
    {"SoftMax", "T[3,37,20]"},
    {"SoftMax axis=-1 > T f32", "T[3,1100]"},
    {"LogSoftmax", "T[5,70]"},
    {"LogSoftmax", "T[3,30,7]"},
    {"SoftMax mode=inf_as_zero", "T[70,2]=-inf,-inf,1,-inf"},
    {"LayerNorm keep_stats=0", "T[3,30,19] f32[19] f32[19]"},
    {"RMSNorm", "T[90,5]"},
    {"SoftMaxBackward", PAIR},
    {"LogSoftmaxBackward axis=0", PAIR},
    {"LayerNorm > T f32 f32", "T[3,4,70] f32[70] f32[70]"},
    {"LayerNorm begin_norm_axis=1 keep_stats=0", "T[3,4,9] f32[4,9] f32[36]"},
    {"RMSNorm", "T[5,70] T[70]"},
    {"GroupNorm groups=3 > T f32 f32", "T[2,5,7,6] f32[6] f32[6]"},
    {"GroupNorm groups=2 data_format=NCX use_affine=0 keep_stats=0", "T[2,6,37]"},
    {"BatchNormInference epsilon=0.01", "T[2,5,19] f32[19] f32[19] f32[19] f32[19]"},
    {"BatchNormForwardTraining epsilon=0.01 > T f32 f32 f32 f32", "T[4,9,19] f32[19] f32[19] f32[19] f32[19]"},
    {"BatchNormTrainingBackward epsilon=0.01 data_format=NCX > T f32 f32", "T[4,3,19] T[4,3,19] f32[3] f32[3] f32[3]"},
    {"LayerNormBackward > T f32 f32", PAIR " f32[5] f32[5] f32[37] f32[37]"},
    {"ReduceSum axes=0,2", "T[7,5,300]"},
    {"ReduceMean axes=0", "T[1100,300]"},
    {"ReduceMax axes=1 keep_dims=1", "T[3,5000]"},
    {"ReduceMin axes=0,1", "T[5,37]"},
    {"ReduceProd axes=1", "T[300,3]"},
    {"ReduceL1 axes=1", "T[2,9,37]"},
    {"ReduceL2 axes=-1", "T[2,9,37]"},
    {"MatMul transpose_a=1 transpose_b=1", "T[2,1,20,9] T[3,37,20] T[37]"},
    {"MatMul", "T[20] T[3,20,37]c"},
    {"MatMul", "T[2,300,20] T[20]"},
    {"Convolution" CONV, "T[2,9,8,6] T[3,2,6,70]c T[70]"},
    {"Convolution groups=3" CONV, "T[1,9,8,9] T[3,2,3,6]"},
    {"Convolution groups=37" SAME, "T[2,5,6,37] T[3,3,1,37]c T[37]"},
    {"Convolution groups=70" CONV, "T[1,5,6,70] T[2,3,1,70]"},
    {"Convolution weights_format=OIX" VOLUME, "T[1,4,5,6,7] T[5,4,2,3,2]c"},
    {"Convolution" SAME, "T[1,4,4,600] T[3,3,600,20]c"},
    {"ConvTranspose output_padding=1,0 groups=2" CONV, "T[2,4,5,4] T[3,2,9,4]c T[18]"},
    {"ConvTranspose weights_format=IOX" VOLUME, "T[1,2,3,4,3] T[2,3,2,1,2]"},
    {"ConvTranspose groups=19" CONV, "T[1,4,5,19] T[3,2,1,19]"},
    {"ConvTransposeBackwardData" CONV, "T[2,9,8,6] T[3,2,6,5]"},
    {"ConvolutionBackwardData dst_shape=2,9,8,6" CONV, "T[2,5,8,5] T[3,2,6,5]"},
    {"ConvolutionBackwardWeights groups=2 weights_shape=3,2,3,4" CONV, "T[2,9,8,6] T[2,5,8,4]"},
    {"ConvTransposeBackwardWeights weights_shape=3,2,6,4" CONV, "T[2,5,8,4] T[2,9,8,6]"},
    {"MaxPool kernel=3,3 rounding_type=ceil" CONV, "T[2,9,8,70]"},
    {"AvgPool kernel=3,3 exclude_pad=1" SLIDE, "T[2,9,8,70]"},
    {"AvgPool kernel=3,3 exclude_pad=0 data_format=NCX" SLIDE, "T[2,3,9,8]"},
    {"MaxPoolBackward kernel=3,2" CONV, "T[2,9,8,37] T[2,5,8,37]"},
    {"AvgPoolBackward kernel=3,3 exclude_pad=1 src_shape=2,9,8,37" SLIDE, "T[2,5,8,37]"},
    {"Interpolate mode=nearest scales=1.5,0.5", "T[2,6,8,19]"},
    {"Interpolate mode=trilinear sizes=3,9,4 data_format=NCX", "T[1,3,4,5,4]"},
    {"InterpolateBackward mode=linear sizes=7,3 coordinate_transformation_mode=align_corners",
     "T[2,4,5,19] T[2,7,3,19]"},
};

static const char *with_type(const char *text, const char *type) {
  char out[512] = "";
  for (size_t at = 0; *text; text++) {
    bool is_placeholder = *text == 'T' && (text[1] == '[' || text[1] == ' ' || !text[1]);
    at += (size_t)snprintf(out + at, sizeof out - at, "%.*s", is_placeholder ? 4 : 1, is_placeholder ? type : text);
  }
  return format("%s", out);
}

/* 1 reverses the order of the axes in memory, and 2 leaves gaps along each. */
static const char *laid_out(graft_desc desc, int style) {
  const char *text = format("%s{", graft_desc_format(&desc).text);
  int64_t stride = style;
  for (int i = 0; i < desc.rank; i++) {
    int axis = style == 1 ? i : desc.rank - 1 - i;
    desc.strides[axis] = stride;
    stride = stride * sdk_max(desc.dims[axis], 1) + style - 1;
  }
  for (int i = 0; i < desc.rank; i++)
    text = format("%s%lld,", text, (long long)desc.strides[i]);
  return format("%s}%s", text, desc.property == GRAFT_CONSTANT ? "c" : desc.property == GRAFT_HOST_SCALAR ? "h" : "");
}

/* Inputs and outputs get a style each. */
static model *restyle(model *dense, const char *op, int input_style, int output_style) {
  model *graph = model_create();
  char text[1024];
  int inputs[8] = {0}, id = 1, at = snprintf(text, sizeof text, "%.*s >", (int)strcspn(op, ">"), op);
  for (; !dense->ops[id]; id++)
    inputs[id - 1] = model_input(graph, laid_out(dense->descs[id], input_style));
  for (; id <= dense->count; id++)
    at += snprintf(text + at, sizeof text - (size_t)at, " %s", laid_out(dense->descs[id], output_style));
  model_op(graph, text, inputs);
  return graph;
}

TEST_EACH(every_op_in_every_type_and_layout, (TARGET_COUNT - 1) * 3) {
  static const char *const types[] = {"f32", "bf16", "f16"};
  const char *engine = use_target(1 + _i / 3);
  for (int i = 0; engine && i < COUNT(forms); i++) {
    char op[512];
    snprintf(op, sizeof op, "%s", with_type(forms[i][0], types[_i % 3]));
    model *dense = model_of(op, with_type(forms[i][1], types[_i % 3]));
    compare(restyle(dense, op, 1, 2), engine);
    compare(restyle(dense, op, 2, 1), engine);
    compare(dense, engine);
  }
}

/* Across each function's whole range, where an error relative to the largest result would hide the small ones. */
TEST_EACH(functions_are_accurate_element_by_element, TARGET_COUNT - 1) {
  static const struct {
    const char *op;
    double low, high, ulps;
  } functions[] = {{"Exp", -87, 88.7, 2},
                   {"Log", 1e-42, 1e-38, 2},
                   {"Log", 0.01, 4, 3},
                   {"Tanh", -12, 12, 4},
                   {"Tanh", -1e-3, 1e-3, 4},
                   {"Sigmoid", -80, 30, 3},
                   {"SoftPlus", -80, 100, 4},
                   {"Elu alpha=1", -30, 1, 3},
                   /* The rounding of x²/2, which is up to 18 here, is magnified by that much. */
                   {"GELU", -6, 6, 4 + 18}};
  const char *engine = use_target(_i + 1);
  for (int f = 0; engine && f < COUNT(functions); f++) {
    if (!is_sampled())
      continue;
    model *graph = model_of(functions[f].op, "f32[9999]");
    results_destroy(model_run(graph, engine, GRAFT_POLICY_FUSION));
    for (int i = 0; i < 9999; i++)
      set_element(&graph->inputs[1], i, functions[f].low + (functions[f].high - functions[f].low) * i / 9998);
    results *found = model_run(graph, engine, GRAFT_POLICY_FUSION),
            *right = model_run(graph, "reference", GRAFT_POLICY_FUSION);
    for (int i = 0; i < 9999; i++) {
      double expected = element(&right->tensors[2], i), miss = fabs(element(&found->tensors[2], i) - expected);
      if (!(miss <= functions[f].ulps * 0x1p-23 * fabs(expected)))
        ck_abort_msg("%s of %.9g is off by %g, at %g", functions[f].op, element(&graph->inputs[1], i), miss, expected);
    }
    results_destroy(found);
    results_destroy(right);
    model_destroy(graph);
  }
}
