/* Random graphs, held to the reference. GRAFT_RANDOM_GRAPHS sets how many each instruction set gets, and
 * GRAFT_RANDOM_SEED the first seed. */
#include "base/shape.h"
#include "tests/support/model.h"

/* Errors are relative to the largest value anywhere, as a sum may cancel. */
static double largest_value(model *graph) {
  bool was_marked[MODEL_TENSORS];
  double largest = 1;
  memcpy(was_marked, graph->drawn.is_marked, sizeof was_marked);
  memset(graph->drawn.is_marked, true, sizeof was_marked);
  results *all = model_run(graph, "reference", GRAFT_POLICY_DEBUG);
  memcpy(graph->drawn.is_marked, was_marked, sizeof was_marked);
  for (int t = 1; t <= graph->drawn.count; t++)
    for (int64_t i = 0; all->tensors[t].mapping && graph->drawn.descs[t].dtype <= GRAFT_F16 &&
                        i < sdk_elements(&graph->drawn.descs[t]);
         i++)
      largest = fmax(largest, fabs(element(&all->tensors[t], i)));
  results_destroy(all);
  return largest;
}

static uint64_t setting(const char *name, uint64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoull(text, NULL, 10) : otherwise;
}

TEST_EACH(random_graphs_match_the_reference, TARGET_COUNT - 1) {
  const char *engine = use_target(_i + 1);
  uint64_t count = setting("GRAFT_RANDOM_GRAPHS", 300), first = setting("GRAFT_RANDOM_SEED", (uint64_t)_i * count);
  for (uint64_t seed = first; engine && seed < first + count; seed++) {
    model *graph = model_create();
    snprintf(graph->drawn.story, sizeof graph->drawn.story, "seed %llu: ", (unsigned long long)seed);
    sketch_draw(&graph->drawn, seed, NULL, NULL);
    model_compare(graph, engine, seed % 4 ? GRAFT_POLICY_FUSION : GRAFT_POLICY_DEBUG, largest_value(graph));
    model_destroy(graph);
  }
}
