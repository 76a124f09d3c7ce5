#include "cli/job.h"

#include "cli/progress.h"
#include "cli/rewrite.h"

#include <sys/stat.h>

static graft_status in_file(const job *work, graft_status status) {
  return status == GRAFT_OK ? status : FAIL(status, "%s: %s", work->path, graft_last_error());
}

/* As graft_graph_load(). */
static graft_status load_piped_graph(job *self) {
  GRAFT_TRY(in_file(self, file_open(self->path, &self->piped)));
  if (!self->piped.bytes || file_is_model(self->path, &self->piped))
    return GRAFT_UNSUPPORTED;
  return in_file(self, graft_graph_parse_json((const char *)self->piped.data, self->piped.bytes, &self->graph));
}

graft_status job_open(job *self, const options *given, const char *path) {
  struct stat info;
  *self = (job){.given = given,
                .path = path,
                .guessed = json_object(),
                .is_piped = stat(path, &info) == 0 && !S_ISREG(info.st_mode)};
  graft_status status = self->is_piped ? load_piped_graph(self) : graft_graph_load(path, &self->graph);
  if (status == GRAFT_UNSUPPORTED && given->dtype)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: --dtype rewrites JSON graphs, and an ONNX model keeps its types", path);
  if (status == GRAFT_UNSUPPORTED) /* a model, which only a program can hold */
    return GRAFT_OK;
  GRAFT_TRY(status);
  return in_file(self, rewrite_graph(given, &self->graph));
}

void job_close(job *self) {
  for (uint32_t i = 0; i < self->input_count; i++)
    free(self->inputs[i].data);
  free(self->inputs);
  json_decref(self->guessed);
  graft_graph_destroy(self->graph);
  file_close(&self->piped);
}

static graft_status load_program(runner *self, const job *work, graft_policy policy) {
  if (work->graph)
    return in_file(work, graft_program_create(work->graph, self->engine, policy, &self->program));
  graft_load_options how = {sizeof how, policy, .content_bytes = work->piped.bytes};
  if (work->is_piped)
    how.content = work->piped.bytes ? (const void *)work->piped.data : "";
  return graft_program_open(work->path, self->engine, &how, &self->program);
}

graft_status runner_load(runner *self, const job *work, const char *engine, graft_policy policy) {
  size_t backend_count;
  *self = (runner){.info.size = sizeof self->info, .prepared.size = sizeof self->prepared};
  graft_engine_options settings = {.size = sizeof settings,
                                   .thread_count = work->given->thread_count,
                                   .has_no_fallback = work->given->has_no_fallback};
  GRAFT_TRY(graft_engine_open_with(engine, &settings, &self->engine));
  GRAFT_TRY(graft_backend_count(&backend_count)); /* loading the plugins is no part of partitioning */
  double began = clock_seconds();
  progress_begin("loading %s", work->path);
  GRAFT_TRY(progress_after(load_program(self, work, policy)));
  self->partition_seconds = clock_seconds() - began;
  if (!work->graph)
    GRAFT_TRY(graft_program_set_math_mode(self->program, work->given->math_mode));
  GRAFT_TRY(graft_program_describe(self->program, &self->info));
  GRAFT_TRY(graft_context_create(self->program, &self->context));
  return graft_context_seed(self->context, work->given->seed);
}

static graft_status bind_inputs(const job *work, const runner *self) {
  for (uint32_t i = 0; i < work->input_count; i++) {
    const char *name = self->info.input_names[i];
    if (work->inputs[i].has_default && !work->inputs[i].is_given)
      continue;
    graft_status status = graft_program_bind(self->program, name, work->inputs[i].desc, work->inputs[i].data);
    if (status == GRAFT_INVALID_SHAPE && !work->inputs[i].is_given)
      return FAIL(status, "%s; give it with --input %s=FILE.npy or --shape %s=2x3", graft_last_error(), name, name);
    GRAFT_TRY(status);
  }
  return GRAFT_OK;
}

graft_status job_describe_inputs(job *self, const runner *first) {
  return self->inputs ? GRAFT_OK : in_file(self, inputs_describe(self, first));
}

static graft_status prepare(runner *self, job *work) {
  graft_engine_info engine = {.size = sizeof engine};
  GRAFT_TRY(graft_engine_describe(self->engine, &engine));
  if (!work->graph ||
      engine.kind == GRAFT_ENGINE_NPU) /* a model's graph may depend on values, and an NPU bakes them in */
    GRAFT_TRY(inputs_randomize(work, &self->info));
  GRAFT_TRY(bind_inputs(work, self));
  double began = clock_seconds();
  progress_begin("compiling %s", work->path);
  GRAFT_TRY(progress_after(graft_context_prepare(self->context)));
  self->compile_seconds = clock_seconds() - began;
  GRAFT_TRY(graft_context_describe(self->context, &self->prepared));
  GRAFT_TRY(inputs_randomize(work, &self->info));
  return bind_inputs(work, self);
}

static bool may_be_guess(const job *work, graft_status status) {
  return status != GRAFT_OK && status != GRAFT_UNSUPPORTED && status != GRAFT_BACKEND_ERROR &&
         json_object_size(work->guessed);
}

static graft_status name_guesses(const job *work, graft_status status) {
  if (!may_be_guess(work, status))
    return status;
  return FAIL(status, "%s. These sizes were guessed, and --shape NAME=N gives others: %s", graft_last_error(),
              sizes_guessed_text(work).text);
}

/* The first guess is the one to report. Another runner has to keep the inputs of the first. */
static graft_status prepare_guessing(runner *self, job *work) {
  char message[2048];
  const bool is_first = !work->random_count;
  const graft_status status = prepare(self, work);
  if (!is_first || !may_be_guess(work, status))
    return status;
  name_guesses(work, status);
  snprintf(message, sizeof message, "%s", graft_last_error());
  for (guess_kind kind = GUESS_OTHER; kind <= GUESS_ONES; kind++)
    if (inputs_settle_shapes(work, self, kind) == GRAFT_OK && prepare(self, work) == GRAFT_OK)
      return GRAFT_OK;
  return FAIL(status, "%s", message);
}

graft_status runner_prepare(runner *self, job *work) {
  GRAFT_TRY(job_describe_inputs(work, self));
  return in_file(work, prepare_guessing(self, work));
}

graft_status runner_run(const runner *self, const job *work) {
  progress_begin("running %s", work->path);
  return name_guesses(work, progress_after(graft_context_run(self->context)));
}

graft_status runner_open(runner *self, job *work, const char *engine, graft_policy policy) {
  GRAFT_TRY(runner_load(self, work, engine, policy));
  return runner_prepare(self, work);
}

void runner_close(runner *self) {
  graft_context_destroy(self->context);
  graft_program_destroy(self->program);
  graft_engine_destroy(self->engine);
}
