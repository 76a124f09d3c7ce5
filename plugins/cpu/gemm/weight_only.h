/* Rows times constant weights of 4 or 8 bits, with scales for groups of rows. The weights are reordered once, at their
 * own size, so that a task streams through its columns; the scales are applied to the sums of each group. */
#ifndef GRAFT_CPU_GEMM_WEIGHT_ONLY_H
#define GRAFT_CPU_GEMM_WEIGHT_ONLY_H

#include "plugins/cpu/gemm/gemm.h"

/* A task has up to WEIGHT_ONLY_ROWS. Products in f32 with many rows are quicker on blocks that are expanded first. */
enum { WEIGHT_ONLY_ROWS = 24, LEAST_EXPANDED_ROWS = 10, MOST_MERGED = 4 };

/* The scales or the zero points. A kept copy is [task][group][column], so that it streams like the weights. */
typedef struct group_parameters {
  repacking_step copy;
  chain_loop chain;
  graft_dtype dtype;
  int64_t width;
} group_parameters;

typedef struct weight_only_step {
  repacking_step base;
  gemm product;
  chain_loop weights;
  group_parameters parameters[2];
  bool has_one_zero_point;
  bool is_blockwise; /* the rows are quantized */
  int bits;
  float offset;                                   /* makes the weights unsigned */
  int64_t group, width;                           /* the rows that share a scale, and the columns of a task */
  int64_t summary_stride, summaries_at, bytes_at; /* of a thread's rows, in its scratch memory */

  /* Products of the same rows are merged into one step, which prepares the rows once and has more tasks to share out.
   */
  struct weight_only_step *merged;
  bool follows; /* it needs the same columns of the one before it, and so runs in that one's tasks */
  sdk_ref target;
  uint32_t first_step;
} weight_only_step;

/* weight_only_plan.c */
bool weight_only_pays(const builder *build, const gemm *product, const sdk_chain *b);
bool may_quantize_rows(const builder *build, const ir_node *anchor, const gemm *product, const sdk_chain *b);
graft_status emit_weight_only(builder *build, const gemm_step *expanding, const sdk_chain *b, const sdk_chain *out,
                              bool is_blockwise);

/* weight_only.c */
/* Sets the step's functions and its places in the scratch memory, and gives the size of that. */
int64_t weight_only_prepare(weight_only_step *self);

#endif
