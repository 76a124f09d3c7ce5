/* Writes the JSON graph format. docs/formats.md says where that goes beyond oneDNN's. A failed write shows when the
 * file is closed. */
#include "base/fail.h"
#include "base/os/staged_file.h"
#include "base/os/text.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

/* A byte that is no part of a character becomes "?". */
static void write_string(FILE *out, const char *text) {
  fputc('"', out);
  for (size_t length; *text; text += length ? length : 1) {
    uint32_t code;
    length = text_decode(text, &code);
    if (!length)
      fputc('?', out);
    else if (code < ' ' || code == '"' || code == '\\')
      fprintf(out, "\\u%04" PRIx32, code);
    else
      fwrite(text, 1, length, out);
  }
  fputc('"', out);
}

static void write_id(FILE *out, uint64_t id) {
  fprintf(out, id <= INT64_MAX ? "%" PRIu64 : "\"%" PRIu64 "\"", id);
}

static void write_sizes(FILE *out, const char *key, const int64_t *sizes, int32_t rank) {
  fprintf(out, ", \"%s\": [", key);
  for (int i = 0; i < rank; i++)
    fprintf(out, "%s%" PRId64, i ? ", " : "", sizes[i]);
  if (rank < 0)
    fprintf(out, "%" PRId64, INT64_MIN);
  fputc(']', out);
}

/* An opaque layout means nothing to another process, so it is left open. */
static void write_tensor(FILE *out, const graft_desc *desc) {
  static const char *const layouts[] = {"undef", "any", "strided", "any"};
  static const char *const properties[] = {"variable", "constant", "host_scalar"};
  fputs("\n    {\"id\": ", out);
  write_id(out, desc->id);
  fprintf(out, ", \"dtype\": \"%s\"", graft_dtype_name(desc->dtype));
  write_sizes(out, "shape", desc->dims, desc->rank);
  write_sizes(out, "stride", desc->strides, desc->layout == GRAFT_LAYOUT_STRIDED ? desc->rank : GRAFT_UNKNOWN);
  fprintf(out, ", \"layout_type\": \"%s\", \"property_type\": \"%s\"}", layouts[desc->layout],
          properties[desc->property]);
}

static void write_tensors(FILE *out, const char *key, const graft_view *view, const uint32_t *ports, uint32_t count) {
  fprintf(out, ",\n   \"%s\": [", key);
  for (uint32_t i = 0; i < count; i++) {
    fputs(i ? "," : "", out);
    write_tensor(out, &view->tensors[ports[i]]);
  }
  fputc(']', out);
}

static void write_ids(FILE *out, const char *key, const graft_view *view, const uint32_t *ports, uint32_t count) {
  fprintf(out, " \"%s\": [", key);
  for (uint32_t i = 0; i < count; i++) {
    fputs(i ? ", " : "", out);
    write_id(out, view->tensors[ports[i]].id);
  }
  fputs("],\n", out);
}

/* JSON has no infinity, but it has numbers beyond f32. Zero keeps its sign only with a fraction. */
static void write_element(FILE *out, const graft_attr *attr, size_t index) {
  if (attr->type != GRAFT_ATTR_FLOAT && attr->type != GRAFT_ATTR_FLOATS) {
    fprintf(out, "%" PRId64, ((const int64_t *)attr->data)[index]);
    return;
  }
  float value = ((const float *)attr->data)[index];
  fprintf(out, value == 0 ? "%.1f" : "%.9g", isinf(value) ? copysign(1e39, value) : value);
}

static void write_attr(FILE *out, const graft_attr *attr) {
  static const char *const types[] = {"bool", "s64", "s64[]", "f32", "f32[]", "string"};
  bool is_list = attr->type == GRAFT_ATTR_INTS || attr->type == GRAFT_ATTR_FLOATS;
  write_string(out, attr->name);
  fprintf(out, ": {\"type\": \"%s\", \"value\": %s", types[attr->type], is_list ? "[" : "");
  if (attr->type == GRAFT_ATTR_STRING)
    write_string(out, attr->data);
  for (size_t i = 0; attr->type != GRAFT_ATTR_STRING && i < attr->count; i++) {
    fputs(i ? ", " : "", out);
    write_element(out, attr, i);
  }
  fputs(is_list ? "]}" : "}", out);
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

static void write_op(FILE *out, const graft_view *view, const graft_node *node) {
  fputs("\n  {\"id\": ", out);
  write_id(out, node->id);
  fputs(", \"name\": ", out);
  write_string(out, node->name);
  fputs(", \"kind\": ", out);
  write_string(out, node->kind);
  fputs(",\n   \"attrs\": {", out);
  for (uint32_t i = 0, stated = 0; i < node->attr_count; i++) {
    if (!is_stated(&node->attrs[i]))
      continue;
    fputs(stated++ ? ",\n    " : "\n    ", out);
    write_attr(out, &node->attrs[i]);
  }
  fputc('}', out);
  write_tensors(out, "inputs", view, node->inputs, node->input_count);
  write_tensors(out, "outputs", view, node->outputs, node->output_count);
  fputc('}', out);
}

static void write_graph(FILE *out, const graft_view *view) {
  fprintf(out, "{\"version\": \"3.13.0\",\n \"graft_format\": %d,\n \"engine_kind\": \"cpu\",\n", FORMAT_VERSION);
  fprintf(out, " \"fpmath_mode\": \"%s\",\n \"fpmath_mode_apply_to_int\": \"%s\",\n",
          graft_math_mode_name(view->full_math_mode), view->math_applies_to_int ? "true" : "false");
  write_ids(out, "input_ports", view, view->inputs, view->input_count);
  write_ids(out, "output_ports", view, view->outputs, view->output_count);
  fputs(" \"graph\": [", out);
  for (uint32_t i = 0; i < view->node_count; i++) {
    fputs(i ? "," : "", out);
    write_op(out, view, view->nodes[i]);
  }
  fputs("]}\n", out);
}

static graft_status write_whole(const graft_view *view, const char *path, staged_file *file) {
  GRAFT_TRY(staged_file_open(file, path, FOLLOW_LINK, graft_fail));
  locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL); /* the caller's may have a decimal comma */
  if (!plain)
    return FAIL_MEMORY();
  locale_t callers = uselocale(plain);
  write_graph(file->stream, view);
  freelocale(uselocale(callers));
  GRAFT_TRY(staged_file_close(file));
  return staged_files_commit(file, 1);
}

graft_status graft_view_save(const graft_view *view, const char *path) {
  staged_file file = {0};
  if (!view || !path)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, view ? "path" : "view");
  graft_status status = write_whole(view, path, &file);
  staged_file_discard(&file);
  return status;
}
