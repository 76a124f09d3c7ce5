/* MatMul. */
#include "plugins/cpu_avx/steps/gemm.h"

int matmul_fold_batch(sdk_chain *const *chains, int count, int right_count) {
  int rank = chains[0]->target.desc.rank, order[GRAFT_MAX_RANK], batch_rank = 0, placed = 0;
  bool is_shared[GRAFT_MAX_RANK] = {false};
  for (int axis = 0; axis < rank - 2; axis++) {
    is_shared[axis] = true;
    for (int i = 0; i < right_count; i++)
      is_shared[axis] &= sdk_chain_ignores(chains[i], axis);
    if (!is_shared[axis])
      order[batch_rank++] = axis;
  }
  for (int axis = 0; axis < rank; axis++)
    if (is_shared[axis] || axis >= rank - 2)
      order[batch_rank + placed++] = axis;
  for (int i = 0; i < count; i++) {
    graft_desc probe = sdk_probe(&chains[i]->target.desc);
    sdk_permute(&probe, order);
    for (int axis = batch_rank; axis < rank - 2 && i < right_count; axis++)
      probe.dims[axis] = 1;
    sdk_chain_view(chains[i], &probe);
  }
  return batch_rank;
}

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
  int batch_rank = matmul_fold_batch((sdk_chain *[]){&b, &a, out}, 3, 1);
  matmul_measure(&self, batch_rank, &a.target.desc, &out->target.desc);
  self.types = gemm_choose(build, anchor, self.m, &a, &b);
  GRAFT_TRY(chain_in_memory(build, &a, gemm_left_type(self.types.kind), flavour_unit(self.types.kind), &self.a));
  self.panels = opaque_panels(anchor->args[1]);
  return emit_gemm(build, &self, &b, out);
}
