#include "plugins/cpu/move/move.h"

/* Each part goes from its own chain straight into its slice of the one that follows. */
graft_status emit_concat(builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain part, slice;
  int64_t first = 0;
  for (uint32_t i = 0; i < anchor->arg_count; i++) {
    int64_t count = anchor->args[i]->desc.dims[anchor->indexing.axis];
    sdk_chain_of(&build->ir, anchor->args[i], &part);
    if (sdk_max(part.length + out->length, part.operand_count + out->operand_count) > SDK_CHAIN_MAX)
      GRAFT_TRY(chain_store(build, &part));
    slice = *out;
    sdk_chain_slice(&slice, anchor->indexing.axis, first, 1, count);
    sdk_chain_continue(&part, &slice);
    GRAFT_TRY(emit_map(build, &part));
    first += count;
  }
  return GRAFT_OK;
}
