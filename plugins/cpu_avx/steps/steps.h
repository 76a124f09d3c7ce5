/* The builders of steps: one for each primitive, and what they share. */
#ifndef GRAFT_CPU_AVX_STEPS_H
#define GRAFT_CPU_AVX_STEPS_H

#include "plugins/cpu_avx/executable.h"

#include <inttypes.h>
#include <stdio.h>

#define NAME_STEP(self, ...) snprintf((self).base.name, sizeof(self).base.name, __VA_ARGS__)

/* A task should take about this many elements, to outweigh its start. */
enum { TASK_ELEMENTS = 16384 };

graft_status emit_map(builder *build, sdk_chain *chain);
graft_status emit_concat(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_exact(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_matmul(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_attention(builder *build, const ir_node *anchor, sdk_chain *out);
sdk_attention_fn attention_accepts;
graft_status emit_conv(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_pool(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_spread(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_rows(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_norm_gradient(builder *build, const ir_node *anchor, sdk_chain *out);
graft_status emit_reduce(builder *build, const ir_node *anchor, sdk_chain *out);

/* columns.c */
/* The first of the axes before the last that would form the columns, or -1 if rows are quicker. */
int columns_first_axis(const ir_node *anchor, sdk_chain *in, sdk_chain *out);
graft_status emit_columns(builder *build, const ir_node *anchor, sdk_chain *in, sdk_chain *out, int first_axis);

/* map.c */
/* A chain's value in memory of this type, with a last axis that is contiguous and may be read up to a multiple of
 * `padding`. What lies there is any value. It is copied only if it is not like that already. */
graft_status chain_in_memory(builder *build, sdk_chain *chain, graft_dtype dtype, int64_t padding, sdk_ref *out_ref);
graft_status emit_copy(builder *build, const sdk_ref *from, const sdk_ref *to);
graft_status emit_fill(builder *build, const sdk_ref *to, float value);
/* Stores a chain's value, and makes the chain load that. */
graft_status chain_store(builder *build, sdk_chain *chain);

/* repacking.c */
/* emit_map() to a small, dense temporary of f32. If the chain just loads a constant, a kept copy takes its place. */
graft_status emit_kept_map(builder *build, sdk_chain *chain);

/* shuffle.c */
bool is_shuffle(const program *chain);
graft_status emit_shuffle(builder *build, const program *chain);

/* program.c */
/* The columns are the chain's last axis, and as many of those from `first_column_axis` on as are contiguous with it. */
graft_status program_build(builder *build, const sdk_chain *chain, int first_column_axis, program *out_program);
/* The address of an operand's element. It has no blocks. */
void *program_address(const program *chain, const operand_map *map, const worker *thread, int64_t row, int64_t column);
/* Whether the program only loads f32 rows, which can then be read in place. */
bool program_is_plain(const program *chain);

/* Whether an operand is in memory, with contiguous rows and without blocks. */
bool program_has_rows(const program *chain, const operand_map *map);
int64_t program_row_stride(const program *chain, const operand_map *map);

/* masks.c */
/* The one value that the chain gives all over the region, if indices and scalars alone show that, or else NaN. */
float masked_value(const program *chain, const worker *thread, const region *part);
/* Scores of the form anchor * factor + addend, perhaps chosen by a mask, which the softmax can work out on its way. */
typedef struct simple_scores {
  bool is_simple, divides;
  const sdk_instruction *factor; /* the same everywhere; this and the next may be NULL */
  const operand_map *addend;
  int condition; /* the instruction that has to be true, or -1 */
} simple_scores;
simple_scores simple_scores_of(const program *chain);
/* The factor in this run, or 0 if it cannot stand for the chain. */
float simple_factor(const simple_scores *form, const program *chain, const worker *thread);
/* How many leading columns of the region have that form: whole strips, or all. */
int64_t simple_columns(const simple_scores *form, const program *chain, const worker *thread, region part);

/* epilogue.c */
/* A program that follows an anchor, and the same as a tail or a typed tail if it is that simple. */
typedef struct epilogue {
  program chain;
  bool is_tail, is_typed;
  const operand_map *scales, *bias, *addend;
  typed_tail form; /* without its addresses */
} epilogue;
/* The regions that it gets never cross a multiple of `run_rows`. */
graft_status epilogue_build(builder *build, const sdk_chain *chain, int64_t run_rows, epilogue *out_epilogue);
/* The same for a chain without a target, whose regions each have a `result`. */
graft_status epilogue_build_local(builder *build, const sdk_chain *chain, int64_t run_rows, epilogue *out_epilogue);
/* Where a kernel has to leave a region: in the target, or else in the region's anchor buffer. */
tail epilogue_tail(const epilogue *self, const worker *thread, const region *part);
typed_tail epilogue_typed(const epilogue *self, const worker *thread, const region *part);
const char *epilogue_label(const epilogue *self);
/* Does what the tail has left to do. */
void epilogue_finish(const epilogue *self, const worker *thread, const region *part);

/* taps.c */
/* An image in memory, [batch, depth, height, width, channels]. */
typedef struct image_map {
  uint32_t buffer;
  int64_t offset, strides[4]; /* in bytes */
} image_map;
/* `first_axis` is the ref's batch axis. */
image_map image_map_of(const sdk_ref *ref, int first_axis);
/* Fills table[tap][row] with the address that each tap of `rows` small positions covers, or with `padding`. */
void taps_of_window(const sdk_window *window, const image_map *image, char *base, int64_t first, int64_t rows,
                    char *padding, char **table);

/* window.c */
/* `weights` is the filter's chain, [channels, depth, height, width, 1, 1]. */
graft_status emit_depthwise(builder *build, const sdk_window *window, const sdk_ref *image, sdk_chain *weights,
                            sdk_chain *out);
/* Stores such a filter as f32, [tap][channel]. */
graft_status emit_depthwise_filter(builder *build, sdk_chain *weights, const sdk_buffer **out_filter);

#endif
