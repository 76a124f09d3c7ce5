/* Which inputs a variant serves, and the parts of its padded tensors that they use. */
#ifndef GRAFT_PROGRAM_PADDING_H
#define GRAFT_PROGRAM_PADDING_H

#include "program/copy.h"
#include "program/program.h"

static inline bool variant_has_padding(const variant *self) {
  return self->range && self->range->size_count;
}

bool port_is_padded(const variant *self, uint32_t port);
/* Whether the variant serves these ports. If it has padding, this gives the sizes of its range for them. */
bool variant_suits(const variant *self, binding *const *bindings, int64_t *out_sizes);
/* The same for ports that are known to have the layouts that they had when it suited. */
bool variant_still_suits(const variant *self, binding *const *bindings, const int64_t *sizes);
/* The part of a port that is in use, with the strides that it is compiled for. */
graft_desc port_in_use(const variant *self, uint32_t port, const int64_t *sizes);

#endif
