/* Which buffers share memory. */
#include "sdk/schedule/schedule.h"

/* The buffer whose last use is the step that first writes this one, element by element. */
static sdk_buffer *predecessor_of(const sdk_buffer *buffer) {
  return buffer->replaces && buffer->replaces->life.last == buffer->life.first ? buffer->replaces : NULL;
}

static bool shares_temporary(const sdk_buffer *buffer) {
  const sdk_buffer *before = predecessor_of(buffer);
  return before && buffer->kind == SDK_TEMPORARY && before->kind == SDK_TEMPORARY &&
         before->life.bytes >= buffer->life.bytes;
}

static bool shares_port(const ir_graph *ir, const sdk_buffer *buffer, graft_output *const *outputs) {
  const sdk_buffer *before = predecessor_of(buffer);
  if (!before || buffer->kind != SDK_OUTPUT || before->kind != SDK_INPUT)
    return false;
  const graft_desc *input = &ir->view->tensors[ir->view->inputs[before->port]], *output = &outputs[buffer->port]->desc;
  sdk_ref from = sdk_ref_to(NULL, input), to = sdk_ref_to(NULL, output);
  return input->property == GRAFT_VARIABLE && input->layout == GRAFT_LAYOUT_STRIDED &&
         output->layout == GRAFT_LAYOUT_STRIDED && sdk_ref_same(&from, &to);
}

static graft_status place_temporaries(ir_graph *ir, sdk_buffer **by_number, graft_lifetime *lives, uint32_t *owners,
                                      size_t *out_bytes) {
  for (sdk_buffer *buffer = ir->buffers; buffer; buffer = buffer->next)
    by_number[buffer->number] = buffer;
  for (uint32_t i = 0; i < ir->buffer_count; i++) {
    owners[i] = shares_temporary(by_number[i]) ? owners[by_number[i]->replaces->number] : i;
    if (owners[i] != i)
      lives[owners[i]].last = by_number[i]->life.last;
    else if (by_number[i]->kind == SDK_TEMPORARY)
      lives[i] = by_number[i]->life;
  }
  GRAFT_TRY(ir->host->plan_buffers(lives, ir->buffer_count, out_bytes));
  for (uint32_t i = 0; i < ir->buffer_count; i++)
    by_number[i]->life.offset = lives[owners[i]].offset;
  return GRAFT_OK;
}

static void report_strides(const ir_node *output, graft_desc *desc) {
  for (int axis = 0; axis < desc->rank && desc->layout == GRAFT_LAYOUT_STRIDED; axis++)
    if (desc->dims[axis] > 1 && sdk_elements(desc))
      desc->strides[axis] = output->ref.desc.strides[axis];
}

graft_status sdk_plan_memory(ir_graph *ir, graft_output *const *outputs, graft_executable *executable) {
  sdk_buffer **by_number = sdk_arena_allocate(&ir->nodes, ir->buffer_count, sizeof(sdk_buffer *));
  graft_lifetime *lives = sdk_arena_allocate(&ir->nodes, ir->buffer_count, sizeof *lives);
  uint32_t *owners = sdk_arena_allocate(&ir->nodes, ir->buffer_count, sizeof *owners);
  graft_inplace_pair *pairs = sdk_arena_allocate(ir->lasting, ir->view->output_count, sizeof *pairs);
  if (!by_number || !lives || !owners || !pairs)
    return ir->host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  for (const ir_node *node = ir->first; node; node = node->next)
    if (node->kind == IR_OUTPUT)
      report_strides(node, &outputs[node->fusion.hint.buffer->port]->desc);
  executable->inplace = pairs;
  for (const sdk_buffer *buffer = ir->buffers; buffer; buffer = buffer->next)
    if (shares_port(ir, buffer, outputs))
      pairs[executable->inplace_count++] = (graft_inplace_pair){
          ir->view->tensors[ir->view->inputs[buffer->replaces->port]].id, outputs[buffer->port]->desc.id};
  return place_temporaries(ir, by_number, lives, owners, &executable->scratch_bytes);
}
