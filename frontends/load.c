/* Opening a file of either format. */
#include "frontends/onnx/read.h"
#include "program/source.h"

#include <string.h>

static bool has_at(const whole_file *file, size_t offset, const char *text) {
  return file->bytes >= offset + strlen(text) && memcmp(file->data + offset, text, strlen(text)) == 0;
}

/* A safetensors file starts with the length of its JSON header, in 64 bits. */
static graft_status refuse_other_formats(const whole_file *file) {
  const char *kind = NULL;
  if (has_at(file, 0, "GGUF"))
    kind = "a GGUF file, for llama.cpp: export the model's checkpoint to ONNX, or download its ONNX version";
  else if (has_at(file, 8, "{\"") && !file->data[5] && !file->data[6] && !file->data[7])
    kind = "a safetensors file, which has weights and no graph: export the model to ONNX, or use torch.compile";
  else if (has_at(file, 0, "PK\3\4") && memmem(file->data, file->bytes < 1024 ? file->bytes : 1024, ".npy", 4))
    kind = "an .npz file, which has arrays and no model: the command takes it after --input";
  else if (has_at(file, 0, "PK\3\4"))
    kind = "a ZIP archive, as PyTorch and Keras save them: export the model to ONNX";
  else if (has_at(file, 0, "\x93NUMPY"))
    kind = "an .npy file, which has an array and no model: the command takes it after --input NAME=";
  else if (has_at(file, 4, "ORTM") || has_at(file, 4, "TFL3"))
    kind = "a model in the format of ONNX Runtime (.ort) or of TensorFlow Lite, and graft reads ONNX";
  return kind ? graft_fail(GRAFT_INVALID_FILE, "this is %s", kind) : GRAFT_OK;
}

static graft_status check_content(const whole_file *file) {
  if (!file->bytes)
    return graft_fail(GRAFT_INVALID_FILE, "the file is empty");
  if (file_is_pointer(file))
    return graft_fail(GRAFT_INVALID_FILE,
                      "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  return refuse_other_formats(file);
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

static graft_status read_program(const char *path, whole_file *file, graft_engine *engine,
                                 const graft_load_options *options, graft_program **out_program) {
  graft_graph *graph;
  GRAFT_TRY(options->content ? file_from_bytes(options->content, options->content_bytes, file) : file_open(path, file));
  GRAFT_TRY(check_content(file));
  if (file_is_model(path, file))
    return onnx_read(file, path, engine, options, out_program);
  GRAFT_TRY(graft_graph_parse_json((const char *)file->data, file->bytes, &graph));
  graft_status status = graft_program_create(graph, engine, options->policy, out_program);
  graft_graph_destroy(graph);
  return status;
}

graft_status graft_program_open(const char *path, graft_engine *engine, const graft_load_options *options,
                                graft_program **out_program) {
  graft_load_options taken = {0};
  whole_file file = {0};
  if (!path || !out_program)
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, path ? "out_program" : "path");
  if (options)
    GRAFT_TRY(source_take_options(options, &taken));
  return close_content(&file, path, read_program(path, &file, engine, &taken, out_program));
}

graft_status graft_program_load_with(const char *path, graft_engine *engine, graft_policy policy,
                                     graft_program **out_program) {
  return graft_program_open(path, engine, &(graft_load_options){sizeof(graft_load_options), .policy = policy},
                            out_program);
}

graft_status graft_program_load(const char *path, graft_engine *engine, graft_program **out_program) {
  return graft_program_open(path, engine, NULL, out_program);
}
