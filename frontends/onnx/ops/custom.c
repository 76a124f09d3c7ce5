/* The ops that backends register, which a model names by their domain and type. */
#include "frontends/onnx/ops/ops.h"

#include <stdio.h>

op_kind custom_kind(const Onnx__Node *node) {
  op_kind kind;
  snprintf(kind.text, sizeof kind.text, "%s.%s", *domain_of(node) ? node->domain : "ai.onnx", text_of(node->type));
  return kind;
}

const graft_op_schema *custom_find(const model *owner, const onnx_node *node) {
  const op_kind kind = custom_kind(node->proto);
  const bool is_standard = !*domain_of(node->proto);
  const graft_op_schema *found = node->converter || is_standard ? source_find_engine_op(owner->engine, kind.text)
                                                                : graft_op_kind_schema(kind.text);
  const bool suits_opset =
      !found || !is_standard ||
      (node->opset >= found->first_opset && (!found->last_opset || node->opset <= found->last_opset));
  return suits_opset && !node->graphs[0] ? found : NULL;
}

static const graft_attr_schema *find_attr(const graft_op_schema *schema, const char *name) {
  for (uint32_t i = 0; i < schema->attr_count; i++)
    if (is(schema->attrs[i].name, name))
      return &schema->attrs[i];
  return NULL;
}

/* Up to the last that has a name. */
static size_t count_ports(const int32_t *slots, size_t count) {
  while (count && slots[count - 1] == NO_SLOT)
    count--;
  return count;
}

/* The core checks the attributes' values. */
static graft_status check_node(const model *owner, const onnx_node *checked) {
  (void)owner;
  const Onnx__Node *node = checked->proto;
  const graft_op_schema *schema = checked->own_op;
  const size_t inputs = count_ports(checked->inputs, node->n_inputs),
               outputs = count_ports(checked->outputs, node->n_outputs);
  if (inputs > schema->input_count || outputs > schema->output_count)
    return FAIL(GRAFT_UNSUPPORTED, "it has %zu inputs and %zu outputs, and the backend's op at most %u and %u", inputs,
                outputs, schema->input_count, schema->output_count);
  for (size_t i = 0; i < schema->input_count - schema->optional_inputs; i++)
    if (node_input(checked, i) == NO_SLOT)
      return FAIL(GRAFT_UNSUPPORTED, "it lacks input number %zu, which the backend's op needs", i + 1);
  for (size_t i = 0; i < node->n_attributes; i++) {
    const Onnx__Attribute *given = node->attributes[i];
    const bool has_other_type = given->n_texts || given->tensor || given->graph || given->declared || given->reference;
    if (!is_annotation(given) && (has_other_type || !find_attr(schema, text_of(given->name))))
      return FAIL(GRAFT_UNSUPPORTED, "its attribute \"%.200s\" is not supported", text_of(given->name));
  }
  return GRAFT_OK;
}

static graft_attr attr_of(const graft_op_schema *schema, const Onnx__Attribute *given) {
  const char *name = text_of(given->name);
  graft_attr_type type = find_attr(schema, name)->type;
  if (given->text)
    return (graft_attr)TEXT(name, given->text);
  if (given->n_reals || type == GRAFT_ATTR_FLOATS)
    return given->n_integers ? (graft_attr)INTS(name, given->integers, given->n_integers)
                             : (graft_attr)REALS(name, given->reals, given->n_reals);
  if (given->n_integers || type == GRAFT_ATTR_INTS)
    return (graft_attr)INTS(name, given->integers, given->n_integers);
  if (given->has_real || (type == GRAFT_ATTR_FLOAT && !given->has_integer))
    return (graft_attr){name, GRAFT_ATTR_FLOAT, 1, &given->real};
  return (graft_attr){name, GRAFT_ATTR_INT, 1, &given->integer};
}

graft_dtype custom_result_type(const onnx_node *node, size_t port) {
  const graft_op_schema *schema = node->own_op;
  return schema->types && port < schema->output_count ? schema->types[schema->input_count + port]
                                                      : GRAFT_DTYPE_UNDEFINED;
}

/* Of the ports that the schema leaves open: that of the first input that is given. */
static graft_dtype shared_type(const call *c) {
  for (size_t i = 0; i < c->input_count; i++)
    if (c->in[i])
      return c->in[i]->desc.dtype;
  return GRAFT_F32;
}

static void emit_own_op(call *c, bool may_be_declined) {
  const Onnx__Node *node = c->node->proto;
  const graft_op_schema *schema = c->node->own_op;
  const graft_dtype shared = shared_type(c);
  value *inputs[GRAFT_OP_MAX_PORTS + 1] = {0}, *results[GRAFT_OP_MAX_PORTS];
  graft_dtype dtypes[GRAFT_OP_MAX_PORTS];
  graft_attr *attrs = allocate(c->t, node->n_attributes + 1, sizeof *attrs);
  const uint32_t count = (uint32_t)sdk_max((int64_t)count_ports(c->node->outputs, node->n_outputs),
                                           schema->output_count - schema->optional_outputs);
  void *nothing;
  for (size_t i = 0, given = 0; i < node->n_attributes; i++)
    if (find_attr(schema, text_of(node->attributes[i]->name)))
      attrs[given++] = attr_of(schema, node->attributes[i]);
  for (size_t i = 0; i < count_ports(c->node->inputs, node->n_inputs); i++)
    inputs[i] = c->in[i] ? c->in[i]
                         : value_to_fill(c->t, schema->types && schema->types[i] ? schema->types[i] : shared, 1,
                                         &(int64_t){0}, &nothing);
  for (uint32_t i = 0; i < count; i++)
    dtypes[i] = custom_result_type(c->node, i) ? custom_result_type(c->node, i) : shared;
  const own_op_call own = {schema->kind, inputs, attrs, dtypes, count};
  if (may_be_declined && !engine_takes(c->t, &own))
    return;
  emit_several(c->t, &own, results);
  c->stays_in_graph = true;
  memcpy(c->out, results, (size_t)sdk_min(count, (int64_t)c->output_count) * sizeof(value *));
}

static void convert(call *c) {
  emit_own_op(c, false);
}

/* What follows from constants, or decides a shape, is worked out on the host. */
static void offer(call *c) {
  const model *owner = c->t->owner;
  bool reads_data = false;
  for (size_t i = 0; i < c->input_count; i++)
    reads_data |= c->in[i] && !c->in[i]->is_fixed && !c->in[i]->data && !c->in[i]->sizes;
  for (size_t i = 0; i < c->output_count; i++) {
    const onnx_slot *result = c->node->outputs[i] == NO_SLOT ? NULL : &owner->slots[c->node->outputs[i]];
    const graft_dtype own = custom_result_type(c->node, i) ? custom_result_type(c->node, i) : shared_type(c);
    if (result && (result->decides || element_dtype(result->type.element) != own))
      return;
  }
  if (reads_data)
    emit_own_op(c, true);
}

const converter custom_converter = {.type = "a backend's op",
                                    .convert = convert,
                                    .least_inputs = 1,
                                    .check = check_node},
                offered_converter = {.convert = offer};
