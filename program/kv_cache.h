/* A cache that stays in a context's memory, where each run writes its new rows. */
#ifndef GRAFT_PROGRAM_KV_CACHE_H
#define GRAFT_PROGRAM_KV_CACHE_H

#include "program/padding.h"
#include "program/results.h"

typedef struct cache_job {
  const variant *current;
  uint32_t number;  /* among its range's caches */
  results *buffers; /* of the output */
  input_list inputs;
  graft_stream *stream;
} cache_job;

/* Finds the input among the buffers or copies it to one, and gives that, retained. The run writes to `latest_buffer`,
 * which is the same unless that would change what someone still has. */
graft_status cache_prepare(const cache_job *job, graft_result **out_source);
/* After a run that has changed no row before `first_row`. */
void cache_finish(graft_result *self, int64_t first_row, int64_t rows);
/* Brings the host's copy of a cache on a device up to date. Any other buffer is that already. */
graft_status cache_fetch(graft_result *self);

#endif
