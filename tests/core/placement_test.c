/* Placing buffers by their lifetimes. */
#include "core/plan/placement.h"
#include "tests/support/test.h"

static bool collide(const graft_lifetime *a, const graft_lifetime *b) {
  return a->first <= b->last && b->first <= a->last && a->bytes && b->bytes && a->offset < b->offset + b->bytes &&
         b->offset < a->offset + a->bytes;
}

TEST_EACH(buffers_that_live_together_lie_apart, 8) {
  enum { BUFFERS = 600 };
  graft_lifetime buffers[BUFFERS];
  unsigned seed = (unsigned)_i;
  size_t bytes;
  for (int i = 0; i < BUFFERS; i++) {
    uint32_t first = (uint32_t)rand_r(&seed) % 300, length = (uint32_t)rand_r(&seed) % (2U << _i);
    buffers[i] = (graft_lifetime){(size_t)rand_r(&seed) % 5000, first, first + length, 0};
  }
  OK(placement_plan(buffers, BUFFERS, &bytes));
  for (int i = 0; i < BUFFERS; i++) {
    ck_assert(buffers[i].offset % 64 == 0 && buffers[i].offset + buffers[i].bytes <= bytes);
    for (int j = 0; j < i; j++)
      if (collide(&buffers[i], &buffers[j]))
        ck_abort_msg("buffers %d and %d overlap", i, j);
  }
}

/* Half of them live to the end, and the others take turns in two places. */
TEST(million_buffers_are_packed_without_a_gap) {
  enum { BUFFERS = 1000000 };
  graft_lifetime *buffers = calloc(BUFFERS, sizeof *buffers);
  size_t bytes;
  ck_assert(buffers);
  for (uint32_t i = 0; i < BUFFERS; i++)
    buffers[i] = (graft_lifetime){64, i, i < BUFFERS / 2 ? BUFFERS : i + 1, 0};
  OK(placement_plan(buffers, BUFFERS, &bytes));
  ck_assert_uint_eq(bytes, 64 * ((size_t)BUFFERS / 2 + 2));
  free(buffers);
}
