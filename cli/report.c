#include "base/os/text.h"
#include "cli/cli.h"

#include <math.h>
#include <time.h>

int report_status(const options *given, graft_status status) {
  if (status == GRAFT_OK)
    return EXIT_SUCCESS;
  fprintf(stderr, "graft: %s\n", graft_last_error());
  if (given->as_json)
    report_json(
        json_pack("{s:o, s:s}", "error", report_string(graft_last_error()), "status", graft_status_name(status)));
  if (status == GRAFT_UNSUPPORTED)
    return EXIT_UNSUPPORTED;
  return status == GRAFT_OUT_OF_MEMORY || status == GRAFT_BACKEND_ERROR ? EXIT_RUNTIME : EXIT_BAD_INPUT;
}

void report_json(json_t *document) {
  json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
  putchar('\n');
  json_decref(document);
}

printable_text printable(const char *name) {
  printable_text safe;
  text_escape(name, safe.text, sizeof safe.text);
  return safe;
}

json_t *report_string(const char *text) {
  if (!text)
    return json_null();
  json_t *string = json_string(text);
  char *plain = string ? NULL : strdup(text);
  for (char *at = plain; at && *at; at++)
    if (*at & 0x80)
      *at = '?';
  if (plain)
    string = json_string(plain);
  free(plain);
  return string;
}

json_t *report_number(double value) {
  return isfinite(value) ? json_real(value) : json_null();
}

json_t *report_shape(const graft_desc *desc) {
  json_t *shape = json_array();
  for (int i = 0; i < desc->rank; i++)
    json_array_append_new(shape, json_integer(desc->dims[i]));
  return shape;
}

void report_kinds(const graft_view *view, char *text, size_t capacity) {
  json_t *counts = json_object(), *count;
  const char *kind;
  size_t at = 0;
  for (uint32_t i = 0; i < view->node_count; i++) {
    kind = view->nodes[i]->kind;
    json_object_set_new(counts, kind, json_integer(json_integer_value(json_object_get(counts, kind)) + 1));
  }
  text[0] = 0;
  json_object_foreach (counts, kind, count) {
    if (at < capacity && json_integer_value(count) > 1)
      at += (size_t)snprintf(text + at, capacity - at, "%s%lld %s", at ? ", " : "", json_integer_value(count), kind);
    else if (at < capacity)
      at += (size_t)snprintf(text + at, capacity - at, "%s%s", at ? ", " : "", kind);
  }
  json_decref(counts);
}

double clock_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
