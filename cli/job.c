#include "cli/job.h"

#include "cli/npy.h"
#include "cli/random_data.h"

graft_status job_open(job *self, const options *given, const char *path) {
  *self = (job){.given = given, .path = path};
  GRAFT_TRY(graft_graph_load(path, &self->graph));
  GRAFT_TRY(graft_graph_view(self->graph, &self->view));
  self->inputs = calloc(self->view->input_count + 1, sizeof *self->inputs);
  if (!self->inputs)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < self->view->input_count; i++) {
    const graft_desc *declared = &self->view->tensors[self->view->inputs[i]];
    self->inputs[i].desc = *declared;
    if (declared->layout != GRAFT_LAYOUT_STRIDED)
      self->inputs[i].desc = graft_desc_dense(declared->id, declared->dtype, declared->rank, declared->dims);
    self->inputs[i].desc.property = declared->property;
  }
  return GRAFT_OK;
}

void job_close(job *self) {
  for (uint32_t i = 0; self->inputs && i < self->view->input_count; i++)
    free(self->inputs[i].data);
  free(self->inputs);
  graft_graph_destroy(self->graph);
}

static graft_status read_input(job *work, const runner *self, const char *argument) {
  size_t length = strcspn(argument, "=");
  for (uint32_t i = 0; i < work->view->input_count; i++) {
    job_input *input = &work->inputs[i];
    if (strncmp(self->info.input_names[i], argument, length) != 0 || self->info.input_names[i][length])
      continue;
    if (input->is_from_file)
      return FAIL(GRAFT_INVALID_ARGUMENT, "input %s is given twice", self->info.input_names[i]);
    input->is_from_file = true;
    return npy_read(argument + length + 1, input->desc.dtype, &input->desc, &input->data);
  }
  char name[256];
  snprintf(name, sizeof name, "%.*s", (int)length, argument);
  graft_context_bind(self->context, name, (graft_desc){0}, NULL); /* for its message, which lists the names */
  return GRAFT_NOT_FOUND;
}

static graft_status bind_inputs(const job *work, const runner *self) {
  for (uint32_t i = 0; i < work->view->input_count; i++) {
    const char *name = self->info.input_names[i];
    graft_status status = graft_program_bind(self->program, name, work->inputs[i].desc, work->inputs[i].data);
    if (status == GRAFT_INVALID_SHAPE && !work->inputs[i].is_from_file)
      return FAIL(status, "%s; give it with --input %s=FILE.npy", graft_last_error(), name);
    GRAFT_TRY(status);
  }
  return GRAFT_OK;
}

static graft_status make_random_inputs(job *work) {
  for (uint32_t i = 0; i < work->view->input_count; i++) {
    job_input *input = &work->inputs[i];
    size_t bytes;
    if (input->data)
      continue;
    GRAFT_TRY(graft_desc_bytes(&input->desc, &bytes));
    input->data = aligned_alloc(64, bytes / 64 * 64 + 64);
    if (!input->data)
      return FAIL_MEMORY();
    random_fill(work->view, work->view->inputs[i], &input->desc, work->given->seed, input->data, bytes);
    work->random_count++;
  }
  return GRAFT_OK;
}

static graft_status start(runner *self, job *work, graft_policy policy) {
  size_t backend_count;
  GRAFT_TRY(graft_backend_count(&backend_count)); /* loading the plugins is no part of partitioning */
  double began = clock_seconds();
  GRAFT_TRY(graft_program_create(work->graph, self->engine, policy, &self->program));
  self->partition_seconds = clock_seconds() - began;
  self->info.size = sizeof self->info;
  GRAFT_TRY(graft_program_describe(self->program, &self->info));
  GRAFT_TRY(graft_context_create(self->program, &self->context));
  bool has_inputs = work->view->input_count && work->inputs[0].data;
  for (size_t i = 0; i < work->given->input_count && !has_inputs; i++)
    GRAFT_TRY(read_input(work, self, work->given->inputs[i]));
  GRAFT_TRY(bind_inputs(work, self));
  began = clock_seconds();
  GRAFT_TRY(graft_context_prepare(self->context));
  self->compile_seconds = clock_seconds() - began;
  GRAFT_TRY(make_random_inputs(work));
  return bind_inputs(work, self);
}

graft_status runner_open(runner *self, job *work, const char *engine, graft_policy policy) {
  *self = (runner){0};
  GRAFT_TRY(graft_engine_open(engine, &self->engine));
  graft_status status = start(self, work, policy);
  return status == GRAFT_OK ? status : FAIL(status, "%s: %s", work->path, graft_last_error());
}

void runner_close(runner *self) {
  graft_context_destroy(self->context);
  graft_program_destroy(self->program);
  graft_engine_destroy(self->engine);
}
