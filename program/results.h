/* A context's memory for an output that the caller has not bound. A run writes to another buffer if the last one is
 * bound as an input, as a decoder's keys and values are, or if the caller keeps it. */
#ifndef GRAFT_PROGRAM_RESULTS_H
#define GRAFT_PROGRAM_RESULTS_H

#include "program/binding.h"

/* Zeroed, it is empty. */
typedef struct results {
  binding *latest;
  graft_result *latest_buffer, *buffers;
} results;

/* Makes `latest` a place for `desc` that is not kept, and that none of the inputs is in. */
graft_status results_prepare(results *self, graft_engine *engine, const graft_desc *desc, binding *const *inputs,
                             uint32_t input_count);
void results_free(results *self);

#endif
