/* Winograd mixes the pixels of a patch, and none of that may show in the results. */
#include "base/shape.h"
#include "cli/cost.h"
#include "tests/support/compiled.h"

#define SAME "Convolution strides=1,1 pads_begin=1,1 pads_end=1,1 dilations=1,1"

enum { HEIGHT = 23, WIDTH = 26, CHANNELS = 80 };

/* The sizes leave part of a tile at each far edge. */
static model *residual_layer(const char *type) {
  model *graph =
      model_of(SAME, format("%s[1,%d,%d,%d] %s[3,3,%d,%d]c", type, HEIGHT, WIDTH, CHANNELS, type, CHANNELS, CHANNELS));
  OP(graph, "Add", 3, model_input(graph, format("%s[1,%d,%d,%d]", type, HEIGHT, WIDTH, CHANNELS)));
  return graph;
}

static double largest_finite(const guarded *tensor) {
  double largest = 0;
  for (int64_t at = 0; at < sdk_elements(&tensor->desc); at++)
    largest = isfinite(element(tensor, at)) ? fmax(largest, fabs(element(tensor, at))) : largest;
  return largest;
}

static double relative_bound(const model *graph) {
  graft_graph *built = model_graph(graph);
  const graft_view *view;
  error_bound bounds[MODEL_TENSORS];
  OK(graft_graph_view(built, &view));
  cost_error_bounds(view, bounds);
  double bound = bounds[view->outputs[0]].relative;
  graft_graph_destroy(built);
  return bound;
}

/* A result whose window has no outlier is held to the same bound as if there were none. */
static void check_outliers(const char *engine, const char *type, double outlier) {
  static const int places[][2] = {{0, 0}, {9, 10}, {11, 19}, {16, 4}, {HEIGHT - 1, 13}, {HEIGHT - 3, WIDTH - 2}};
  model *graph = residual_layer(type);
  results *clean = model_run(graph, "reference", GRAFT_POLICY_FUSION);
  for (int i = 0; i < COUNT(places); i++)
    set_element(&graph->inputs[1], (places[i][0] * WIDTH + places[i][1]) * CHANNELS + 13 * i, outlier);
  results *right = model_run(graph, "reference", GRAFT_POLICY_FUSION);
  results *found = model_run(graph, engine, GRAFT_POLICY_FUSION);
  const int sum = graph->drawn.count;
  double bound = relative_bound(graph), usual = largest_finite(&clean->tensors[sum]);
  double spoiled = largest_finite(&right->tensors[sum]);
  for (int at = 0; at < HEIGHT * WIDTH * CHANNELS; at++) {
    double expected = element(&right->tensors[sum], at), value = element(&found->tensors[sum], at);
    double allowed = bound * (expected == element(&clean->tensors[sum], at) ? usual : spoiled);
    if (isfinite(expected) ? !(fabs(value - expected) <= allowed)
                           : value != expected && !(isnan(value) && isnan(expected)))
      ck_abort_msg("with %g in %s, element %d is %g, not %g", outlier, type, at, value, expected);
  }
  if (strcmp(type, "f32") == 0)
    CONTAINS(kernels_of(graph, engine), "winograd");
  results_destroy(clean);
  results_destroy(right);
  results_destroy(found);
  model_destroy(graph);
}

TEST_EACH(outlier_stays_in_its_windows, 2 * (TARGET_COUNT - 1)) {
  static const double outliers[] = {1e6, -3e37, NAN, INFINITY};
  const char *engine = use_target(1 + _i / 2);
  for (int i = 0; engine && i < COUNT(outliers); i++)
    check_outliers(engine, _i % 2 ? "bf16" : "f32", outliers[i]);
}

TEST(winograd_can_be_turned_off) {
  const char *engine = use_target(1);
  model *graph = residual_layer("f32");
  setenv("GRAFT_CPU_WINOGRAD", "0", 1);
  if (engine) {
    model_compare(graph, engine, GRAFT_POLICY_FUSION, 0);
    const char *found = kernels_of(graph, engine);
    ck_assert_str_eq(found, "conv");
  }
  model_destroy(graph);
}
