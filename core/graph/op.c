#include "core/graph/op.h"

#include "base/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

graft_status op_blame(const op_body *body, graft_status status) {
  return status == GRAFT_OK ? status : error_in_op(status, body->id, body->schema->kind, body->name);
}

static graft_attr default_attr(const attr_schema *schema) {
  graft_attr attr = {schema->name, schema->type, 1, &schema->int_default};
  if (schema->type == GRAFT_ATTR_FLOAT)
    attr.data = &schema->float_default;
  else if (schema->type == GRAFT_ATTR_STRING)
    attr.data = schema->choices[0];
  else if (schema->type == GRAFT_ATTR_INTS || schema->type == GRAFT_ATTR_FLOATS)
    attr.count = 0;
  return attr;
}

static graft_status body_create(uint64_t id, const op_schema *schema, const char *name, op_body **out_body) {
  size_t name_bytes = strlen(name) + 1;
  uint32_t count = 0;
  while (count < SCHEMA_MAX_ATTRS && schema->attrs[count])
    count++;
  op_body *body = object_create(sizeof *body + count * (sizeof(graft_attr) + sizeof(void *)) + name_bytes, TAG_OP_BODY);
  if (!body)
    return FAIL_MEMORY();
  body->values = (void **)(body->attrs + count);
  body->name = memcpy(body->values + count, name, name_bytes);
  body->id = id;
  body->schema = schema;
  for (; body->attr_count < count; body->attr_count++)
    body->attrs[body->attr_count] = default_attr(schema->attrs[body->attr_count]);
  *out_body = body;
  return GRAFT_OK;
}

void op_body_release(op_body *body) {
  if (!object_release(body, TAG_OP_BODY))
    return;
  for (uint32_t i = 0; i < body->attr_count; i++)
    free(body->values[i]);
  free(body);
}

static bool holds_floats(graft_attr_type type) {
  return type == GRAFT_ATTR_FLOAT || type == GRAFT_ATTR_FLOATS;
}

static bool has_default(const op_body *body, uint32_t index) {
  const graft_attr *attr = &body->attrs[index], usual = default_attr(body->schema->attrs[index]);
  if (attr->type == GRAFT_ATTR_STRING)
    return strcmp(attr->data, usual.data) == 0;
  size_t item_bytes = holds_floats(attr->type) ? sizeof(float) : sizeof(int64_t);
  return attr->count == usual.count && memcmp(attr->data, usual.data, usual.count * item_bytes) == 0;
}

uint32_t op_body_since(const op_body *body) {
  uint32_t since = body->schema->since;
  for (uint32_t i = 0; i < body->attr_count; i++)
    if (body->schema->attrs[i]->since > since && !has_default(body, i))
      since = body->schema->attrs[i]->since;
  return since;
}

/* Gives an attribute room for `count` values, copied from `data` unless that is NULL. */
static graft_status store(op_body *body, uint32_t index, const void *data, size_t count) {
  graft_attr *attr = &body->attrs[index];
  size_t item_bytes = holds_floats(attr->type) ? sizeof(float) : sizeof(int64_t);
  if (attr->type == GRAFT_ATTR_STRING)
    item_bytes = data ? strlen(data) + 1 : 1;
  void *values = array_create(count, item_bytes);
  if (!values)
    return FAIL_MEMORY();
  if (data)
    memcpy(values, data, count * item_bytes);
  free(body->values[index]);
  attr->data = body->values[index] = values;
  attr->count = count;
  return GRAFT_OK;
}

static graft_status own_body(graft_op *op) {
  op_body *body = op->body, *copy;
  if (atomic_load(&body->base.references) == 1)
    return GRAFT_OK;
  GRAFT_TRY(body_create(body->id, body->schema, body->name, &copy));
  for (uint32_t i = 0; i < body->attr_count; i++)
    if (body->values[i] && store(copy, i, body->values[i], body->attrs[i].count) != GRAFT_OK) {
      op_body_release(copy);
      return GRAFT_OUT_OF_MEMORY;
    }
  op->body = copy;
  op_body_release(body);
  return GRAFT_OK;
}

graft_status graft_op_create(uint64_t id, const char *kind, const char *name, graft_op **out_op) {
  REQUIRE(kind);
  REQUIRE(out_op);
  const op_schema *schema = schema_find(kind);
  if (!schema)
    return FAIL(GRAFT_INVALID_OP, "op %" PRIu64 " has the unknown kind \"%.200s\"", id, kind);
  graft_op *op = object_create(sizeof *op, TAG_OP);
  if (!op || body_create(id, schema, name ? name : "", &op->body) != GRAFT_OK) {
    free(op);
    return FAIL_MEMORY();
  }
  *out_op = op;
  return GRAFT_OK;
}

void graft_op_destroy(graft_op *op) {
  if (!object_release(op, TAG_OP))
    return;
  op_body_release(op->body);
  free(op->inputs.descs);
  free(op->outputs.descs);
  free(op);
}

static graft_status add_port(op_ports *ports, const graft_desc *desc) {
  GRAFT_TRY(desc_check(desc));
  if (!array_reserve(&ports->descs, &ports->capacity, ports->count + 1, sizeof *desc))
    return FAIL_MEMORY();
  ports->descs[ports->count++] = *desc;
  return GRAFT_OK;
}

graft_status graft_op_add_input(graft_op *op, const graft_desc *desc) {
  REQUIRE_HANDLE(op, TAG_OP);
  REQUIRE(desc);
  return op_blame(op->body, add_port(&op->inputs, desc));
}

graft_status graft_op_add_output(graft_op *op, const graft_desc *desc) {
  REQUIRE_HANDLE(op, TAG_OP);
  REQUIRE(desc);
  return op_blame(op->body, add_port(&op->outputs, desc));
}

/* `given` is the list type of what the caller passes, or a string. */
static graft_status find_attr(const op_body *body, const char *name, graft_attr_type given, size_t count,
                              uint32_t *out_index) {
  static const char *const type_names[] = {"a boolean", "an integer",       "a list of integers",
                                           "a float",   "a list of floats", "a string"};
  uint32_t index = 0;
  while (index < body->attr_count && strcmp(body->attrs[index].name, name) != 0)
    index++;
  if (index == body->attr_count)
    return FAIL(GRAFT_INVALID_OP, "unknown attribute \"%.200s\"", name);
  graft_attr_type type = body->attrs[index].type;
  bool is_list = type == GRAFT_ATTR_INTS || type == GRAFT_ATTR_FLOATS;
  if ((given == GRAFT_ATTR_STRING) != (type == GRAFT_ATTR_STRING) || (holds_floats(given) && !holds_floats(type)) ||
      (!is_list && count != 1))
    return FAIL(GRAFT_INVALID_OP, "attribute %s must be %s", name, type_names[type]);
  if (count > INT32_MAX)
    return FAIL(GRAFT_INVALID_OP, "attribute %s cannot have %zu values", name, count);
  *out_index = index;
  return GRAFT_OK;
}

static graft_status set_ints(op_body *body, const char *name, const int64_t *values, size_t count) {
  uint32_t index;
  GRAFT_TRY(find_attr(body, name, GRAFT_ATTR_INTS, count, &index));
  const attr_schema *schema = body->schema->attrs[index];
  int64_t highest = schema->type == GRAFT_ATTR_BOOL ? 1 : schema->highest;
  for (size_t i = 0; i < count && highest; i++)
    if (values[i] < schema->lowest || values[i] > highest)
      return FAIL(GRAFT_INVALID_OP, "attribute %s has the value %" PRId64 ", and must be at %s %" PRId64, name,
                  values[i], values[i] > highest ? "most" : "least", values[i] > highest ? highest : schema->lowest);
  if (!holds_floats(schema->type))
    return store(body, index, values, count);
  GRAFT_TRY(store(body, index, NULL, count));
  for (size_t i = 0; i < count; i++)
    ((float *)body->values[index])[i] = (float)values[i];
  return GRAFT_OK;
}

static graft_status set_floats(op_body *body, const char *name, const float *values, size_t count) {
  uint32_t index;
  GRAFT_TRY(find_attr(body, name, GRAFT_ATTR_FLOATS, count, &index));
  for (size_t i = 0; i < count; i++)
    if (isnan(values[i]))
      return FAIL(GRAFT_INVALID_OP, "attribute %s is not a number", name);
  return store(body, index, values, count);
}

static graft_status set_string(op_body *body, const char *name, const char *value) {
  uint32_t index;
  char choices[128] = "";
  size_t at = 0;
  GRAFT_TRY(find_attr(body, name, GRAFT_ATTR_STRING, 1, &index));
  for (const char *const *choice = body->schema->attrs[index]->choices; *choice; choice++)
    if (strcmp(*choice, value) == 0)
      return store(body, index, value, 1);
  for (const char *const *choice = body->schema->attrs[index]->choices; *choice && at < sizeof choices; choice++)
    at += (size_t)snprintf(choices + at, sizeof choices - at, "%s%s", at ? ", " : "", *choice);
  return FAIL(GRAFT_INVALID_OP, "attribute %s is \"%.200s\", and must be one of %s", name, value, choices);
}

graft_status graft_op_set_ints(graft_op *op, const char *attr, const int64_t *values, size_t count) {
  REQUIRE_HANDLE(op, TAG_OP);
  REQUIRE(attr);
  if (count)
    REQUIRE(values);
  GRAFT_TRY(own_body(op));
  return op_blame(op->body, set_ints(op->body, attr, values, count));
}

graft_status graft_op_set_floats(graft_op *op, const char *attr, const float *values, size_t count) {
  REQUIRE_HANDLE(op, TAG_OP);
  REQUIRE(attr);
  if (count)
    REQUIRE(values);
  GRAFT_TRY(own_body(op));
  return op_blame(op->body, set_floats(op->body, attr, values, count));
}

graft_status graft_op_set_string(graft_op *op, const char *attr, const char *value) {
  REQUIRE_HANDLE(op, TAG_OP);
  REQUIRE(attr);
  REQUIRE(value);
  GRAFT_TRY(own_body(op));
  return op_blame(op->body, set_string(op->body, attr, value));
}

graft_status graft_op_check(const graft_op *op) {
  REQUIRE_HANDLE(op, TAG_OP);
  const op_body *body = op->body;
  for (uint32_t i = 0; i < body->attr_count; i++)
    if (body->schema->attrs[i]->is_required && !body->values[i])
      return op_blame(body, FAIL(GRAFT_INVALID_OP, "needs the attribute %s", body->attrs[i].name));
  return op_blame(
      body, schema_check_ports(body->schema, op->inputs.descs, op->inputs.count, op->outputs.descs, op->outputs.count));
}
