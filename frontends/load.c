/* Opening a file of either format. */
#include "frontends/onnx/read.h"

#include <string.h>

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Without either ending, the first byte decides: a model starts with the tag of its version. */
static bool is_model(const char *path, const whole_file *file) {
  return ends_with(path, ".onnx") || (!ends_with(path, ".json") && file->bytes && file->data[0] == 0x08);
}

static graft_status open_content(const char *path, whole_file *out_file) {

  GRAFT_TRY(file_open(path, out_file));
  if (!out_file->bytes)
    return graft_fail(GRAFT_INVALID_FILE, "the file is empty");
  if (file_is_pointer(out_file))
    return graft_fail(GRAFT_INVALID_FILE,
                      "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  return GRAFT_OK;
}

static graft_status close_content(whole_file *file, const char *path, graft_status status) {
  file_close(file);
  return status == GRAFT_OK ? status : graft_fail(status, "%s: %s", path, graft_last_error());
}

graft_status graft_graph_load(const char *path, graft_graph **out_graph) {
  whole_file file;
  if (!path || !out_graph)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, path ? "out_graph" : "path");
  graft_status status = open_content(path, &file);
  if (status == GRAFT_OK)
    status = is_model(path, &file)
                 ? graft_fail(GRAFT_UNSUPPORTED, "an ONNX model is no single graph: load it as a program")
                 : graft_graph_parse_json((const char *)file.data, file.bytes, out_graph);
  return close_content(&file, path, status);
}

graft_status graft_program_load_with(const char *path, graft_engine *engine, graft_policy policy,
                                     graft_program **out_program) {
  whole_file file;
  graft_graph *graph = NULL;
  if (!path || !out_program)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, path ? "out_program" : "path");
  graft_status status = open_content(path, &file);
  if (status == GRAFT_OK)
    status = is_model(path, &file) ? onnx_read(&file, path, engine, policy, out_program)
                                   : graft_graph_parse_json((const char *)file.data, file.bytes, &graph);
  if (graph)
    status = graft_program_create(graph, engine, policy, out_program);
  graft_graph_destroy(graph);
  return close_content(&file, path, status);
}

graft_status graft_program_load(const char *path, graft_engine *engine, graft_program **out_program) {
  return graft_program_load_with(path, engine, GRAFT_POLICY_FUSION, out_program);
}
