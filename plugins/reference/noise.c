/* With the option `noise`, each result is moved as far as a sound backend's rounding might move it. What that does to
 * a graph's outputs shows how much the later ops magnify errors. */
#include "base/random.h"
#include "base/rounding.h"
#include "plugins/reference/reference.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Atomic uint64_t seed;

graft_status ref_set_noise(void *user, const char *value) {
  (void)user;
  char *end;
  const uint64_t number = strtoull(value, &end, 10);
  if (*value < '0' || *value > '9' || *end)
    return host->fail(GRAFT_INVALID_ARGUMENT, "it must be a number");
  seed = number;
  return GRAFT_OK;
}

static double root_mean_square(const graft_desc *desc, const void *data) {
  double sum = 0;
  for (int64_t i = 0; i < sdk_elements(desc); i++) {
    const double value = sdk_load(desc->dtype, data, sdk_offset(desc, 0, desc->rank, i));
    sum += isfinite(value) ? value * value : 0;
  }
  return sqrt(sum / (double)sdk_elements(desc));
}

/* The terms of a sum are taken to be as large as the results are on average. A softmax's are its own results. Small
 * whole numbers are masks, counts and positions, which come out exactly. */
static void disturb(const graft_node *node, sdk_rounding rounding, const graft_desc *desc, void *data, uint64_t key) {
  const double terms = rounding.has_terms && !sdk_is(node, "SoftMax") ? root_mean_square(desc, data) : 0;
  const double exact_up_to = desc->dtype == GRAFT_F32 ? 0x1p24 : 1;
  for (int64_t i = 0; i < sdk_elements(desc); i++) {
    const int64_t at = sdk_offset(desc, 0, desc->rank, i);
    const double value = sdk_load(desc->dtype, data, at), size = fabs(value);
    const double reach = hypot(rounding.of_storing * size, rounding.of_computing * fmax(size, terms));
    if (!isfinite(value) || (value == floor(value) && size <= exact_up_to))
      continue;
    sdk_store(desc->dtype, data, at, value + reach * (2 * random_fraction(key, (uint64_t)i) - 1));
    if (!isfinite(sdk_load(desc->dtype, data, at)))
      sdk_store(desc->dtype, data, at, value);
  }
}

void ref_add_noise(const graft_view *view, const ref_call *call) {
  const graft_node *node = call->op->node;
  const uint64_t key = seed;
  for (uint32_t port = 0; key && port < node->output_count; port++) {
    const sdk_rounding rounding = sdk_rounding_of(view, node, port);
    const graft_desc *desc = &call->op->out[port];
    if (rounding.of_storing > 0 && !sdk_is_integer(desc->dtype) && sdk_bits(desc->dtype) > 8)
      disturb(node, rounding, desc, call->out_data[port], random_bits(key, node->id * MAX_OUTPUTS + port));
  }
}
