/* What weeks of running, and very large graphs, must not do. */
#include "tests/support/compiled.h"

#include <malloc.h>
#include <pthread.h>

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT(bugprone-reserved-identifier) */
#define HEAP_BYTES() __sanitizer_get_current_allocated_bytes()
#else
#define HEAP_BYTES() (mallinfo2().uordblks + mallinfo2().hblkhd)
#endif

/* Each round has another shape, unless `is_steady`. The largest come first, so that buffers have their final size. */
static long growth_over(int rounds, bool is_steady) {
  static float data[4 * 10000], weights[4 * 4];
  model *graph = model_of("MatMul", "f32[?,4] f32[4,4]c");
  graft_graph *whole = model_graph(graph);
  graft_program *program;
  graft_context *context;
  size_t settled = 0;
  setenv("GRAFT_NUM_THREADS", "1", 1);
  OK(graft_program_create(whole, NULL, GRAFT_POLICY_FUSION, &program));
  OK(graft_program_bind(program, "2", graph->drawn.descs[2], weights));
  OK(graft_context_create(program, &context));
  for (int i = 0; i < rounds; i++) {
    graft_desc desc = graft_desc_dense(0, GRAFT_F32, 2, (int64_t[]){is_steady ? 3 : rounds - i, 4});
    if (graft_context_bind(context, "1", desc, data) != GRAFT_OK || graft_context_run(context) != GRAFT_OK)
      ck_abort_msg("%s", graft_last_error());
    if (i == rounds / 5)
      settled = HEAP_BYTES();
  }
  long growth = (long)HEAP_BYTES() - (long)settled;
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_graph_destroy(whole);
  model_destroy(graph);
  return growth;
}

/* The smallest leak would be 32 bytes a round. A byte a round allows for malloc's own lists. */
TEST(heap_is_flat_over_many_runs) {
  ck_assert_int_le(growth_over(100000, true), 100000);
}

TEST(heap_is_flat_over_many_shapes) {
  ck_assert_int_le(growth_over(10000, false), 10000);
}

enum { CHAIN_LENGTH = 100000 };

/* Added backwards, so that sorting has the whole depth to go. */
static void *run_long_chain(void *out_result) {
  graft_graph *graph;
  graft_program *program;
  graft_context *context;
  const void *result;
  OK(graft_graph_create(&graph));
  for (uint64_t id = CHAIN_LENGTH; id > 0; id--) {
    graft_desc inputs[] = {desc_of(id - 1, "f32[1]"), desc_of(0, "f32[1]")};
    graft_op *op;
    if (op_of(id, "Add", inputs, 2, &op) != GRAFT_OK || graft_graph_add_op(graph, op) != GRAFT_OK)
      ck_abort_msg("%s", graft_last_error());
    graft_op_destroy(op);
  }
  OK(graft_graph_finalize(graph));
  OK(graft_program_create(graph, NULL, GRAFT_POLICY_FUSION, &program));
  OK(graft_context_create(program, &context));
  OK(graft_context_bind(context, "0", desc_of(0, "f32[1]"), (const float[]){1}));
  OK(graft_context_run(context));
  OK(graft_context_output(context, format("%d", CHAIN_LENGTH), NULL, &result));
  *(float *)out_result = *(const float *)result;
  graft_context_destroy(context);
  graft_program_destroy(program);
  graft_graph_destroy(graph);
  return NULL;
}

TEST(hundred_thousand_ops_need_no_deep_stack) {
  pthread_attr_t small;
  pthread_t thread;
  float result = 0;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 512 << 10);
  ck_assert(pthread_create(&thread, &small, run_long_chain, &result) == 0 && pthread_join(thread, NULL) == 0);
  ck_assert_float_eq(result, CHAIN_LENGTH + 1);
}
