/* The one opaque layout: an f32 matrix as the panels that products read, [strip][depth][STRIP]. Within a partition
 * strides do everything else, so it is only for a result that other partitions multiply by. */
#include "plugins/cpu_avx/executable.h"
#include "sdk/lower.h"

enum { PANELS = 1 };

/* Where a panel is a whole strip, cutting its depth into blocks does not change the order. */
static bool suits(const graft_desc *desc) {
  return desc->dtype == GRAFT_F32 && desc->rank == 2 && desc->dims[0] && desc->dims[1] && desc->dims[1] % STRIP == 0;
}

/* The layout as strides: [depth, panel, column in the panel]. */
static graft_desc as_strided(const graft_desc *desc) {
  int64_t depth = desc->dims[0], panel = cpu.kernels->panel;
  return (graft_desc){.dtype = GRAFT_F32,
                      .layout = GRAFT_LAYOUT_STRIDED,
                      .rank = 3,
                      .dims = {depth, desc->dims[1] / panel, panel},
                      .strides = {panel, depth * panel, 1}};
}

static graft_status bytes(void *state, const graft_desc *desc, size_t *out_bytes) {
  (void)state;
  if (desc->layout_id != PANELS || !suits(desc))
    return host->fail(GRAFT_INVALID_ARGUMENT,
                      "tensor %llu has an opaque layout that cpu_avx does not have for its type and shape",
                      (unsigned long long)desc->id);
  *out_bytes = (size_t)sdk_elements(desc) * sizeof(float);
  return GRAFT_OK;
}

static graft_status convert(void *state, const graft_desc *from, const void *source, const graft_desc *to,
                            void *target) {
  (void)state;
  graft_desc panels = as_strided(to);
  bool is_packing = from->layout != GRAFT_LAYOUT_OPAQUE;
  for (int64_t i = 0; i < sdk_elements(to); i += panels.dims[2]) {
    int64_t packed = sdk_offset(&panels, 0, 3, i);
    memcpy((float *)target + (is_packing ? packed : i), (const float *)source + (is_packing ? i : packed),
           (size_t)panels.dims[2] * sizeof(float));
  }
  return GRAFT_OK;
}

const graft_layouts opaque_layouts = {.size = sizeof opaque_layouts, .bytes = bytes, .convert = convert};

ir_node *opaque_read(ir_graph *ir, uint32_t port) {
  const graft_desc *desc = &ir->view->tensors[ir->view->inputs[port]];
  graft_desc panels = as_strided(desc);
  return ir_reshape(ir, ir_memory(ir, ir_buffer(ir, SDK_INPUT, port), &panels), desc);
}

/* It pays if packing would be done more than once, or if the producer is only a copy anyway. */
static bool pays(const ir_graph *ir, uint32_t port, const graft_output *output) {
  const graft_node *producer = ir->producers[ir->view->outputs[port]];
  for (uint32_t i = 0; i < output->reader_count; i++) {
    const graft_reader *reader = &output->readers[i];
    if (!sdk_is(reader->node, "MatMul") || reader->port != 1 || graft_node_int(reader->node, "transpose_b"))
      return false;
  }
  return output->reader_count > 1 || sdk_is(producer, "Reorder") || sdk_is(producer, "StaticTranspose");
}

ir_node *opaque_write(ir_graph *ir, uint32_t port, graft_output *output) {
  graft_desc *desc = &output->desc;
  ir_node *value = ir->values[ir->view->outputs[port]];
  if (output->freedom == GRAFT_CHOOSE_ANY && suits(desc) && pays(ir, port, output)) {
    desc->layout = GRAFT_LAYOUT_OPAQUE;
    desc->layout_id = PANELS;
  }
  if (desc->layout != GRAFT_LAYOUT_OPAQUE)
    return sdk_lower_output(ir, port, value, desc, output->freedom != GRAFT_FIXED);
  graft_desc panels = as_strided(desc);
  return sdk_lower_output(ir, port, ir_reshape(ir, value, &panels), &panels, false);
}

sdk_buffer *opaque_panels(const ir_graph *ir, const ir_node *operand) {
  if (operand->kind == IR_VIEW && operand->desc.rank >= 2 && operand->axes.from[operand->desc.rank - 2] == 0 &&
      operand->axes.from[operand->desc.rank - 1] == 1)
    operand = operand->args[0]; /* broadcast over a batch */
  if (operand->kind != IR_RESHAPE || operand->args[0]->kind != IR_MEMORY)
    return NULL;
  sdk_buffer *buffer = operand->args[0]->ref.buffer;
  bool is_input = buffer && buffer->kind == SDK_INPUT;
  const graft_desc *desc = is_input ? &ir->view->tensors[ir->view->inputs[buffer->port]] : NULL;
  return desc && desc->layout == GRAFT_LAYOUT_OPAQUE && sdk_same_shape(desc, &operand->desc) ? buffer : NULL;
}
