/* A model's inputs and outputs, as it declares them. */
#include "frontends/onnx/load/model.h"

#include <inttypes.h>
#include <stdio.h>

enum { SYMBOL_BYTES = 80, FORM_BYTES = 16 + GRAFT_MAX_RANK * (SYMBOL_BYTES + 1) };

static void format_form(const graft_desc *desc, const Onnx__Shape *shape, char *form) {
  form += snprintf(form, 16, "%s[%s", graft_dtype_name(desc->dtype), shape ? "" : "...");
  for (int i = 0; shape && i < desc->rank; i++) {
    const char *symbol = *text_of(shape->dims[i]->symbol) ? shape->dims[i]->symbol : "?";
    if (i)
      *form++ = ',';
    for (int c = 0; desc->dims[i] < 0 && symbol[c] && c < SYMBOL_BYTES; c++)
      *form++ = strchr(",]\n", symbol[c]) ? ' ' : symbol[c];
    if (desc->dims[i] >= 0)
      form += snprintf(form, SYMBOL_BYTES, "%" PRId64, desc->dims[i]);
  }
  *form = ']';
}

bool port_is_supported(const Onnx__Port *port) {
  const Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
  graft_dtype dtype;
  return type && dtype_from_onnx(type->element, &dtype) == GRAFT_OK &&
         (!type->shape || type->shape->n_dims <= GRAFT_MAX_RANK);
}

static graft_status describe(model *self, const Onnx__Port *port, graft_desc *desc, const char **out_form) {
  const Onnx__TensorType *type = port->type ? port->type->tensor : NULL;
  graft_dtype dtype;
  char *form;
  if (!type)
    return FAIL(GRAFT_UNSUPPORTED, "it is no tensor, and sequences, maps and optionals are not supported");
  GRAFT_TRY(dtype_from_onnx(type->element, &dtype));
  if (type->shape && type->shape->n_dims > GRAFT_MAX_RANK)
    return FAIL(GRAFT_UNSUPPORTED, "it has %zu dimensions, and the limit is %d", type->shape->n_dims, GRAFT_MAX_RANK);
  *desc = graft_desc_dense(desc->id, dtype, type->shape ? (int32_t)type->shape->n_dims : GRAFT_UNKNOWN, NULL);
  for (int i = 0; type->shape && i < desc->rank; i++)
    if (type->shape->dims[i]->has_size && type->shape->dims[i]->size >= 0)
      desc->dims[i] = type->shape->dims[i]->size;
  if (!ALLOCATE(self, form, FORM_BYTES))
    return FAIL_MEMORY();
  format_form(desc, type->shape, form);
  *out_form = form;
  return GRAFT_OK;
}

graft_status model_describe_ports(model *self, const Onnx__Graph *graph) {
  graph_source *source = &self->source;
  size_t count = source->input_count + graph->n_outputs;
  graft_desc *descs;
  const char **names, **forms;
  if (!ALLOCATE(self, descs, count) || !ALLOCATE(self, names, count) || !ALLOCATE(self, forms, count))
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    bool is_input = i < source->input_count;
    const Onnx__Port *port = is_input ? self->inputs[i] : graph->outputs[i - source->input_count];
    descs[i].id = i;
    names[i] = text_of(port->name);
    graft_status status = describe(self, port, &descs[i], &forms[i]);
    if (status != GRAFT_OK)
      return FAIL(status, "%s \"%.200s\": %s", is_input ? "input" : "output", names[i], graft_last_error());
  }
  source->output_count = (uint32_t)graph->n_outputs;
  source->ports = descs;
  source->names = names;
  source->forms = forms;
  return GRAFT_OK;
}

/* Axes of one name need not agree, as exporters reuse names loosely. The ops show whether the sizes fit. */
graft_status model_check_inputs(const model *self, const source_input *inputs) {
  for (uint32_t i = 0; i < self->source.input_count; i++) {
    if (!inputs[i].is_bound)
      continue;
    const graft_desc *declared = &self->source.ports[i], *given = &inputs[i].desc;
    bool fits = declared->rank < 0 || declared->rank == given->rank;
    for (int axis = 0; fits && axis < declared->rank; axis++)
      fits = declared->dims[axis] < 0 || declared->dims[axis] == given->dims[axis];
    if (!fits)
      return FAIL(GRAFT_INVALID_SHAPE, "input %s is %s, and is given %s", self->source.names[i], self->source.forms[i],
                  graft_desc_format(given).text);
  }
  return GRAFT_OK;
}
