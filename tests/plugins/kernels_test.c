/* Each kernel of a backend, against the reference. Buffers end at an unmapped page, and the
 * bytes around and between an output's elements are watched. */
#include "base/shape.h"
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

/* Without VNNI, a pair of weights that adds up to 129 would overflow with these inputs, and one of 128 would not. */
TEST_EACH(rare_large_byte_weights_stay_exact, TARGET_COUNT - 1) {
  const char *engine = use_target(1 + _i);
  if (_i == TARGET_COUNT - 2)
    setenv("GRAFT_CPU_ISA", "avx512", 1);
  for (int i = 0; engine && i < 2; i++) {
    model *graph = model_create();
    int a = operand(graph, "u8", 250 * i, i ? "[1,4,5,22]=255" : "[7,9002]=255");
    int b = operand(graph, "s8", 0, i ? "[3,3,22,91]c=1" : "[9002,91]c=1");
    OP(graph, i ? "Convolution strides=1,1 dilations=1,1 pads_begin=1,1 pads_end=1,1" : "MatMul", a, b);
    results_destroy(model_run(graph, "reference", GRAFT_POLICY_FUSION));
    guarded *weights = &graph->inputs[b - 1];
    for (int64_t at = 0; at + 91 < sdk_elements(&weights->desc); at += 457) {
      int sign = at % 2 ? -1 : 1;
      set_element(weights, at, sign * 127);
      set_element(weights, at + 91, sign * (int[]){1, 2, 127}[at % 3]);
    }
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

/* Long rows of the right operand, in several runs of which the last is shorter. */
TEST_EACH(streamed_products, TARGET_COUNT - 1) {
  static const char *const cases[] = {"f32[1,37] f32[37,4400] f32[4400]", "f32[2,8,6] f32[2,6,1040]{6600,1100,1}",
                                      "bf16[3,19] bf16[19,1424]", "f16[3,1,2] f16[2,1056] f16[1056]"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < COUNT(cases); i++)
    compare(model_of("MatMul", cases[i]), engine);
}

/* Weights of 16 bits for many rows: several blocks deep, and with a ragged last strip. */
TEST_EACH(widened_weights, TARGET_COUNT - 1) {
  const char *engine = use_target(1 + _i);
  if (!engine)
    return;
  compare(model_of("MatMul", "bf16[50,4201] bf16[4201,71]c"), engine);
  compare(model_of("MatMul transpose_b=1", "f16[50,33] f16[140,33]c"), engine);
}

/* Either side is the short one, and the matrices lie evenly or not. */
TEST_EACH(shuffled_channels, TARGET_COUNT - 1) {
  static const char *const cases[] = {"f32[700,2,29]{58,1,2}", "f32[700,29,3]{87,1,29}", "f32[5,90,4,11]{5000,50,1,4}"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < COUNT(cases); i++)
    compare(model_of("Reorder", cases[i]), engine);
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
    int sum = OP(graph, "MatMul > f32", a, b,
                 model_input(graph, format("%s[80]", graft_dtype_name(graph->drawn.descs[a].dtype))));
    if (i % 3)
      sum = OP(graph, "ReLU",
               OP(graph, "Add", sum, operand(graph, flavours[(f + i) % COUNT(flavours)].left, 7, "[11,80]{83,1}")));
    OP(graph, results[i % COUNT(results)], sum);
    compare(graph, engine);
  }
}

/* The types that stay in the registers, in every tile height, with results beyond their range. */
TEST_EACH(whole_panels_of_narrow_results, TARGET_COUNT - 1) {
  static const char *const types[] = {"u8", "s8", "bf16"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 4 * COUNT(types); i++) {
    const char *type = types[i % 3];
    int rows = 9 + i / 3;
    model *graph = model_create();
    int a = operand(graph, type, 3, format("[%d,20]", rows)),
        b = operand(graph, i % 3 < 2 ? "s8" : type, 0, "[20,128]c");
    int sum = OP(graph, "MatMul", a, b, model_input(graph, i % 3 < 2 ? "f32[128]" : "bf16[128]"));
    if (i % 2)
      sum = OP(graph, "ReLU", OP(graph, "Add", sum, operand(graph, type, 7, format("[%d,128]{131,1}", rows))));
    if (i % 3 < 2)
      OP(graph, format("Quantize scales=0.011 zps=%s > %s", i < 10 ? "9" : "2147483647", type), sum);
    compare(graph, engine);
  }
}

static const char *const slides[] = {"3,3", "5,5", "7,7", "2,5", "2,2", "3,3"};
enum { FILTERED_SLIDES = 4 };

/* A depthwise filter or a maximum, with the strides, padding and dilation that `variant` picks. */
static int slide_over(model *graph, int image, int channels, int form, int variant) {
  const char *window = format("strides=%d,%d dilations=%d,1 pads_begin=%d,1 pads_end=1,%d", 1 + variant % 3,
                              1 + variant % 2, form == 3 ? 2 : 1, variant % 2, variant / 2 % 2);
  if (form >= FILTERED_SLIDES)
    return OP(graph, format("MaxPool kernel=%s %s", slides[form], window), image);
  const char *type = graft_dtype_name(graph->drawn.descs[image].dtype);
  return OP(graph, format("Convolution groups=%d %s", channels, window), image,
            model_input(graph, format("%s[%s,1,%d]%s", type, slides[form], channels, variant % 3 ? "c" : "")),
            model_input(graph, format("%s[%d]", type, channels)));
}

/* Each width and stride on each type, with ragged groups, vectors and blocks of channels. */
TEST_EACH(sliding_windows, TARGET_COUNT - 1) {
  static const char *const types[] = {"f32", "bf16", "f16", "u8", "s8"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < COUNT(types) * COUNT(slides) * 2; i++) {
    int channels = (int[]){16, 27, 48, 283, 32, 21, 19}[i % 7];
    model *graph = model_create();
    int image = operand(graph, types[i / 2 % 5], 5, format("[2,8,%d,%d]", 14 + i % 11, channels));
    int result = slide_over(graph, image, channels, i / 10, i);
    if (i % 3 == 0)
      OP(graph, "ReLU",
         OP(graph, "Add", result, model_input(graph, graft_desc_format(&graph->drawn.descs[result]).text)));
    compare(graph, engine);
  }
}

/* Kernels so large that they are pooled an axis at a time, with strides and dilations that share a divisor or none. */
TEST_EACH(large_pooling_windows, TARGET_COUNT - 1) {
  static const char *const ops[] = {"MaxPool", "AvgPool exclude_pad=0", "AvgPool exclude_pad=1"};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 24; i++) {
    const char *dilations = i % 3 ? "" : format("dilations=%d,%d", 1 + i / 3 % 2, 1 + i / 6);
    const char *op = format("%s kernel=%d,%d strides=%d,%d pads_begin=%d,%d pads_end=%d,3 rounding_type=%s %s",
                            ops[i % 3], i % 7 == 6 ? 1 : 7 + i % 3, 13 + i % 4, 1 + i / 12, 1 + i % 2,
                            i % 7 == 6 ? 0 : i % 6, i % 11, i % 7 == 6 ? 0 : 4, i % 5 ? "floor" : "ceil", dilations);
    model *graph = model_create();
    int image =
        model_input(graph, format("%s[2,15,64,%d]", i % 8 == 5 ? "bf16" : "f32", (int[]){1, 8, 3, 5, 9, 2, 70}[i % 7]));
    OP(graph, i % 4 ? "Abs" : "ReLU", OP(graph, op, image));
    compare(graph, engine);
  }
}

/* A convolution that is computed in bands for its reader: several bands, strips and images. */
TEST_EACH(banded_convolutions, TARGET_COUNT - 1) {
  static const char *const types[] = {"f32", "bf16", "f16"};
  const char *engine = use_target(1 + _i);
  setenv("GRAFT_NUM_THREADS", "3", 1);
  for (int i = 0; engine && i < 2 * COUNT(slides); i++) {
    const char *type = types[i % 3];
    int channels = (int[]){16, 83, 128, 40}[i % 4], size = i % 5 ? 1 : 3;
    model *graph = model_create();
    int image = model_input(graph, format("%s[%d,%d,%d,6]", type, 1 + i % 2, 61 - i, 15 + i));
    image = OP(graph, format("Convolution strides=1,1 dilations=1,1 pads_begin=%d,0 pads_end=0,0", i % 2), image,
               model_input(graph, format("%s[%d,%d,6,%d]%s", type, size, size, channels, i % 7 ? "c" : "")));
    slide_over(graph, OP(graph, i % 4 == 1 ? "HardSwish" : "ReLU", image), channels, i / 2, i);
    compare(graph, engine);
  }
}

/* Lengths on both sides of where one kernel takes over from another, in rows that fill no block. */
TEST_EACH(norms_of_short_rows, TARGET_COUNT - 1) {
  static const int lengths[] = {12, 13, 16, 28, 47, 128, 130};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 2 * COUNT(lengths); i++) {
    const char *op = i % 2 ? "RMSNorm" : "LayerNorm use_affine=0 keep_stats=0";
    int length = lengths[i / 2];
    compare(model_of(op, format("f32[137,%d]", length)), engine);
    compare(model_of(op, format("f32[37,%d]{%d,1}", length, length + 3)), engine);
    compare(model_of(op, format("f32[3,7,%d]{1000,131,1}", length)), engine);
    compare(model_of(op, format("bf16[19,%d]", length)), engine);
    compare(model_of(op, format("f32[19,%d]=1234.567", length)), engine);
  }
}

/* Rows in place and through a chain, with and without gamma, along one axis and along two. */
TEST_EACH(layer_norm_gradients, TARGET_COUNT - 1) {
  static const char *const cases[][2] = {
      {"> f32 f32 f32", "f32[3,41,1030] f32[3,41,1030] f32[3,41] f32[3,41] f32[1030] f32[1030]"},
      {"> bf16 f32 f32", "bf16[300,5] bf16[300,5] f32[300] f32[300] f32[5] f32[5]"},
      {"use_affine=0", "f32[2,19,37]{1000,40,1} f32[2,19,37]{1,2,38} f32[2,19]{1,2} f32[2,19]"},
      {"use_affine=0 begin_norm_axis=1", "f32[7,3,11] f32[7,3,11]{40,12,1} f32[7] f32[7]"},
      {"use_affine=0", "f32[4,1] f32[4,1] f32[4] f32[4]"},
      {"> f32 f32 f32", "f32[0,9] f32[0,9] f32[0] f32[0] f32[9] f32[9]"}};
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < COUNT(cases); i++)
    compare(model_of(format("LayerNormBackward %s", cases[i][0]), cases[i][1]), engine);
}

/* Few results of many elements, which the threads share: by rows, within one row, and down columns. */
TEST_EACH(shared_reductions, TARGET_COUNT - 1) {
  static const char *const cases[][2] = {{"ReduceSum axes=0,1", "f32[401,499]{512,1}"},
                                         {"ReduceMax axes=1", "f32[2,200003]"},
                                         {"ReduceL2 axes=0", "bf16[140001]"},
                                         {"ReduceMin axes=0", "f32[301,1000]"},
                                         {"ReduceMean axes=1", "f32[2,9001,19]"}};
  const char *engine = use_target(1 + _i);
  setenv("GRAFT_NUM_THREADS", "7", 1);
  for (int i = 0; engine && i < COUNT(cases); i++)
    compare(model_of(cases[i][0], cases[i][1]), engine);
}

/* Whole vectors are read in place, and a ragged edge is copied. */
TEST_EACH(reductions_down_columns, TARGET_COUNT - 1) {
  const char *engine = use_target(1 + _i);
  for (int i = 0; engine && i < 6; i++) {
    int columns = (int[]){64, 75, 1100}[i / 2];
    compare(model_of(i % 2 ? "ReduceMax axes=0" : "ReduceSum axes=0",
                     format("f32[301,%d]{%d,1}", columns, columns + i % 3)),
            engine);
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

TEST_EACH(winograd_on_bf16, TARGET_COUNT - 1) {
  const char *engine = use_target(1 + _i);
  if (engine)
    compare(model_of("Convolution strides=1,1 dilations=1,1 pads_begin=1,1 pads_end=1,0",
                     "bf16[1,24,25,80] bf16[3,3,80,72]c bf16[72]"),
            engine);
}

static const char *laid_out(graft_desc desc, int style, const char *values) {
  const char *text = format("%s{", graft_desc_format(&desc).text);
  restride(&desc, style);
  for (int i = 0; i < desc.rank; i++)
    text = format("%s%lld,", text, (long long)desc.strides[i]);
  return format("%s}%s%s%s", text,
                desc.property == GRAFT_CONSTANT      ? "c"
                : desc.property == GRAFT_HOST_SCALAR ? "h"
                                                     : "",
                values ? "=" : "", values ? values : "");
}

/* Inputs and outputs get a style each. */
static model *restyle(model *dense, const char *op, int input_style, int output_style) {
  model *graph = model_create();
  char text[1024];
  int inputs[8] = {0}, id = 1, at = snprintf(text, sizeof text, "%.*s >", (int)strcspn(op, ">"), op);
  for (; !dense->drawn.ops[id]; id++)
    inputs[id - 1] = model_input(graph, laid_out(dense->drawn.descs[id], input_style, dense->drawn.values[id]));
  for (; id <= dense->drawn.count; id++)
    at += snprintf(text + at, sizeof text - (size_t)at, " %s", laid_out(dense->drawn.descs[id], output_style, NULL));
  model_op(graph, text, inputs);
  return graph;
}

TEST_EACH(every_op_in_every_type_and_layout, (TARGET_COUNT - 1) * 3) {
  static const char *const types[] = {"f32", "bf16", "f16"};
  const char *engine = use_target(1 + _i / 3);
  for (int i = 0; engine && i < single_form_count; i++) {
    char op[512], inputs[512];
    with_type(forms[i][0], types[_i % 3], op, sizeof op);
    with_type(forms[i][1], types[_i % 3], inputs, sizeof inputs);
    model *dense = model_of(op, inputs);
    compare(restyle(dense, op, STYLE_REVERSED, STYLE_GAPS), engine);
    compare(restyle(dense, op, STYLE_GAPS, STYLE_REVERSED), engine);
    compare(dense, engine);
  }
}

static void compare_each(int target, const char *const (*cases)[2], int count) {
  const char *engine = use_target(target);
  for (int i = 0; engine && i < count; i++)
    compare(model_of(cases[i][0], cases[i][1]), engine);
}

/* Lines that a GPU cuts into pieces, with a ragged last one. */
TEST_EACH(long_lines_are_ranked_and_summed, TARGET_COUNT - 1) {
  static const char *const cases[][2] = {
      {"TopK axis=1 k=1 > s64", "f32[1,300007]"},
      {"TopK axis=1 k=1 largest=0 > s64", "s64[3,5001,2]=7,-4e12,4e12,-4000000000001,0,9,1"},
      {"TopK axis=0 k=1 > s64", "u8[3001,37]"},
      {"TopK axis=1 k=1 > s64", "f32[9,300]=1,inf,-0,0,-inf,2,nan"},
      {"TopK axis=1 k=50 > s64", "f32[2,150001]"},
      {"TopK axis=1 k=3 largest=0 > s64", "s32[2,1031,3]"},
      {"TopK axis=0 k=1500 > s64", "bf16[1500]=1,nan,-0,0,-inf,-2,inf"},
      {"TopK axis=0 k=700 largest=0 > s64", "s64[2049]=7,-4e12,4e12,-4000000000001,0,4294967303,1"},
      {"Cumulate axis=0", "f32[300007]=1,-2,0.5,3,-2.25"},
      {"Cumulate axis=1", "s64[2,5001,3]=7,-4e12,4294967295,1e12,-3"},
      {"Cumulate axis=1", "u8[3,1100]"},
      {"Cumulate axis=0 operation=multiply", "s32[2100]=3,-1,5"},
      {"Cumulate axis=0 operation=multiply", "f32[2100]=1024,-0.5,0.001953125"}};
  compare_each(1 + _i, cases, COUNT(cases));
}

TEST_EACH(running_product_stays_zero_where_a_part_of_it_would_overflow, TARGET_COUNT - 1) {
  const char *engine = use_target(1 + _i);
  if (!engine)
    return;
  model *graph = model_of("Cumulate axis=0 operation=multiply", "f32[3000]=1e10");
  results_destroy(model_run(graph, "reference", GRAFT_POLICY_FUSION));
  set_element(&graph->inputs[1], 2, 0);
  compare(graph, engine);
}

#define GRU_INPUTS "f32[4,5,2,21] f32[2,21,7]=0.1,-0.2,0,0.3 f32[1,5,2,7] s32[5]=4,0,1,3,4"
#define REGIONS "f32[6,4]=1,0.5,9,11,-900,-70,800,30,5,5,5,5,8,9,2,1,nan,0,3,3,0,0,inf,4 s64[6]=1,0"

TEST_EACH(recurrent_cells_and_aligned_regions, TARGET_COUNT - 1) {
  static const char *const cases[][2] = {
      {"Recurrent", "f32[300,1,1,5] f32[1,5,5]=0.1,-0.2,0 f32[1,1,1,5] s32[1]=299"},
      {"Recurrent cell=lstm", "f32[0,2,1,12] f32[1,12,3] f32[2,2,1,3] s32[2]=0"},
      {"Recurrent cell=lstm direction=reverse", "f32[3,6,1,2400] f32[1,2400,600]c=0.01,-0.02,0,0.03,-0.02,0,0 "
                                                "f32[2,6,1,600] s32[6]=3,2"},
      {"Recurrent cell=coupled_lstm clip=0.5", "f16[3,2,1,12] f16[1,12,3] f16[2,2,1,3] s32[2]=3,2 f16[1,9]"},
      {"Recurrent cell=gru direction=bidirectional activations=7,9,0,6 alphas=0.2,0,0,0.5 betas=0.5,0,0,2", GRU_INPUTS},
      {"Recurrent cell=gru direction=bidirectional activations=3,4,5,8 alphas=0.1,0.3,0.25,0.5 betas=0.5", GRU_INPUTS},
      {"Recurrent cell=linear_gru direction=bidirectional activations=0,2,0,10", GRU_INPUTS " f32[2,7]"},
      {"RoiAlign sizes=2,3", "f32[2,12,10,5] " REGIONS},
      {"RoiAlign sizes=2,3 mode=max half_pixel=0", "f32[2,12,10,5] " REGIONS},
      {"RoiAlign sizes=3,2 samples=3 scale=0.7 data_format=NCX", "f16[2,5,12,10] " REGIONS}};
  compare_each(1 + _i, cases, COUNT(cases));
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
