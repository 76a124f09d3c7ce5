#include "cli/cost.h"

#include "base/geometry.h"
#include "base/rounding.h"
#include "base/traits.h"

#include <math.h>

double cost_of_product(const graft_view *view, const graft_node *node) {
  return 2 * sdk_multiply_adds(view, node);
}

double cost_operations(const graft_view *view) {
  double total = 0;
  for (uint32_t i = 0; i < view->node_count; i++) {
    const graft_node *node = view->nodes[i];
    if (sdk_has(node, SDK_MULTIPLIES))
      total += cost_of_product(view, node);
    else if (node->output_count && !sdk_has(node, SDK_ONLY_MOVES))
      total += sdk_likely_elements(view, node->outputs[0]);
  }
  return total;
}

/* A byte's range, in the units of the op's result. */
static double least_scale_of(const graft_node *node, graft_dtype dtype, double inherited) {
  graft_attr scales = graft_node_attr(node, "scales");
  double largest = 0;
  if (dtype == GRAFT_S8 || dtype == GRAFT_U8)
    return 128;
  if (!sdk_has(node, SDK_DEQUANTIZES))
    return inherited;
  for (size_t i = 0; i < scales.count; i++)
    largest = fmax(largest, fabsf(((const float *)scales.data)[i]));
  return inherited * largest;
}

void cost_error_bounds(const graft_view *view, error_bound *out_bounds) {
  for (uint32_t t = 0; t < view->tensor_count; t++)
    out_bounds[t] = (error_bound){0, 0};
  for (uint32_t i = 0; i < view->node_count; i++) {
    const graft_node *node = view->nodes[i];
    error_bound inherited = {0, 0};
    for (uint32_t port = 0; port < node->input_count && !sdk_has(node, SDK_READS_ONLY_SHAPE); port++) {
      inherited.relative = fmax(inherited.relative, out_bounds[node->inputs[port]].relative);
      inherited.least_scale = fmax(inherited.least_scale, out_bounds[node->inputs[port]].least_scale);
    }
    for (uint32_t port = 0; port < node->output_count; port++) {
      uint32_t result = node->outputs[port];
      graft_dtype dtype = view->tensors[result].dtype;
      const sdk_rounding own = sdk_rounding_of(view, node, port);
      out_bounds[result] = sdk_is(node, "Dropout") && port == 1 ? (error_bound){0, 0} : inherited;
      if (own.of_storing == 0)
        continue;
      out_bounds[result].relative = hypot(inherited.relative, hypot(own.of_storing, own.of_computing));
      out_bounds[result].least_scale = least_scale_of(node, dtype, inherited.least_scale);
    }
  }
}

static const graft_view *view_of(const graft_partition *partition) {
  graft_partition_info info = {.size = sizeof info};
  graft_partition_describe(partition, &info);
  return info.view;
}

error_bound cost_bound_of_parts(const graft_context_info *prepared) {
  error_bound total = {0, 0};
  for (size_t i = 0; i < prepared->partition_count; i++) {
    const graft_view *view = view_of(prepared->partitions[i]);
    error_bound *bounds = calloc(view->tensor_count + 1, sizeof *bounds);
    double worst = 0;
    if (bounds)
      cost_error_bounds(view, bounds);
    for (uint32_t n = 0; bounds && n < view->output_count; n++)
      worst = fmax(worst, bounds[view->outputs[n]].relative);
    total.relative = hypot(total.relative, worst);
    free(bounds);
  }
  return total;
}

double cost_of_run(const graft_context_info *prepared) {
  double total = 0;
  for (size_t i = 0; i < prepared->partition_count; i++)
    total += cost_operations(view_of(prepared->partitions[i]));
  return total;
}
