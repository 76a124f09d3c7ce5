/* Takes a submission's arguments, for a run now or, under an asynchronous pool, later. */
#include "core/plan/run.h"

/* It holds a reference to all that it points to, but for the stream, whose end waits for it. */
typedef struct deferred_run {
  plan *whole;
  graft_stream *stream;
  run_arguments given;
  run_argument ports[]; /* and then the events */
} deferred_run;

static uint32_t port_count_of(const plan *self) {
  return self->graph->view.input_count + self->graph->view.output_count;
}

static void take_arguments(const plan *self, const submission *work, run_argument *ports) {
  uint32_t inputs = self->graph->view.input_count;
  for (uint32_t port = 0; port < port_count_of(self); port++) {
    uint32_t at = work->positions ? work->positions[port] : port - (port < inputs ? 0 : inputs);
    graft_tensor *tensor = port < inputs ? work->inputs[at] : work->outputs[at];
    ports[port] = (run_argument){.tensor = tensor, .data = tensor ? tensor->data : NULL};
  }
}

static graft_status run_now(const plan *self, graft_stream *stream, const submission *work) {
  size_t ports_at = run_workspace_bytes(self, work->wait_count);
  GRAFT_TRY(stream_reserve(stream, work->scratch ? 0 : self->scratch_bytes,
                           ports_at + port_count_of(self) * sizeof(run_argument)));
  run_arguments given = {
      (run_argument *)((char *)stream->workspace + ports_at),           work->waits,  work->wait_count, work->scratch,
      work->done && self->engine->devices ? &work->done->native : NULL, work->extents};
  take_arguments(self, work, given.ports);
  return run_stages(self, stream, &given);
}

static void deferred_destroy(deferred_run *self) {
  for (uint32_t i = 0; i < port_count_of(self->whole); i++) {
    cache_owner_release(self->ports[i].version);
    graft_tensor_destroy(self->ports[i].tensor);
  }
  for (size_t i = 0; i < self->given.wait_count; i++)
    graft_event_destroy(self->given.waits[i]);
  plan_release(self->whole);
  free(self);
}

static graft_status run_deferred(void *context) {
  deferred_run *self = context;
  stream_lock(self->stream);
  graft_status status = stream_reserve(self->stream, self->given.scratch ? 0 : self->whole->scratch_bytes,
                                       run_workspace_bytes(self->whole, self->given.wait_count));
  if (status == GRAFT_OK)
    status = run_stages(self->whole, self->stream, &self->given);
  mutex_unlock(&self->stream->lock);
  deferred_destroy(self);
  return status;
}

static graft_status hold_arguments(deferred_run *self, const submission *work) {
  uint32_t count = port_count_of(self->whole);
  graft_event **waits = (graft_event **)(self->ports + count);
  self->given = (run_arguments){self->ports, waits, work->wait_count, work->scratch, NULL, work->extents};
  for (size_t i = 0; i < work->wait_count; i++)
    waits[i] = object_retain(work->waits[i]);
  take_arguments(self->whole, work, self->ports);
  for (uint32_t i = 0; i < count; i++)
    if (self->ports[i].tensor)
      object_retain(self->ports[i].tensor);
  for (uint32_t i = 0; i < count && i < self->whole->graph->view.input_count; i++) {
    run_argument *input = &self->ports[i];
    if (!input->tensor)
      continue;
    if (input->tensor->desc.property == GRAFT_CONSTANT)
      GRAFT_TRY(packed_version(input->tensor, &input->version));
    if (input->tensor->desc.property == GRAFT_HOST_SCALAR ||
        self->whole->graph->tensors[self->whole->graph->ports[i]].property == GRAFT_HOST_SCALAR)
      input->data = memcpy(&input->scalar, input->data, input->tensor->bytes);
  }
  return GRAFT_OK;
}

static graft_status run_later(const plan *whole, graft_stream *stream, const submission *work) {
  deferred_run *self =
      malloc(sizeof *self + port_count_of(whole) * sizeof *self->ports + work->wait_count * sizeof(graft_event *));
  uint64_t number;
  if (!self)
    return FAIL_MEMORY();
  self->whole = object_retain(whole);
  self->stream = stream;
  graft_status status = hold_arguments(self, work);
  if (status == GRAFT_OK)
    status = team_submit(stream->background, run_deferred, self, &number);
  if (status != GRAFT_OK) {
    deferred_destroy(self);
  } else if (work->done) {
    work->done->background = team_retain(stream->background);
    work->done->job = number;
  }
  return status;
}

graft_status plan_submit(const plan *self, graft_stream *stream, const submission *work) {
  GRAFT_TRY(engine_check_process(stream->engine));
  if (stream->background)
    return run_later(self, stream, work);
  stream_lock(stream);
  graft_status status = run_now(self, stream, work);
  mutex_unlock(&stream->lock);
  return status;
}
