/* A model's inputs, outputs and metadata, as it declares them. */
#include "frontends/onnx/load/model.h"

#include <inttypes.h>
#include <stdio.h>

enum { SYMBOL_BYTES = 80 };

static const Onnx__SequenceType *sequence_of(const Onnx__Type *type) {
  return !type ? NULL : type->optional && type->optional->content ? type->optional->content->sequence : type->sequence;
}

static const Onnx__TensorType *tensor_of(const Onnx__Type *type) {
  const Onnx__SequenceType *sequence = sequence_of(type);
  if (sequence || !type)
    return sequence && sequence->item ? sequence->item->tensor : NULL;
  return type->optional && type->optional->content ? type->optional->content->tensor : type->tensor;
}

onnx_type declared_type(const Onnx__Type *type) {
  const Onnx__TensorType *tensor = tensor_of(type);
  return (onnx_type){tensor ? tensor->element : 0, sequence_of(type) != NULL, type && type->optional};
}

const Onnx__Shape *declared_shape(const Onnx__Type *type) {
  return tensor_of(type) ? tensor_of(type)->shape : NULL;
}

static int64_t declared_size(const Onnx__Dim *dim) {
  return dim->has_size && dim->size >= 0 ? dim->size : GRAFT_UNKNOWN;
}

void format_form(const Onnx__Type *type, const char *element, char *form) {
  const onnx_type kind = declared_type(type);
  const Onnx__Shape *shape = declared_shape(type);
  form += snprintf(form, 48, "%s%s%.20s[%s", kind.is_optional ? "optional(" : "", kind.is_sequence ? "sequence(" : "",
                   element, shape ? "" : "...");
  for (size_t i = 0; shape && i < shape->n_dims && i < GRAFT_MAX_RANK; i++) {
    const char *symbol = *text_of(shape->dims[i]->symbol) ? shape->dims[i]->symbol : "?";
    const int64_t size = declared_size(shape->dims[i]);
    if (i)
      *form++ = ',';
    for (int c = 0; size < 0 && symbol[c] && c < SYMBOL_BYTES; c++)
      *form++ = strchr(",]\n", symbol[c]) ? ' ' : symbol[c];
    if (size >= 0)
      form += snprintf(form, SYMBOL_BYTES, "%" PRId64, size);
  }
  snprintf(form, 4, "]%s%s", kind.is_optional ? ")" : "", kind.is_sequence ? ")" : "");
}

bool port_is_supported(const Onnx__Port *port) {
  const Onnx__Shape *shape = declared_shape(port->type);
  return element_dtype(declared_type(port->type).element) && (!shape || shape->n_dims <= GRAFT_MAX_RANK);
}

static graft_desc describe(const Onnx__Port *port, uint64_t id) {
  const Onnx__Shape *shape = declared_shape(port->type);
  graft_desc desc = graft_desc_dense(id, element_dtype(declared_type(port->type).element),
                                     shape ? (int32_t)shape->n_dims : GRAFT_UNKNOWN, NULL);
  for (int i = 0; shape && i < desc.rank; i++)
    desc.dims[i] = declared_size(shape->dims[i]);
  return desc;
}

graft_status model_describe_ports(model *self, const Onnx__Graph *graph) {
  graph_source *source = &self->whole.source;
  size_t count = source->input_count + graph->n_outputs;
  graft_desc *descs;
  const char **names, **forms;
  uint8_t *flags;
  if (!ALLOCATE(self, descs, count) || !ALLOCATE(self, names, count) || !ALLOCATE(self, forms, count) ||
      !ALLOCATE(self, flags, count))
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    const bool is_input = i < source->input_count;
    const Onnx__Port *port = is_input ? self->inputs[i] : graph->outputs[i - source->input_count];
    const onnx_type type = declared_type(port->type);
    char *form;
    if (!ALLOCATE(self, form, FORM_BYTES))
      return FAIL_MEMORY();
    descs[i] = describe(port, i);
    names[i] = text_of(port->name);
    format_form(port->type, graft_dtype_name(descs[i].dtype), form);
    forms[i] = form;
    flags[i] = (type.is_sequence ? PORT_IS_SEQUENCE : 0) | (type.is_optional ? PORT_IS_OPTIONAL : 0) |
               (is_input && self->slots[i].decides ? PORT_DECIDES_SHAPES : 0);
  }
  source->output_count = (uint32_t)graph->n_outputs;
  source->ports = descs;
  source->names = names;
  source->forms = forms;
  source->flags = flags;
  return GRAFT_OK;
}

graft_status model_describe_metadata(model *self, const Onnx__Model *proto) {
  enum { NUMBER_BYTES = 24 };
  char *numbers;
  if (!ALLOCATE(self, numbers, 2 * (size_t)NUMBER_BYTES))
    return FAIL_MEMORY();
  snprintf(numbers, NUMBER_BYTES, "%" PRId64, proto->version);
  snprintf(numbers + NUMBER_BYTES, NUMBER_BYTES, "%" PRId64, self->opset);
  const char *fields[][2] = {{"producer_name", proto->producer_name}, {"producer_version", proto->producer_version},
                             {"graph_name", proto->graph->name},      {"domain", proto->domain},
                             {"description", proto->description},     {"version", numbers},
                             {"opset", numbers + NUMBER_BYTES}};
  const size_t first = sizeof fields / sizeof *fields, count = first + proto->n_metadata;
  const char **texts;
  if (!ALLOCATE(self, texts, 2 * count))
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    texts[i] = text_of(i < first ? fields[i][0] : proto->metadata[i - first]->key);
    texts[count + i] = text_of(i < first ? fields[i][1] : proto->metadata[i - first]->value);
  }
  self->whole.source.metadata = texts;
  self->whole.source.metadata_count = (uint32_t)count;
  return GRAFT_OK;
}

/* Axes of one name need not agree, as exporters reuse names loosely. The ops show whether the sizes fit. */
graft_status port_check_shape(const graph_source *source, uint32_t input, const graft_desc *given) {
  const graft_desc *declared = &source->ports[input];
  bool fits = declared->rank < 0 || declared->rank == given->rank;
  for (int axis = 0; fits && axis < declared->rank; axis++)
    fits = declared->dims[axis] < 0 || declared->dims[axis] == given->dims[axis];
  if (!fits)
    return FAIL(GRAFT_INVALID_SHAPE, "input %s is %s, and is given %s", source->names[input], source->forms[input],
                graft_desc_format(given).text);
  return GRAFT_OK;
}
