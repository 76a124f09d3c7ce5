/* Memory that is freed all at once. Zeroed, a pool is empty. */
#ifndef GRAFT_SDK_POOL_H
#define GRAFT_SDK_POOL_H

#include <stddef.h>

typedef struct sdk_pool {
  struct sdk_block *blocks;
  char *next;
  size_t room, block_bytes;
} sdk_pool;

/* Zeroed memory that is aligned for any type, or NULL. */
void *sdk_pool_allocate(sdk_pool *pool, size_t count, size_t item_bytes);
void sdk_pool_free(sdk_pool *pool);

#endif
