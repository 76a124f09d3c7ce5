/* A context's memory for an output that the caller has not bound. A run writes to another buffer if the last one is
 * bound as an input, or if the caller keeps it. */
#ifndef GRAFT_PROGRAM_RESULTS_H
#define GRAFT_PROGRAM_RESULTS_H

#include "program/binding.h"

/* A buffer on the host. Its list holds one reference, and the caller any other. */
struct graft_result {
  object base;
  graft_result *next;
  graft_engine *engine;
  void *memory;
  size_t bytes;
  /* Unless NULL, it holds a cache, and runs use this tensor. On a device, `memory` is a copy of that. */
  graft_tensor *cache;
  int axis;
  bool grows;
  int64_t rows, copied_rows; /* those in use, and of them those that `memory` has */
};

/* Zeroed, it is empty. */
typedef struct results {
  binding *latest;
  graft_result *latest_buffer, *buffers;
} results;

typedef struct input_list {
  binding *const *at;
  uint32_t count;
} input_list;

bool result_is_kept(const graft_result *buffer);
/* The number of the inputs that are in it. */
uint32_t result_readers(const graft_result *buffer, input_list inputs);
/* Makes `latest_buffer` one that is not kept, and that none of the inputs is in. */
graft_status results_take(results *self, graft_engine *engine, size_t bytes, input_list inputs);
/* The same, with `latest` as a place for `desc` in it. */
graft_status results_prepare(results *self, graft_engine *engine, const graft_desc *desc, input_list inputs);
/* Frees the buffers that results_take() could give, but for the latest. */
void results_trim(results *self, input_list inputs);
void results_free(results *self);

#endif
