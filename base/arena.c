#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Blocks grow, so that a small arena stays small. AddressSanitizer sees the bounds of a piece only if it is a block. */
#ifdef __SANITIZE_ADDRESS__
enum { FIRST_BLOCK = 0, LARGEST_BLOCK = 0 };
#else
enum { FIRST_BLOCK = 2 << 10, LARGEST_BLOCK = 64 << 10 };
#endif

typedef struct sdk_block {
  struct sdk_block *next;
  max_align_t data[];
} sdk_block;

static char *add_block(sdk_arena *arena, size_t bytes) {
  sdk_block *block = malloc(sizeof *block + bytes);
  if (!block)
    return NULL;
  block->next = arena->blocks;
  arena->blocks = block;
  return (char *)block->data;
}

void *sdk_arena_allocate(sdk_arena *arena, size_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2)
    return NULL;
  size_t padded = bytes ? (bytes + 15) / 16 * 16 : 16;
  size_t grown = arena->block_bytes ? 2 * arena->block_bytes : FIRST_BLOCK;
  grown = grown > LARGEST_BLOCK ? LARGEST_BLOCK : grown;
  if (padded > arena->room && padded > grown / 2) {
    char *alone = add_block(arena, bytes);
    return alone ? memset(alone, 0, bytes) : NULL;
  }
  if (padded > arena->room) {
    char *block = add_block(arena, grown);
    if (!block)
      return NULL;
    arena->next = block;
    arena->room = arena->block_bytes = grown;
  }
  arena->room -= padded;
  arena->next += padded;
  return memset(arena->next - padded, 0, bytes);
}

void sdk_arena_free(sdk_arena *arena) {
  for (sdk_block *block = arena->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  *arena = (sdk_arena){0};
}
