/* What the core knows of each op kind. Adding an op means an entry in table.c, and kernels. */
#ifndef GRAFT_CORE_GRAPH_OPS_SCHEMA_H
#define GRAFT_CORE_GRAPH_OPS_SCHEMA_H

#include "core/support/desc.h"

typedef struct attr_schema {
  const char *name;
  graft_attr_type type;
  bool is_required;
  int64_t int_default;
  float float_default;
  const char *const *choices; /* of a string, ended by NULL; the first is the default */
  int64_t lowest, highest;    /* of each integer, unless both are 0 */
  uint32_t since;             /* as an op's; older backends get the op while this has its default */
} attr_schema;

typedef struct shape_args {
  const graft_node *node;
  const graft_desc *in; /* all known */
  graft_desc *out;      /* as declared; a shape function overwrites the shapes that it can work out */
} shape_args;
typedef graft_status shape_fn(const shape_args *args);

enum { SCHEMA_MAX_ATTRS = GRAFT_OP_MAX_ATTRS, SCHEMA_MAX_PORTS = 64 };

/* A port list has a letter for each port (see port_classes in schema.c). Those after "|" are optional, and a last
 * "+" repeats the letter before it. */
typedef struct op_schema {
  const char *kind;
  const char *inputs, *outputs;
  shape_fn *infer;
  const attr_schema *attrs[SCHEMA_MAX_ATTRS];
  uint32_t since; /* the minor version of the backends' ABI that brought it */
} op_schema;

const op_schema *schema_find(const char *kind);
/* The type that a port would have in an op on data of `dtype`: that one if the port allows it. */
graft_dtype schema_port_type(char letter, graft_dtype dtype);
/* Checks the number and the types of an op's ports. */
graft_status schema_check_ports(const op_schema *schema, const graft_desc *inputs, size_t input_count,
                                const graft_desc *outputs, size_t output_count);

/* custom.c: the ops of backends, whose schemas have no shape function. */
graft_status custom_op_register(graft_registrar *registrar, const graft_op_schema *schema);
const op_schema *custom_op_find(const char *kind);
struct backend;
const op_schema *custom_op_of(const struct backend *owner, const char *kind);
const graft_op_schema *custom_op_declaration(const op_schema *schema);
const char *custom_op_kind_name(size_t index);
/* The type of a port, if the first input has `first`. */
graft_dtype custom_op_port_type(const op_schema *schema, bool is_output, size_t port, graft_dtype first);
graft_status custom_op_infer(const op_schema *schema, const graft_node *node, const graft_desc *in, graft_desc *out);

#endif
