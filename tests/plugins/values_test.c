/* Every backend and instruction set, against values that were worked out without graft. */
#include "tests/support/compiled.h"

#include <sys/mman.h>

typedef struct known {
  const char *op, *inputs, *values;
  int output;
} known;

/* The values were computed in float64, with PyTorch and Python's math module. */
static const known formulas[] = {
    {"Abs", "f32[5]=-2.5,-0.25,0,0.75,4", "2.5,0.25,0,0.75,4", 0},
    {"Clamp min=-1 max=0.5", "f32[5]=-2.5,-0.25,0,0.75,4", "-1,-0.25,0,0.5,0.5", 0},
    {"Elu alpha=0.5", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.4589575,-0.11059961,0,0.75,4", 0},
    {"Exp", "f32[5]=-2.5,-0.25,0,0.75,4", "0.082084999,0.77880078,1,2.117,54.59815", 0},
    {"GELU", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.015524163,-0.10032342,0,0.58002949,3.9998733", 0},
    {"GELU mode=gelu_tanh", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.015084266,-0.10032465,0,0.57996056,3.9999298", 0},
    {"HardSigmoid alpha=0.25 beta=0.5", "f32[5]=-2.5,-0.25,0,0.75,4", "0,0.4375,0.5,0.6875,1", 0},
    {"HardSwish", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.20833333,-0.11458333,0,0.46875,4", 0},
    {"LeakyReLU alpha=0.125", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.3125,-0.03125,0,0.75,4", 0},
    {"Mish", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.1968162,-0.12992696,0,0.61001834,3.9974128", 0},
    {"Pow beta=3", "f32[5]=-2.5,-0.25,0,0.75,4", "-15.625,-0.015625,0,0.421875,64", 0},
    {"ReLU", "f32[5]=-2.5,-0.25,0,0.75,4", "0,0,0,0.75,4", 0},
    {"Round", "f32[5]=-2.5,-0.25,0,0.75,4", "-2,-0,0,1,4", 0},
    {"Sigmoid", "f32[5]=-2.5,-0.25,0,0.75,4", "0.07585818,0.4378235,0.5,0.6791787,0.98201379", 0},
    {"SoftPlus beta=2", "f32[5]=-2.5,-0.25,0,0.75,4", "0.0033576742,0.23703849,0.34657359,0.85070664,4.0001677", 0},
    {"Square", "f32[5]=-2.5,-0.25,0,0.75,4", "6.25,0.0625,0,0.5625,16", 0},
    {"Tanh", "f32[5]=-2.5,-0.25,0,0.75,4", "-0.9866143,-0.24491866,0,0.63514895,0.9993293", 0},
    {"SoftMax axis=0", "f32[5]=-2.5,-0.25,0,0.75,4", "0.001401341,0.013295553,0.017071828,0.03614106,0.93209022", 0},
    {"LogSoftmax", "f32[4]=0.25,1,1.5,1.25", "-2.232766,-1.482766,-0.98276597,-1.232766", 0},
    {"Log", "f32[4]=0.25,1,1.5,9", "-1.3862944,0,0.40546511,2.1972246", 0},
    {"Sqrt", "f32[4]=0.25,1,1.5,9", "0.5,1,1.2247449,3", 0},
    {"Reciprocal", "f32[4]=0.25,1,1.5,9", "4,1,0.66666667,0.11111111", 0},
    {"Pow beta=-1.25", "f32[4]=0.25,1,1.5,9", "5.6568542,1,0.60240134,0.06415003", 0},
    {"Add", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "-0.5,-1.25,0.5,1.5,-4", 0},
    {"Subtract", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "-4.5,0.75,-0.5,0,12", 0},
    {"Multiply", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "-5,0.25,0,0.5625,-32", 0},
    {"Divide", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "-1.25,0.25,0,1,-0.5", 0},
    {"Maximum", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "2,-0.25,0.5,0.75,4", 0},
    {"Minimum", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "-2.5,-1,0,0.75,-8", 0},
    {"SquaredDifference", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "20.25,0.5625,0.25,0,144", 0},
    {"GreaterEqual > boolean", "f32[5]=-2.5,-0.25,0,0.75,4 f32[5]=2,-1,0.5,0.75,-8", "0,1,0,1,1", 0},
    {"BiasAdd", "f32[2,3]=1,-2,4,3,8,-5 f32[3]=2,-1,0.5", "3,-3,4.5,5,7,-4.5", 0},
    {"PReLU", "f32[2,3]=1,-2,4,3,8,-5 f32[3]=2,-1,0.5", "1,2,4,3,8,-2.5", 0},
    {"BatchNormInference epsilon=0.5",
     "f32[2,3]=1,-2,4,3,8,-5 f32[3]=2,-1,0.5 f32[3]=5,0,3 f32[3]=2,-1,0.5 f32[3]=4,1,0.25",
     "4.057191,0.81649658,5.0207259,5.942809,-7.3484692,-0.17542648", 0},
    {"BatchNormForwardTraining epsilon=0.5 momentum=0.75 > f32 f32 f32 f32 f32",
     "f32[2,3]=1,-2,4,3,8,-5 f32[3]=1,0,3 f32[3]=4,1,0.25",
     "-0.81649658,-0.99014754,0.98787834,0.81649658,0.99014754,-0.98787834", 0},
    {"BatchNormForwardTraining epsilon=0.5 momentum=0.75 > f32 f32 f32 f32 f32",
     "f32[2,3]=1,-2,4,3,8,-5 f32[3]=1,0,3 f32[3]=4,1,0.25", "3.25,7,5.25", 2},
    {"BatchNormForwardTraining epsilon=0.5 > f32 f32 f32 f32 f32",
     "f32[2,3]=1,-2,4,3,8,-5 f32[3]=1,0,3 f32[3]=4,1,0.25", "1.5,1.5,1.25", 1},
    {"LayerNorm epsilon=0.5 > f32 f32 f32", "f32[2,3]=1,-2,4,3,8,-5 f32[3]=2,-1,0.5 f32[3]=1,0,3",
     "1,1.1766968,3.5883484,1.370328,-1.1109841,2.3519259", 0},
    {"LayerNorm use_affine=0 > f32 f32 f32", "f32[2,3]=1,-2,4,3,8,-5", "6,28.666667", 2},
    {"RMSNorm epsilon=0.5", "f32[2,3]=1,-2,4,3,8,-5 f32[3]=2,-1,0.5",
     "0.73029674,0.73029674,0.73029674,1.0418383,-1.3891178,-0.43409931", 0},
    {"GroupNorm groups=2 epsilon=0.5 use_affine=0 keep_stats=0 data_format=NCX", "f32[1,4,2]=1,2,4,-3,0,5,7,7",
     "0,0.37796447,1.1338934,-1.5118579,-1.611559,0.084818893,0.76337004,0.76337004", 0},
    {"SoftMax > f32 f32", "f32[2,3]=1,-2,4,3,8,-5", "4.0509458,8.0067176", 1},
    {"ReduceL1 axes=1", "f32[2,3]=1,-2,4,3,8,-5", "7,16", 0},
    {"ReduceL2 axes=1", "f32[2,3]=1,-2,4,3,8,-5", "4.5825757,9.8994949", 0},
    {"ReduceMax axes=1", "f32[2,3]=1,-2,4,3,8,-5", "4,8", 0},
    {"ReduceMean axes=1", "f32[2,3]=1,-2,4,3,8,-5", "1,2", 0},
    {"ReduceMin axes=1", "f32[2,3]=1,-2,4,3,8,-5", "-2,-5", 0},
    {"ReduceProd axes=1", "f32[2,3]=1,-2,4,3,8,-5", "-8,-120", 0},
    {"ReduceSum axes=1", "f32[2,3]=1,-2,4,3,8,-5", "3,6", 0},
    {"MatMul transpose_b=1", "f32[2,3]=1,-2,4,3,8,-5 f32[2,3]=1,-2,4,3,8,-5 f32[2]=10,20", "31,-13,-23,118", 0},
    {"StaticTranspose order=1,0", "f32[2,3]=1,-2,4,3,8,-5", "1,3,-2,8,4,-5", 0},
    {"Concat axis=1", "f32[2,3]=1,-2,4,3,8,-5 f32[2,1]=7,9", "1,-2,4,7,3,8,-5,9", 0},
    {"GenIndex axis=1 > s32", "f32[2,3]=1,-2,4,3,8,-5", "0,1,2,0,1,2", 0},
    {"Convolution strides=2 pads_begin=1 pads_end=1 data_format=NCX dilations=2 groups=2 weights_format=OIX",
     "f32[1,2,5]=1,2,-3,4,5,0,-1,2,6,1 f32[2,1,2]=1,2,-3,1", "4,10,4,-1,9,-18", 0},
    {"ConvTranspose strides=2 pads_begin=1 pads_end=1 data_format=NCX dilations=1 weights_format=IOX",
     "f32[1,2,5]=1,2,-3,4,5,0,-1,2,6,1 f32[2,1,2]=1,2,-3,1", "2,5,3,-9,-4,-14,14,2", 0},
    {"Convolution strides=1 pads_begin=0 pads_end=0 dilations=1 auto_pad=SAME_LOWER",
     "f32[1,5,2]=1,0,2,-1,-3,2,4,6,5,1 f32[2,2,1]=1,-3,2,1", "2,4,1,5,-3", 0},
    {"MaxPool strides=2 pads_begin=1 pads_end=1 data_format=NCX kernel=3", "f32[1,2,5]=1,2,-3,4,5,0,-1,2,6,1",
     "2,4,5,0,6,6", 0},
    {"AvgPool strides=2 pads_begin=1 pads_end=1 data_format=NCX kernel=3 exclude_pad=0",
     "f32[1,2,5]=1,2,-3,4,5,0,-1,2,6,1", "1,1,3,-0.33333333,2.3333333,2.3333333", 0},
    {"AvgPool strides=2 pads_begin=1 pads_end=1 data_format=NCX kernel=3 exclude_pad=1",
     "f32[1,2,5]=1,2,-3,4,5,0,-1,2,6,1", "1.5,1,4.5,-0.5,2.3333333,3.5", 0},
    {"Interpolate mode=nearest sizes=5 data_format=NCX", "f32[1,1,3]=1,3,9", "1,1,3,9,9", 0},
    {"Interpolate mode=linear sizes=5 data_format=NCX", "f32[1,1,3]=1,3,9", "1,1.8,3,6.6,9", 0},
    {"Interpolate mode=linear sizes=4 data_format=NCX coordinate_transformation_mode=align_corners", "f32[1,1,3]=1,3,9",
     "1,2.3333333,5,9", 0},
};

#define WINDOW "pads_begin=0,0 pads_end=0,0 strides=2,2 dilations=2,2 auto_pad=SAME_UPPER"

/* These follow from the definitions, and must be exact. */
static const known exact[] = {
    {"LayerNorm use_affine=0 keep_stats=0", "f32[2,256]=1234", "0", 0},
    {"LayerNorm use_affine=0 keep_stats=0", "f32[2,777]=1234.567", "0", 0},
    {"GroupNorm groups=1 use_affine=0 keep_stats=0", "f32[1,777,3]=1234.567", "0", 0},
    {"Quantize scales=0.5 zps=0 > u8", "f32[4]=0.25,0.75,1.25,1.75", "0,2,2,4", 0},
    {"Quantize scales=0.5 zps=1 > u8", "f32[4]=0.25,0.75,1.25,1.75", "2,2,4,4", 0},
    {"Quantize scales=1 > s8", "f32[5]=-1e20,-128.6,127.6,1e20,nan", "-128,-128,127,127,0", 0},
    {"Quantize scales=1 > f8_e4m3", "f32[7]=448,464,465,-1e9,0.001953125,0.0009,17", "448,448,nan,nan,0.001953125,0,16",
     0},
    {"Quantize scales=1 > f8_e5m2", "f32[5]=57344,61440,-inf,nan,1.52587890625e-05",
     "57344,inf,-inf,nan,1.52587890625e-05", 0},
    {"Dequantize qtype=per_channel axis=0 scales=0.5,2 zps=1,-3 > f32", "s8[2,2]=-128,127,0,5", "-64.5,63,6,16", 0},
    {"DynamicDequantize qtype=per_group group_shape=1,2 > f32", "s4[1,4]=-8,7,1,2 f32[1,2]=2,0.5 s8[1,2]=1,0",
     "-18,12,0.5,1", 0},
    {"DynamicQuantize > u8", "f32[3]=1,2.5,300 f32[1]=0.5 s32[1]=3", "5,8,255", 0},
    {"TypeCast > bf16", "f32[4]=1.00390625,1.01171875,3.4e38,nan", "1,1.015625,inf,nan", 0},
    {"TypeCast > f16", "f32[3]=65519,65520,5.9604644775390625e-08", "65504,inf,5.9604644775390625e-08", 0},
    {"Add", "s32[3]=16777217,2147483647,-2147483647 s32[3]=2,5,-9", "16777219,2147483647,-2147483648", 0},
    {"GreaterEqual > boolean", "s32[2]=16777216,16777217 s32[]h=16777217", "0,1", 0},
    {"Select > f32", "boolean[2]=1,0 f32[2]=3,nan f32[]=-inf", "3,-inf", 0},
    {"SoftMax mode=inf_as_zero", "f32[2,2]=-inf,-inf,-inf,7", "0,0,0,1", 0},
    {"SoftMax", "f32[2,2]=-inf,-inf,1e30,1e30", "nan,nan,0.5,0.5", 0},
    {"GELU mode=gelu_tanh", "f32[3]=-13.24,20.625,1e30", "0,20.625,1.0000000150474662e30", 0},
    {"Exp", "f32[4]=-inf,inf,nan,200", "0,inf,nan,inf", 0},
    {"Log", "f32[4]=0,-1,inf,1", "-inf,nan,inf,0", 0},
    {"Tanh", "f32[4]=-inf,100,nan,0", "-1,1,nan,0", 0},
    {"Sigmoid", "f32[3]=-inf,inf,nan", "0,1,nan", 0},
    {"ReLU", "f32[2]=nan,-inf", "nan,0", 0},
    {"Maximum", "f32[2]=nan,1 f32[2]=1,nan", "nan", 0},
    {"ReduceMax axes=0", "f32[3]=1,nan,2", "nan", 0},
    {"Pow beta=0", "f32[2]=0,-3", "1", 0},
    {"MatMul", "f32[16,0] f32[0,16]", "0", 0},
    {"ReduceProd axes=1", "f32[2,0]", "1", 0},
    {"StaticReshape shape=3,2 special_zero=0", "f32[2,3]{1,2}=1,2,3,4,5,6", "1,2,3,4,5,6", 0},
    {"Add > f32[2,2]{9,3}", "f32[2,2]{1025,1}=1,2,3,4 f32[2,2]{0,1}=10,20", "11,22,13,24", 0},
    {"Convolution " WINDOW, "f32[1,5,7,1]=1 f32[3,3,1,1]=1", "4,6,6,4,6,9,9,6,4,6,6,4", 0},
    {"Cumulate axis=1", "s32[2,3]=1,2,3,2147483647,1,1", "1,3,6,2147483647,-2147483648,-2147483647", 0},
    {"Cumulate axis=0 operation=multiply", "f32[2,2]=1.5,2,-4,0.25", "1.5,2,-6,0.5", 0},
    {"GatherElements axis=1", "f32[3,3]=1,2,3,4,5,6,7,8,9 s64[2,2]=2,-3,1,1", "3,1,5,5", 0},
    {"ScatterElements axis=1 operation=add", "f32[2,3]=1,2,3,4,5,6 s32[2,2]=0,0,-1,1 f32[2,2]=10,20,30,40",
     "31,2,3,4,45,36", 0},
    {"TopK axis=1 k=3 > s64", "f32[2,4]=1,nan,-2,1,-1,-3,-2,0", "1,0,3,3,0,2", 0},
    {"TopK axis=0 k=1 largest=0 > s64", "s64[3,2]=5,-4e12,2,7,2,1", "1,0", 0},
    {"Quantize scales=2 zps=3 rounds_first=1 > u8", "f32[4]=1,3,5,-99", "3,5,5,0", 0},
    /* Philox4x32-10's published answer for zeros is 6627e8d5 e169c58d bc57ac4c 9b00dbd8. */
    {"Dropout > f32 u8", "f32[4] s64[]h=0 s64[]h=0 f32[]h=0.5", "0,1,1,1", 1},
    {"Dropout > f32 u8", "f32[4] s64[]h=0 s64[]h=0 f32[]h=0.75", "0,1,0,0", 1},
    /* The mask is oneDNN's for the same seed and offset. */
    {"Dropout", "f32[12]=1 s64[]h=7 s64[]h=3 f32[]h=0.5", "0,0,0,0,0,0,2,0,2,2,2,2", 0},
};

static void check_known(int target, const known *cases, int count, double ulps) {
  const char *engine = use_target(target);
  for (int i = 0; engine && i < count; i++) {
    if (ulps && !is_sampled())
      continue;
    model *graph = model_of(cases[i].op, cases[i].inputs);
    int first = 1;
    while (!graph->drawn.ops[first])
      first++;
    model_expect(graph, engine, first + cases[i].output, cases[i].values, ulps);
    model_destroy(graph);
  }
}

/* Half a unit for each of a formula's few operations, and for the eight digits above. */
TEST_EACH(ops_give_known_values, TARGET_COUNT) {
  check_known(_i, formulas, COUNT(formulas), 8);
}

TEST_EACH(edge_cases_are_exact, TARGET_COUNT) {
  check_known(_i, exact, COUNT(exact), 0);
}

TEST_EACH(integer_products_do_not_saturate, TARGET_COUNT) {
  const char *engine = use_target(_i);
  model *graph = model_of("Dequantize scales=1 > f32", "u8[1,2]=255");
  int result = OP(graph, "MatMul", 2, OP(graph, "Dequantize scales=1 > f32", model_input(graph, "s8[2,1]c=127")));
  if (engine)
    model_expect(graph, engine, result, "64770", 0);
  model_destroy(graph);
}

TEST_EACH(strict_mode_stays_exact_after_a_bf16_run, TARGET_COUNT) {
  const char *engine = use_target(_i);
  model *graph = model_of("MatMul", "f32[1,2]=1.0009765625,0 f32[2,1]c=1");
  graph->drawn.math_mode = GRAFT_MATH_BF16;
  if (engine)
    model_compare(graph, engine, GRAFT_POLICY_FUSION, 0);
  graph->drawn.math_mode = GRAFT_MATH_STRICT;
  if (engine)
    model_expect(graph, engine, 3, "1.0009765625", 0);
  model_destroy(graph);
}

TEST_EACH(cast_rounds_inside_a_fused_chain, TARGET_COUNT) {
  const char *engine = use_target(_i);
  model *graph = model_of("TypeCast > bf16", "f32[1]=1.00390625");
  int result = OP(graph, "Square", OP(graph, "TypeCast > f32", 2));
  if (engine)
    model_expect(graph, engine, result, "1", 0);
  model_destroy(graph);
}

/* 256 + 1 is 256 in bf16. */
TEST_EACH(quantized_softmax_sees_rounded_scores, TARGET_COUNT) {
  const char *engine = use_target(_i);
  model *graph = model_of("Add", "bf16[1,2]=256 bf16[1,2]=0,1");
  int result = OP(graph, "Quantize scales=0.01 > u8", OP(graph, "TypeCast > f32", OP(graph, "SoftMax", 3)));
  if (engine)
    model_expect(graph, engine, result, "50", 0);
  model_destroy(graph);
}

TEST_EACH(masked_row_of_attention_is_zero_or_nan, 2 * TARGET_COUNT) {
  const char *engine = use_target(_i / 2);
  model *graph = model_of("MatMul", "f32[2,3] f32[3,2]=0");
  int masked = OP(graph, "Add", 3, model_input(graph, "f32[2,2]=-inf,-inf,0,-inf"));
  int weights = OP(graph, _i % 2 ? "SoftMax mode=inf_as_zero" : "SoftMax", masked);
  int result = OP(graph, "MatMul", weights, model_input(graph, "f32[2,1]=5,9"));
  if (engine)
    model_expect(graph, engine, result, _i % 2 ? "0,5" : "nan,5", 0);
  model_destroy(graph);
}

/* Rows 2^31 elements apart, in memory that is never touched in between. */
TEST_EACH(offsets_beyond_32_bits_are_right, TARGET_COUNT) {
  static const char *const ops[] = {"Abs", "MatMul", "ReduceSum axes=1 keep_dims=1"};
  const size_t apart = (size_t)1 << 31, bytes = (2 * apart + 2) * sizeof(float);
  const char *name = use_target(_i);
  if (!name || getenv("GRAFT_TEST_ENGINE")) /* a device declines such a tensor */
    return;
  float *in = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), one = 1;
  ck_assert(in != MAP_FAILED);
  in[2 * apart] = 7;
  for (int i = 0; i < COUNT(ops); i++) {
    model *graph = model_of(format("%s > f32[3,1]{2147483648,1}", ops[i]),
                            i == 1 ? "f32[3,1]{2147483648,1} f32[1,1]" : "f32[3,1]{2147483648,1}");
    graft_engine *engine = engine_of(name);
    graft_compiled *compiled = compile_whole(graph, engine);
    graft_tensor *tensors[] = {tensor_of(engine, "f32[3,1]{2147483648,1}", in), tensor_of(engine, "f32[1,1]", &one),
                               tensor_of(engine, "f32[3,1]{2147483648,1}", in + 1)};
    graft_stream *stream;
    in[2 * apart + 1] = 0;
    OK(graft_stream_create(engine, &stream));
    OK(graft_execute(compiled, stream, tensors, i == 1 ? 2 : 1, tensors + 2, 1));
    ck_assert_float_eq(in[2 * apart + 1], 7);
    for (int t = 0; t < 3; t++)
      graft_tensor_destroy(tensors[t]);
    graft_stream_destroy(stream);
    graft_compiled_destroy(compiled);
    graft_engine_destroy(engine);
    model_destroy(graph);
  }
  munmap(in, bytes);
}
