/* The ops that backends register, which a model names by their domain and type. */
#include "frontends/onnx/ops/ops.h"

#include <stdio.h>

static const graft_op_schema *schema_of(const Onnx__Node *node) {
  char kind[512];
  snprintf(kind, sizeof kind, "%s.%s", text_of(node->domain), text_of(node->type));
  return source_find_custom_op(kind);
}

static const graft_attr_schema *find_attr(const graft_op_schema *schema, const char *name) {
  for (uint32_t i = 0; i < schema->attr_count; i++)
    if (is(schema->attrs[i].name, name))
      return &schema->attrs[i];
  return NULL;
}

/* The core checks their values. */
static graft_status check_node(const model *owner, const onnx_node *checked) {
  (void)owner;
  const Onnx__Node *node = checked->proto;
  if (schema_of(node)->output_count != 1 || node->n_outputs > 1)
    return FAIL(GRAFT_UNSUPPORTED, "a model can use a backend's op only if that has one output");
  for (size_t i = 0; i < node->n_attributes; i++) {
    const char *name = text_of(node->attributes[i]->name);
    if (!is_annotation(node->attributes[i]) && !find_attr(schema_of(node), name))
      return FAIL(GRAFT_UNSUPPORTED, "its attribute \"%.200s\" is not supported", name);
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

graft_dtype custom_result_type(const Onnx__Node *node) {
  const graft_op_schema *schema = schema_of(node);
  return schema->types ? schema->types[schema->input_count] : GRAFT_DTYPE_UNDEFINED;
}

static void convert(call *c) {
  const Onnx__Node *node = c->node->proto;
  const graft_op_schema *schema = schema_of(node);
  graft_attr *attrs = allocate(c->t, node->n_attributes + 1, sizeof *attrs);
  for (size_t i = 0, count = 0; i < node->n_attributes; i++)
    if (find_attr(schema, text_of(node->attributes[i]->name)))
      attrs[count++] = attr_of(schema, node->attributes[i]);
  const graft_dtype declared = custom_result_type(node);
  c->stays_in_graph = true;
  c->out[0] = emit(c->t, schema->kind, declared ? declared : c->in[0]->desc.dtype, c->in, attrs);
}

const converter *custom_converter(const Onnx__Node *node) {
  static const converter any = {.type = CUSTOM_OP, .convert = convert, .least_inputs = 1, .check = check_node};
  return schema_of(node) ? &any : NULL;
}
