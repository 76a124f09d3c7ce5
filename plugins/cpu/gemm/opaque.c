#include "plugins/cpu/gemm/opaque.h"
#include "sdk/lower/lower.h"

enum { PANELS = 1 };

static bool suits(const graft_desc *desc) {
  return desc->dtype == GRAFT_F32 && desc->rank == 2 && desc->dims[0] && desc->dims[1] &&
         desc->dims[1] % cpu.tile.strip == 0;
}

/* The layout as strides: [depth, panel, column in the panel]. */
static graft_desc as_strided(const graft_desc *desc) {
  int64_t depth = desc->dims[0], panel = cpu.tile.panel;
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
                      "tensor %llu has an opaque layout that %s does not have for its type and shape",
                      (unsigned long long)desc->id, cpu.backend);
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

static bool multiplies_by(const graft_node *node, uint32_t port) {
  return sdk_is(node, "MatMul") && port == 1 && !graft_node_int(node, "transpose_b");
}

static bool is_only_multiplied_by(const graft_view *view, uint32_t tensor) {
  for (uint32_t n = 0; n < view->node_count; n++)
    for (uint32_t port = 0; port < view->nodes[n]->input_count; port++)
      if (view->nodes[n]->inputs[port] == tensor && !multiplies_by(view->nodes[n], port))
        return false;
  return view->math_mode == GRAFT_MATH_STRICT;
}

/* Products take the panels as they are, and never look at the strides. For any other reader they are unpacked. */
ir_node *opaque_read(ir_graph *ir, uint32_t port) {
  graft_desc desc = ir->view->tensors[ir->view->inputs[port]], panels = as_strided(&desc);
  sdk_buffer *buffer = ir_buffer(ir, SDK_INPUT, port);
  if (!is_only_multiplied_by(ir->view, ir->view->inputs[port]))
    return ir_reshape(ir, ir_memory(ir, buffer, &panels), &desc);
  sdk_make_dense(&desc);
  desc.layout = GRAFT_LAYOUT_OPAQUE;
  return ir_memory(ir, buffer, &desc);
}

/* It pays if packing would be done more than once, or if the producer is only a copy anyway. */
static bool pays(const ir_graph *ir, uint32_t port, const graft_output *output) {
  const graft_node *producer = ir->producers[ir->view->outputs[port]];
  for (uint32_t i = 0; i < output->reader_count; i++)
    if (!multiplies_by(output->readers[i].node, output->readers[i].port))
      return false;
  return ir->view->math_mode == GRAFT_MATH_STRICT &&
         (output->reader_count > 1 || sdk_is(producer, "Reorder") || sdk_is(producer, "StaticTranspose"));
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

sdk_buffer *opaque_panels(const ir_node *operand) {
  if (operand->kind == IR_VIEW) /* broadcast over a batch */
    operand = operand->args[0];
  return operand->kind == IR_MEMORY && operand->desc.layout == GRAFT_LAYOUT_OPAQUE ? operand->ref.buffer : NULL;
}
