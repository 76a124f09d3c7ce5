#include "frontends/region.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 32 << 10 };

typedef struct region_block {
  struct region_block *next;
  max_align_t data[];
} region_block;

static char *add_block(region *self, size_t bytes) {
  region_block *block = malloc(sizeof *block + bytes);
  if (!block)
    return NULL;
  block->next = self->blocks;
  self->blocks = block;
  return (char *)block->data;
}

void *region_allocate(region *self, size_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2)
    return NULL;
  bytes = bytes ? (bytes + 15) / 16 * 16 : 16;
  if (bytes > BLOCK_BYTES / 4) {
    char *alone = add_block(self, bytes);
    return alone ? memset(alone, 0, bytes) : NULL;
  }
  if (bytes > self->room) {
    self->next = add_block(self, BLOCK_BYTES);
    self->room = self->next ? BLOCK_BYTES : 0;
  }
  if (!self->next)
    return NULL;
  self->room -= bytes;
  self->next += bytes;
  return memset(self->next - bytes, 0, bytes);
}

void region_free(region *self) {
  for (region_block *block = self->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  *self = (region){0};
}
