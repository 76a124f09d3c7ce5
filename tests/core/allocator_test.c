#include "tests/support/layer.h"
#include "tests/support/test.h"

typedef struct ledger {
  int calls[2], live, failing_call, skew;
} ledger;

static void *allocate(void *user, size_t bytes, size_t alignment, graft_memory_use use) {
  ledger *self = user;
  ck_assert(alignment == 64 && bytes);
  self->calls[use]++;
  if (self->calls[0] + self->calls[1] == self->failing_call)
    return NULL;
  self->live++;
  return (char *)aligned_alloc(64, bytes / 64 * 64 + 128) + self->skew;
}

static void deallocate(void *user, void *memory) {
  ledger *self = user;
  self->live--;
  free((char *)memory - self->skew);
}

typedef struct setup {
  ledger book;
  graft_engine *engine;
  graft_stream *stream;
  layer *dense;
} setup;

static void open_setup(setup *self) {
  graft_host_allocator allocator = {sizeof allocator, &self->book, allocate, deallocate};
  graft_engine_options options = {.size = sizeof options, .allocator = &allocator};
  OK(graft_engine_open_with("cpu", &options, &self->engine));
  OK(graft_stream_create(self->engine, &self->stream));
  OK(layer_open(self->engine, LAYER_ROWS, 1, &self->dense));
}

static void close_setup(setup *self) {
  graft_engine_destroy(self->engine);
  graft_stream_destroy(self->stream);
  layer_close(self->dense);
  ck_assert_int_eq(self->book.live, 0);
}

TEST(allocator_gives_constants_and_scratch_once) {
  setup run = {0};
  if (!use_target(1))
    return;
  open_setup(&run);
  for (int i = 0; i < 3; i++)
    OK(layer_execute(run.dense, run.stream, NULL));
  ck_assert(layer_is_right(run.dense));
  ck_assert_int_eq(run.book.calls[GRAFT_MEMORY_PERSISTENT], 1);
  ck_assert_int_eq(run.book.calls[GRAFT_MEMORY_TEMPORARY], 1);
  close_setup(&run);
}

TEST_EACH(refused_allocation_is_an_error_that_can_be_retried, 2) {
  setup run = {.book.failing_call = _i + 1};
  if (!use_target(1))
    return;
  open_setup(&run);
  REFUSED(layer_execute(run.dense, run.stream, NULL), GRAFT_OUT_OF_MEMORY, "the engine's allocator refused");
  OK(layer_execute(run.dense, run.stream, NULL));
  ck_assert(layer_is_right(run.dense));
  close_setup(&run);
}

TEST(misaligned_memory_is_refused) {
  setup run = {.book.skew = 16};
  open_setup(&run);
  REFUSED(layer_execute(run.dense, run.stream, NULL), GRAFT_INVALID_ARGUMENT, "not aligned to 64 bytes");
  close_setup(&run);
}

TEST(scratch_may_come_from_the_caller) {
  setup run = {0};
  graft_compiled_info info = {.size = sizeof info};
  open_setup(&run);
  OK(graft_compiled_describe(run.dense->compiled, &info));
  char *scratch = aligned_alloc(64, info.scratch_bytes + 64);
  graft_execute_options options = {.size = sizeof options, .scratch = scratch, .scratch_bytes = info.scratch_bytes};
  OK(layer_execute(run.dense, run.stream, &options));
  ck_assert(layer_is_right(run.dense) && run.book.calls[GRAFT_MEMORY_TEMPORARY] == 0);
  options.scratch = scratch + 8;
  REFUSED(layer_execute(run.dense, run.stream, &options), GRAFT_INVALID_ARGUMENT, "not aligned");
  options.scratch_bytes--;
  REFUSED(layer_execute(run.dense, run.stream, &options), GRAFT_INVALID_ARGUMENT, "bytes of scratch memory");
  options.size = 0;
  REFUSED(layer_execute(run.dense, run.stream, &options), GRAFT_INVALID_ARGUMENT, "set `size`");
  free(scratch);
  close_setup(&run);
}
