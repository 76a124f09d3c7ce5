#include "sdk/pool.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Blocks grow, so that a small pool stays small. AddressSanitizer sees the bounds of a piece only if it is a block. */
#ifdef __SANITIZE_ADDRESS__
enum { FIRST_BLOCK = 0, LARGEST_BLOCK = 0 };
#else
enum { FIRST_BLOCK = 2 << 10, LARGEST_BLOCK = 64 << 10 };
#endif

typedef struct sdk_block {
  struct sdk_block *next;
  max_align_t data[];
} sdk_block;

static char *add_block(sdk_pool *pool, size_t bytes) {
  sdk_block *block = malloc(sizeof *block + bytes);
  if (!block)
    return NULL;
  block->next = pool->blocks;
  pool->blocks = block;
  return (char *)block->data;
}

void *sdk_pool_allocate(sdk_pool *pool, size_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2)
    return NULL;
  size_t padded = bytes ? (bytes + 15) / 16 * 16 : 16;
  size_t grown = pool->block_bytes ? 2 * pool->block_bytes : FIRST_BLOCK;
  grown = grown > LARGEST_BLOCK ? LARGEST_BLOCK : grown;
  if (padded > pool->room && padded > grown / 2) {
    char *alone = add_block(pool, bytes);
    return alone ? memset(alone, 0, bytes) : NULL;
  }
  if (padded > pool->room) {
    char *block = add_block(pool, grown);
    if (!block)
      return NULL;
    pool->next = block;
    pool->room = pool->block_bytes = grown;
  }
  pool->room -= padded;
  pool->next += padded;
  return memset(pool->next - padded, 0, bytes);
}

void sdk_pool_free(sdk_pool *pool) {
  for (sdk_block *block = pool->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  *pool = (sdk_pool){0};
}
