/* Reads oneDNN's JSON graph format, of any version from 0.6 on. docs/formats.md lists what it accepts. */
#include <graft/graft.h>

#include <errno.h>
#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    graft_status try_status = (call);                                                                                  \
    if (try_status != GRAFT_OK)                                                                                        \
      return try_status;                                                                                               \
  } while (0)
#define MALFORMED(...) (graft_fail(GRAFT_INVALID_FILE, __VA_ARGS__), GRAFT_INVALID_FILE)

/* Finds a string member among `names`, which ends with NULL. A member that is absent is the first of them. */
static graft_status read_choice(const json_t *object, const char *key, const char *const *names, int *out_index) {
  const json_t *member = json_object_get(object, key);
  const char *value = member ? json_string_value(member) : names[0];
  if (!value)
    return MALFORMED("\"%s\" must be a string", key);
  for (*out_index = 0; names[*out_index]; ++*out_index)
    if (strcmp(names[*out_index], value) == 0)
      return GRAFT_OK;
  return MALFORMED("\"%s\" has the unknown value \"%.99s\"", key, value);
}

static graft_status read_id(const json_t *object, uint64_t *out_id) {
  const json_t *id = json_object_get(object, "id");
  if (!json_is_integer(id) || json_integer_value(id) < 0)
    return MALFORMED("\"id\" must be a whole number, not below 0");
  *out_id = (uint64_t)json_integer_value(id);
  return GRAFT_OK;
}

/* Gives a count of -1 if the list is absent, or is just the mark for "unknown". */
static graft_status read_sizes(const json_t *tensor, const char *key, int64_t *sizes, int32_t *out_count) {
  const json_t *list = json_object_get(tensor, key);
  size_t count = json_array_size(list);
  if (list && !json_is_null(list) && !json_is_array(list))
    return MALFORMED("\"%s\" must be a list", key);
  if (count > GRAFT_MAX_RANK)
    return graft_fail(GRAFT_INVALID_SHAPE, "\"%s\" has %zu values, and the limit is %d", key, count, GRAFT_MAX_RANK);
  for (size_t i = 0; i < count; i++) {
    if (!json_is_integer(json_array_get(list, i)))
      return MALFORMED("\"%s\" must hold whole numbers", key);
    json_int_t size = json_integer_value(json_array_get(list, i));
    sizes[i] = size == INT64_MIN ? GRAFT_UNKNOWN : size;
  }
  bool is_unknown = !json_is_array(list) || (count == 1 && json_integer_value(json_array_get(list, 0)) == INT64_MIN);
  *out_count = is_unknown ? GRAFT_UNKNOWN : (int32_t)count;
  return GRAFT_OK;
}

static graft_status read_tensor(const json_t *tensor, graft_desc *desc) {
  static const char *const layouts[] = {"strided", "any", "undef", "opaque", NULL};
  static const char *const properties[] = {"variable", "constant", "host_scalar", "undef", NULL};
  const char *dtype = json_string_value(json_object_get(tensor, "dtype"));
  int layout, property;
  int32_t stride_count = 0;
  *desc = graft_desc_dense(0, graft_dtype_from_name(dtype), GRAFT_UNKNOWN, NULL);
  TRY(read_id(tensor, &desc->id));
  if (!dtype)
    return MALFORMED("\"dtype\" must be a string");
  if (desc->dtype == GRAFT_DTYPE_UNDEFINED)
    return graft_fail(GRAFT_INVALID_TYPE, "unknown data type \"%.99s\"", dtype);
  TRY(read_sizes(tensor, "shape", desc->dims, &desc->rank));
  TRY(read_sizes(tensor, "stride", desc->strides, &stride_count));
  TRY(read_choice(tensor, "layout_type", layouts, &layout));
  TRY(read_choice(tensor, "property_type", properties, &property));
  desc->property = property == 1 ? GRAFT_CONSTANT : property == 2 ? GRAFT_HOST_SCALAR : GRAFT_VARIABLE;
  /* An opaque layout meant something only in the process that wrote the file. */
  desc->layout = layout == 0 ? GRAFT_LAYOUT_STRIDED : layout == 2 ? GRAFT_LAYOUT_UNDEFINED : GRAFT_LAYOUT_ANY;
  if (layout == 0 && stride_count > 0 && desc->rank > 0 && stride_count != desc->rank)
    return graft_fail(GRAFT_INVALID_SHAPE, "has %d strides for %d dimensions", stride_count, desc->rank);
  return GRAFT_OK;
}

static graft_status read_ports(const json_t *source, bool are_outputs, graft_op *op) {
  const char *key = are_outputs ? "outputs" : "inputs";
  const json_t *list = json_object_get(source, key);
  if (list && !json_is_array(list))
    return MALFORMED("\"%s\" must be a list", key);
  for (size_t i = 0; i < json_array_size(list); i++) {
    graft_desc desc;
    graft_status status = read_tensor(json_array_get(list, i), &desc);
    if (status != GRAFT_OK)
      return graft_fail(status, "%s[%zu]: %s", key, i, graft_last_error());
    TRY(are_outputs ? graft_op_add_output(op, &desc) : graft_op_add_input(op, &desc));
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
static graft_status read_numbers(const char *name, const json_t *value, size_t count, int64_t *ints, float *floats,
                                 graft_op *op) {
  bool has_fraction = false;
  for (size_t i = 0; i < count; i++) {
    const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
    if (!json_is_number(item) && !json_is_boolean(item))
      return MALFORMED("attribute \"%.99s\" needs a \"value\" that is a string, a number or a list of numbers", name);
    has_fraction |= json_is_real(item);
    ints[i] = json_is_boolean(item) ? json_is_true(item) : json_integer_value(item);
    floats[i] = to_float(json_number_value(item));
  }
  return has_fraction ? graft_op_set_floats(op, name, floats, count) : graft_op_set_ints(op, name, ints, count);
}

static graft_status read_attr(const char *name, const json_t *attr, graft_op *op) {
  const json_t *value = json_object_get(attr, "value");
  if (json_is_string(value))
    return graft_op_set_string(op, name, json_string_value(value));
  size_t count = json_is_array(value) ? json_array_size(value) : 1;
  int64_t *ints = calloc(count + 1, sizeof *ints);
  float *floats = calloc(count + 1, sizeof *floats);
  graft_status status = ints && floats ? read_numbers(name, value, count, ints, floats, op)
                                       : graft_fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  free(ints);
  free(floats);
  return status;
}

static graft_status fill_op(const json_t *source, graft_op *op) {
  json_t *attrs = json_object_get(source, "attrs"), *attr;
  const char *name;
  if (attrs && !json_is_object(attrs) && !json_is_null(attrs))
    return MALFORMED("\"attrs\" must be an object");
  json_object_foreach (attrs, name, attr) {
    TRY(read_attr(name, attr, op));
  }
  TRY(read_ports(source, false, op));
  return read_ports(source, true, op);
}

static graft_status read_op(const json_t *source, graft_graph *graph) {
  const char *given_kind = json_string_value(json_object_get(source, "kind"));
  char kind[200];
  uint64_t id;
  graft_op *op;
  TRY(read_id(source, &id));
  if (!given_kind)
    return MALFORMED("\"kind\" must be a string");
  snprintf(kind, sizeof kind, "%s", given_kind);
  char *old_suffix = strstr(kind, "Backprop");
  for (size_t i = 0; old_suffix && "Backward"[i]; i++)
    old_suffix[i] = "Backward"[i];
  TRY(graft_op_create(id, kind, json_string_value(json_object_get(source, "name")), &op));
  graft_status status = fill_op(source, op);
  if (status == GRAFT_OK)
    status = graft_graph_add_op(graph, op);
  graft_op_destroy(op);
  return status;
}

static graft_status read_math_mode(const json_t *root, graft_graph *graph) {
  static const char *const modes[] = {"strict", "bf16", "f16", "any", "tf32", NULL};
  static const char *const flags[] = {"false", "true", NULL};
  const json_t *flag = json_object_get(root, "fpmath_mode_apply_to_int");
  int mode, applies_to_int = json_is_true(flag) || json_integer_value(flag);
  TRY(read_choice(root, "fpmath_mode", modes, &mode));
  if (!json_is_boolean(flag) && !json_is_integer(flag))
    TRY(read_choice(root, "fpmath_mode_apply_to_int", flags, &applies_to_int));
  return graft_graph_set_math_mode(graph, (graft_math_mode)mode, applies_to_int);
}

static graft_status read_graph(const json_t *root, graft_graph *graph) {
  const json_t *ops = json_object_get(root, "graph"), *outputs = json_object_get(root, "output_ports");
  if (!json_is_array(ops))
    return MALFORMED("not a graph: it has no \"graph\" list");
  TRY(read_math_mode(root, graph));
  for (size_t i = 0; i < json_array_size(ops); i++) {
    graft_status status = read_op(json_array_get(ops, i), graph);
    if (status != GRAFT_OK)
      return graft_fail(status, "graph[%zu]: %s", i, graft_last_error());
  }
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    if (!json_is_integer(json_array_get(outputs, i)))
      return MALFORMED("\"output_ports\" must hold tensor ids");
    TRY(graft_graph_mark_output(graph, (uint64_t)json_integer_value(json_array_get(outputs, i))));
  }
  return graft_graph_finalize(graph);
}

/* Takes over `root`, which is NULL if parsing failed. */
static graft_status from_tree(json_t *root, const json_error_t *error, graft_graph **out_graph) {
  graft_graph *graph = NULL;
  if (!root)
    return MALFORMED("line %d, column %d: %s", error->line, error->column, error->text);
  graft_status status = graft_graph_create(&graph);
  if (status == GRAFT_OK)
    status = read_graph(root, graph);
  json_decref(root);
  if (status == GRAFT_OK)
    *out_graph = graph;
  else
    graft_graph_destroy(graph);
  return status;
}

graft_status graft_graph_parse_json(const char *text, size_t bytes, graft_graph **out_graph) {
  json_error_t error;
  if (!text || !out_graph)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, text ? "out_graph" : "text");
  return from_tree(json_loadb(text, bytes, 0, &error), &error, out_graph);
}

graft_status graft_graph_load(const char *path, graft_graph **out_graph) {
  json_error_t error;
  if (!path || !out_graph)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, path ? "out_graph" : "path");
  FILE *file = fopen(path, "re");
  if (!file)
    return MALFORMED("%s: %s", path, strerror(errno));
  json_t *root = json_loadf(file, 0, &error);
  graft_status status = !root && ferror(file) ? MALFORMED("%s", strerror(errno)) : from_tree(root, &error, out_graph);
  fclose(file);
  return status == GRAFT_OK ? status : graft_fail(status, "%s: %s", path, graft_last_error());
}

graft_status graft_program_load(const char *path, graft_engine *engine, graft_program **out_program) {
  graft_graph *graph = NULL;
  TRY(graft_graph_load(path, &graph));
  graft_status status = graft_program_create(graph, engine, GRAFT_POLICY_FUSION, out_program);
  graft_graph_destroy(graph);
  return status == GRAFT_OK ? status : graft_fail(status, "%s: %s", path, graft_last_error());
}
