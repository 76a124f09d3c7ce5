// Calls from inside the application's own oneTBB work.
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <filesystem>

// Check defines the macro fail(), so it comes last.
extern "C" {
#include "tests/support/layer.h"
#include "tests/support/test.h"
}

static long count_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(narrow_arena_gets_no_more_threads) {
  graft_engine *engine;
  graft_stream *stream;
  layer *dense;
  OK(graft_engine_open("cpu", &engine));
  OK(graft_stream_create(engine, &stream));
  OK(layer_open(engine, LAYER_ROWS, 1, &dense));
  long before = count_threads();
  tbb::task_arena(1).execute([&] { OK(layer_execute(dense, stream, nullptr)); });
  ck_assert(layer_is_right(dense) && count_threads() == before);
  layer_close(dense);
  graft_stream_destroy(stream);
  graft_engine_destroy(engine);
}

TEST(tasks_of_a_parallel_loop_share_one_stream) {
  graft_engine *engine;
  graft_stream *stream;
  std::atomic<int> right{0};
  OK(graft_engine_open("cpu", &engine));
  OK(graft_stream_create(engine, &stream));
  tbb::parallel_for(0, 200, [&](int i) {
    layer *dense = nullptr;
    right +=
        !layer_open(engine, LAYER_ROWS, i, &dense) && !layer_execute(dense, stream, nullptr) && layer_is_right(dense);
    layer_close(dense);
  });
  ck_assert_int_eq(right, 200);
  graft_stream_destroy(stream);
  graft_engine_destroy(engine);
}
