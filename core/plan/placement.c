#include "core/plan/placement.h"

#include "base/array.h"

/* A buffer that is alive, in a treap by offset. Each node sums up its subtree, so the lowest gap of a size is found in
 * logarithmic time. */
typedef struct node {
  struct node *lower, *higher;
  graft_lifetime *buffer;
  size_t start, end, widest_gap; /* of the subtree; the gaps are those between its buffers */
} node;

static size_t padded(size_t bytes) {
  return bytes_add(bytes, 63) & ~(size_t)63;
}

static size_t end_of(const graft_lifetime *buffer) {
  return bytes_add(buffer->offset, padded(buffer->bytes));
}

static size_t larger(size_t a, size_t b) {
  return a > b ? a : b;
}

static uint64_t priority_of(const node *self) {
  uint64_t bits = (uintptr_t)self * UINT64_C(0x9e3779b97f4a7c15);
  return (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static node *refresh(node *self) {
  const node *lower = self->lower, *higher = self->higher;
  self->start = lower ? lower->start : self->buffer->offset;
  self->end = higher ? higher->end : end_of(self->buffer);
  self->widest_gap = larger(lower ? larger(lower->widest_gap, self->buffer->offset - lower->end) : 0,
                            higher ? larger(higher->widest_gap, higher->start - end_of(self->buffer)) : 0);
  return self;
}

/* A treap's depth is logarithmic. NOLINTBEGIN(misc-no-recursion) */
static node *join(node *lower, node *higher) {
  if (!lower || !higher)
    return lower ? lower : higher;
  if (priority_of(lower) > priority_of(higher)) {
    lower->higher = join(lower->higher, higher);
    return refresh(lower);
  }
  higher->lower = join(lower, higher->lower);
  return refresh(higher);
}

/* Into the buffers below `offset` and those above it. One that starts there is dropped. */
static void split(node *tree, size_t offset, node **out_lower, node **out_higher) {
  if (!tree || tree->buffer->offset == offset) {
    *out_lower = tree ? tree->lower : NULL;
    *out_higher = tree ? tree->higher : NULL;
  } else if (tree->buffer->offset < offset) {
    split(tree->higher, offset, &tree->higher, out_higher);
    *out_lower = refresh(tree);
  } else {
    split(tree->lower, offset, out_lower, &tree->lower);
    *out_higher = refresh(tree);
  }
}
/* NOLINTEND(misc-no-recursion) */

static size_t lowest_gap(const node *tree, size_t bytes) {
  size_t free_from = 0;
  while (tree) {
    const node *lower = tree->lower;
    if (lower && larger(lower->start - free_from, lower->widest_gap) >= bytes) {
      tree = lower;
      continue;
    }
    free_from = lower ? lower->end : free_from;
    if (tree->buffer->offset - free_from >= bytes)
      break;
    free_from = end_of(tree->buffer);
    tree = tree->higher;
  }
  return free_from;
}

static int compare_starts(const void *left, const void *right) {
  const graft_lifetime *a = ((const node *)left)->buffer, *b = ((const node *)right)->buffer;
  if (a->first != b->first)
    return a->first < b->first ? -1 : 1;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a < b ? -1 : 1;
}

static int compare_ends(const void *left, const void *right) {
  const graft_lifetime *a = (*(node *const *)left)->buffer, *b = (*(node *const *)right)->buffer;
  return (a->last > b->last) - (a->last < b->last);
}

/* First fit in order of time: memory that was just freed, and so is still cached, is used again first. Gives the
 * arena's size, and stops once that overflows. */
static size_t place_all(node *by_start, node **by_end, size_t count) {
  node *alive = NULL, *lower, *higher;
  size_t total = 0, ended = 0;
  qsort(by_start, count, sizeof *by_start, compare_starts);
  for (size_t i = 0; i < count; i++)
    by_end[i] = &by_start[i];
  qsort(by_end, count, sizeof(node *), compare_ends);
  for (node *next = by_start; next < by_start + count && total <= PTRDIFF_MAX; next++) {
    for (; by_end[ended] < next && by_end[ended]->buffer->last < next->buffer->first; ended++) {
      split(alive, by_end[ended]->buffer->offset, &lower, &higher);
      alive = join(lower, higher);
    }
    next->buffer->offset = lowest_gap(alive, padded(next->buffer->bytes));
    split(alive, next->buffer->offset, &lower, &higher);
    alive = join(join(lower, refresh(next)), higher);
    total = larger(total, end_of(next->buffer));
  }
  return total;
}

graft_status placement_plan(graft_lifetime *buffers, size_t count, size_t *out_bytes) {
  size_t used = 0;
  for (size_t i = 0; i < count; i++)
    used += buffers[i].bytes > 0;
  node *nodes = array_create(used, sizeof(node) + sizeof(node *)), *next = nodes;
  if (!nodes)
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    buffers[i].offset = 0;
    if (buffers[i].bytes)
      next++->buffer = &buffers[i];
  }
  *out_bytes = place_all(nodes, (node **)(nodes + used), used);
  free(nodes);
  if (*out_bytes > PTRDIFF_MAX)
    return FAIL(GRAFT_OUT_OF_MEMORY, "the size of the intermediate tensors overflows");
  return GRAFT_OK;
}
