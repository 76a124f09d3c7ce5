/* A context's memory for an output that the caller has not bound. The caller may bind a result as an input of the
 * next run, as a decoder does with its keys and values. That run then writes to another buffer. */
#ifndef GRAFT_CORE_RESULTS_H
#define GRAFT_CORE_RESULTS_H

#include "core/binding.h"

/* Zeroed, it is empty. */
typedef struct results {
  binding *latest;
  struct result_buffer *buffers;
} results;

/* Makes `latest` a place for `desc` that none of the inputs is in. */
graft_status results_prepare(results *self, graft_engine *engine, const graft_desc *desc, binding *const *inputs,
                             uint32_t input_count);
void results_free(results *self, graft_engine *engine);

#endif
