/* What passes between the parts of a model that is interpreted: a dense tensor on the host, or a sequence of those. It
 * does not change once it is filled, and belongs to one context. NULL is an optional without a value. */
#ifndef GRAFT_PROGRAM_DATUM_H
#define GRAFT_PROGRAM_DATUM_H

#include <graft/graft.h>

typedef struct datum {
  size_t references;
  graft_desc desc;
  void *data;
  size_t bytes;
  bool is_lent;            /* the data is the caller's */
  graft_result *result;    /* unless NULL, that holds the data */
  struct datum_list *list; /* of a sequence, which is the first `count` of those */
  size_t count;
} datum;

/* A tensor for the caller to fill. */
graft_status datum_create(graft_dtype dtype, int64_t rank, const int64_t *dims, datum **out_tensor);
/* It is copied only if it is not dense. */
graft_status datum_borrow(const graft_desc *desc, const void *data, datum **out_tensor);
/* These two take NULL. */
datum *datum_retain(datum *self);
void datum_release(datum *self);

graft_status datum_create_sequence(datum **out_sequence);
datum *datum_item(const datum *sequence, size_t index);
/* Replaces `*sequence` by one that is longer, in constant time. It retains the tensor, or copies one that is lent. */
graft_status datum_append(datum **sequence, datum *tensor);

#endif
