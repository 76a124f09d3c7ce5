/* Attention as one step. */
#ifndef GRAFT_CPU_ATTENTION_ATTENTION_H
#define GRAFT_CPU_ATTENTION_ATTENTION_H

#include "plugins/cpu/elementwise/elementwise.h"

/* The chains of an attention. LEFT is a stand-in for the weights, as if they were loaded. */
enum { KEYS, VALUES, QUERIES, SCORES, WEIGHTS, LEFT, CHAINS };

/* attention.c */
graft_status emit_attention(builder *build, const ir_node *anchor, sdk_chain *out);
sdk_attention_fn attention_accepts;

/* decode.c. The chains have `batch_rank` axes before their rows. */
bool decoding_suits(const sdk_chain *chains, int batch_rank);
graft_status emit_decoding(builder *build, sdk_chain *chains, int batch_rank, ir_softmax mode, sdk_chain *out);

/* masks.c */
/* The one value that the chain gives all over the region, if indices and scalars alone show that, or else NaN. */
float masked_value(const chain_loop *chain, const worker *thread, const region *part);
/* Scores of the form anchor * factor + addend, perhaps chosen by a mask, which the softmax can work out on its way. */
typedef struct simple_scores {
  bool is_simple, divides;
  const sdk_instruction *factor; /* the same everywhere; this and the next may be NULL */
  const operand_map *addend;
  int condition; /* the instruction that has to be true, or -1 */
} simple_scores;
simple_scores simple_scores_of(const chain_loop *chain);
/* The factor in this run, or 0 if it cannot stand for the chain. */
float simple_factor(const simple_scores *form, const chain_loop *chain, const worker *thread);
/* How many leading columns of the region have that form: whole strips, or all. */
int64_t simple_columns(const simple_scores *form, const chain_loop *chain, const worker *thread, region part);

#endif
