/* What the attention ops of ONNX and of com.microsoft share. Tensors by heads are [batch, heads, length, size], and
 * scores are in f32 and by groups, as by_groups() has it. */
#ifndef GRAFT_FRONTENDS_ONNX_OPS_HEADS_H
#define GRAFT_FRONTENDS_ONNX_OPS_HEADS_H

#include "frontends/onnx/ops/ops.h"

/* From [batch, length, heads * size]. One of 4 dimensions is by heads already. */
value *by_heads(translator *t, value *x, int64_t heads, const char *count_attribute);
value *heads_joined(translator *t, value *x);
/* A scale of 0 stands for one over the root of a head's size. */
value *scaled_scores(translator *t, value *queries, value *keys, double scale);
value *capped(translator *t, value *scores, double cap);
/* Hides the scores where a is below b. */
value *where_not_below(translator *t, value *a, value *b, value *scores);
/* With `last` as [batch, 1, 1, 1, 1]. Backends go no further than that where scores and values have it alike. */
value *scores_up_to(translator *t, value *scores, value *last);
/* What a cache holds past its valid length may be anything, and 0 times NaN is NaN. */
value *values_up_to(translator *t, value *values, value *last);
/* The shares of a row without keys are 0. */
value *shares_of(translator *t, value *scores, graft_dtype dtype);

typedef struct rotation {
  value *cosines, *sines; /* [batch or 1, length, at least `half`] */
  int64_t half;           /* of the elements of a head that are turned */
  bool interleaves;
} rotation;
value *rotated(translator *t, value *x, rotation how);

#endif
