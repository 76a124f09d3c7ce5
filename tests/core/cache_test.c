#include "tests/support/compiled.h"
#include "tests/support/layer.h"
#include "tests/support/pool.h"

static graft_cache_info state_of(graft_cache cache) {
  graft_cache_info info = {.size = sizeof info};
  OK(graft_cache_describe(cache, &info));
  return info;
}

/* Whether compiling a layer of so many rows is a hit. */
static bool hits(graft_engine *engine, int64_t rows, uint64_t first_id) {
  uint64_t before = state_of(GRAFT_CACHE_COMPILED).hits;
  graft_stream *stream;
  layer *dense;
  OK(layer_open(engine, rows, first_id, &dense));
  OK(graft_stream_create(engine, &stream));
  OK(layer_execute(dense, stream, NULL));
  ck_assert(layer_is_right(dense));
  graft_stream_destroy(stream);
  layer_close(dense);
  return state_of(GRAFT_CACHE_COMPILED).hits > before;
}

TEST(compiled_partitions_are_evicted_least_recently_used_first) {
  graft_engine *engine = engine_of("cpu"), *other = engine_of("cpu");
  OK(graft_cache_set_capacity(GRAFT_CACHE_COMPILED, 2));
  ck_assert(!hits(engine, 1, 1) && !hits(engine, 2, 1) && hits(engine, 1, 70) && !hits(engine, 3, 1));
  ck_assert(hits(engine, 1, 1) && !hits(engine, 2, 1) && !hits(other, 2, 1));
  ck_assert_uint_eq(state_of(GRAFT_CACHE_COMPILED).evictions, 3);
  graft_engine_destroy(other);
  ck_assert_uint_eq(state_of(GRAFT_CACHE_COMPILED).used, 1);
  OK(graft_cache_set_capacity(GRAFT_CACHE_COMPILED, 0));
  ck_assert(!hits(engine, 2, 1) && !hits(engine, 2, 1) && !state_of(GRAFT_CACHE_COMPILED).entry_count);
  REFUSED(graft_cache_clear((graft_cache)9), GRAFT_INVALID_ARGUMENT, "9 is no cache");
  graft_engine_destroy(engine);
}

TEST(all_that_changes_the_code_is_in_the_key) {
  static const char *const forms[][2] = {
      {"Elu alpha=1.0", "f32[2,3]"},       {"Elu alpha=2.0", "f32[2,3]"},
      {"Elu alpha=1.0", "bf16[2,3]"},      {"Elu alpha=1.0", "f32[3,2]"},
      {"Elu alpha=1.0", "f32[2,3]{1,2}"},  {"Elu alpha=1.0", "f32[2,3]c"},
      {"LeakyReLU alpha=1.0", "f32[2,3]"}, {"Elu alpha=1.0 > f32[2,3]{1,2}", "f32[2,3]"}};
  graft_engine *engine = engine_of("cpu");
  for (int i = 0; i < 4 * COUNT(forms); i++) {
    model *graph = model_of(forms[i % COUNT(forms)][0], forms[i % COUNT(forms)][1]);
    graph->drawn.math_mode = i / COUNT(forms) % 2 ? GRAFT_MATH_BF16 : GRAFT_MATH_STRICT;
    graft_compiled_destroy(compile_whole(graph, engine));
    model_destroy(graph);
  }
  ck_assert_uint_eq(state_of(GRAFT_CACHE_COMPILED).misses, 2 * COUNT(forms));
  ck_assert_uint_eq(state_of(GRAFT_CACHE_COMPILED).hits, 2 * COUNT(forms));
  graft_engine_destroy(engine);
}

TEST(hit_reports_in_place_pairs_under_its_own_ids) {
  if (!use_target(1))
    return;
  graft_engine *engine = engine_of("cpu");
  for (int unused = 0; unused < 2; unused++) {
    model *graph = model_create();
    graft_compiled_info info = {.size = sizeof info};
    graph->drawn.count += unused;
    OP(graph, "Exp", model_input(graph, "f32[9]"));
    graft_compiled *compiled = compile_whole(graph, engine);
    OK(graft_compiled_describe(compiled, &info));
    ck_assert(info.inplace_count == 1 && info.inplace->input_id == 1U + unused &&
              info.inplace->output_id == 2U + unused);
    graft_compiled_destroy(compiled);
    model_destroy(graph);
  }
  ck_assert_uint_eq(state_of(GRAFT_CACHE_COMPILED).hits, 1);
  graft_engine_destroy(engine);
}

TEST(constants_stay_within_their_capacity) {
  if (!use_target(1))
    return;
  graft_engine *engine = engine_of("cpu");
  graft_stream *stream;
  layer *layers[3];
  OK(graft_stream_create(engine, &stream));
  OK(graft_cache_set_capacity(GRAFT_CACHE_CPU_CONSTANTS, 2 * (size_t)WEIGHT_BYTES));
  for (int i = 0; i < 3; i++)
    OK(layer_open(engine, 9, (uint64_t)i, &layers[i]));
  for (const char *turn = "010201"; *turn; turn++) {
    OK(layer_execute(layers[*turn - '0'], stream, NULL));
    ck_assert(layer_is_right(layers[*turn - '0']));
  }
  graft_cache_info info = state_of(GRAFT_CACHE_CPU_CONSTANTS);
  ck_assert(info.hits == 2 && info.misses == 4 && info.evictions == 2 && info.used == 2 * (size_t)WEIGHT_BYTES);
  layer_close(layers[0]);
  ck_assert_uint_eq(state_of(GRAFT_CACHE_CPU_CONSTANTS).entry_count, 1);
  OK(graft_cache_set_capacity(GRAFT_CACHE_CPU_CONSTANTS, 0));
  OK(layer_execute(layers[2], stream, NULL));
  ck_assert(layer_is_right(layers[2]) && !state_of(GRAFT_CACHE_CPU_CONSTANTS).used);
  layer_close(layers[1]);
  layer_close(layers[2]);
  graft_stream_destroy(stream);
  graft_engine_destroy(engine);
}

TEST(capacities_come_from_the_environment) {
  graft_engine *engine;
  setenv("GRAFT_COMPILED_CACHE_CAPACITY", "5", 1);
  setenv("GRAFT_CONSTANT_CACHE_CAPACITY", "3", 1);
  ck_assert(state_of(GRAFT_CACHE_COMPILED).capacity == 5 && state_of(GRAFT_CACHE_CPU_CONSTANTS).capacity == 3 << 20);
  setenv("GRAFT_CONSTANT_CACHE_CAPACITY", "3G", 1);
  REFUSED(graft_engine_open("cpu", &engine), GRAFT_INVALID_ARGUMENT, "GRAFT_CONSTANT_CACHE_CAPACITY is \"3G\"");
}
