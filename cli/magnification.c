#include "cli/magnification.h"

#include "base/number.h"
#include "base/shape.h"

#include <math.h>

/* The oracle has rounded too, hence the margin. */
enum { SAMPLES = 3, MARGIN = 2 };

typedef struct exact_output {
  graft_desc desc;
  void *data;
} exact_output;

static graft_status run_with_noise(graft_context *oracle, uint64_t seed, int noise) {
  GRAFT_TRY(graft_backend_set_option("reference", "noise", (char[]){(char)('0' + noise), 0}));
  GRAFT_TRY(graft_context_seed(oracle, seed));
  return graft_context_run(oracle);
}

static graft_status keep(const graft_context *oracle, const char *name, exact_output *out) {
  const void *data;
  size_t bytes;
  GRAFT_TRY(graft_context_output(oracle, name, &out->desc, &data));
  GRAFT_TRY(graft_desc_bytes(&out->desc, &bytes));
  if (!(out->data = malloc(bytes + 1)))
    return FAIL_MEMORY();
  if (bytes)
    memcpy(out->data, data, bytes);
  return GRAFT_OK;
}

/* Nothing is allowed for what noise changes beyond measure: a shape, or whether a value is finite. */
static double largest_change(const graft_context *oracle, const char *name, const exact_output *exact) {
  graft_desc desc;
  const void *data;
  double largest = 0;
  if (graft_context_output(oracle, name, &desc, &data) != GRAFT_OK || !sdk_same_shape(&desc, &exact->desc))
    return 0;
  for (int64_t i = 0; i < sdk_elements(&desc); i++) {
    const double change = fabs(sdk_load(desc.dtype, data, i) - sdk_load(desc.dtype, exact->data, i));
    largest = isfinite(change) ? fmax(largest, change) : largest;
  }
  return largest;
}

graft_status magnification_measure(graft_context *oracle, const graft_program_info *info, uint64_t seed,
                                   double *out_allowances) {
  const uint32_t count = info->view->output_count;
  exact_output *exact = calloc(count + 1, sizeof *exact);
  graft_status status = exact ? GRAFT_OK : FAIL_MEMORY();
  memset(out_allowances, 0, count * sizeof *out_allowances);
  for (uint32_t i = 0; i < count && status == GRAFT_OK; i++)
    status = keep(oracle, info->output_names[i], &exact[i]);
  for (int noise = 1; noise <= SAMPLES && status == GRAFT_OK; noise++) {
    const bool has_run = run_with_noise(oracle, seed, noise) == GRAFT_OK;
    for (uint32_t i = 0; has_run && i < count; i++)
      out_allowances[i] = fmax(out_allowances[i], MARGIN * largest_change(oracle, info->output_names[i], &exact[i]));
  }
  for (uint32_t i = 0; exact && i < count; i++)
    free(exact[i].data);
  free(exact);
  return status == GRAFT_OK ? run_with_noise(oracle, seed, 0) : status;
}
