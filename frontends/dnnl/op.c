#include "frontends/dnnl/bridge.h"

#include <string.h>

static void *copy_of(const void *items, size_t count, size_t item_bytes) {
  void *copy = calloc(count + 1, item_bytes);
  return copy && count ? memcpy(copy, items, count * item_bytes) : copy;
}

static size_t item_bytes_of(graft_attr_type type) {
  if (type == GRAFT_ATTR_STRING)
    return 1;
  return type == GRAFT_ATTR_FLOATS ? sizeof(float) : sizeof(int64_t);
}

static graft_status set_attr(dnnl_op *op, given_attr attr) {
  size_t at = 0;
  while (at < op->attr_count && op->attrs[at].name != attr.name)
    at++;
  given_attr *attrs = realloc(op->attrs, (op->attr_count + 1) * sizeof *attrs);
  if (!attrs)
    return FAIL_MEMORY();
  op->attrs = attrs;
  attr.data = copy_of(attr.data, attr.count, item_bytes_of(attr.type));
  if (!attr.data)
    return FAIL_MEMORY();
  if (at < op->attr_count)
    free(attrs[at].data);
  op->attr_count += at == op->attr_count;
  attrs[at] = attr;
  return GRAFT_OK;
}

static graft_status add_port(desc_list *list, const dnnl_desc *desc) {
  dnnl_desc *items = realloc(list->items, (list->count + 1) * sizeof *items);
  if (!items)
    return FAIL_MEMORY();
  list->items = items;
  items[list->count++] = *desc;
  return GRAFT_OK;
}

dnnl_status dnnl_graph_op_create(dnnl_op **out_op, size_t id, int kind, const char *name) {
  REQUIRE(out_op && name && op_kind_name(kind));
  dnnl_op value = {.tag = IS_OP, .kind = kind, .id = id, .name = strdup(name)};
  graft_status status = value.name ? handle_create(out_op, &value, sizeof value) : FAIL_MEMORY();
  if (status != GRAFT_OK)
    free(value.name);
  return to_dnnl_status(status);
}

dnnl_status dnnl_graph_op_destroy(dnnl_op *op) {
  if (!op)
    return DNNL_SUCCESS;
  REQUIRE(IS(op, IS_OP));
  for (size_t i = 0; i < op->attr_count; i++)
    free(op->attrs[i].data);
  free(op->attrs);
  free(op->inputs.items);
  free(op->outputs.items);
  free(op->name);
  handle_free(op);
  return DNNL_SUCCESS;
}

static graft_status copy_contents(const dnnl_op *op, dnnl_op *copy) {
  copy->name = strdup(op->name);
  copy->inputs = (desc_list){copy_of(op->inputs.items, op->inputs.count, sizeof(dnnl_desc)), op->inputs.count};
  copy->outputs = (desc_list){copy_of(op->outputs.items, op->outputs.count, sizeof(dnnl_desc)), op->outputs.count};
  for (size_t i = 0; i < op->attr_count; i++)
    GRAFT_TRY(set_attr(copy, op->attrs[i]));
  return copy->name && copy->inputs.items && copy->outputs.items ? GRAFT_OK : FAIL_MEMORY();
}

graft_status op_clone(const dnnl_op *op, dnnl_op **out_op) {
  dnnl_op value = {.tag = IS_OP, .kind = op->kind, .id = op->id};
  GRAFT_TRY(handle_create(out_op, &value, sizeof value));
  graft_status status = copy_contents(op, *out_op);
  if (status != GRAFT_OK)
    dnnl_graph_op_destroy(*out_op);
  return status;
}

static graft_status convert_ports(const desc_list *list, bool has_shapes, graft_op *made,
                                  graft_status (*add)(graft_op *, const graft_desc *)) {
  for (size_t i = 0; i < list->count; i++) {
    graft_desc desc;
    GRAFT_TRY(desc_from_dnnl(&list->items[i], &desc));
    if (!has_shapes && desc.property != GRAFT_HOST_SCALAR)
      desc.rank = GRAFT_UNKNOWN;
    GRAFT_TRY(add(made, &desc));
  }
  return GRAFT_OK;
}

static graft_status convert_contents(const dnnl_op *op, bool has_shapes, graft_op *made) {
  for (const given_attr *attr = op->attrs; attr && attr < op->attrs + op->attr_count; attr++)
    if (attr->type == GRAFT_ATTR_STRING)
      GRAFT_TRY(graft_op_set_string(made, attr_name(attr->name), attr->data));
    else if (attr->type == GRAFT_ATTR_FLOATS)
      GRAFT_TRY(graft_op_set_floats(made, attr_name(attr->name), attr->data, attr->count));
    else
      GRAFT_TRY(graft_op_set_ints(made, attr_name(attr->name), attr->data, attr->count));
  GRAFT_TRY(convert_ports(&op->inputs, has_shapes, made, graft_op_add_input));
  return convert_ports(&op->outputs, has_shapes, made, graft_op_add_output);
}

graft_status op_convert(const dnnl_op *op, bool has_shapes, graft_op **out_op) {
  GRAFT_TRY(graft_op_create(op->id, op_kind_name(op->kind), op->name, out_op));
  graft_status status = convert_contents(op, has_shapes, *out_op);
  if (status != GRAFT_OK)
    graft_op_destroy(*out_op);
  return status;
}

dnnl_status op_check(const dnnl_op *op) {
  graft_op *made;
  graft_status status = op_convert(op, false, &made);
  if (status == GRAFT_OK) {
    status = graft_op_check(made);
    graft_op_destroy(made);
  }
  return status == GRAFT_OK || status == GRAFT_OUT_OF_MEMORY ? to_dnnl_status(status) : DNNL_INVALID_GRAPH_OP;
}

bool op_is_end(const dnnl_op *op) {
  return strcmp(op_kind_name(op->kind), "End") == 0;
}

dnnl_status dnnl_graph_op_add_input(dnnl_op *op, const dnnl_desc *desc) {
  REQUIRE(IS(op, IS_OP) && desc);
  return to_dnnl_status(add_port(&op->inputs, desc));
}

dnnl_status dnnl_graph_op_add_output(dnnl_op *op, const dnnl_desc *desc) {
  REQUIRE(IS(op, IS_OP) && desc);
  return to_dnnl_status(add_port(&op->outputs, desc));
}

/* For a scalar, callers give a count of 0 or 1. */
static size_t count_of(int attr, size_t count) {
  bool is_list = attr == DNNL_ATTR_SCALES || (attr >= DNNL_ATTR_FIRST_LIST && attr < DNNL_ATTR_FIRST_BOOL);
  return count || is_list ? count : 1;
}

dnnl_status dnnl_graph_op_set_attr_f32(dnnl_op *op, int attr, const float *values, size_t count) {
  REQUIRE(IS(op, IS_OP) && attr_name(attr) && values && count <= INT32_MAX);
  return to_dnnl_status(set_attr(op, (given_attr){attr, GRAFT_ATTR_FLOATS, count_of(attr, count), (void *)values}));
}

dnnl_status dnnl_graph_op_set_attr_s64(dnnl_op *op, int attr, const int64_t *values, size_t count) {
  REQUIRE(IS(op, IS_OP) && attr_name(attr) && (values || !count_of(attr, count)) && count <= INT32_MAX);
  return to_dnnl_status(set_attr(op, (given_attr){attr, GRAFT_ATTR_INTS, count_of(attr, count), (void *)values}));
}

dnnl_status dnnl_graph_op_set_attr_bool(dnnl_op *op, int attr, const uint8_t *values, size_t count) {
  REQUIRE(IS(op, IS_OP) && attr_name(attr) && values && count <= 1);
  int64_t value = *values != 0;
  return to_dnnl_status(set_attr(op, (given_attr){attr, GRAFT_ATTR_INTS, 1, &value}));
}

dnnl_status dnnl_graph_op_set_attr_str(dnnl_op *op, int attr, const char *value, size_t length) {
  (void)length; /* oneDNN reads up to the terminator, and its callers pass any number here */
  REQUIRE(IS(op, IS_OP) && attr_name(attr) && value);
  return to_dnnl_status(set_attr(op, (given_attr){attr, GRAFT_ATTR_STRING, strlen(value), (void *)value}));
}

dnnl_status dnnl_graph_op_get_id(const dnnl_op *op, size_t *out_id) {
  REQUIRE(IS(op, IS_OP) && out_id);
  *out_id = op->id;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_op_get_kind(const dnnl_op *op, int *out_kind) {
  REQUIRE(IS(op, IS_OP) && out_kind);
  *out_kind = op->kind;
  return DNNL_SUCCESS;
}
