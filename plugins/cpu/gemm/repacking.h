/* Steps that work on a packed copy of a constant. */
#ifndef GRAFT_CPU_GEMM_REPACKING_H
#define GRAFT_CPU_GEMM_REPACKING_H

#include "plugins/cpu/elementwise/elementwise.h"

typedef enum packed_form {
  PACKED_PANELS,
  PACKED_WINOGRAD,
  PACKED_WEIGHT_ONLY,
  PACKED_BLOCKWISE,
  PACKED_PARAMETERS,
  PACKED_DENSE,
  PACKED_RECURRENT
} packed_form;

/* The start of a step that packs a constant once, and then computes with that copy. Its tasks get a repacking_call. */
typedef struct repacking_step {
  step base;
  const sdk_buffer *constant; /* NULL if there is none */
  const sdk_buffer *panels;   /* unless NULL, an input that is packed already */
  step *otherwise;            /* runs if no copy is kept; without it, `compute` has to do without */
  struct {
    int64_t form, offset, dims[GRAFT_MAX_RANK], strides[GRAFT_MAX_RANK], details[6];
  } key; /* all that the copy depends on */
  task_fn *pack, *compute;
  int64_t bytes, pack_tasks, tasks;
} repacking_step;

typedef struct repacking_call {
  const repacking_step *self;
  const execution *now;
  char *packed;
} repacking_call;

bool is_constant_input(const builder *build, const sdk_ref *ref);
/* Sets the constant, which is the chain's first operand, and the key but for its details. */
void repacking_identify(repacking_step *self, packed_form form, const sdk_chain *source, const chain_loop *reader);
/* The call's `packed` is NULL if no copy is kept. */
graft_status repacking_fetch(const repacking_step *self, const execution *now, repacking_call *out_call);
graft_status repacking_run(const step *base, execution *now);
graft_status add_repacking_step(builder *build, repacking_step *added, size_t bytes, int64_t scratch_bytes);

/* emit_map() to a small, dense temporary of f32. If the chain just loads a constant, a kept copy takes its place. */
graft_status emit_kept_map(builder *build, sdk_chain *chain);

#endif
