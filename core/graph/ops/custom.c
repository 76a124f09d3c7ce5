/* The ops that backends register. */
#include "core/graph/ops/schema.h"
#include "core/registry/registry.h"

#include <stdlib.h>

typedef struct custom_op {
  registered_op link;
  op_schema schema;
  graft_op_schema declared;
  attr_schema attrs[SCHEMA_MAX_ATTRS];
  char inputs[GRAFT_OP_MAX_PORTS + 2], outputs[GRAFT_OP_MAX_PORTS + 2];
} custom_op;

static const char *spell_ports(char *letters, uint32_t count, uint32_t optional) {
  memset(letters, '*', count + (optional != 0));
  if (optional)
    letters[count - optional] = '|';
  return letters;
}

static graft_status check(const graft_op_schema *op) {
  if (!op->kind || !strchr(op->kind, '.') || strchr(op->kind, '|') || !op->infer)
    return FAIL(GRAFT_INVALID_ARGUMENT, "an op needs a kind of the form DOMAIN.NAME, and a shape function");
  if (op->input_count - 1 >= GRAFT_OP_MAX_PORTS || op->output_count - 1 >= GRAFT_OP_MAX_PORTS ||
      op->attr_count > (op->attrs ? GRAFT_OP_MAX_ATTRS : 0))
    return FAIL(GRAFT_INVALID_ARGUMENT, "op %s: it needs 1 to %d inputs and outputs, and at most %d attributes",
                op->kind, GRAFT_OP_MAX_PORTS, GRAFT_OP_MAX_ATTRS);
  if (op->optional_inputs >= op->input_count || op->optional_outputs >= op->output_count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "op %s: its first input and its first output cannot be optional", op->kind);
  for (uint32_t i = 0; op->types && i < op->input_count + op->output_count; i++)
    if (op->types[i] && !graft_dtype_bits(op->types[i]))
      return FAIL(GRAFT_INVALID_ARGUMENT, "op %s: port %u has no valid type", op->kind, i);
  for (uint32_t i = 0; i < op->attr_count; i++) {
    const graft_attr_schema *attr = &op->attrs[i];
    if (!attr->name || (unsigned)attr->type > GRAFT_ATTR_STRING ||
        (attr->type == GRAFT_ATTR_STRING && (!attr->choices || !attr->choices[0])))
      return FAIL(GRAFT_INVALID_ARGUMENT, "op %s: attribute %u needs a name, a type and, as a string, its choices",
                  op->kind, i);
  }
  return GRAFT_OK;
}

graft_status custom_op_register(graft_registrar *registrar, const graft_op_schema *schema) {
  REQUIRE(registrar);
  REQUIRE(schema);
  graft_op_schema declared;
  sized_import(&declared, sizeof declared, schema);
  GRAFT_TRY(check(&declared));
  custom_op *self = calloc(1, sizeof *self);
  if (!self)
    return FAIL_MEMORY();
  self->declared = declared;
  self->schema = (op_schema){.kind = declared.kind,
                             .inputs = spell_ports(self->inputs, declared.input_count, declared.optional_inputs),
                             .outputs = spell_ports(self->outputs, declared.output_count, declared.optional_outputs)};
  for (uint32_t i = 0; i < declared.attr_count; i++) {
    const graft_attr_schema *attr = &declared.attrs[i];
    self->attrs[i] = (attr_schema){
        attr->name, attr->type, attr->is_required, attr->int_default, attr->float_default, attr->choices, 0, 0, 0};
    self->schema.attrs[i] = &self->attrs[i];
  }
  self->link.next = registrar->ops;
  registrar->ops = &self->link;
  return GRAFT_OK;
}

const op_schema *custom_op_of(const backend *owner, const char *kind) {
  for (const registered_op *op = owner ? owner->offers.ops : NULL; op; op = op->next)
    if (strcmp(((const custom_op *)op)->schema.kind, kind) == 0)
      return &((const custom_op *)op)->schema;
  return NULL;
}

static const op_schema *find_started(const char *kind) {
  const op_schema *found = NULL;
  for (size_t number = 1; number <= registry_count() && !found; number++)
    found = custom_op_of(registry_numbered(number), kind);
  return found;
}

/* The host's backends are started first, so that their ops start no GPU driver. */
const op_schema *custom_op_find(const char *kind) {
  backend *const *list;
  size_t count;
  const op_schema *found = find_started(kind);
  registry_selected(&list, &count);
  for (size_t i = 0; i < 2 * count && !found; i++) {
    backend *next = list[i < count ? i : i - count];
    if ((i >= count || (next->vtable.engine_kinds & GRAFT_ENGINE_CPU)) && registry_prepare(next) == GRAFT_OK)
      found = find_started(kind);
  }
  return found;
}

const char *custom_op_kind_name(size_t index) {
  for (size_t number = 1; number <= registry_count(); number++) {
    const backend *owner = registry_numbered(number);
    for (const registered_op *op = owner ? owner->offers.ops : NULL; op; op = op->next)
      if (index-- == 0)
        return ((const custom_op *)op)->schema.kind;
  }
  return NULL;
}

const graft_op_schema *graft_op_kind_schema(const char *kind) {
  const op_schema *found = kind && strchr(kind, '.') ? custom_op_find(kind) : NULL;
  return found ? custom_op_declaration(found) : NULL;
}

const graft_op_schema *custom_op_declaration(const op_schema *schema) {
  return &((const custom_op *)((const char *)schema - offsetof(custom_op, schema)))->declared;
}

graft_dtype custom_op_port_type(const op_schema *schema, bool is_output, size_t port, graft_dtype first) {
  const graft_op_schema *declared = custom_op_declaration(schema);
  port += is_output ? declared->input_count : 0;
  return declared->types && declared->types[port] ? declared->types[port] : first;
}

graft_status custom_op_infer(const op_schema *schema, const graft_node *node, const graft_desc *in, graft_desc *out) {
  error_clear();
  graft_status status = custom_op_declaration(schema)->infer(node, in, out);
  if (status != GRAFT_OK)
    return FAIL(status, "%s", error_reason());
  for (uint32_t i = 0; i < node->output_count; i++)
    if (out[i].rank > GRAFT_MAX_RANK || !desc_shape_known(&out[i]))
      return FAIL(GRAFT_BACKEND_ERROR, "its shape function gave output %u no valid shape", i);
  return GRAFT_OK;
}
