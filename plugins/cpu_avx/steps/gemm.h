/* The one matrix product behind MatMul, convolution and attention. For each of `batch` parts,
 *   out[m, n] = the sum over taps and k of a[m, tap][k] * b[tap, k, n].
 * The left operand is read in place, through row pointers. The right one is packed, a block at a time, by its chain:
 * once if it is a constant that is kept, or else by each task into its own cache. */
#ifndef GRAFT_CPU_AVX_STEPS_GEMM_H
#define GRAFT_CPU_AVX_STEPS_GEMM_H

#include "plugins/cpu_avx/steps/steps.h"

typedef struct gemm_operands {
  flavour kind;
  int32_t zero_point; /* of a left operand of u8 */
} gemm_operands;

typedef struct gemm {
  gemm_operands types;
  int64_t batch, m, n, taps, k;
  sdk_ref a; /* [batch..., m..., k], or with a window [batch, image...] */
  int batch_rank;
  bool has_window;
  sdk_window window;
  image_map image;
  program b; /* rows [batch, tap, k] */
  epilogue out;

  /* A block is several whole taps, or a part of one. Depths count 32-bit units of the left operand. */
  int64_t depth, block_taps, block_depth, blocks_per_tap, blocks;
  int64_t strips, strip_bytes, batch_bytes; /* of the packed operand */
  int64_t task_rows;
  int64_t table_at, tile_at, padding_at, staging_at, block_at; /* in a thread's scratch memory */
} gemm;

/* gemm_plan.c */
/* Chooses how to multiply, and rewrites `a` to give the left operand in the type that this needs. */
gemm_operands gemm_choose(const builder *build, const ir_node *anchor, sdk_chain *a, const sdk_chain *b);
graft_dtype gemm_left_type(flavour kind);
/* Sets the blocks and the programs. The sizes, the types and the left operand are set. */
graft_status gemm_plan(builder *build, gemm *self, const sdk_chain *b, const sdk_chain *out);
void gemm_carve(gemm *self, int64_t *scratch_bytes);

/* gemm_run.c */
/* Fills the thread's table with the addresses of some rows of the left operand. */
void gemm_find_rows(const gemm *self, worker *thread, int64_t batch, int64_t first, int64_t rows);
void gemm_pack_strip(const gemm *self, const worker *thread, int64_t batch, int64_t strip, char *packed_batch);
typedef struct gemm_part {
  int64_t batch, first, rows, strip;
  const char *packed_batch; /* NULL if the blocks have to be packed on the way */
  const char *upcoming;     /* the packed strip that is likely to be next */
  float *result;            /* unless NULL, the local place for the rows' results */
  int64_t result_stride;
} gemm_part;
/* Multiplies the rows that are in the thread's table. */
void gemm_multiply(const gemm *self, worker *thread, const gemm_part *part);

/* gemm_step.c */
/* `panels`, unless NULL, is an input that already holds `b` packed. */
graft_status emit_gemm(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out,
                       const sdk_buffer *panels);

/* matmul.c */
/* Moves the batch axes along which no right operand changes behind the others, where they count as rows, and gives the
 * number of the others. The right operands come first among the chains, and lose those axes. */
int matmul_fold_batch(sdk_chain *const *chains, int count, int right_count);
/* Sets the sizes from chains that have been folded. */
void matmul_measure(gemm *self, int batch_rank, const graft_desc *a, const graft_desc *out);

#endif
