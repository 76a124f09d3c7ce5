/* The one GEMM behind MatMul, convolution and attention. For each of `batch` parts,
 *   out[m, n] = the sum over taps and k of a[m, tap][k] * b[tap, k, n].
 * The left operand is read in place, through row pointers. The right one is packed, a block at a time, by its chain:
 * once if it is a constant that is kept, or else by each task into its own cache. */
#ifndef GRAFT_CPU_GEMM_GEMM_H
#define GRAFT_CPU_GEMM_GEMM_H

#include "plugins/cpu/gemm/kernels.h"
#include "plugins/cpu/gemm/opaque.h"
#include "plugins/cpu/gemm/repacking.h"
#include "plugins/cpu/gemm/taps.h"

/* Up to this many rows may be multiplied without packing. */
enum { SKINNY_ROWS = 8 };

/* The most rows that a task multiplies by a strip at once. */
static inline int64_t gemm_most_rows(void) {
  return 44 * cpu.tile.rows;
}

static inline bool gemm_has_dots(void) {
  return cpu.tile.multiply[U8_S8_QUADS];
}

typedef struct gemm_operands {
  gemm_type kind;
  int32_t zero_point;             /* of a left operand of u8 */
  bool shifts_left;               /* that is s8 plus 128 */
  const sdk_buffer *varying_zero; /* unless NULL, has that zero point, at the offset below */
  int64_t zero_offset;
} gemm_operands;

/* For a window on one signal whose length varies. The rows are the results from `phase` on, `stride` apart. */
typedef struct signal_extents {
  uint8_t of_image, of_result; /* the first is 0 for any other product, and the second where all rows are needed */
  int64_t phase, stride;
} signal_extents;

typedef struct gemm {
  gemm_operands types;
  int64_t batch, m, n, taps, k;
  sdk_ref a; /* [batch..., m..., k], or with a window [batch, image...] */
  int batch_rank;
  graft_extents extents; /* of `a` */
  bool has_window;
  bool cuts_runs;        /* no task reaches across the padding between two runs of rows */
  bool has_local_result; /* each part has a `result`, of the type of the chain's target */
  bool is_skinny;        /* without a packed copy, `b` is read in place */
  sdk_window window;
  signal_extents signal;
  image_map image;
  const sdk_buffer *panels; /* unless NULL, an input that holds `b` packed, as one block */
  chain_loop b;             /* rows [batch, tap, k] */
  /* Unless NULL, packs `depth` rows of a panel of f32 in the place of that chain. */
  void (*expand)(const void *expander, const worker *thread, int64_t row, int64_t depth, int64_t column, float *out);
  const void *expander;
  epilogue out;

  /* A block is several whole taps, or a part of one. Depths count units of the left operand. */
  int64_t depth, block_taps, block_depth, blocks_per_tap, blocks;
  int64_t strips, strip_bytes, batch_bytes; /* of the packed operand */
  int64_t task_rows;
  int64_t run_rows;             /* the length of those, or 0 if there is just one */
  int64_t splits, split_blocks; /* a sum may be cut into parts of so many blocks, for more threads to share */
  const sdk_buffer *partials;   /* their results, [split][batch * m][strips * strip] */
  int64_t table_at, tile_at, padding_at, staging_at, block_at, widened_at; /* in a thread's scratch memory */
} gemm;

/* What the instructions themselves take from the left operand. */
static inline int32_t gemm_left_offset(const gemm *self) {
  return self->types.kind == U8_S8_QUADS ? cpu.tile.byte_offset : 0;
}

static inline int64_t gemm_sums_bytes(const gemm *self) {
  const bool has_sums = self->types.zero_point != gemm_left_offset(self) || self->types.varying_zero;
  return has_sums ? cpu.tile.strip * (int64_t)sizeof(int32_t) : 0;
}

/* A packed block is its panels, the column sums if there is a zero point, and any limits. Besides those sums, it takes
 * so many bytes for each unit. */
static inline int64_t gemm_unit_bytes(const gemm *self, int64_t columns) {
  int64_t bytes = sdk_round_up(columns, cpu.lanes) * gemm_lane_bytes(self->types.kind);
  return self->types.kind == U8_S8_NARROW ? bytes + limit_bytes_of_unit(columns, gemm_sums_bytes(self)) : bytes;
}

/* Narrow weights are widened once for a task with many rows, and in the registers for one with few. */
static inline bool gemm_widens(const gemm *self) {
  return gemm_lane_bytes(self->types.kind) == 2 && self->task_rows >= 4 * cpu.tile.rows;
}

/* plan.c */
/* Chooses how to multiply `rows` rows, and rewrites `a` to give the left operand in the type that this needs. */
gemm_operands gemm_choose(const builder *build, const ir_node *anchor, int64_t rows, sdk_chain *a, const sdk_chain *b);
graft_dtype gemm_left_type(gemm_type kind);
/* Sets the blocks and the loops. The sizes, the types and the left operand are set. */
graft_status gemm_plan(builder *build, gemm *self, const sdk_chain *b, const sdk_chain *out);
/* Fits a copy to a run's extents. Its `k` has to be set first, if that has one. */
void gemm_fit(gemm *self, const execution *now);
void gemm_carve(gemm *self, int64_t *scratch_bytes);

/* run.c */
/* Fills the thread's table with the addresses of some rows of the left operand. */
void gemm_find_rows(const gemm *self, worker *thread, int64_t batch, int64_t first, int64_t rows);
void gemm_pack_strip(const gemm *self, const worker *thread, int64_t batch, int64_t strip, char *packed_batch);
typedef struct gemm_part {
  int64_t batch, first, rows, strip, split;
  int64_t depth;                       /* unless 0, only so many leading elements of the rows are multiplied */
  const float *last_column, *last_row; /* unless the row is NULL, one more of each operand; it fills whole strips */
  const char *packed_batch;            /* NULL if the blocks have to be packed on the way */
  const char *upcoming;                /* the packed strip that is likely to be next */
  float *result;                       /* unless NULL, the local place for the rows' results */
  int64_t result_stride;
  bool is_raw;    /* `result` gets the sums as they are */
  bool is_nested; /* another product shares the worker, so what that holds says nothing */
} gemm_part;
/* Multiplies the rows that are in the thread's table. */
void gemm_multiply(const gemm *self, worker *thread, const gemm_part *part);

/* split.c */
/* Cuts the sums if the product's `tasks` would leave threads idle. */
graft_status gemm_split(builder *build, gemm *self, int64_t tasks);
/* Directs a part's raw sums to their place among the partial ones. */
void gemm_aim_at_partials(const gemm *self, const worker *thread, gemm_part *part);
/* The step that adds those up, and runs the epilogue. */
graft_status emit_gemm_total(builder *build, const gemm *self);

/* stream.c */
bool streaming_pays(const builder *build, const gemm *product);
/* Makes the step, for the runs in which there is no packed copy. */
graft_status streaming_step(builder *build, const gemm *product, step **out_step);

/* step.c */
typedef struct gemm_step {
  repacking_step base;
  gemm product;
  int64_t row_blocks, run_blocks; /* in all, and in a run of rows */
  int64_t scratch_bytes;
  bool keeps_strip; /* neighbouring tasks share their strip, and otherwise their rows */
} gemm_step;

/* Plans the product, and sets up the packing of a constant. The tasks that compute are left to the caller. */
graft_status gemm_step_start(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out, gemm_step *self);
/* The same with the usual tasks. The step is then added, or else kept as the back-up of a faster one. */
graft_status gemm_step_plan(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out, gemm_step *self);
graft_status gemm_step_add(builder *build, gemm_step *self);
/* That is for the runs in which no packed copy is kept. */
graft_status gemm_step_keep(builder *build, const gemm_step *self, step **out_backup);

/* blocks.c */
bool blocks_pay(const builder *build, const gemm *product, const sdk_chain *b);
/* Puts the left operand, which is f32, in the form of S8_BLOCKS. */
graft_status emit_blocks(builder *build, gemm *product);

/* matmul.c */
graft_status emit_matmul(builder *build, const ir_node *anchor, sdk_chain *out);
/* Sets the sizes from chains that have been folded. */
void matmul_measure(gemm *self, int batch_rank, const graft_desc *a, const graft_desc *out);

#endif
