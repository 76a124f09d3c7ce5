/* Integer arithmetic, and the ops that pick or place elements by index. */
#include "sdk/gpu/steps/steps.h"

/* A scatter that combines compares all pairs on a line. Beyond this many pairs, the CPU is quicker. */
#define MOST_PAIRS (INT64_C(1) << 32)

static int kind_of(const ir_node *anchor) {
  if (anchor->kind != IR_LINES)
    return anchor->kind == IR_GATHER ? INDEX_GATHER : INDEX_ARITHMETIC;
  if (ir_is_placement(anchor))
    return INDEX_PLACE;
  return anchor->arg_count == 2 ? INDEX_GATHER_ELEMENTS : INDEX_SCATTER;
}

/* A scatter that combines may not have indices that are smaller than the data across the axis. */
static graft_status match_lines(int kind, int axis, sdk_chain *data, const graft_desc *indices) {
  for (int i = 0; i < indices->rank; i++) {
    if (i == axis || indices->dims[i] == data->target.desc.dims[i])
      continue;
    if (kind == INDEX_SCATTER)
      return GPU_FAIL(GRAFT_UNSUPPORTED, "a scatter's indices do not cover all lines of its data");
    sdk_chain_slice(data, i, 0, 1, indices->dims[i]);
  }
  return GRAFT_OK;
}

static graft_status add_index(gpu_builder *build, const ir_node *anchor, gpu_launch_spec *spec, sdk_chain *args,
                              sdk_chain *out) {
  const int kind = kind_of(anchor), axis = kind == INDEX_ARITHMETIC ? 0 : anchor->indexing.axis;
  gpu_operand operands[3],
      result = {out, axis, axis + (kind == INDEX_GATHER ? anchor->args[1]->desc.rank : kind != INDEX_ARITHMETIC)};
  if (kind == INDEX_GATHER_ELEMENTS || kind == INDEX_SCATTER)
    GRAFT_TRY(match_lines(kind, axis, &args[0], &anchor->args[1]->desc));
  for (uint32_t i = 0; i < anchor->arg_count; i++) {
    operands[i] = (gpu_operand){&args[i], axis, axis + (kind != INDEX_ARITHMETIC)};
    if (i && kind == INDEX_GATHER)
      operands[i] = (gpu_operand){&args[i], 0, args[i].target.desc.rank};
    spec_chain(spec, LEFT + (int)i, operands[i]);
  }
  int64_t length = operand_size((gpu_operand){args, axis, axis + (kind != INDEX_ARITHMETIC)}, 1);
  int64_t places = operand_size(result, 1);
  int64_t updates = kind == INDEX_SCATTER ? anchor->args[1]->desc.dims[axis] : 0;
  int64_t count = sdk_times(operand_size(result, 0), sdk_times(places, operand_size(result, 2)));
  NAME_LAUNCH(*spec, "%s %" PRId64, anchor->indexing.origin ? anchor->indexing.origin->kind : "integers", count);
  GRAFT_TRY(gpu_check_loops(build, updates, spec->launch.name));
  if (sdk_times(count, updates) > MOST_PAIRS)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "%s has too many pairs of elements to compare", spec->launch.name);
  spec_number(spec, P_BATCH, operand_size(result, 0));
  spec_divisor(spec, P_ROW_TILES, places);
  spec_divisor(spec, P_COLUMNS, operand_size(result, 2));
  spec_number(spec, P_DEPTH, length);
  spec_number(spec, P_EXTRA, updates);
  spec_chain(spec, RESULT, result);
  return spec_finish(build, spec, sdk_ceil_div(count, spec->launch.threads));
}

/* A thread goes through one line's updates, which keeps their order. */
static graft_status add_placement(gpu_builder *build, const ir_node *anchor, gpu_launch_spec *spec, sdk_chain *args,
                                  sdk_chain *out) {
  const int axis = anchor->indexing.axis;
  const graft_desc *shape = &anchor->args[1]->desc;
  const int64_t outer = sdk_count(shape, 0, axis), inner = sdk_count(shape, axis + 1, shape->rank);
  if (sdk_placement_copy(&build->ir, anchor, &out->target, &args[0]))
    GRAFT_TRY(gpu_emit_map(build, &args[0]));
  if (!sdk_elements(shape))
    return GRAFT_OK;
  GRAFT_TRY(match_lines(INDEX_PLACE, axis, out, shape));
  NAME_LAUNCH(*spec, "scatter %" PRId64, sdk_elements(shape));
  GRAFT_TRY(gpu_check_loops(build, 3 * shape->dims[axis], spec->launch.name));
  spec_chain(spec, LEFT, (gpu_operand){&args[2], axis, axis + 1});
  spec_chain(spec, RIGHT, (gpu_operand){&args[1], axis, axis + 1});
  spec_number(spec, P_BATCH, outer);
  spec_divisor(spec, P_ROW_TILES, 1);
  spec_divisor(spec, P_COLUMNS, inner);
  spec_number(spec, P_DEPTH, anchor->desc.dims[axis]);
  spec_number(spec, P_EXTRA, shape->dims[axis]);
  spec_chain(spec, RESULT, (gpu_operand){out, axis, axis + 1});
  return spec_finish(build, spec, sdk_ceil_div(outer * inner, spec->launch.threads));
}

graft_status gpu_emit_index(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  const graft_node *origin = anchor->indexing.origin;
  if (anchor->kind == IR_LINES && anchor->arg_count == 1)
    return (sdk_is(origin, "TopK") ? gpu_emit_top : gpu_emit_cumulate)(build, anchor, out);
  sdk_chain *args = sdk_arena_allocate(&build->ir.nodes, anchor->arg_count, sizeof *args);
  gpu_launch_spec spec;
  if (!args)
    return GPU_FAIL_MEMORY();
  for (uint32_t i = ir_is_placement(anchor); i < anchor->arg_count; i++)
    GRAFT_TRY(gpu_cheap_argument(build, anchor->args[i], false, &args[i]));
  spec_start(&spec, "index", tile_threads(&build->limits), 1);
  int32_t *constants = spec.variant.constants;
  constants[C_KIND] = kind_of(anchor);
  constants[C_OPERATION] =
      origin ? sdk_integer_op_named(graft_node_attr(origin, "operation").data) : anchor->indexing.operation;
  spec.launch.may_fault = origin != NULL;
  if (origin)
    memcpy(&spec.parameters[P_ORIGIN], &origin->id, sizeof origin->id);
  return (ir_is_placement(anchor) ? add_placement : add_index)(build, anchor, &spec, args, out);
}
