/* The least time that a kernel could take on an engine: that of its products at the best rate of a large one, or else
 * that of moving its data. The rates are measured. */
#ifndef GRAFT_CLI_FLOOR_H
#define GRAFT_CLI_FLOOR_H

#include "base/arena.h"
#include "cli/profile.h"

/* For each second. */
typedef struct rates {
  double float_operations, byte_operations;
  double memory_bytes; /* read, of as many as the partitions' inputs have */
  double cache_bytes;  /* read and written */
} rates;

/* A kernel, or several that make up one op. A partition whose backend does not tell its kernels' ops is one. */
typedef struct kernel_row {
  const partition_profile *owner;
  char name[200];
  const graft_node **ops; /* in their order */
  size_t op_count;
  double seconds, floor_seconds;
  double float_operations, byte_operations, memory_bytes, cache_bytes;
} kernel_row;

/* Zeroed, it is safe to free. It points into the profile. */
typedef struct floors {
  kernel_row *rows;
  size_t count, capacity;
  rates measured;
  double seconds, floor_seconds;
  sdk_arena memory;
} floors;

graft_status floors_find(floors *self, const profile *timed, graft_engine *engine);
void floors_free(floors *self);

/* rates.c. The rate for bytes is measured only if it is wanted. */
graft_status rates_measure(graft_engine *engine, double input_bytes, bool wants_bytes, rates *out_rates);

#endif
