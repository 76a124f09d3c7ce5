/* Memory that is freed all at once. Zeroed, an arena is empty. */
#ifndef GRAFT_BASE_ARENA_H
#define GRAFT_BASE_ARENA_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sdk_arena {
  struct sdk_block *blocks;
  char *next;
  size_t room, block_bytes;
} sdk_arena;

/* Zeroed memory that is aligned for any type, or NULL. */
void *sdk_arena_allocate(sdk_arena *arena, size_t count, size_t item_bytes);
void sdk_arena_free(sdk_arena *arena);

#ifdef __cplusplus
}
#endif

#endif
