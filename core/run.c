/* Running a plan on a stream. */
#include "core/plan.h"
#include "core/stream.h"
#include "core/tensor.h"

#include <time.h>

typedef struct run_frame {
  graft_run run; /* first, so that the host table's functions can find the rest */
  const plan *whole;
  const plan_stage *stage;
  const submission *work;
  graft_stream *stream;
  double last_mark;
} run_frame;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The caller's tensor for a port of the stage, or NULL if it lives in the arena. */
static graft_tensor *bound_tensor(const run_frame *frame, uint32_t stage_port) {
  int32_t port = frame->whole->tensors[frame->stage->ports[stage_port]].port;
  if (port < 0)
    return NULL;
  uint32_t inputs = frame->whole->graph->view.input_count;
  bool is_input = (uint32_t)port < inputs;
  uint32_t at = frame->work->positions ? frame->work->positions[port] : (uint32_t)port - (is_input ? 0 : inputs);
  return is_input ? frame->work->inputs[at] : frame->work->outputs[at];
}

void run_parallel_for(const graft_run *run, size_t count, graft_task_fn *task, void *context) {
  threads_run(run ? ((const run_frame *)run)->whole->engine->threads : NULL, count, task, context);
}

graft_status run_constant(const graft_run *run, uint32_t input, const void *format, size_t format_bytes, size_t bytes,
                          graft_fill_fn *fill, void *context, graft_buffer *out_buffer) {
  const run_frame *frame = (const run_frame *)run;
  if (!run || !format || !fill || !out_buffer || input >= frame->stage->graph->view.input_count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a packed constant needs a run, an input port, a format and a fill function");
  const graft_view *view = &frame->stage->graph->view;
  graft_tensor *tensor = bound_tensor(frame, input);
  *out_buffer = (graft_buffer){NULL, 0};
  if (!tensor || tensor->desc.property != GRAFT_CONSTANT ||
      view->tensors[view->inputs[input]].property != GRAFT_CONSTANT)
    return GRAFT_OK;
  pack_request request = {frame->stage->owner, format, format_bytes, bytes, fill, context, run};
  return packed_get(tensor, &request, &out_buffer->memory);
}

static void report(const run_frame *frame, const char *kernel, double since) {
  graft_timing timing = {sizeof timing, frame->stage->partition_id, frame->stage->owner->name, kernel, now() - since};
  frame->stream->observer(frame->stream->observer_data, &timing);
}

void run_kernel_done(const graft_run *run, const char *kernel) {
  run_frame *frame = (run_frame *)run;
  if (!run || !run->is_timed)
    return;
  report(frame, kernel ? kernel : "", frame->last_mark);
  frame->last_mark = now();
}

static graft_status run_stage(run_frame *frame, graft_buffer *buffers) {
  const plan_stage *stage = frame->stage;
  const graft_view *view = &stage->graph->view;
  void *arena = frame->stream->scratch;
  for (uint32_t i = 0; i < view->input_count + view->output_count; i++) {
    const graft_tensor *tensor = bound_tensor(frame, i);
    buffers[i] =
        tensor ? (graft_buffer){tensor->data, 0} : (graft_buffer){arena, frame->whole->tensors[stage->ports[i]].offset};
  }
  frame->run.inputs = buffers;
  frame->run.outputs = buffers + view->input_count;
  frame->run.scratch = (graft_buffer){arena, stage->scratch_offset};
  double start = frame->last_mark = frame->run.is_timed ? now() : 0;
  error_clear();
  graft_status status = stage->executable.execute(stage->executable.state, &frame->run);
  if (status != GRAFT_OK)
    return FAIL(status, "backend %s: %s", stage->owner->name, error_reason());
  if (frame->run.is_timed) {
    GRAFT_TRY(stream_drain(frame->stream));
    report(frame, NULL, start);
  }
  return GRAFT_OK;
}

/* A device waits for its own events in its queue. Those of other engines are waited for here. */
static graft_status gather_waits(run_frame *frame, void **natives) {
  for (size_t i = 0; i < frame->work->wait_count; i++) {
    const graft_event *event = frame->work->waits[i];
    if (event->native && event->engine == frame->whole->engine)
      natives[frame->run.wait_count++] = event->native;
    else
      GRAFT_TRY(graft_event_wait(event));
  }
  frame->run.waits = natives;
  return GRAFT_OK;
}

static graft_status run_locked(const plan *self, graft_stream *stream, const submission *work) {
  size_t buffer_bytes = self->graph->view.tensor_count * sizeof(graft_buffer);
  GRAFT_TRY(stream_reserve(stream, self->scratch_bytes, buffer_bytes + work->wait_count * sizeof(void *)));
  run_frame frame = {.whole = self, .work = work, .stream = stream};
  frame.run = (graft_run){.size = sizeof frame.run,
                          .device = self->engine->device,
                          .stream = stream->queue,
                          .is_timed = stream->observer != NULL};
  GRAFT_TRY(gather_waits(&frame, (void **)((char *)stream->workspace + buffer_bytes)));
  for (size_t i = 0; i < self->stage_count; i++) {
    frame.stage = &self->stages[i];
    if (i + 1 == self->stage_count && work->done && self->engine->devices)
      frame.run.out_event = &work->done->native;
    GRAFT_TRY(run_stage(&frame, stream->workspace));
    frame.run.wait_count = 0;
  }
  return GRAFT_OK;
}

graft_status plan_run(const plan *self, graft_stream *stream, const submission *work) {
  pthread_mutex_lock(&stream->lock);
  graft_status status = run_locked(self, stream, work);
  pthread_mutex_unlock(&stream->lock);
  return status;
}
