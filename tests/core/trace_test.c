#include "tests/support/compiled.h"
#include "tests/support/layer.h"
#include "tests/support/pool.h"

#define EXAMPLE SOURCE_DIR "/examples/dense_relu.json"

static char heard[4096];

static void hear(void *user, const graft_trace *record) {
  size_t length = strlen(heard);
  if (record->event != GRAFT_TRACE_KERNEL && record->seconds > 0 && record->view->node_count == 3)
    snprintf(heard + length, sizeof heard - length, "%s %s\n", (const char *)user, record->line);
}

TEST(listener_hears_compilations_and_asynchronous_runs) {
  test_pool pool;
  graft_stream *stream;
  layer *first, *second;
  pool_open(&pool, 2, true);
  graft_engine *engine = pool_engine(&pool);
  graft_trace_listen(hear, "heard");
  OK(layer_open(engine, 2, 1, &first));
  OK(layer_open(engine, 2, 11, &second));
  OK(graft_stream_create(engine, &stream));
  pool_hold(&pool, true);
  OK(layer_execute(second, stream, NULL));
  CONTAINS(heard, "heard graft,compile:miss,1,");
  CONTAINS(heard, "heard graft,compile:hit,2,");
  ck_assert(!strstr(heard, "execute"));
  pool_hold(&pool, false);
  graft_stream_destroy(stream);
  CONTAINS(strstr(heard, "graft,execute,2,"),
           ",MatMul Add ReLU,11:f32:2x128:128x1 12:f32:128x128:128x1 13:f32::,14:f32:2x128:128x1,strict,");
  graft_trace_listen(NULL, NULL);
  layer_close(first);
  layer_close(second);
  graft_engine_destroy(engine);
  pool_close(&pool);
}

TEST(verbose_lines_have_ten_fields_and_show_the_backend) {
  ck_assert_int_eq(shell("GRAFT_VERBOSE=2 graft run " EXAMPLE " 2>&1 >/dev/null | awk -F, '{print NF}' | sort -u"), 0);
  ck_assert_str_eq(shell_output, "10\n");
  ck_assert_int_eq(shell("GRAFT_VERBOSE=1 GRAFT_BACKENDS=reference graft run " EXAMPLE), 0);
  CONTAINS(shell_output, "graft,execute,1,reference,");
  ck_assert_int_eq(shell("GRAFT_VERBOSE=0 graft run " EXAMPLE " 2>&1 >/dev/null"), 0);
  ck_assert_str_eq(shell_output, "");
}

TEST(dumps_replay_with_their_final_shapes) {
  ck_assert_int_eq(shell("GRAFT_DUMP=a/b graft run " EXAMPLE " --shape 1=7x4 > first && ls a/b | cut -d- -f1"), 0);
  CONTAINS(shell_output, "graph\npartition\n");
  ck_assert_int_eq(shell("graft run a/b/graph-*.json | cmp - first && graft run $(ls a/b/part* | tail -1)"), 0);
  CONTAINS(shell_output, "output 5: f32[7,2]");
  ck_assert_int_eq(shell("GRAFT_DUMP=/dev/null/x graft run " EXAMPLE), 3);
  CONTAINS(shell_output, "GRAFT_DUMP: cannot write /dev/null/x/graph-");
}

TEST(timeline_has_compilations_and_runs) {
  ck_assert_int_eq(shell("graft bench --seconds 0 --trace out.json " EXAMPLE " > /dev/null && cat out.json"), 0);
  CONTAINS(shell_output, "{\"traceEvents\":[{\"name\":\"compile ");
  CONTAINS(shell_output, "\"cat\":\"execute\",\"ph\":\"X\"");
}

TEST(cold_runs_compile_each_time) {
  ck_assert_int_eq(
      shell("GRAFT_VERBOSE=1 graft bench --seconds 0 --cold --unfused " EXAMPLE " 2>&1 | grep -c compile:miss"), 0);
  ck_assert_str_eq(shell_output, "12\n"); /* two partitions, at first and for each of five runs */
}
