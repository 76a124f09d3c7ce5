/* Quantization, static and dynamic. The store rounds and saturates. */
#include "plugins/reference/reference.h"

/* The scales or the zero points: an input's doubles, an attribute's values, or none. */
typedef struct parameter {
  const double *input;
  graft_attr attr;
  sdk_blocks blocks;
} parameter;

static parameter parameter_of(const ref_call *call, uint32_t port, const char *attr) {
  parameter self = {.input = call->in[port], .attr = graft_node_attr(call->op->node, attr)};
  graft_desc desc = self.input ? call->op->in[port] : (graft_desc){.rank = 1, .dims = {(int64_t)self.attr.count}};
  sdk_make_dense(&desc);
  sdk_blocks_of(call->op->node, call->op->in, &desc, &self.blocks);
  return self;
}

static double value_at(const parameter *self, const int64_t *index, int rank) {
  int64_t at = 0;
  for (int i = 0; i < rank; i++)
    at += self->blocks.stride[i] ? index[i] / self->blocks.block[i] * self->blocks.stride[i] : 0;
  if (self->input)
    return self->input[at];
  if (!self->attr.count)
    return 0;
  return self->attr.type == GRAFT_ATTR_FLOATS ? ((const float *)self->attr.data)[at]
                                              : (double)((const int64_t *)self->attr.data)[at];
}

static graft_status convert(ref_call *call) {
  const graft_desc *data = call->op->in;
  parameter scales = parameter_of(call, 1, "scales"), zero_points = parameter_of(call, 2, "zps");
  bool is_quantize = sdk_has(call->op->node, SDK_QUANTIZES),
       rounds_first = graft_node_int(call->op->node, "rounds_first");
  int64_t index[GRAFT_MAX_RANK] = {0}, count = sdk_elements(data);
  for (int64_t i = 0; i < count; i++) {
    double scale = value_at(&scales, index, data->rank), zero = value_at(&zero_points, index, data->rank);
    const double steps = rounds_first ? rintf((float)(call->in[0][i] / scale)) : call->in[0][i] / scale;
    call->out[0][i] = is_quantize ? steps + zero : (call->in[0][i] - zero) * scale;
    for (int axis = data->rank - 1; axis >= 0 && ++index[axis] == data->dims[axis]; axis--)
      index[axis] = 0;
  }
  return GRAFT_OK;
}

const ref_kind quantize_kinds[] = {
    {"Dequantize", .compute = convert},
    {"DynamicDequantize", .compute = convert},
    {"DynamicQuantize", .compute = convert},
    {"Quantize", .compute = convert},
    {0},
};
