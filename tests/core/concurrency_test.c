/* CI also runs these under ThreadSanitizer. They bring their own pool, as oneTBB is not instrumented. */
#include "tests/support/layer.h"
#include "tests/support/pool.h"

#include <stdatomic.h>

enum { THREADS = 8, ROUNDS = 40 };

typedef struct crowd {
  test_pool pool;
  graft_engine *engine;
  graft_stream *common_stream;
  layer *common;
  pthread_barrier_t start;
  atomic_int next_number, right;
} crowd;

static void run_crowd(crowd *self, bool is_asynchronous, void *(*work)(void *)) {
  pthread_t threads[THREADS];
  pool_open(&self->pool, 3, is_asynchronous);
  self->engine = pool_engine(&self->pool);
  OK(graft_stream_create(self->engine, &self->common_stream));
  OK(layer_open(self->engine, 1, 0, &self->common));
  pthread_barrier_init(&self->start, NULL, THREADS);
  for (int i = 0; i < THREADS; i++)
    ck_assert_int_eq(pthread_create(&threads[i], NULL, work, self), 0);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  layer_close(self->common);
  graft_stream_destroy(self->common_stream);
  graft_engine_destroy(self->engine);
  pool_close(&self->pool);
}

/* Compiles a layer, runs it on the weights that all threads share, and destroys it while the run may be under way. */
static bool run_layer(crowd *self, int64_t rows, graft_stream *stream) {
  layer *dense;
  if (layer_open(self->engine, rows, 0, &dense) != GRAFT_OK)
    return false;
  graft_tensor *inputs[] = {dense->tensors[0], self->common->tensors[1], dense->tensors[2]};
  bool is_right = graft_execute(dense->compiled, stream, inputs, 3, dense->tensors + 3, 1) == GRAFT_OK;
  layer_drop(dense);
  is_right = is_right && graft_stream_wait(stream) == GRAFT_OK && layer_is_right(dense);
  layer_close(dense);
  return is_right;
}

static void *churn(void *context) {
  crowd *self = context;
  int number = self->next_number++;
  pthread_barrier_wait(&self->start);
  for (int round = 0; round < ROUNDS; round++) {
    graft_stream *stream = NULL;
    graft_stream_create(self->engine, &stream);
    graft_cache_set_capacity(GRAFT_CACHE_COMPILED, (size_t)(round + number) % 4);
    graft_cache_set_capacity(GRAFT_CACHE_CPU_CONSTANTS, (size_t)(round + number) % 3 * WEIGHT_BYTES);
    if (round % 7 == number)
      graft_tensor_mark_changed(self->common->tensors[1]);
    self->right += run_layer(self, LAYER_ROWS - round % 3 * 30, round % 4 ? stream : self->common_stream);
    graft_stream_destroy(stream);
  }
  return NULL;
}

TEST_EACH(threads_compile_run_resize_and_destroy_at_once, 2) {
  crowd all = {0};
  run_crowd(&all, _i, churn);
  ck_assert_int_eq(all.right, THREADS * ROUNDS);
}

static void *race(void *context) {
  crowd *self = context;
  graft_stream *stream = NULL;
  graft_stream_create(self->engine, &stream);
  pthread_barrier_wait(&self->start);
  self->right += run_layer(self, LAYER_ROWS, stream);
  graft_stream_destroy(stream);
  return NULL;
}

TEST(threads_that_miss_at_once_compile_and_pack_once) {
  crowd all = {0};
  graft_cache_info compiled = {.size = sizeof compiled}, packed = {.size = sizeof packed};
  if (!use_target(1))
    return;
  run_crowd(&all, false, race);
  OK(graft_cache_describe(GRAFT_CACHE_COMPILED, &compiled));
  OK(graft_cache_describe(GRAFT_CACHE_CPU_CONSTANTS, &packed));
  ck_assert_int_eq(all.right, THREADS);
  ck_assert(compiled.misses == 2 && compiled.hits == THREADS - 1 && packed.misses == 1 && packed.hits == THREADS - 1);
}
