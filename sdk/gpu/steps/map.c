/* A chain on its own, and the copies that other kernels need of their arguments. */
#include "sdk/gpu/steps/steps.h"

static graft_status add_map(gpu_builder *build, sdk_chain *chain, const gpu_packing *packing) {
  int64_t count = sdk_elements(&chain->target.desc), threads = tile_threads(&build->limits);
  int order[GRAFT_MAX_RANK];
  graft_desc probe = sdk_probe(&chain->target.desc);
  gpu_launch_spec spec;
  if (!count)
    return GRAFT_OK;
  sdk_memory_order(&chain->target.desc, order);
  sdk_permute(&probe, order);
  sdk_chain_view(chain, &probe);
  spec_start(&spec, "map", threads, 1);
  spec.launch.packing = packing;
  spec.launch.is_plain_copy = sdk_chain_is_plain_copy(chain) && chain->operands->buffer != chain->target.buffer;
  spec_number(&spec, P_COLUMNS, count);
  if (build->limits.kind == GPU_CLASS_VECTOR_CPU) /* whose compiler makes vectors of the threads */
    spec_chain(&spec, RESULT, (gpu_operand){chain, 0, 0});
  else
    spec_runs(&spec, RESULT, (gpu_operand){chain, 0, 0}, FETCH_ROWS);
  const int64_t each = HEAD_WHOLE_RUNS(spec.variant.constants[C_CHAINS]) ? spec.variant.constants[C_LANES] : 1;
  NAME_LAUNCH(spec, "%s %" PRId64, chain->length == 1 ? "copy" : "chain", count);
  return spec_finish(build, &spec, sdk_ceil_div(count, threads * each));
}

graft_status gpu_emit_map(gpu_builder *build, sdk_chain *chain) {
  return add_map(build, chain, NULL);
}

static graft_status store_dense(gpu_builder *build, sdk_chain *chain, const gpu_packing *packing) {
  sdk_ref stored;
  GRAFT_TRY(sdk_spill(&build->ir, chain, &stored));
  GRAFT_TRY(add_map(build, chain, packing));
  sdk_chain_load(chain, &stored);
  return GRAFT_OK;
}

graft_status gpu_store_chain(gpu_builder *build, sdk_chain *chain) {
  return store_dense(build, chain, NULL);
}

void gpu_store_to(sdk_chain *chain, const sdk_ref *target) {
  *chain = (sdk_chain){.length = 1, .code = {{.opcode = SDK_ANCHOR}}, .target = *target};
}

graft_status gpu_planes(gpu_builder *build, int64_t count, int64_t rows, int64_t columns, sdk_chain *out_chain) {
  graft_desc planes = {.dtype = GRAFT_F32, .rank = 3, .dims = {count, rows, columns}};
  sdk_ref stored;
  sdk_make_dense(&planes);
  GRAFT_TRY(sdk_temporary(&build->ir, &planes, &stored));
  gpu_store_to(out_chain, &stored);
  return GRAFT_OK;
}

bool gpu_loads_constant(const gpu_builder *build, const sdk_chain *chain) {
  const graft_view *view = build->ir.view;
  const sdk_ref *source = sdk_chain_plain(chain);
  return source && source->buffer->kind == SDK_INPUT && sdk_elements(&source->desc) &&
         view->tensors[view->inputs[source->buffer->port]].property == GRAFT_CONSTANT;
}

gpu_packing *gpu_packing_of(gpu_builder *build, const sdk_chain *chain) {
  const sdk_ref *source = chain->operands;
  gpu_packing *packing = sdk_arena_allocate(&build->code->arena, 1, sizeof *packing);
  if (!packing)
    return NULL;
  packing->port = source->buffer->port;
  packing->offset = source->offset;
  memcpy(packing->dims, source->desc.dims, (size_t)source->desc.rank * sizeof(int64_t));
  memcpy(packing->strides, source->desc.strides, (size_t)source->desc.rank * sizeof(int64_t));
  return packing;
}

graft_status gpu_repack(gpu_builder *build, sdk_chain *chain) {
  if (!gpu_loads_constant(build, chain))
    return GRAFT_OK;
  const gpu_packing *packing = gpu_packing_of(build, chain);
  if (!packing)
    return GPU_FAIL_MEMORY();
  GRAFT_TRY(store_dense(build, chain, packing));
  build->constant_bytes += chain->operands->buffer->life.bytes;
  return GRAFT_OK;
}

int gpu_count_tensors(const sdk_chain *chain) {
  int count = 0;
  for (int i = 0; i < chain->operand_count; i++)
    count += chain->operands[i].buffer != NULL;
  return count;
}

/* Dequantization, or masks of padding, are the most that counts as cheap. */
static bool is_cheap(const sdk_chain *chain, bool allows_blocks, int slots) {
  for (int i = 0; i < chain->length; i++) {
    sdk_opcode opcode = chain->code[i].opcode;
    if (opcode > SDK_SCALAR && opcode != SDK_NARROW && opcode != SDK_TO_FLOAT && opcode != SDK_SELECT &&
        opcode != SDK_INT_GREATER_EQUAL && (opcode < SDK_ADD || opcode > SDK_MULTIPLY))
      return false;
  }
  for (int i = 0; i < chain->operand_count; i++)
    if (!allows_blocks && sdk_ref_has_blocks(&chain->operands[i]))
      return false;
  return chain->length <= (slots > CHEAP_SLOTS ? 12 : 8) && gpu_count_tensors(chain) <= slots;
}

graft_status gpu_cheap_argument(gpu_builder *build, ir_node *arg, bool allows_blocks, sdk_chain *out_chain) {
  sdk_chain_of(&build->ir, arg, out_chain);
  return is_cheap(out_chain, allows_blocks, CHEAP_SLOTS) ? GRAFT_OK : gpu_store_chain(build, out_chain);
}

graft_status gpu_product_argument(gpu_builder *build, ir_node *arg, int slots, sdk_chain *out_chain) {
  sdk_chain_of(&build->ir, arg, out_chain);
  return is_cheap(out_chain, true, slots) ? GRAFT_OK : gpu_store_chain(build, out_chain);
}

graft_status gpu_argument(gpu_builder *build, ir_node *arg, const sdk_chain *other, sdk_chain *out_chain) {
  sdk_chain_of(&build->ir, arg, out_chain);
  const bool fits = out_chain->length + other->length <= SDK_CHAIN_MAX &&
                    gpu_count_tensors(out_chain) + gpu_count_tensors(other) < SLOT_COUNT;
  return fits ? GRAFT_OK : gpu_store_chain(build, out_chain);
}

/* Each part goes from its own chain straight into its slice of the one that follows. */
graft_status gpu_emit_concat(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  sdk_chain part, slice;
  int64_t first = 0;
  for (uint32_t i = 0; i < anchor->arg_count; i++) {
    int64_t count = anchor->args[i]->desc.dims[anchor->indexing.axis];
    GRAFT_TRY(gpu_argument(build, anchor->args[i], out, &part));
    slice = *out;
    sdk_chain_slice(&slice, anchor->indexing.axis, first, 1, count);
    sdk_chain_continue(&part, &slice);
    GRAFT_TRY(gpu_emit_map(build, &part));
    first += count;
  }
  return GRAFT_OK;
}
