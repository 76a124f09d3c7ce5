#include "cli/random_data.h"

#include "base/geometry.h"
#include "base/number.h"
#include "base/random.h"

#include <math.h>

typedef struct range {
  double low, high;
} range;

static range range_of_type(graft_dtype dtype) {
  switch (dtype) {
  case GRAFT_S8:
    return (range){-128, 128};
  case GRAFT_U8:
    return (range){0, 256};
  case GRAFT_S4:
    return (range){-8, 8};
  case GRAFT_U4:
    return (range){0, 16};
  case GRAFT_BOOLEAN:
    return (range){0, 2};
  default:
    return sdk_is_integer(dtype) ? (range){0, 8} : (range){-1, 1};
  }
}

/* The length of the sums in which weights take part. */
static int64_t fan_in(const graft_node *node, const graft_desc *weights) {
  if (sdk_is(node, "MatMul"))
    return weights->dims[weights->rank < 2 ? 0 : weights->rank - 2 + graft_node_int(node, "transpose_b")];
  graft_desc filter = sdk_filter(node, *weights);
  return sdk_count(&filter, 1, 5);
}

/* How many values the input at `port` can have as an index. 0 if it is none, or if that is not known. */
static int64_t count_indices(const graft_view *view, const graft_node *node, uint32_t port) {
  const graft_desc *data = &view->tensors[node->inputs[0]];
  bool has_axis = sdk_is(node, "Gather") || sdk_is(node, "GatherElements") || sdk_is(node, "ScatterElements");
  if (data->rank < 1)
    return 0;
  if (has_axis && port == 1)
    return data->dims[(graft_node_int(node, "axis") + data->rank) % data->rank];
  if (sdk_is(node, "Recurrent") && port == 3) /* a length */
    return data->dims[0] + 1;
  return sdk_is(node, "RoiAlign") && port == 2 ? data->dims[0] : 0;
}

/* Narrows the range if this reader needs that. */
static void suit_reader(const graft_node *node, uint32_t port, const graft_desc *desc, range *values) {
  static const struct {
    const char *kind;
    uint32_t port;
    range values;
  } rules[] = {{"BatchNormForwardTraining", 2, {0.5, 1.5}},
               {"BatchNormInference", 4, {0.5, 1.5}},
               {"BatchNormTrainingBackward", 3, {0.5, 1.5}},
               {"Divide", 1, {0.5, 1.5}},
               {"Dropout", 3, {0.25, 0.25}},
               {"DynamicDequantize", 1, {0.005, 0.015}},
               {"DynamicDequantize", 2, {0, 4}},
               {"DynamicQuantize", 1, {0.005, 0.015}},
               {"DynamicQuantize", 2, {0, 4}},
               {"LayerNormBackward", 3, {0.5, 1.5}},
               {"Log", 0, {0.5, 1.5}},
               {"Pow", 0, {0.5, 1.5}},
               {"Reciprocal", 0, {0.5, 1.5}},
               {"Sqrt", 0, {0.5, 1.5}},
               {"SqrtBackward", 0, {0.5, 1.5}}};
  for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
    if (rules[i].port == port && sdk_is(node, rules[i].kind))
      *values = rules[i].values;
  /* Weights keep the variance of their input, so that deep networks stay in range. */
  bool is_product = sdk_is(node, "MatMul") ? desc->rank > 0 : sdk_is(node, "Convolution") && desc->rank > 2;
  if (is_product && port == 1 && desc->property == GRAFT_CONSTANT && desc->rank <= 5 && values->low < 0) {
    values->high = sqrt(3.0 / (double)sdk_max(fan_in(node, desc), 3));
    values->low = -values->high;
  }
}

void random_fill(const graft_view *view, uint32_t tensor, const graft_desc *desc, uint64_t seed, void *data,
                 size_t bytes) {
  range values = range_of_type(desc->dtype);
  for (uint32_t n = 0; n < view->node_count; n++)
    for (uint32_t port = 0; port < view->nodes[n]->input_count; port++)
      if (view->nodes[n]->inputs[port] == tensor) {
        int64_t indices = count_indices(view, view->nodes[n], port);
        values.high = indices > 0 ? fmin(values.high, (double)indices) : values.high;
        suit_reader(view->nodes[n], port, desc, &values);
      }
  uint64_t state = seed * UINT64_C(0xd1342543de82ef95) + desc->id * UINT64_C(0x2545f4914f6cdd1d);
  bool is_integer = sdk_is_integer(desc->dtype);
  int64_t count = (int64_t)(bytes * 8 / sdk_bits(desc->dtype));
  for (int64_t i = 0; i < count; i++) {
    double value = values.low + (values.high - values.low) * random_fraction(state, (uint64_t)i);
    sdk_store(desc->dtype, data, i, is_integer ? floor(value) : value);
  }
}
