/* Every op kind, with its ports, attributes and shape function, in the order of strcmp(). */
#include "base/recurrence.h"
#include "core/graph/ops/shapes.h"

#include <stdlib.h>

#define ATTR(...) (&(const attr_schema){__VA_ARGS__})
#define BOOL(name, value) ATTR(name, GRAFT_ATTR_BOOL, .int_default = (value))
#define INT(name, value) ATTR(name, GRAFT_ATTR_INT, .int_default = (value))
#define FLOAT(name, value) ATTR(name, GRAFT_ATTR_FLOAT, .float_default = (value))
#define CHOICE(name, ...) ATTR(name, GRAFT_ATTR_STRING, .choices = (const char *const[]){__VA_ARGS__, NULL})
#define NEEDED(name, type) ATTR(name, GRAFT_ATTR_##type, .is_required = true)
/* Window sizes stay within 31 bits, so that a product of two cannot overflow. */
#define WINDOW(name, required, least) ATTR(name, GRAFT_ATTR_INTS, required, .lowest = (least), .highest = INT32_MAX)
#define SIZES(name, required, least) ATTR(name, GRAFT_ATTR_INTS, required, .lowest = (least), .highest = INT64_MAX)
#define GROUPS(required) ATTR("groups", GRAFT_ATTR_INT, required, .int_default = 1, .lowest = 1, .highest = INT32_MAX)

#define DATA_FORMAT CHOICE("data_format", "NXC", "NCX")
#define BROADCAST CHOICE("auto_broadcast", "numpy", "none")
#define USE_DST BOOL("use_dst", true)
#define ALPHA NEEDED("alpha", FLOAT)
#define BETA NEEDED("beta", FLOAT)
#define BOUNDS NEEDED("min", FLOAT), NEEDED("max", FLOAT)
#define GELU_MODE CHOICE("mode", "gelu_erf", "gelu_tanh")
#define SLIDE                                                                                                          \
  WINDOW("strides", true, 1), WINDOW("pads_begin", true, 0), WINDOW("pads_end", true, 0), DATA_FORMAT,                 \
      CHOICE("auto_pad", "None", "SAME_UPPER", "SAME_LOWER", "VALID")
#define CONV SLIDE, WINDOW("dilations", true, 1), GROUPS(false), CHOICE("weights_format", "XIO", "OIX")
#define DECONV SLIDE, WINDOW("dilations", true, 1), GROUPS(false), CHOICE("weights_format", "XOI", "IOX")
#define OUTPUT_PADDING WINDOW("output_padding", false, 0)
#define POOLING SLIDE, WINDOW("kernel", true, 1), CHOICE("rounding_type", "floor", "ceil")
#define BATCH_NORM NEEDED("epsilon", FLOAT), DATA_FORMAT
#define NORM FLOAT("epsilon", 1e-5F), BOOL("use_affine", true)
#define NORM_AXIS INT("begin_norm_axis", -1)
#define REDUCE(kind)                                                                                                   \
  {                                                                                                                    \
    kind, "T|i", "T", shape_reduce,                                                                                    \
        .attrs = {ATTR("axes", GRAFT_ATTR_INTS, .is_required = false), BOOL("keep_dims", false)},                      \
  }
#define RESAMPLE                                                                                                       \
  ATTR("mode", GRAFT_ATTR_STRING, true,                                                                                \
       .choices = (const char *const[]){"nearest", "linear", "bilinear", "trilinear", NULL}),                          \
      CHOICE("coordinate_transformation_mode", "half_pixel", "align_corners"), SIZES("sizes", false, 0),               \
      ATTR("scales", GRAFT_ATTR_FLOATS, .is_required = false), DATA_FORMAT
#define AXIS NEEDED("axis", INT)
#define INTEGER_OPERATION                                                                                              \
  CHOICE("operation", "add", "subtract", "multiply", "divide", "modulo", "remainder", "power", "minimum", "maximum",   \
         "and", "or", "xor", "shift_left", "shift_right")
#define QUANTIZE CHOICE("qtype", "per_tensor", "per_channel"), INT("axis", 1)
#define SCALES NEEDED("scales", FLOATS), ATTR("zps", GRAFT_ATTR_INTS, .lowest = INT32_MIN, .highest = INT32_MAX)

static const op_schema schemas[] = {
    {"Abs", "T", "T", shape_same, .attrs = {0}},
    {"AbsBackward", "TT", "T", shape_same, .attrs = {0}},
    {"Add", "NN", "N", shape_broadcast, .attrs = {BROADCAST}},
    {"AvgPool", "T", "T", shape_pooling,
     .attrs = {POOLING, NEEDED("exclude_pad", BOOL), WINDOW("dilations", false, 1)}},
    {"AvgPoolBackward", "T|i", "T", shape_avg_pool_backward,
     .attrs = {POOLING, NEEDED("exclude_pad", BOOL), SIZES("src_shape", false, 0)}},
    {"BatchNormForwardTraining", "TUU|UU", "TUUUU", shape_batch_norm, .attrs = {BATCH_NORM, FLOAT("momentum", 0.5F)}},
    {"BatchNormInference", "TUUUU", "T", shape_batch_norm, .attrs = {BATCH_NORM}},
    {"BatchNormTrainingBackward", "TTUU|U", "T|UU", shape_batch_norm_backward, .attrs = {BATCH_NORM}},
    {"BiasAdd", "TT", "T", shape_bias_add, .attrs = {DATA_FORMAT}},
    {"BiasAddBackward", "T", "T", shape_bias_add_backward, .attrs = {DATA_FORMAT}},
    {"Cast", "*", "*", shape_same, .attrs = {0}},
    {"Clamp", "T", "T", shape_same, .attrs = {BOUNDS}},
    {"ClampBackward", "TT", "T", shape_same, .attrs = {BOUNDS, USE_DST}},
    {"Compare", "AA", "b", shape_broadcast, .attrs = {CHOICE("relation", "equal", "greater", "greater_equal")}},
    {"Concat", "A+", "A", shape_concat, .attrs = {AXIS}},
    {"ConvTranspose", "TT|T", "T", shape_deconv, .attrs = {DECONV, OUTPUT_PADDING}},
    {"ConvTransposeBackwardData", "TT", "T", shape_deconv_backward_data, .attrs = {DECONV}},
    {"ConvTransposeBackwardWeights", "TT|i", "T", shape_deconv_backward_weights,
     .attrs = {DECONV, SIZES("weights_shape", false, 0)}},
    {"Convolution", "TT|T", "T", shape_conv, .attrs = {CONV}},
    {"ConvolutionBackwardData", "TT|i", "T", shape_conv_backward_data,
     .attrs = {CONV, OUTPUT_PADDING, SIZES("dst_shape", false, 0)}},
    {"ConvolutionBackwardWeights", "TT|i", "T", shape_conv_backward_weights,
     .attrs = {CONV, SIZES("weights_shape", false, 0)}},
    {"Cos", "T", "T", shape_same, .attrs = {0}},
    {"Cumulate", "A", "A", shape_along_axis, .attrs = {AXIS, CHOICE("operation", "add", "multiply")}},
    {"Dequantize", "q", "f", shape_quantize, .attrs = {QUANTIZE, SCALES}},
    {"Divide", "FF", "F", shape_broadcast, .attrs = {BROADCAST}},
    {"Dropout", "Tllf", "T|u", shape_dropout, .attrs = {0}},
    {"DynamicDequantize", "QF|z", "F", shape_dynamic_quantize,
     .attrs = {CHOICE("qtype", "per_tensor", "per_channel", "per_group"), INT("axis", 1),
               SIZES("group_shape", false, 1)}},
    {"DynamicQuantize", "ff|z", "q", shape_dynamic_quantize, .attrs = {QUANTIZE}},
    {"Elu", "T", "T", shape_same, .attrs = {ALPHA}},
    {"EluBackward", "TT", "T", shape_same, .attrs = {ALPHA, USE_DST}},
    {"End", "*", "", shape_declared, .attrs = {0}},
    {"Erf", "T", "T", shape_same, .attrs = {0}},
    {"Exp", "T", "T", shape_same, .attrs = {0}},
    {"Expand", "A", "A", shape_expand, .attrs = {SIZES("shape", true, 0)}},
    {"Floor", "T", "T", shape_same, .attrs = {0}},
    {"GELU", "T", "T", shape_same, .attrs = {GELU_MODE}},
    {"GELUBackward", "TT", "T", shape_same, .attrs = {GELU_MODE}},
    {"Gather", "Ax", "A", shape_gather, .attrs = {AXIS}},
    {"GatherElements", "Ax", "A", shape_gather_elements, .attrs = {AXIS}},
    {"GenIndex", "T", "i", shape_along_axis, .attrs = {AXIS}},
    {"GreaterEqual", "CC", "b", shape_broadcast, .attrs = {BROADCAST}},
    {"GroupNorm", "T|UU", "T|UU", shape_group_norm,
     .attrs = {NORM, BOOL("keep_stats", true), GROUPS(true), DATA_FORMAT}},
    {"HardSigmoid", "T", "T", shape_same, .attrs = {ALPHA, BETA}},
    {"HardSigmoidBackward", "TT", "T", shape_same, .attrs = {ALPHA, BETA}},
    {"HardSwish", "T", "T", shape_same, .attrs = {0}},
    {"HardSwishBackward", "TT", "T", shape_same, .attrs = {0}},
    {"IntegerArithmetic", "II", "I", shape_broadcast, .attrs = {INTEGER_OPERATION}},
    {"Interpolate", "T|i", "T", shape_interpolate,
     .attrs = {RESAMPLE, ATTR("rounds_positions", GRAFT_ATTR_BOOL, .since = 1)}},
    {"InterpolateBackward", "TT|i", "T", shape_interpolate_backward, .attrs = {RESAMPLE}},
    {"LayerNorm", "T|UU", "T|UU", shape_layer_norm, .attrs = {NORM, NORM_AXIS, BOOL("keep_stats", true)}},
    {"LayerNormBackward", "TTUU|UU", "T|UU", shape_layer_norm_backward, .attrs = {NORM, NORM_AXIS}},
    {"LeakyReLU", "T", "T", shape_same, .attrs = {ALPHA}},
    {"Log", "T", "T", shape_same, .attrs = {0}},
    {"LogSoftmax", "T", "T", shape_along_axis, .attrs = {INT("axis", -1)}},
    {"LogSoftmaxBackward", "TT", "T", shape_along_axis, .attrs = {INT("axis", -1)}},
    {"MatMul", "TT|T", "F", shape_matmul,
     .attrs = {BOOL("transpose_a", false), BOOL("transpose_b", false),
               CHOICE("accumulation_mode", "strict", "relaxed", "any", "f32", "s32", "f16")}},
    {"MaxPool", "T", "T", shape_pooling, .attrs = {POOLING, WINDOW("dilations", false, 1)}},
    {"MaxPoolBackward", "TT", "T", shape_max_pool_backward, .attrs = {POOLING, WINDOW("dilations", false, 1)}},
    {"Maximum", "TT", "T", shape_broadcast, .attrs = {BROADCAST}},
    {"Minimum", "TT", "T", shape_broadcast, .attrs = {BROADCAST}},
    {"Mish", "T", "T", shape_same, .attrs = {0}},
    {"MishBackward", "TT", "T", shape_same, .attrs = {0}},
    {"Multiply", "FF", "F", shape_broadcast, .attrs = {BROADCAST}},
    {"PReLU", "TT", "T", shape_prelu, .attrs = {DATA_FORMAT, BOOL("per_channel_broadcast", true)}},
    {"PReLUBackward", "TTT", "TT", shape_prelu_backward, .attrs = {DATA_FORMAT}},
    {"Pow", "T", "T", shape_same, .attrs = {BETA}},
    {"Power", "TT", "T", shape_broadcast, .attrs = {0}},
    {"Quantize", "f", "q", shape_quantize,
     .attrs = {QUANTIZE, SCALES, ATTR("rounds_first", GRAFT_ATTR_BOOL, .since = 1)}},
    {"RMSNorm", "T|U", "T", shape_layer_norm, .attrs = {FLOAT("epsilon", 1e-5F), NORM_AXIS}},
    {"ReLU", "T", "T", shape_same, .attrs = {0}},
    {"ReLUBackward", "TT", "T", shape_same, .attrs = {USE_DST}},
    {"Reciprocal", "T", "T", shape_same, .attrs = {0}},
    {"Recurrent", "FFFi|F", "F", shape_recurrent, .since = 1,
     .attrs = {CHOICE("cell", "rnn", "lstm", "coupled_lstm", "gru", "linear_gru"),
               CHOICE("direction", "forward", "reverse", "bidirectional"), FLOAT("clip", 0),
               ATTR("activations", GRAFT_ATTR_INTS, .highest = SDK_ACTIVATION_COUNT - 1),
               ATTR("alphas", GRAFT_ATTR_FLOATS, .is_required = false),
               ATTR("betas", GRAFT_ATTR_FLOATS, .is_required = false)}},
    REDUCE("ReduceL1"),
    REDUCE("ReduceL2"),
    REDUCE("ReduceMax"),
    REDUCE("ReduceMean"),
    REDUCE("ReduceMin"),
    REDUCE("ReduceProd"),
    REDUCE("ReduceSum"),
    {"Remainder", "TT", "T", shape_broadcast, .attrs = {0}},
    {"Reorder", "A", "A", shape_same, .attrs = {0}},
    {"RoiAlign", "TFx", "T", shape_roi_align, .since = 1,
     .attrs = {WINDOW("sizes", true, 1), FLOAT("scale", 1), ATTR("samples", GRAFT_ATTR_INT, .highest = 1024),
               BOOL("half_pixel", true), CHOICE("mode", "avg", "max"), DATA_FORMAT}},
    {"Round", "T", "T", shape_same, .attrs = {0}},
    {"ScatterElements", "AxA", "A", shape_scatter_elements,
     .attrs = {AXIS, CHOICE("operation", "replace", "add", "multiply", "minimum", "maximum")}},
    {"Select", "bAA", "A", shape_broadcast, .attrs = {BROADCAST}},
    {"Sigmoid", "T", "T", shape_same, .attrs = {0}},
    {"SigmoidBackward", "TT", "T", shape_same, .attrs = {USE_DST}},
    {"Sin", "T", "T", shape_same, .attrs = {0}},
    {"Slice", "A", "A", shape_slice,
     .attrs = {SIZES("starts", true, 0), SIZES("steps", true, 1), SIZES("shape", true, 0)}},
    {"SoftMax", "F", "F|f", shape_softmax, .attrs = {INT("axis", 1), CHOICE("mode", "none", "inf_as_zero")}},
    {"SoftMaxBackward", "FF", "F", shape_along_axis, .attrs = {INT("axis", 1)}},
    {"SoftPlus", "T", "T", shape_same, .attrs = {FLOAT("beta", 1)}},
    {"SoftPlusBackward", "TT", "T", shape_same, .attrs = {FLOAT("beta", 1)}},
    {"Sqrt", "T", "T", shape_same, .attrs = {0}},
    {"SqrtBackward", "TT", "T", shape_same, .attrs = {USE_DST}},
    {"Square", "T", "T", shape_same, .attrs = {0}},
    {"SquaredDifference", "TT", "T", shape_broadcast, .attrs = {BROADCAST}},
    {"StaticReshape", "A", "A", shape_reshape, .attrs = {SIZES("shape", true, -1), NEEDED("special_zero", BOOL)}},
    {"StaticTranspose", "A", "A", shape_transpose, .attrs = {NEEDED("order", INTS)}},
    {"Subtract", "NN", "N", shape_broadcast, .attrs = {BROADCAST}},
    {"Tanh", "T", "T", shape_same, .attrs = {0}},
    {"TanhBackward", "TT", "T", shape_same, .attrs = {USE_DST}},
    {"TopK", "A", "l", shape_top_k,
     .attrs = {AXIS, ATTR("k", GRAFT_ATTR_INT, true, .highest = INT64_MAX), BOOL("largest", true)}},
    {"TypeCast", "F", "F", shape_same, .attrs = {0}},
    {"Wildcard", "|*+", "|*+", shape_declared, .attrs = {0}},
};

const char *graft_op_kind_name(size_t index) {
  size_t count = sizeof schemas / sizeof *schemas;
  return index < count ? schemas[index].kind : custom_op_kind_name(index - count);
}

static int compare_kinds(const void *kind, const void *schema) {
  return strcmp(kind, ((const op_schema *)schema)->kind);
}

const op_schema *schema_find(const char *kind) {
  if (strchr(kind, '.'))
    return custom_op_find(kind);
  return bsearch(kind, schemas, sizeof schemas / sizeof *schemas, sizeof *schemas, compare_kinds);
}
