/* Writes the JSON graph format. docs/formats.md says where that goes beyond oneDNN's. */
#include "base/staged_file.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

/* Every builder here gives NULL for lack of memory, and takes over its arguments. */
static json_t *append(json_t *list, json_t *item) {
  if (json_array_append_new(list, item) == 0)
    return list;
  json_decref(list);
  return NULL;
}

static json_t *id_of(uint64_t id) {
  return id <= INT64_MAX ? json_integer((json_int_t)id) : json_sprintf("%" PRIu64, id);
}

static json_t *sizes_of(const int64_t *sizes, int32_t rank) {
  json_t *list = json_array();
  for (int i = 0; i < rank; i++)
    list = append(list, json_integer(sizes[i]));
  return rank < 0 ? append(list, json_integer(INT64_MIN)) : list;
}

/* An opaque layout means nothing to another process, so it is left open. */
static json_t *tensor_of(const graft_desc *desc) {
  static const char *const layouts[] = {"undef", "any", "strided", "any"};
  static const char *const properties[] = {"variable", "constant", "host_scalar"};
  return json_pack("{s:o, s:s, s:o, s:o, s:s, s:s}", "id", id_of(desc->id), "dtype", graft_dtype_name(desc->dtype),
                   "shape", sizes_of(desc->dims, desc->rank), "stride",
                   sizes_of(desc->strides, desc->layout == GRAFT_LAYOUT_STRIDED ? desc->rank : GRAFT_UNKNOWN),
                   "layout_type", layouts[desc->layout], "property_type", properties[desc->property]);
}

static json_t *ports_of(const graft_view *view, const uint32_t *ports, uint32_t count, bool ids_alone) {
  json_t *list = json_array();
  for (uint32_t i = 0; i < count; i++)
    list = append(list, ids_alone ? id_of(view->tensors[ports[i]].id) : tensor_of(&view->tensors[ports[i]]));
  return list;
}

/* JSON has no infinity, but it has numbers beyond f32. */
static json_t *element_of(const graft_attr *attr, size_t index) {
  if (attr->type != GRAFT_ATTR_FLOAT && attr->type != GRAFT_ATTR_FLOATS)
    return json_integer(((const int64_t *)attr->data)[index]);
  float value = ((const float *)attr->data)[index];
  return json_real(isinf(value) ? copysign(1e39, value) : value);
}

static json_t *attr_of(const graft_attr *attr) {
  static const char *const types[] = {"bool", "s64", "s64[]", "f32", "f32[]", "string"};
  bool is_list = attr->type == GRAFT_ATTR_INTS || attr->type == GRAFT_ATTR_FLOATS;
  json_t *value = attr->type == GRAFT_ATTR_STRING ? json_string(attr->data)
                  : is_list                       ? json_array()
                                                  : element_of(attr, 0);
  for (size_t i = 0; is_list && i < attr->count; i++)
    value = append(value, element_of(attr, i));
  return json_pack("{s:s, s:o}", "type", types[attr->type], "value", value);
}

/* A name that is not UTF-8 keeps its ASCII. */
static json_t *name_of(const char *name) {
  json_t *string = json_string(name);
  char *plain = string ? NULL : strdup(name);
  for (char *at = plain; at && *at; at++)
    if (*at & 0x80)
      *at = '?';
  if (plain)
    string = json_string(plain);
  free(plain);
  return string;
}

/* An empty list is a list that was not set, but for those that an op requires. */
static bool is_stated(const graft_attr *attr) {
  static const char *const needed[] = {"order",   "shape",  "starts",     "steps",   "scales",
                                       "strides", "kernel", "pads_begin", "pads_end"};
  for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
    if (strcmp(attr->name, needed[i]) == 0)
      return true;
  return attr->count;
}

static json_t *op_of(const graft_view *view, const graft_node *node) {
  json_t *attrs = json_object();
  for (uint32_t i = 0; attrs && i < node->attr_count; i++)
    if (is_stated(&node->attrs[i]) && json_object_set_new(attrs, node->attrs[i].name, attr_of(&node->attrs[i])) != 0) {
      json_decref(attrs);
      attrs = NULL;
    }
  return json_pack("{s:o, s:o, s:s, s:o, s:o, s:o}", "id", id_of(node->id), "name", name_of(node->name), "kind",
                   node->kind, "attrs", attrs, "inputs", ports_of(view, node->inputs, node->input_count, false),
                   "outputs", ports_of(view, node->outputs, node->output_count, false));
}

static json_t *document_of(const graft_view *view) {
  static const char *const modes[] = {"strict", "bf16", "f16", "any", "tf32"};
  json_t *ops = json_array();
  for (uint32_t i = 0; ops && i < view->node_count; i++)
    ops = append(ops, op_of(view, view->nodes[i]));
  return json_pack("{s:s, s:i, s:s, s:s, s:s, s:o, s:o, s:o}", "version", "3.13.0", "graft_format", FORMAT_VERSION,
                   "engine_kind", "cpu", "fpmath_mode", modes[view->math_mode], "fpmath_mode_apply_to_int",
                   view->math_applies_to_int ? "true" : "false", "input_ports",
                   ports_of(view, view->inputs, view->input_count, true), "output_ports",
                   ports_of(view, view->outputs, view->output_count, true), "graph", ops);
}

static graft_status write_whole(const json_t *document, const char *path, staged_file *file) {
  GRAFT_TRY(staged_file_open(file, path, FOLLOW_LINK));
  bool is_written = json_dumpf(document, file->stream, JSON_INDENT(1) | JSON_REAL_PRECISION(9)) == 0;
  fputc('\n', file->stream);
  GRAFT_TRY(staged_file_close(file));
  return is_written ? staged_files_commit(file, 1)
                    : graft_fail(GRAFT_OUT_OF_MEMORY, "cannot write %s: out of memory", path);
}

graft_status graft_view_save(const graft_view *view, const char *path) {
  staged_file file = {0};
  if (!view || !path)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, view ? "path" : "view");
  json_t *document = document_of(view);
  if (!document)
    return graft_fail(GRAFT_OUT_OF_MEMORY, "%s: out of memory", __func__);
  graft_status status = write_whole(document, path, &file);
  staged_file_discard(&file);
  json_decref(document);
  return status;
}
