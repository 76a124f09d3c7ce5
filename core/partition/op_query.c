/* Asks backends about an op kind, by offering them an op of it. */
#include "core/partition/partition.h"

static graft_status set_required_attrs(graft_op *op) {
  const int64_t ones[] = {1, 1};
  for (uint32_t i = 0; i < op->body->attr_count; i++) {
    const attr_schema *attr = op->body->schema->attrs[i];
    if (attr->is_required && attr->type == GRAFT_ATTR_STRING)
      GRAFT_TRY(graft_op_set_string(op, attr->name, attr->choices[0]));
    else if (attr->is_required)
      GRAFT_TRY(graft_op_set_ints(op, attr->name, ones, attr->type == GRAFT_ATTR_INTS ? 2 : 1));
  }
  return GRAFT_OK;
}

static graft_status add_ports(graft_op *op, bool are_outputs, graft_dtype dtype) {
  const char *letters = are_outputs ? op->body->schema->outputs : op->body->schema->inputs;
  for (size_t i = 0; i < strcspn(letters, "|+"); i++) {
    graft_desc desc = graft_desc_dense(2 * i + are_outputs, schema_port_type(letters[i], dtype), GRAFT_UNKNOWN, NULL);
    if (!op->body->schema->infer)
      desc.dtype = custom_op_port_type(op->body->schema, are_outputs, i, dtype);
    GRAFT_TRY(are_outputs ? graft_op_add_output(op, &desc) : graft_op_add_input(op, &desc));
  }
  return GRAFT_OK;
}

static graft_status offer(graft_op *op, graft_engine *engine, graft_dtype dtype) {
  graft_partition *partition;
  GRAFT_TRY(set_required_attrs(op));
  GRAFT_TRY(add_ports(op, false, dtype));
  GRAFT_TRY(add_ports(op, true, dtype));
  if (!op->outputs.count || (op->inputs.descs->dtype != dtype && op->outputs.descs->dtype != dtype))
    return FAIL(GRAFT_INVALID_TYPE, "%s computes nothing on %s", op->body->schema->kind, graft_dtype_name(dtype));
  GRAFT_TRY(graft_partition_create(op, engine, &partition));
  graft_status status = partition_require_support(&partition, 1);
  graft_partition_destroy(partition);
  return status;
}

graft_status graft_engine_query_op(graft_engine *engine, const char *kind, graft_dtype dtype) {
  REQUIRE_HANDLE(engine, TAG_ENGINE);
  if (!graft_dtype_bits(dtype))
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %d is no data type", __func__, (int)dtype);
  graft_op *op;
  GRAFT_TRY(graft_op_create(0, kind, NULL, &op));
  graft_status status = offer(op, engine, dtype);
  graft_op_destroy(op);
  return status;
}
