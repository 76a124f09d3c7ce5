/* RoiAlign. */
#include "sdk/geometry.h"
#include "sdk/gpu/steps/steps.h"

/* Samples are nearly a pixel apart where there are many, so at most this many more than the image has pixels along an
 * axis are worth trying. */
enum { SPARE_SAMPLES = 8 };

/* Gives a bound on the rounds of a thread's loops. */
static int64_t spec_bins(gpu_launch_spec *spec, const sdk_alignment *how, const graft_desc *image) {
  int64_t loops = 1;
  for (int axis = 1; axis <= 2; axis++) {
    const int64_t size = image->dims[axis + 1], tried = how->samples ? how->samples : size + SPARE_SAMPLES;
    spec_number(spec, P_LARGE(axis), size);
    spec_divisor(spec, P_SMALL(axis), how->bins[axis - 1]);
    spec_number(spec, P_DILATION(axis), tried);
    loops = sdk_times(loops, sdk_min(tried, INT32_MAX) + 2);
  }
  spec_number(spec, P_DEPTH, how->samples);
  memcpy(&spec->parameters[P_EXTRA], &how->scale, sizeof how->scale);
  spec->variant.constants[C_FLAGS] = (how->takes_largest ? FLAG_LARGEST : 0) | (how->has_half_pixel ? FLAG_CENTRED : 0);
  return loops;
}

graft_status gpu_emit_align(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  const graft_node *origin = anchor->indexing.origin;
  const sdk_alignment how = sdk_alignment_of(origin);
  sdk_chain args[3];
  for (int i = 0; i < 3; i++)
    GRAFT_TRY(gpu_cheap_argument(build, anchor->args[i], false, &args[i]));
  const gpu_operand image = {&args[0], 1, 4}, result = {out, 1, 4};
  const int64_t count = sdk_elements(&out->target.desc);
  const bool goes_by_bins = operand_goes_by_columns(image);
  gpu_launch_spec spec;
  spec_start(&spec, "align", tile_threads(&build->limits), 1);
  NAME_LAUNCH(spec, "%s %" PRId64, origin->kind, count);
  GRAFT_TRY(gpu_check_loops(build, spec_bins(&spec, &how, &args->target.desc), spec.launch.name));
  spec.variant.constants[C_FLAGS] |= goes_by_bins ? FLAG_ALONG_IS_FAST : 0;
  spec.launch.may_fault = true;
  memcpy(&spec.parameters[P_ORIGIN], &origin->id, sizeof origin->id);
  spec_number(&spec, P_BATCH, operand_size(image, 1)); /* only as a check */
  spec_number(&spec, P_BATCH, operand_size(image, 0));
  spec_number(&spec, P_ROWS, operand_size(result, 0));
  spec_divisor(&spec, P_ROW_TILES, operand_size(result, goes_by_bins ? 2 : 1));
  spec_divisor(&spec, P_COLUMNS, operand_size(result, goes_by_bins ? 1 : 2));
  spec_chain(&spec, LEFT, image);
  spec_chain(&spec, RIGHT, (gpu_operand){&args[1], 0, 1});
  spec_chain(&spec, THIRD, (gpu_operand){&args[2], 0, 1});
  spec_chain(&spec, RESULT, result);
  return spec_finish(build, &spec, sdk_ceil_div(count, spec.launch.threads));
}
