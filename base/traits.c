#include "base/traits.h"

#include <stdlib.h>

typedef struct entry {
  const char *kind;
  unsigned traits;
} entry;

/* Every op kind, in the order of strcmp(). */
static const entry entries[] = {
    {"Abs", 0},
    {"AbsBackward", SDK_IS_GRADIENT},
    {"Add", 0},
    {"AvgPool", 0},
    {"AvgPoolBackward", SDK_IS_GRADIENT},
    {"BatchNormForwardTraining", SDK_SPANS_BATCH},
    {"BatchNormInference", SDK_HAS_CHANNEL_VECTORS},
    {"BatchNormTrainingBackward", SDK_IS_GRADIENT | SDK_SPANS_BATCH},
    {"BiasAdd", SDK_HAS_CHANNEL_VECTORS},
    {"BiasAddBackward", SDK_IS_GRADIENT},
    {"Cast", SDK_SEES_EVERY_BIT | SDK_NEEDS_INT64},
    {"Clamp", 0},
    {"ClampBackward", SDK_IS_GRADIENT},
    {"Compare", SDK_SEES_EVERY_BIT},
    {"Concat", SDK_ONLY_MOVES},
    {"ConvTranspose", SDK_MULTIPLIES},
    {"ConvTransposeBackwardData", SDK_MULTIPLIES | SDK_IS_GRADIENT},
    {"ConvTransposeBackwardWeights", SDK_MULTIPLIES | SDK_IS_GRADIENT | SDK_GIVES_WEIGHTS},
    {"Convolution", SDK_MULTIPLIES},
    {"ConvolutionBackwardData", SDK_MULTIPLIES | SDK_IS_GRADIENT},
    {"ConvolutionBackwardWeights", SDK_MULTIPLIES | SDK_IS_GRADIENT | SDK_GIVES_WEIGHTS},
    {"Cos", 0},
    {"Cumulate", SDK_WALKS_LINES | SDK_NEEDS_INT64},
    {"Dequantize", SDK_DEQUANTIZES},
    {"Divide", 0},
    {"Dropout", 0},
    {"DynamicDequantize", SDK_DEQUANTIZES},
    {"DynamicQuantize", SDK_QUANTIZES},
    {"Elu", 0},
    {"EluBackward", SDK_IS_GRADIENT},
    {"End", 0},
    {"Erf", 0},
    {"Exp", 0},
    {"Expand", SDK_ONLY_MOVES},
    {"Floor", 0},
    {"GELU", 0},
    {"GELUBackward", SDK_IS_GRADIENT},
    {"Gather", SDK_ONLY_MOVES | SDK_NEEDS_INT64},
    {"GatherElements", SDK_ONLY_MOVES | SDK_WALKS_LINES | SDK_NEEDS_INT64},
    {"GenIndex", SDK_READS_ONLY_SHAPE},
    {"GreaterEqual", 0},
    {"GroupNorm", 0},
    {"HardSigmoid", 0},
    {"HardSigmoidBackward", SDK_IS_GRADIENT},
    {"HardSwish", 0},
    {"HardSwishBackward", SDK_IS_GRADIENT},
    {"IntegerArithmetic", SDK_NEEDS_INT64},
    {"Interpolate", 0},
    {"InterpolateBackward", SDK_IS_GRADIENT},
    {"LayerNorm", 0},
    {"LayerNormBackward", SDK_IS_GRADIENT},
    {"LeakyReLU", 0},
    {"Log", 0},
    {"LogSoftmax", SDK_IS_SOFTMAX},
    {"LogSoftmaxBackward", SDK_IS_GRADIENT | SDK_IS_SOFTMAX},
    {"MatMul", SDK_MULTIPLIES},
    {"MaxPool", 0},
    {"MaxPoolBackward", SDK_IS_GRADIENT},
    {"Maximum", 0},
    {"Minimum", 0},
    {"Mish", 0},
    {"MishBackward", SDK_IS_GRADIENT},
    {"Multiply", 0},
    {"PReLU", SDK_HAS_SLOPE},
    {"PReLUBackward", SDK_IS_GRADIENT | SDK_HAS_SLOPE},
    {"Pow", 0},
    {"Power", 0},
    {"Quantize", SDK_QUANTIZES},
    {"RMSNorm", 0},
    {"ReLU", 0},
    {"ReLUBackward", SDK_IS_GRADIENT},
    {"Reciprocal", 0},
    {"Recurrent", SDK_STAYS_WHOLE | SDK_SEES_EVERY_BIT},
    {"ReduceL1", SDK_REDUCES},
    {"ReduceL2", SDK_REDUCES},
    {"ReduceMax", SDK_REDUCES},
    {"ReduceMean", SDK_REDUCES},
    {"ReduceMin", SDK_REDUCES},
    {"ReduceProd", SDK_REDUCES},
    {"ReduceSum", SDK_REDUCES},
    {"Remainder", 0},
    {"Reorder", SDK_ONLY_MOVES},
    {"RoiAlign", SDK_STAYS_WHOLE | SDK_SEES_EVERY_BIT},
    {"Round", 0},
    {"ScatterElements", SDK_WALKS_LINES | SDK_NEEDS_INT64},
    {"Select", 0},
    {"Sigmoid", 0},
    {"SigmoidBackward", SDK_IS_GRADIENT},
    {"Sin", 0},
    {"Slice", SDK_ONLY_MOVES},
    {"SoftMax", SDK_IS_SOFTMAX},
    {"SoftMaxBackward", SDK_IS_GRADIENT | SDK_IS_SOFTMAX},
    {"SoftPlus", 0},
    {"SoftPlusBackward", SDK_IS_GRADIENT},
    {"Sqrt", 0},
    {"SqrtBackward", SDK_IS_GRADIENT},
    {"Square", 0},
    {"SquaredDifference", 0},
    {"StaticReshape", SDK_ONLY_MOVES},
    {"StaticTranspose", SDK_ONLY_MOVES},
    {"Subtract", 0},
    {"Tanh", 0},
    {"TanhBackward", SDK_IS_GRADIENT},
    {"TopK", SDK_WALKS_LINES | SDK_NEEDS_INT64},
    {"TypeCast", 0},
    {"Wildcard", 0},
};

static int compare_kinds(const void *kind, const void *other) {
  return strcmp(kind, ((const entry *)other)->kind);
}

bool sdk_traits_of(const char *kind, unsigned *out_traits) {
  const entry *found = bsearch(kind, entries, sizeof entries / sizeof *entries, sizeof *entries, compare_kinds);
  *out_traits = found ? found->traits : 0;
  return found;
}

bool sdk_has(const graft_node *node, unsigned traits) {
  unsigned all;
  return sdk_traits_of(node->kind, &all) && (all & traits);
}

bool sdk_dequantizes_bytes(const graft_view *view, const graft_node *node) {
  if (!node || !sdk_has(node, SDK_DEQUANTIZES))
    return false;
  graft_dtype stored = view->tensors[node->inputs[0]].dtype;
  return stored == GRAFT_S8 || stored == GRAFT_U8;
}
