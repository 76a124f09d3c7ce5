/* MatMul. */
#include "plugins/cpu/gemm/weight_only.h"

void matmul_measure(gemm *self, int batch_rank, const graft_desc *a, const graft_desc *out) {
  self->batch_rank = batch_rank;
  self->batch = sdk_count(out, 0, batch_rank);
  self->m = sdk_count(out, batch_rank, out->rank - 1);
  self->n = out->dims[out->rank - 1];
  self->k = a->dims[a->rank - 1];
  self->taps = 1;
}

graft_status emit_matmul(builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain a, b;
  sdk_chain_of(&build->ir, anchor->args[0], &a);
  sdk_chain_of(&build->ir, anchor->args[1], &b);
  gemm self = {0};
  int batch_rank = sdk_fold_batch((sdk_chain *[]){&b, &a, out}, 3, 1);
  b.extents = (graft_extents){{0}};
  self.extents = a.extents = out->extents = extents_within(out->extents, batch_rank, out->target.desc.rank - 1);
  self.cuts_runs = true;
  matmul_measure(&self, batch_rank, &a.target.desc, &out->target.desc);
  self.types = gemm_choose(build, anchor, self.m, &a, &b);
  const bool is_blockwise = may_quantize_rows(build, anchor, &self, &b);
  const bool is_weight_only = is_blockwise || weight_only_pays(build, &self, &b);
  const bool has_blocks = !anchor->product.is_integer && blocks_pay(build, &self, &b);
  if (is_weight_only || has_blocks)
    self.types = (gemm_operands){.kind = F32_F32};
  GRAFT_TRY(chain_in_memory(build, &a, gemm_left_type(self.types.kind), gemm_unit(self.types.kind), &self.a));
  if (has_blocks)
    GRAFT_TRY(emit_blocks(build, &self));
  self.panels = opaque_panels(anchor->args[1]);
  gemm_step planned;
  GRAFT_TRY(gemm_step_plan(build, &self, &b, out, &planned));
  if (is_weight_only)
    return emit_weight_only(build, &planned, &b, out, is_blockwise);
  return gemm_step_add(build, &planned);
}
