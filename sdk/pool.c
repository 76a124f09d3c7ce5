#include "sdk/pool.h"

#include <stdint.h>
#include <stdlib.h>

typedef struct sdk_piece {
  struct sdk_piece *next;
  max_align_t data[];
} sdk_piece;

void *sdk_pool_allocate(sdk_pool *pool, size_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX)
    return NULL;
  sdk_piece *piece = calloc(1, sizeof *piece + bytes);
  if (!piece)
    return NULL;
  piece->next = pool->pieces;
  pool->pieces = piece;
  return piece->data;
}

void sdk_pool_free(sdk_pool *pool) {
  while (pool->pieces) {
    sdk_piece *piece = pool->pieces;
    pool->pieces = piece->next;
    free(piece);
  }
}
