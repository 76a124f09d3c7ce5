/* An op under construction, and the part of it that graphs share. */
#ifndef GRAFT_CORE_GRAPH_OP_H
#define GRAFT_CORE_GRAPH_OP_H

#include "core/graph/ops/schema.h"
#include "core/support/object.h"

/* Everything but the ports. Graphs share it, so an op that changes after it was added takes a copy first. */
typedef struct op_body {
  object base;
  uint64_t id;
  const op_schema *schema;
  char *name;
  uint32_t attr_count;
  void **values;      /* the memory of the attributes that were set */
  graft_attr attrs[]; /* followed by the values' pointers and the name */
} op_body;

typedef struct op_ports {
  graft_desc *descs;
  size_t count, capacity;
} op_ports;

struct graft_op {
  object base;
  op_body *body;
  op_ports inputs, outputs;
};

void op_body_release(op_body *body);
/* The oldest minor version of the backends' ABI that has its kind, and its attributes as they are set. */
uint32_t op_body_since(const op_body *body);
/* Names the op before the current message. */
graft_status op_blame(const op_body *body, graft_status status);

#endif
