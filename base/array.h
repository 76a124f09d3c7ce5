/* Arrays on the heap. */
#ifndef GRAFT_BASE_ARRAY_H
#define GRAFT_BASE_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Zeroed, and NULL only for lack of memory. */
static inline void *array_create(size_t count, size_t item_bytes) {
  return calloc(count ? count : 1, item_bytes);
}

/* Makes room for `needed` items in the array that `pointer` points to. Indices always fit in an int32_t. */
static inline bool array_reserve(void *pointer, size_t *capacity, size_t needed, size_t item_bytes) {
  if (needed <= *capacity)
    return true;
  if (needed > INT32_MAX / 2)
    return false;
  void *items;
  memcpy(&items, pointer, sizeof items);
  items = realloc(items, 2 * needed * item_bytes);
  if (!items)
    return false;
  memcpy(pointer, &items, sizeof items);
  *capacity = 2 * needed;
  return true;
}

/* For qsort() and bsearch() on uint32_t. */
static inline int compare_indices(const void *a, const void *b) {
  uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
  return (left > right) - (left < right);
}

#endif
