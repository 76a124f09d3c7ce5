/* Reads oneDNN's JSON graph format, of any version from 0.6 on. docs/formats.md lists what it accepts. */
#include "core/graph/graph.h"
#include "core/graph/json/parser.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MALFORMED(...) (graft_fail(GRAFT_INVALID_FILE, __VA_ARGS__), GRAFT_INVALID_FILE)

static bool is_integer(const item *value) {
  return item_is(value, ITEM_NUMBER) && value->is_whole;
}

/* Finds a string member among `names`, which ends with NULL. A member that is absent is the first of them. */
static graft_status read_choice(const item *object, const char *key, const char *const *names, int *out_index) {
  const item *member = item_member(object, key);
  const char *value = member ? item_string(member) : names[0];
  if (!value)
    return MALFORMED("\"%s\" must be a string", key);
  for (*out_index = 0; names[*out_index]; ++*out_index)
    if (strcmp(names[*out_index], value) == 0)
      return GRAFT_OK;
  return MALFORMED("\"%s\" has the unknown value \"%.99s\"", key, value);
}

/* An id from 2^63 on is a string of digits. */
static bool parse_id(const item *id, uint64_t *out_id) {
  const char *digits = item_string(id);
  char *end;
  if (!digits) {
    *out_id = is_integer(id) ? (uint64_t)id->integer : 0;
    return is_integer(id) && id->integer >= 0;
  }
  errno = 0;
  *out_id = strtoull(digits, &end, 10);
  return *digits >= '0' && *digits <= '9' && !*end && !errno;
}

static graft_status read_id(const item *object, uint64_t *out_id) {
  return parse_id(item_member(object, "id"), out_id) ? GRAFT_OK
                                                     : MALFORMED("\"id\" must be a whole number, not below 0");
}

/* A list that is absent or null counts as empty. */
static graft_status read_list(const item *object, const char *key, const item **out_first) {
  const item *list = item_member(object, key);
  *out_first = item_first(list);
  return !list || list->type == ITEM_NULL || list->type == ITEM_LIST ? GRAFT_OK
                                                                     : MALFORMED("\"%s\" must be a list", key);
}

/* Gives a count of -1 if the list is absent, or is just the mark for "unknown". */
static graft_status read_sizes(const item *tensor, const char *key, int64_t *sizes, int32_t *out_count) {
  const item *first, *list = item_member(tensor, key);
  GRAFT_TRY(read_list(tensor, key, &first));
  if (first && list->count > GRAFT_MAX_RANK)
    return graft_fail(GRAFT_INVALID_SHAPE, "\"%s\" has %zu values, and the limit is %d", key, list->count,
                      GRAFT_MAX_RANK);
  for (const item *size = first; size; size = size->next) {
    if (!is_integer(size))
      return MALFORMED("\"%s\" must hold whole numbers", key);
    *sizes++ = size->integer == INT64_MIN ? GRAFT_UNKNOWN : size->integer;
  }
  bool is_unknown = !item_is(list, ITEM_LIST) || (first && !first->next && first->integer == INT64_MIN);
  *out_count = is_unknown ? GRAFT_UNKNOWN : (int32_t)list->count;
  return GRAFT_OK;
}

static graft_status read_tensor(const item *tensor, graft_desc *desc) {
  static const char *const layouts[] = {"strided", "any", "undef", "opaque", NULL};
  static const char *const properties[] = {"variable", "constant", "host_scalar", "undef", NULL};
  const char *dtype = item_string(item_member(tensor, "dtype"));
  int layout, property;
  int32_t stride_count = 0;
  *desc = graft_desc_dense(0, graft_dtype_from_name(dtype), GRAFT_UNKNOWN, NULL);
  GRAFT_TRY(read_id(tensor, &desc->id));
  if (!dtype)
    return MALFORMED("\"dtype\" must be a string");
  if (desc->dtype == GRAFT_DTYPE_UNDEFINED)
    return graft_fail(GRAFT_INVALID_TYPE, "unknown data type \"%.99s\"", dtype);
  GRAFT_TRY(read_sizes(tensor, "shape", desc->dims, &desc->rank));
  GRAFT_TRY(read_sizes(tensor, "stride", desc->strides, &stride_count));
  GRAFT_TRY(read_choice(tensor, "layout_type", layouts, &layout));
  GRAFT_TRY(read_choice(tensor, "property_type", properties, &property));
  desc->property = property == 1 ? GRAFT_CONSTANT : property == 2 ? GRAFT_HOST_SCALAR : GRAFT_VARIABLE;
  /* An opaque layout meant something only in the process that wrote the file. */
  desc->layout = layout == 0 ? GRAFT_LAYOUT_STRIDED : layout == 2 ? GRAFT_LAYOUT_UNDEFINED : GRAFT_LAYOUT_ANY;
  if (layout == 0 && stride_count > 0 && desc->rank > 0 && stride_count != desc->rank)
    return graft_fail(GRAFT_INVALID_SHAPE, "has %d strides for %d dimensions", stride_count, desc->rank);
  return GRAFT_OK;
}

static graft_status read_ports(const item *source, bool are_outputs, graft_op *op) {
  const char *key = are_outputs ? "outputs" : "inputs";
  const item *tensor;
  GRAFT_TRY(read_list(source, key, &tensor));
  for (size_t i = 0; tensor; tensor = tensor->next, i++) {
    graft_desc desc;
    graft_status status = read_tensor(tensor, &desc);
    if (status != GRAFT_OK)
      return graft_fail(status, "%s[%zu]: %s", key, i, graft_last_error());
    GRAFT_TRY(are_outputs ? graft_op_add_output(op, &desc) : graft_op_add_input(op, &desc));
  }
  return GRAFT_OK;
}

static float to_float(double value) {
  if (fabs(value) <= FLT_MAX)
    return (float)value;
  float edge = fabs(value) < 3.4029e38 ? FLT_MAX : INFINITY; /* FLT_MAX may have been printed rounded up */
  return value < 0 ? -edge : edge;
}

/* The values decide the type, not the "type" member: the op's schema converts and checks them. */
static graft_status read_attr(const item *attr, sdk_arena *memory, graft_op *op) {
  const item *value = item_member(attr, "value");
  if (item_string(value))
    return graft_op_set_string(op, attr->key, value->string);
  size_t count = item_is(value, ITEM_LIST) ? value->count : 1;
  int64_t *ints = sdk_arena_allocate(memory, count, sizeof *ints);
  float *floats = sdk_arena_allocate(memory, count, sizeof *floats);
  bool are_whole = true;
  if (!ints || !floats)
    return graft_fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  value = item_is(value, ITEM_LIST) ? value->first : value;
  for (size_t i = 0; i < count; i++, value = value->next) {
    if (!item_is(value, ITEM_NUMBER) && !item_is(value, ITEM_BOOLEAN))
      return MALFORMED("attribute \"%.99s\" needs a \"value\" that is a string, a number or a list of numbers",
                       attr->key);
    are_whole &= value->is_whole;
    ints[i] = value->integer;
    floats[i] = to_float(value->number);
  }
  return are_whole ? graft_op_set_ints(op, attr->key, ints, count) : graft_op_set_floats(op, attr->key, floats, count);
}

static graft_status fill_op(const item *source, sdk_arena *memory, graft_op *op) {
  const item *attrs = item_member(source, "attrs");
  if (attrs && attrs->type != ITEM_OBJECT && attrs->type != ITEM_NULL)
    return MALFORMED("\"attrs\" must be an object");
  for (const item *attr = item_first(attrs); attr; attr = attr->next)
    GRAFT_TRY(read_attr(attr, memory, op));
  GRAFT_TRY(read_ports(source, false, op));
  return read_ports(source, true, op);
}

static graft_status read_op(const item *source, sdk_arena *memory, graft_graph *graph) {
  const char *given_kind = item_string(item_member(source, "kind"));
  char kind[200];
  uint64_t id;
  graft_op *op;
  GRAFT_TRY(read_id(source, &id));
  if (!given_kind)
    return MALFORMED("\"kind\" must be a string");
  snprintf(kind, sizeof kind, "%s", given_kind);
  char *old_suffix = strstr(kind, "Backprop");
  for (size_t i = 0; old_suffix && "Backward"[i]; i++)
    old_suffix[i] = "Backward"[i];
  GRAFT_TRY(graft_op_create(id, kind, item_string(item_member(source, "name")), &op));
  graft_status status = fill_op(source, memory, op);
  if (status == GRAFT_OK)
    status = graft_graph_add_op(graph, op);
  graft_op_destroy(op);
  return status;
}

static graft_status read_math_mode(const item *root, graft_graph *graph) {
  static const char *const flags[] = {"false", "true", NULL};
  const item *flag = item_member(root, "fpmath_mode_apply_to_int");
  int mode, applies_to_int;
  GRAFT_TRY(read_choice(root, "fpmath_mode", math_mode_names, &mode));
  if (flag && flag->is_whole)
    applies_to_int = flag->integer != 0;
  else
    GRAFT_TRY(read_choice(root, "fpmath_mode_apply_to_int", flags, &applies_to_int));
  return graft_graph_set_math_mode(graph, (graft_math_mode)mode, applies_to_int);
}

static graft_status read_graph(const item *root, sdk_arena *memory, graft_graph *graph) {
  const item *ops = item_member(root, "graph"), *version = item_member(root, "graft_format"), *output;
  size_t index = 0;
  if (!item_is(ops, ITEM_LIST))
    return MALFORMED("not a graph: it has no \"graph\" list");
  if (is_integer(version) && version->integer > 1)
    return MALFORMED("it is in format %" PRId64 ", and graft %s reads format 1", version->integer, graft_version());
  GRAFT_TRY(read_math_mode(root, graph));
  for (const item *op = ops->first; op; op = op->next, index++) {
    graft_status status = read_op(op, memory, graph);
    if (status != GRAFT_OK)
      return graft_fail(status, "graph[%zu]: %s", index, graft_last_error());
  }
  GRAFT_TRY(read_list(root, "output_ports", &output));
  for (uint64_t id; output; output = output->next) {
    if (!parse_id(output, &id))
      return MALFORMED("\"output_ports\" must hold tensor ids");
    GRAFT_TRY(graft_graph_mark_output(graph, id));
  }
  return graft_graph_finalize(graph);
}

graft_status graft_graph_parse_json(const char *text, size_t bytes, graft_graph **out_graph) {
  sdk_arena memory = {0};
  graft_graph *graph = NULL;
  const item *root;
  if (!text || !out_graph)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, text ? "out_graph" : "text");
  graft_status status = json_parse(text, bytes, &memory, &root);
  if (status == GRAFT_OK)
    status = graft_graph_create(&graph);
  if (status == GRAFT_OK)
    status = read_graph(root, &memory, graph);
  sdk_arena_free(&memory);
  if (status == GRAFT_OK)
    *out_graph = graph;
  else
    graft_graph_destroy(graph);
  return status;
}
