/* Opening a file of either format. */
#include "frontends/onnx/read.h"

static graft_status check_content(const whole_file *file) {
  if (!file->bytes)
    return graft_fail(GRAFT_INVALID_FILE, "the file is empty");
  if (file_is_pointer(file))
    return graft_fail(GRAFT_INVALID_FILE,
                      "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  return GRAFT_OK;
}

static graft_status close_content(whole_file *file, const char *path, graft_status status) {
  file_close(file);
  return status == GRAFT_OK ? status : graft_fail(status, "%s: %s", path, graft_last_error());
}

static graft_status read_graph(const char *path, whole_file *file, graft_graph **out_graph) {
  if (!file_is_model(path, NULL)) {
    GRAFT_TRY(file_open(path, file));
    GRAFT_TRY(check_content(file));
  }
  if (file_is_model(path, file))
    return graft_fail(GRAFT_UNSUPPORTED, "an ONNX model is no single graph: load it as a program");
  return graft_graph_parse_json((const char *)file->data, file->bytes, out_graph);
}

graft_status graft_graph_load(const char *path, graft_graph **out_graph) {
  whole_file file = {0};
  if (!path || !out_graph)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, path ? "out_graph" : "path");
  return close_content(&file, path, read_graph(path, &file, out_graph));
}

static graft_status read_program(const char *path, whole_file *file, graft_engine *engine, graft_policy policy,
                                 graft_program **out_program) {
  graft_graph *graph;
  GRAFT_TRY(check_content(file));
  if (file_is_model(path, file))
    return onnx_read(file, path, engine, policy, out_program);
  GRAFT_TRY(graft_graph_parse_json((const char *)file->data, file->bytes, &graph));
  graft_status status = graft_program_create(graph, engine, policy, out_program);
  graft_graph_destroy(graph);
  return status;
}

graft_status graft_program_load_with(const char *path, graft_engine *engine, graft_policy policy,
                                     graft_program **out_program) {
  whole_file file;
  if (!path || !out_program)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, path ? "out_program" : "path");
  graft_status status = file_open(path, &file);
  if (status == GRAFT_OK)
    status = read_program(path, &file, engine, policy, out_program);
  return close_content(&file, path, status);
}

graft_status graft_program_load(const char *path, graft_engine *engine, graft_program **out_program) {
  return graft_program_load_with(path, engine, GRAFT_POLICY_FUSION, out_program);
}

graft_status graft_program_load_bytes(const void *data, size_t bytes, const char *name, graft_engine *engine,
                                      graft_policy policy, graft_program **out_program) {
  whole_file file;
  if ((!data && bytes) || !name || !out_program)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: data, name or out_program is NULL", __func__);
  graft_status status = file_from_bytes(data, bytes, &file);
  if (status == GRAFT_OK)
    status = read_program(name, &file, engine, policy, out_program);
  return close_content(&file, name, status);
}
