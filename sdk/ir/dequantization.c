#include "sdk/ir/dequantization.h"

/* If `*value` applies this opcode, moves on to its first argument, and gives the second. */
static const sdk_instruction *peel(const sdk_chain *chain, sdk_opcode opcode, const sdk_instruction **value) {
  const int *args = (*value)->args;
  if ((*value)->opcode != opcode)
    return NULL;
  *value = &chain->code[args[0]];
  return &chain->code[args[1]];
}

sdk_dequantization sdk_dequantization_of(const sdk_chain *chain, const sdk_instruction *value) {
  const sdk_instruction *scale = peel(chain, SDK_MULTIPLY, &value), *zero_point = peel(chain, SDK_SUBTRACT, &value);
  return (sdk_dequantization){value->opcode == SDK_LOAD ? value : NULL, zero_point, scale};
}

static bool is_uniform(const sdk_instruction *parameter) {
  return !parameter || parameter->opcode == SDK_SCALAR;
}

sdk_scaled_load sdk_scaled_load_of(const sdk_chain *chain, const sdk_instruction *value) {
  sdk_dequantization parts = sdk_dequantization_of(chain, value);
  if (!parts.load || !is_uniform(parts.zero_point) || !is_uniform(parts.scale))
    return (sdk_scaled_load){-1, 0, 1};
  return (sdk_scaled_load){parts.load->args[0], parts.zero_point ? parts.zero_point->parameters[0] : 0,
                           parts.scale ? parts.scale->parameters[0] : 1};
}

bool sdk_chain_loads_bytes(const sdk_chain *chain, sdk_scaled_load *out_load) {
  *out_load = sdk_scaled_load_of(chain, &chain->code[chain->length - 1]);
  if (out_load->operand < 0)
    return false;
  graft_dtype dtype = chain->operands[out_load->operand].desc.dtype;
  return dtype == GRAFT_S8 || dtype == GRAFT_U8;
}
