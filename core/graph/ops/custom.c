/* The ops that backends register. */
#include "core/graph/ops/schema.h"
#include "core/registry/registry.h"

#include <stdlib.h>

typedef struct custom_op {
  registered_op link;
  op_schema schema;
  graft_op_schema declared;
  attr_schema attrs[SCHEMA_MAX_ATTRS];
} custom_op;

static const char *any_ports(uint32_t count) {
  static const char letters[GRAFT_OP_MAX_PORTS + 1] = "********************************";
  return letters + GRAFT_OP_MAX_PORTS - count;
}

static graft_status check(const graft_op_schema *op) {
  if (!op->kind || !strchr(op->kind, '.') || strchr(op->kind, '|') || !op->infer)
    return FAIL(GRAFT_INVALID_ARGUMENT, "an op needs a kind of the form DOMAIN.NAME, and a shape function");
  if (op->input_count - 1 >= GRAFT_OP_MAX_PORTS || op->output_count - 1 >= GRAFT_OP_MAX_PORTS ||
      op->attr_count > (op->attrs ? GRAFT_OP_MAX_ATTRS : 0))
    return FAIL(GRAFT_INVALID_ARGUMENT, "op %s: it needs 1 to %d inputs and outputs, and at most %d attributes",
                op->kind, GRAFT_OP_MAX_PORTS, GRAFT_OP_MAX_ATTRS);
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
  self->schema =
      (op_schema){declared.kind, any_ports(declared.input_count), any_ports(declared.output_count), NULL, {0}, 0};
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

/* Among the backends that have started: the op of this kind or, without one, of this number. */
static const op_schema *find_started(const char *kind, size_t index) {
  for (size_t number = 1; number <= registry_count(); number++) {
    const backend *owner = registry_numbered(number);
    for (const registered_op *op = owner ? owner->offers.ops : NULL; op; op = op->next) {
      const op_schema *schema = &((const custom_op *)op)->schema;
      if (kind ? strcmp(schema->kind, kind) == 0 : index-- == 0)
        return schema;
    }
  }
  return NULL;
}

/* The host's backends are started first, so that their ops start no GPU driver. */
const op_schema *custom_op_find(const char *kind) {
  backend *const *list;
  size_t count;
  const op_schema *found = find_started(kind, 0);
  registry_selected(&list, &count);
  for (size_t i = 0; i < 2 * count && !found; i++) {
    backend *next = list[i < count ? i : i - count];
    if ((i >= count || (next->vtable.engine_kinds & GRAFT_ENGINE_CPU)) && registry_prepare(next) == GRAFT_OK)
      found = find_started(kind, 0);
  }
  return found;
}

const char *custom_op_kind_name(size_t index) {
  const op_schema *found = find_started(NULL, index);
  return found ? found->kind : NULL;
}

const graft_op_schema *custom_op_declaration(const op_schema *schema) {
  return &((const custom_op *)((const char *)schema - offsetof(custom_op, schema)))->declared;
}

graft_dtype custom_op_port_type(const op_schema *schema, size_t port, graft_dtype first) {
  const graft_dtype *types = custom_op_declaration(schema)->types;
  return types && types[port] ? types[port] : first;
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
