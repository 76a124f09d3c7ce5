#include "tests/support/layer.h"
#include "tests/support/pool.h"

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct setup {
  test_pool pool;
  graft_engine *engine;
  graft_stream *stream;
  layer *dense;
} setup;

static void open_setup(setup *self, uint32_t threads, bool is_asynchronous) {
  pool_open(&self->pool, threads, is_asynchronous);
  self->engine = pool_engine(&self->pool);
  OK(graft_stream_create(self->engine, &self->stream));
  OK(layer_open(self->engine, LAYER_ROWS, 1, &self->dense));
}

static void close_setup(setup *self) {
  graft_stream_destroy(self->stream);
  graft_engine_destroy(self->engine);
  layer_close(self->dense);
  pool_close(&self->pool);
}

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  while (tasks && readdir(tasks))
    count++;
  ck_assert(tasks && closedir(tasks) == 0);
  return count;
}

TEST_EACH(callers_pool_does_all_the_work, 2) {
  setup run;
  open_setup(&run, 3, _i);
  int before = count_threads();
  OK(layer_execute(run.dense, run.stream, NULL));
  OK(graft_stream_wait(run.stream));
  ck_assert(layer_is_right(run.dense) && run.pool.call_count > 0);
  ck_assert_int_eq(count_threads(), before);
  close_setup(&run);
}

TEST(stream_may_have_its_own_pool) {
  setup run;
  test_pool other;
  open_setup(&run, 2, false);
  pool_open(&other, 4, false);
  graft_stream_destroy(run.stream);
  REFUSED(graft_stream_create_on_pool(run.engine, &(graft_thread_pool){0}, &run.stream), GRAFT_INVALID_ARGUMENT,
          "pool");
  OK(graft_stream_create_on_pool(run.engine, &other.table, &run.stream));
  OK(layer_execute(run.dense, run.stream, NULL));
  ck_assert(layer_is_right(run.dense) && other.call_count > 0 && run.pool.call_count == 0);
  close_setup(&run);
  pool_close(&other);
}

TEST(asynchronous_run_returns_at_once_and_holds_its_arguments) {
  setup run;
  graft_event *event;
  open_setup(&run, 3, true);
  pool_hold(&run.pool, true);
  OK(layer_execute(run.dense, run.stream,
                   &(graft_execute_options){sizeof(graft_execute_options), .out_event = &event}));
  run.dense->shift = 1000;
  OK(graft_tensor_set_data(run.dense->tensors[1], NULL));
  layer_drop(run.dense);
  OK(graft_cache_clear(GRAFT_CACHE_COMPILED));
  ck_assert(!layer_is_right(run.dense));
  pool_hold(&run.pool, false);
  OK(graft_event_wait(event));
  run.dense->shift = 3;
  ck_assert(layer_is_right(run.dense));
  graft_event_destroy(event);
  close_setup(&run);
}

TEST_EACH(stream_keeps_its_order_on_a_pool_that_does_not, 2) {
  setup run;
  float first;
  open_setup(&run, _i ? 4 : 1, true);
  pool_hold(&run.pool, true);
  for (int i = 0; i < 20; i++) {
    run.dense->shift = (float)(100 + i);
    OK(layer_execute(run.dense, run.stream, NULL));
  }
  pool_hold(&run.pool, false);
  OK(graft_tensor_read(run.dense->tensors[3], run.dense->result, sizeof run.dense->result)); /* which waits */
  first = run.dense->result[0];
  ck_assert(layer_is_right(run.dense) && first > 0);
  close_setup(&run);
}

static void *refuse_memory(void *user, size_t bytes, size_t alignment, graft_memory_use use) {
  (void)user, (void)bytes, (void)alignment, (void)use;
  return NULL;
}

static void keep_memory(void *user, void *memory) {
  (void)user, (void)memory;
  abort();
}

TEST(later_failure_is_reported_by_the_wait) {
  setup run;
  graft_event *event;
  graft_host_allocator none = {sizeof none, NULL, NULL, NULL};
  graft_engine_options options = {.size = sizeof options, .allocator = &none};
  REFUSED(graft_engine_open_with("cpu", &options, &run.engine), GRAFT_INVALID_ARGUMENT, "both functions");
  none = (graft_host_allocator){sizeof none, NULL, refuse_memory, keep_memory};
  pool_open(&run.pool, 2, true);
  options.pool = &run.pool.table;
  OK(graft_engine_open_with("cpu", &options, &run.engine));
  OK(graft_stream_create(run.engine, &run.stream));
  OK(layer_open(run.engine, LAYER_ROWS, 1, &run.dense));
  OK(layer_execute(run.dense, run.stream,
                   &(graft_execute_options){sizeof(graft_execute_options), .out_event = &event}));
  REFUSED(graft_event_wait(event), GRAFT_OUT_OF_MEMORY, "allocator refused");
  REFUSED(graft_stream_wait(run.stream), GRAFT_OUT_OF_MEMORY, "allocator refused");
  OK(graft_stream_wait(run.stream));
  graft_event_destroy(event);
  close_setup(&run);
}

static void run_nested(void *context, size_t index) {
  (void)index;
  graft_stream *stream;
  layer *dense;
  graft_engine *engine = context;
  if (layer_open(engine, LAYER_ROWS, 1, &dense) || graft_stream_create(engine, &stream) ||
      layer_execute(dense, stream, NULL) || graft_stream_wait(stream) || !layer_is_right(dense))
    abort();
  graft_stream_destroy(stream);
  layer_close(dense);
}

TEST_EACH(all_of_a_pools_threads_may_call_in_at_once, 4) {
  setup run;
  open_setup(&run, _i / 2 ? 3 : 1, _i % 2);
  run.pool.table.parallel_for(&run.pool, run.pool.table.thread_count, run_nested, run.engine);
  pool_close(&run.pool);
  if (_i % 2 == 0)
    ck_assert_int_eq(run.pool.call_count, 1);
  run.pool.table.thread_count = 0;
  close_setup(&run);
}

TEST(asynchronous_stream_is_refused_after_a_fork) {
  setup run;
  int status;
  open_setup(&run, 2, true);
  pid_t child = fork();
  if (!child)
    _exit(layer_execute(run.dense, run.stream, NULL) != GRAFT_INVALID_ARGUMENT || !strstr(graft_last_error(), "fork"));
  ck_assert(waitpid(child, &status, 0) == child && status == 0);
  close_setup(&run);
}
