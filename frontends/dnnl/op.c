#include "frontends/dnnl/bridge.h"

#include <stdio.h>

dnnl_status dnnl_graph_op_create(dnnl_op **out_op, size_t id, int kind, const char *name) {
  REQUIRE(out_op && op_kind_name(kind));
  dnnl_op value = {.tag = IS_OP};
  TRY(graft_op_create(id, op_kind_name(kind), name, &value.op));
  dnnl_status status = handle_create(out_op, &value, sizeof value);
  if (status != DNNL_SUCCESS)
    graft_op_destroy(value.op);
  return status;
}

dnnl_status dnnl_graph_op_destroy(dnnl_op *op) {
  if (!op)
    return DNNL_SUCCESS;
  REQUIRE(IS(op, IS_OP));
  graft_op_destroy(op->op);
  handle_free(op);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_op_add_input(dnnl_op *op, const dnnl_desc *desc) {
  graft_desc converted;
  REQUIRE(IS(op, IS_OP));
  TRY(desc_from_dnnl(desc, &converted));
  return to_dnnl_status(graft_op_add_input(op->op, &converted));
}

dnnl_status dnnl_graph_op_add_output(dnnl_op *op, const dnnl_desc *desc) {
  graft_desc converted;
  REQUIRE(IS(op, IS_OP));
  TRY(desc_from_dnnl(desc, &converted));
  return to_dnnl_status(graft_op_add_output(op->op, &converted));
}

dnnl_status dnnl_graph_op_set_attr_f32(dnnl_op *op, int attr, const float *values, size_t count) {
  REQUIRE(IS(op, IS_OP) && attr_name(attr));
  return to_dnnl_status(graft_op_set_floats(op->op, attr_name(attr), values, count));
}

dnnl_status dnnl_graph_op_set_attr_s64(dnnl_op *op, int attr, const int64_t *values, size_t count) {
  REQUIRE(IS(op, IS_OP) && attr_name(attr));
  return to_dnnl_status(graft_op_set_ints(op->op, attr_name(attr), values, count));
}

dnnl_status dnnl_graph_op_set_attr_bool(dnnl_op *op, int attr, const uint8_t *values, size_t count) {
  REQUIRE(IS(op, IS_OP) && attr_name(attr) && values && count <= 1);
  int64_t value = *values != 0;
  return to_dnnl_status(graft_op_set_ints(op->op, attr_name(attr), &value, 1));
}

dnnl_status dnnl_graph_op_set_attr_str(dnnl_op *op, int attr, const char *value, size_t length) {
  char text[100];
  REQUIRE(IS(op, IS_OP) && attr_name(attr) && value && length < sizeof text);
  snprintf(text, sizeof text, "%.*s", (int)length, value);
  return to_dnnl_status(graft_op_set_string(op->op, attr_name(attr), text));
}
