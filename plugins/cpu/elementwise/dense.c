/* Operands for the steps that keep every bit, and so work outside chains, on dense tensors. */
#include "plugins/cpu/elementwise/elementwise.h"

char *dense_address(const sdk_ref *ref, char *const *buffers, int64_t index) {
  return buffers[ref->buffer->number] + (ref->offset + index) * (sdk_bits(ref->desc.dtype) / 8);
}

static bool is_dense(const sdk_ref *ref) {
  int64_t stride;
  return sdk_flattens(&ref->desc, 0, ref->desc.rank, &stride) && stride == 1;
}

graft_status dense_argument(builder *build, ir_node *arg, sdk_ref *out_ref) {
  sdk_chain chain;
  sdk_chain_of(&build->ir, arg, &chain);
  if (sdk_chain_plain(&chain) && is_dense(chain.operands)) {
    *out_ref = chain.operands[0];
    return GRAFT_OK;
  }
  graft_desc dense = chain.target.desc;
  sdk_make_dense(&dense);
  GRAFT_TRY(sdk_temporary(&build->ir, &dense, out_ref));
  chain.target = *out_ref;
  return emit_map(build, &chain);
}

graft_status dense_result(builder *build, const sdk_ref *target, sdk_ref *out_ref) {
  graft_desc dense = target->desc;
  sdk_make_dense(&dense);
  *out_ref = *target;
  return is_dense(target) ? GRAFT_OK : sdk_temporary(&build->ir, &dense, out_ref);
}

graft_status emit_dense_copy(builder *build, const sdk_ref *result, const sdk_ref *target) {
  return result->buffer == target->buffer ? GRAFT_OK : emit_copy(build, result, target);
}
