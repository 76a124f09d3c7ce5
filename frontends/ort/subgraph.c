/* Writes some of the host's nodes as a model, whose tensors are external data in the host's memory, and loads that. */
#include "base/array.h"
#include "frontends/onnx/load/schema.pb-c.h"
#include "frontends/ort/provider.h"

#include <search.h>
#include <stdio.h>

enum { EXTERNAL = 1, LOCATION_BYTES = 24 };

typedef struct writer {
  sdk_arena memory;
  Onnx__Graph graph;
  size_t initializer_capacity;
  void *declared; /* the names of the inputs and initializers so far, as a tree of search.h */
  graft_external_data *external;
  size_t external_count, external_capacity;
  ort_value **owned;
  size_t owned_count, owned_capacity;
} writer;

#define ALLOCATE(pointer, count) GRAFT_TRY(ALLOCATE_IN(&self->memory, pointer, count))

static int compare_names(const void *a, const void *b) {
  return strcmp(a, b);
}

static graft_status name_of(const ort_value_info *info, char **out_name) {
  *out_name = "";
  return info ? from_host(ort.GetValueInfoName(info, (const char **)out_name)) : GRAFT_OK;
}

static graft_status declare(writer *self, const char *name, bool *out_is_new) {
  *out_is_new = !tfind(name, &self->declared, compare_names);
  return tsearch(name, &self->declared, compare_names) ? GRAFT_OK : FAIL_MEMORY();
}

static graft_status write_tensor(writer *self, const ort_value *value, Onnx__Tensor **out_tensor) {
  struct {
    Onnx__Tensor tensor;
    Onnx__Entry entry, *entries;
    host_tensor given;
    char location[LOCATION_BYTES];
  } * made;
  size_t bytes;
  ALLOCATE(made, 1);
  GRAFT_TRY(host_read_tensor(value, &made->given));
  ORT_TRY(GetTensorSizeInBytes(value, &bytes));
  if (!array_reserve(&self->external, &self->external_capacity, self->external_count + 1, sizeof *self->external))
    return FAIL_MEMORY();
  snprintf(made->location, sizeof made->location, "%zu", self->external_count);
  self->external[self->external_count++] = (graft_external_data){made->location, made->given.data, bytes};
  made->entry = (Onnx__Entry){PROTOBUF_C_MESSAGE_INIT(&onnx__entry__descriptor), "location", made->location};
  made->entries = &made->entry;
  made->tensor = (Onnx__Tensor){PROTOBUF_C_MESSAGE_INIT(&onnx__tensor__descriptor),
                                .n_dims = made->given.rank,
                                .dims = made->given.dims,
                                .has_type = true,
                                .type = made->given.element,
                                .n_external = 1,
                                .external = &made->entries,
                                .has_location = true,
                                .location = EXTERNAL};
  *out_tensor = &made->tensor;
  return GRAFT_OK;
}

static graft_status write_initializer(writer *self, const ort_value_info *info, char *name) {
  Onnx__Graph *graph = &self->graph;
  const ort_value *value;
  bool is_constant, is_new;
  ORT_TRY(ValueInfo_IsConstantInitializer(info, &is_constant));
  if (is_constant)
    GRAFT_TRY(declare(self, name, &is_new));
  if (!is_constant || !is_new)
    return GRAFT_OK;
  if (!array_reserve(&graph->initializers, &self->initializer_capacity, graph->n_initializers + 1,
                     sizeof(Onnx__Tensor *)))
    return FAIL_MEMORY();
  ORT_TRY(ValueInfo_GetInitializerValue(info, &value));
  GRAFT_TRY(write_tensor(self, value, &graph->initializers[graph->n_initializers]));
  graph->initializers[graph->n_initializers++]->name = name;
  return GRAFT_OK;
}

static graft_status write_tensor_attribute(writer *self, const ort_attribute *given, Onnx__Attribute *out) {
  if (!array_reserve(&self->owned, &self->owned_capacity, self->owned_count + 1, sizeof(ort_value *)))
    return FAIL_MEMORY();
  ORT_TRY(OpAttr_GetTensorAttributeAsOrtValue(given, &self->owned[self->owned_count]));
  return write_tensor(self, self->owned[self->owned_count++], &out->tensor);
}

/* Each of them ends with a zero. */
static graft_status split_texts(writer *self, char *texts, size_t bytes, Onnx__Attribute *out) {
  ALLOCATE(out->texts, bytes);
  for (char *at = texts; at < texts + bytes; at += strlen(at) + 1)
    out->texts[out->n_texts++] = at;
  return GRAFT_OK;
}

static graft_status write_attribute(writer *self, const ort_attribute *given, Onnx__Attribute *out) {
  static const int32_t onnx_types[] = {[ORT_FLOAT] = 1,  [ORT_INT] = 2,  [ORT_STRING] = 3, [ORT_TENSOR] = 4,
                                       [ORT_FLOATS] = 6, [ORT_INTS] = 7, [ORT_STRINGS] = 8};
  int type;
  size_t bytes = 0;
  char *data;
  onnx__attribute__init(out);
  ORT_TRY(OpAttr_GetName(given, (const char **)&out->name));
  ORT_TRY(OpAttr_GetType(given, &type));
  if (type < ORT_INT || type > ORT_TENSOR || type == ORT_GRAPH)
    return FAIL(GRAFT_UNSUPPORTED, "control flow stays with the host, which may hand over its bodies");
  out->has_type = true;
  out->type = onnx_types[type];
  if (type == ORT_TENSOR)
    return write_tensor_attribute(self, given, out);
  from_host(ort.ReadOpAttr(given, type, NULL, 0, &bytes)); /* which fails, and tells the size */
  ALLOCATE(data, bytes + sizeof(int64_t));
  if (bytes)
    ORT_TRY(ReadOpAttr(given, type, data, bytes, &bytes));
  out->has_integer = type == ORT_INT;
  out->has_real = type == ORT_FLOAT;
  out->n_integers = type == ORT_INTS ? bytes / sizeof(int64_t) : 0;
  out->n_reals = type == ORT_FLOATS ? bytes / sizeof(float) : 0;
  out->integers = (int64_t *)data;
  out->reals = (float *)data;
  out->text = type == ORT_STRING ? data : NULL;
  memcpy(&out->integer, data, sizeof out->integer);
  memcpy(&out->real, data, sizeof out->real);
  return type == ORT_STRINGS ? split_texts(self, data, bytes, out) : GRAFT_OK;
}

static graft_status write_names(writer *self, const ort_node *node, port_side side, char ***out_names,
                                size_t *out_count) {
  value_list ports;
  GRAFT_TRY(host_ports(&self->memory, node, side, &ports));
  ALLOCATE(*out_names, ports.count);
  *out_count = ports.count;
  for (size_t i = 0; i < ports.count; i++) {
    GRAFT_TRY(name_of(ports.at[i], &(*out_names)[i]));
    if (ports.at[i] && side == INPUTS)
      GRAFT_TRY(write_initializer(self, ports.at[i], (*out_names)[i]));
  }
  return GRAFT_OK;
}

static graft_status write_node(writer *self, const ort_node *node, Onnx__Node *out) {
  const ort_attribute **attributes;
  onnx__node__init(out);
  ORT_TRY(Node_GetName(node, (const char **)&out->name));
  ORT_TRY(Node_GetOperatorType(node, (const char **)&out->type));
  ORT_TRY(Node_GetDomain(node, (const char **)&out->domain));
  ORT_TRY(Node_GetNumAttributes(node, &out->n_attributes));
  ALLOCATE(attributes, out->n_attributes);
  ALLOCATE(out->attributes, out->n_attributes);
  ORT_TRY(Node_GetAttributes(node, attributes, out->n_attributes));
  for (size_t i = 0; i < out->n_attributes; i++) {
    ALLOCATE(out->attributes[i], 1);
    GRAFT_TRY(write_attribute(self, attributes[i], out->attributes[i]));
  }
  GRAFT_TRY(write_names(self, node, INPUTS, &out->inputs, &out->n_inputs));
  return write_names(self, node, OUTPUTS, &out->outputs, &out->n_outputs);
}

/* Shapes stay open: the host has checked the caller's, and those that it infers may be wrong. */
static graft_status write_ports(writer *self, value_list given, Onnx__Port ***out_ports, size_t *out_count) {
  ALLOCATE(*out_ports, given.count);
  for (size_t i = 0; i < given.count; i++) {
    struct {
      Onnx__Port port;
      Onnx__Type type;
      Onnx__TensorType tensor;
    } * made;
    char *name;
    bool is_new;
    GRAFT_TRY(name_of(given.at[i], &name));
    GRAFT_TRY(declare(self, name, &is_new));
    if (!*name || !is_new)
      continue;
    ALLOCATE(made, 1);
    made->tensor = (Onnx__TensorType){PROTOBUF_C_MESSAGE_INIT(&onnx__tensor_type__descriptor), .has_element = true};
    made->type = (Onnx__Type){PROTOBUF_C_MESSAGE_INIT(&onnx__type__descriptor), .tensor = &made->tensor};
    made->port = (Onnx__Port){PROTOBUF_C_MESSAGE_INIT(&onnx__port__descriptor), name, &made->type};
    GRAFT_TRY(host_element(given.at[i], &made->tensor.element));
    (*out_ports)[(*out_count)++] = &made->port;
  }
  return GRAFT_OK;
}

static graft_status write_and_load(writer *self, const subgraph *part, graft_engine *engine,
                                   graft_program **out_program) {
  Onnx__Graph *graph = &self->graph;
  ALLOCATE(graph->nodes, part->nodes.count);
  for (; graph->n_nodes < part->nodes.count; graph->n_nodes++) {
    ALLOCATE(graph->nodes[graph->n_nodes], 1);
    GRAFT_TRY(write_node(self, part->nodes.at[graph->n_nodes], graph->nodes[graph->n_nodes]));
  }
  GRAFT_TRY(write_ports(self, part->inputs, &graph->inputs, &graph->n_inputs));
  GRAFT_TRY(write_ports(self, part->outputs, &graph->outputs, &graph->n_outputs));
  Onnx__Opset opset = {PROTOBUF_C_MESSAGE_INIT(&onnx__opset__descriptor), "", true, part->opset}, *opsets = &opset;
  const Onnx__Model model = {PROTOBUF_C_MESSAGE_INIT(&onnx__model__descriptor), .has_ir_version = true, .graph = graph,
                             .n_opsets = 1, .opsets = &opsets};
  uint8_t *content;
  ALLOCATE(content, onnx__model__get_packed_size(&model));
  const graft_load_options options = {sizeof options,
                                      .content = content,
                                      .content_bytes = onnx__model__pack(&model, content),
                                      .external = self->external,
                                      .external_count = self->external_count,
                                      .borrows_external = part->is_trial,
                                      .keeps_unused_rows = true};
  return graft_program_open("subgraph", engine, &options, out_program);
}

static void keep_name(void *name) {
  (void)name;
}

graft_status subgraph_load(const subgraph *part, graft_engine *engine, graft_program **out_program) {
  writer self = {.graph = ONNX__GRAPH__INIT};
  const graft_status status = write_and_load(&self, part, engine, out_program);
  for (size_t i = 0; i < self.owned_count; i++)
    ort.ReleaseValue(self.owned[i]);
  tdestroy(self.declared, keep_name);
  free(self.owned);
  free(self.external);
  free(self.graph.initializers);
  sdk_arena_free(&self.memory);
  return status;
}
