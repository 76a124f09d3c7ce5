#include "core/arena.h"

#include "core/array.h"

static size_t end_of(const graft_lifetime *buffer) {
  return bytes_add(buffer->offset, bytes_add(buffer->bytes, 63) & ~(size_t)63);
}

static int compare_starts(const void *left, const void *right) {
  const graft_lifetime *a = *(graft_lifetime *const *)left, *b = *(graft_lifetime *const *)right;
  if (a->first != b->first)
    return a->first < b->first ? -1 : 1;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a < b ? -1 : 1;
}

/* Drops the buffers that have ended, and puts the new one into the lowest gap. `alive` is in order of offset. */
static size_t place(graft_lifetime *buffer, graft_lifetime **alive, size_t alive_count) {
  size_t kept = 0, at = 0;
  for (size_t i = 0; i < alive_count; i++)
    if (alive[i]->last >= buffer->first)
      alive[kept++] = alive[i];
  buffer->offset = 0;
  while (at < kept && end_of(buffer) > alive[at]->offset)
    buffer->offset = end_of(alive[at++]);
  memmove(alive + at + 1, alive + at, (kept - at) * sizeof(graft_lifetime *));
  alive[at] = buffer;
  return kept + 1;
}

/* First fit in order of time: memory that was just freed, and so is still cached, is used again first. */
graft_status arena_plan(graft_lifetime *buffers, size_t count, size_t *out_bytes) {
  graft_lifetime **order = array_create(count, 2 * sizeof(graft_lifetime *));
  if (!order)
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++)
    order[i] = &buffers[i];
  qsort(order, count, sizeof(graft_lifetime *), compare_starts);
  size_t total = 0, alive_count = 0;
  for (size_t i = 0; i < count; i++) {
    order[i]->offset = 0;
    if (order[i]->bytes)
      alive_count = place(order[i], order + count, alive_count);
    if (end_of(order[i]) > total)
      total = end_of(order[i]);
  }
  free(order);
  *out_bytes = total;
  return total <= PTRDIFF_MAX ? GRAFT_OK : FAIL(GRAFT_OUT_OF_MEMORY, "the size of the intermediate tensors overflows");
}
