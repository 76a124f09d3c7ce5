/* From a partition to an executable. */
#include "sdk/gpu/pass/pass.h"
#include "sdk/gpu/steps/steps.h"
#include "sdk/lower/lower.h"

#include <stdlib.h>

/* That leaves a kernel's other chains the slots that they need. */
enum { MOST_OPERANDS = SLOT_COUNT / 2 };
/* Of the smallest tile. */
enum { LEAST_THREADS = 16 };

static graft_status emit(void *backend, const ir_node *anchor, sdk_chain *chain) {
  gpu_builder *build = backend;
  switch (anchor ? anchor->kind : IR_MAP) {
  case IR_MATMUL:
    return anchor->args[0]->fusion.is_nested ? gpu_emit_attention(build, anchor, chain)
                                             : gpu_emit_matmul(build, anchor, chain);
  case IR_CONV:
    return gpu_emit_conv(build, anchor, chain);
  case IR_POOLING:
  case IR_SPREAD:
    return gpu_emit_pooling(build, anchor, chain);
  case IR_SOFTMAX:
  case IR_NORM:
    return gpu_emit_rows(build, anchor, chain);
  case IR_REDUCE:
    return gpu_emit_reduce(build, anchor, chain);
  case IR_GATHER:
  case IR_LINES:
  case IR_INTEGER:
    return gpu_emit_index(build, anchor, chain);
  case IR_RECURRENT:
    return gpu_emit_recurrent(build, anchor, chain);
  case IR_ALIGN:
    return gpu_emit_align(build, anchor, chain);
  case IR_CONCAT:
    return gpu_emit_concat(build, anchor, chain);
  default:
    return gpu_emit_map(build, chain);
  }
}

static graft_status place_buffer(gpu_builder *build, const graft_compile_args *args, const sdk_buffer *buffer,
                                 size_t *scratch_bytes) {
  gpu_buffer *place = &build->code->buffers[buffer->number];
  *place = (gpu_buffer){buffer->kind, buffer->port, false, buffer->life.offset, buffer->life.bytes, 1};
  if (buffer->kind == SDK_TABLE)
    GRAFT_TRY(gpu_add_data(build, buffer->table, buffer->life.bytes, &place->offset));
  if (buffer->kind == SDK_INPUT || buffer->kind == SDK_OUTPUT) {
    const graft_desc *desc = buffer->kind == SDK_INPUT ? &args->view->tensors[args->view->inputs[buffer->port]]
                                                       : &args->outputs[buffer->port]->desc;
    GRAFT_TRY(gpu_host->desc_bytes(desc, &place->bytes));
    place->element_bytes = (sdk_bits(desc->dtype) + 7) / 8;
    place->is_scalar = desc->property == GRAFT_HOST_SCALAR;
  }
  if (place->is_scalar) {
    place->offset = (size_t)sdk_round_up((int64_t)*scratch_bytes, GPU_ALIGNMENT);
    *scratch_bytes = place->offset + GPU_ALIGNMENT;
  }
  if (buffer->is_used && place->bytes > (size_t)build->limits.range_bytes)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "a tensor has %zu MiB, and a kernel of this device reaches %" PRId64 " MiB",
                    place->bytes >> 20, build->limits.range_bytes >> 20);
  return GRAFT_OK;
}

/* A kernel's parameters are bound at their full size, so there is that much room after the last. */
static graft_status upload(gpu_builder *build) {
  gpu_executable *code = build->code;
  GRAFT_TRY(gpu_allocate(code->device, build->data_bytes + PARAMETER_COUNT * sizeof(int32_t), GRAFT_MEMORY_PERSISTENT,
                         &code->memory));
  gpu_range range = gpu_range_of((graft_buffer){code->memory, 0}, build->data_bytes);
  return build->data_bytes ? code->device->driver->write(code->device, range, build->data) : GRAFT_OK;
}

static graft_status build_launches(gpu_builder *build, const graft_compile_args *args, graft_executable *out) {
  const graft_view *view = args->view;
  gpu_executable *code = build->code;
  ir_graph *ir = &build->ir;
  GRAFT_TRY(ir_start(ir, gpu_host, view, &code->arena));
  ir->most_operands = MOST_OPERANDS;
  GRAFT_TRY(sdk_lower(ir));
  for (uint32_t i = 0; i < view->output_count; i++)
    sdk_lower_output(ir, i, ir->values[view->outputs[i]], &args->outputs[i]->desc,
                     args->outputs[i]->freedom != GRAFT_FIXED);
  GRAFT_TRY(ir->status);
  sdk_fuse(ir);
  sdk_nest_attention(ir, gpu_attention_accepts, build);
  const graft_status status = sdk_emit(ir, emit, build);
  if (status == GRAFT_UNSUPPORTED && ir->op && build->refused_threads <= LEAST_THREADS &&
      GRAFT_HAS(graft_compile_args, args, out_declined))
    args->out_declined[ir->op - 1] = true;
  GRAFT_TRY(status);
  GRAFT_TRY(sdk_plan_memory(ir, args->outputs, out));
  code->buffer_count = ir->buffer_count;
  code->buffers = sdk_arena_allocate(&code->arena, code->buffer_count, sizeof *code->buffers);
  if (!code->buffers)
    return GPU_FAIL_MEMORY();
  for (const sdk_buffer *buffer = ir->buffers; buffer; buffer = buffer->next)
    GRAFT_TRY(place_buffer(build, args, buffer, &out->scratch_bytes));
  out->constant_bytes = build->constant_bytes;
  return upload(build);
}

static void destroy(void *state) {
  gpu_executable *code = state;
  if (code->memory)
    gpu_deallocate(code->device, code->memory);
  sdk_arena_free(&code->arena);
  free(code);
}

static graft_status try_limits(const graft_compile_args *args, gpu_limits limits, int forced_tile,
                               int64_t *out_refused_threads, graft_executable *out_executable) {
  gpu_device *device = args->device;
  gpu_executable *code = calloc(1, sizeof *code);
  if (!code)
    return GPU_FAIL_MEMORY();
  code->device = device;
  code->work = limits.work;
  pthread_mutex_lock(&device->lock);
  code->serial = ++device->serial;
  pthread_mutex_unlock(&device->lock);
  gpu_builder build = {.code = code, .limits = limits, .link = &code->first, .forced_tile = forced_tile};
  graft_status status = build_launches(&build, args, out_executable);
  *out_refused_threads = build.refused_threads;
  ir_free(&build.ir);
  free(build.data);
  if (build.has_built && device->driver->save_kernels)
    device->driver->save_kernels(device);
  if (status != GRAFT_OK) {
    destroy(code);
    return status;
  }
  out_executable->state = code;
  out_executable->execute = gpu_execute;
  out_executable->destroy = destroy;
  return GRAFT_OK;
}

/* A kernel that needs many registers may get fewer threads than the device has for others, and then all tiles shrink.
 */
graft_status gpu_compile_with(const graft_compile_args *args, int forced_tile, graft_executable *out_executable) {
  gpu_limits limits = gpu_limits_of(args->device);
  for (;;) {
    int64_t refused = 0;
    const graft_status status = try_limits(args, limits, forced_tile, &refused, out_executable);
    if (refused <= LEAST_THREADS || refused > limits.threads)
      return status;
    limits.threads = refused / 2;
  }
}

graft_status gpu_compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  if (gpu_is_tuning())
    GRAFT_TRY(gpu_tune(args));
  return gpu_compile_with(args, -1, out_executable);
}

/* A constant that is out of reach is declined here, so that only its op leaves the device, and not the partition. */
graft_status gpu_accept(void *state, void *device, const graft_view *match) {
  (void)state;
  const gpu_limits *limits = &((const gpu_device *)device)->limits;
  const graft_node *node = match->nodes[0];
  bool is_wide = sdk_has(node, SDK_NEEDS_INT64) || sdk_has(node, SDK_STAYS_WHOLE);
  for (uint32_t i = 0; i < match->input_count; i++) {
    const graft_desc *desc = &match->tensors[match->inputs[i]];
    size_t bytes = 0;
    is_wide |= sdk_is(node, "Compare") && sdk_is_integer(desc->dtype);
    if (desc->property == GRAFT_CONSTANT && gpu_host->desc_bytes(desc, &bytes) == GRAFT_OK &&
        bytes > (size_t)limits->range_bytes)
      return GPU_FAIL(GRAFT_UNSUPPORTED,
                      "tensor %" PRIu64 " has %zu MiB, and a kernel of this device reaches %" PRId64 " MiB", desc->id,
                      bytes >> 20, limits->range_bytes >> 20);
  }
  if (is_wide && !limits->has_int64)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "%s needs 64-bit integers, which the device lacks", node->kind);
  return sdk_can_lower(gpu_host, match, node);
}
