/* From a partition to an executable. */
#include "plugins/cpu/attention/attention.h"
#include "plugins/cpu/backend.h"
#include "plugins/cpu/conv/conv.h"
#include "plugins/cpu/move/move.h"
#include "plugins/cpu/norm/norm.h"
#include "plugins/cpu/recurrent/recurrent.h"
#include "sdk/lower/lower.h"

#include <stdlib.h>

static graft_status emit(void *backend, const ir_node *anchor, sdk_chain *chain) {
  builder *build = backend;
  switch (anchor ? anchor->kind : IR_MAP) {
  case IR_MATMUL:
    return anchor->args[0]->fusion.is_nested ? emit_attention(build, anchor, chain) : emit_matmul(build, anchor, chain);
  case IR_CONV:
    return nested_source(anchor) ? emit_conv_and_slide(build, anchor, chain) : emit_conv(build, anchor, chain);
  case IR_POOLING:
    return nested_source(anchor) ? emit_conv_and_slide(build, anchor, chain) : emit_pooling(build, anchor, chain);
  case IR_SPREAD:
    return emit_spread(build, anchor, chain);
  case IR_SOFTMAX:
  case IR_NORM:
    return emit_rows(build, anchor, chain);
  case IR_NORM_GRADIENT:
    return emit_norm_gradient(build, anchor, chain);
  case IR_REDUCE:
    return emit_reduce(build, anchor, chain);
  case IR_GATHER:
    return emit_gather(build, anchor, chain);
  case IR_LINES:
    return anchor->arg_count > 1 ? emit_scatter(build, anchor, chain) : emit_lines(build, anchor, chain);
  case IR_RECURRENT:
    return emit_recurrent(build, anchor, chain);
  case IR_ALIGN:
    return emit_align(build, anchor, chain);
  case IR_INTEGER:
    return emit_integers(build, anchor, chain);
  case IR_CONCAT:
    return emit_concat(build, anchor, chain);
  default:
    return emit_map(build, chain);
  }
}

static void lay_out_scratch(const builder *build, graft_executable *out) {
  executable *code = build->code;
  int64_t total = 0, thread_bytes = WORKER_BYTES;
  carve(&thread_bytes, code->slot_count, SLOT_FLOATS * sizeof(float));
  carve(&thread_bytes, build->scratch_bytes, 1);
  carve(&total, (int64_t)out->scratch_bytes, 1);
  code->buffers = build->ir.buffers;
  code->table_offset = (size_t)carve(&total, build->ir.buffer_count, sizeof(char *));
  code->threads_offset = (size_t)carve(&total, code->thread_count, thread_bytes);
  code->thread_bytes = (size_t)thread_bytes;
  out->scratch_bytes = (size_t)total;
  out->constant_bytes = (size_t)build->constant_bytes;
}

static graft_status build_steps(builder *build, const graft_compile_args *args, graft_executable *out) {
  const graft_view *view = args->view;
  ir_graph *ir = &build->ir;
  GRAFT_TRY(ir_start(ir, host, view, &build->code->arena));
  for (uint32_t i = 0; i < view->input_count; i++)
    if (view->tensors[view->inputs[i]].layout == GRAFT_LAYOUT_OPAQUE)
      ir->values[view->inputs[i]] = opaque_read(ir, i);
  ir->has_norm_gradient = true;
  /* NOLINTNEXTLINE(bugprone-sizeof-expression): the field is a pointer */
  ir->extents = GRAFT_HAS(graft_compile_args, args, extents) ? args->extents : NULL;
  GRAFT_TRY(sdk_lower(ir));
  for (uint32_t i = 0; i < view->output_count; i++)
    opaque_write(ir, i, args->outputs[i]);
  GRAFT_TRY(ir->status);
  sdk_fuse(ir);
  sdk_nest_attention(ir, attention_accepts, build);
  nest_bands(build);
  GRAFT_TRY(sdk_emit(ir, emit, build));
  GRAFT_TRY(sdk_plan_memory(ir, args->outputs, out));
  lay_out_scratch(build, out);
  return GRAFT_OK;
}

static void destroy(void *state) {
  executable *code = state;
  sdk_arena_free(&code->arena);
  free(code);
}

graft_status compile_partition(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  executable *code = calloc(1, sizeof *code);
  if (!code)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  code->thread_count = args->thread_count;
  builder build = {.code = code, .link = &code->first, .threads = args->thread_count};
  graft_status status = build_steps(&build, args, out_executable);
  ir_free(&build.ir);
  if (status != GRAFT_OK) {
    destroy(code);
    return status;
  }
  out_executable->state = code;
  out_executable->execute = executable_run;
  out_executable->destroy = destroy;
  return GRAFT_OK;
}
