/* Running a plan's stages. */
#include "core/plan/run.h"
#include "base/array.h"
#include "core/support/trace.h"

enum { MOST_STORED = 8 };

typedef struct run_frame {
  graft_run run; /* first, so that the host table's functions can find the rest */
  const plan *whole;
  const plan_stage *stage;
  const run_arguments *given;
  graft_stream *stream;
  double last_mark;
  uint64_t stored_ids[MOST_STORED]; /* of the ops, since that mark */
  size_t stored_count;
} run_frame;

/* The caller's argument for a port of the stage, or NULL if it lives in the arena. */
static const run_argument *argument_of(const run_frame *frame, uint32_t stage_port) {
  int32_t port = frame->whole->tensors[frame->stage->ports[stage_port]].port;
  return port < 0 ? NULL : &frame->given->ports[port];
}

static bool is_baked(const plan_stage *stage, uint32_t port) {
  return stage->is_baked && port < stage->graph->view.input_count && stage->is_baked[port];
}

void run_parallel_for(const graft_run *run, size_t count, graft_task_fn *task, void *context) {
  const run_frame *frame = (const run_frame *)run;
  graft_stream *stream = !run ? NULL : frame->stage->falls_back ? frame->stream->host : frame->stream;
  stream_parallel_for(stream, count, task, context);
}

static graft_status pin_constant(graft_stream *stream, const pack_request *request, void **out_memory) {
  cache_entry *entry;
  GRAFT_TRY(packed_get(request, &entry, out_memory));
  if (!array_reserve(&stream->pinned, &stream->pinned_capacity, stream->pinned_count + 1, sizeof(cache_entry *))) {
    cache_release(entry);
    return FAIL_MEMORY();
  }
  stream->pinned[stream->pinned_count++] = entry;
  return GRAFT_OK;
}

graft_status run_constant(const graft_run *run, uint32_t input, const void *format, size_t format_bytes, size_t bytes,
                          graft_fill_fn *fill, void *context, graft_buffer *out_buffer) {
  const run_frame *frame = (const run_frame *)run;
  if (!run || !format || !fill || !out_buffer || input >= frame->stage->graph->view.input_count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "a packed constant needs a run, an input port, a format and a fill function");
  const graft_view *view = &frame->stage->graph->view;
  const run_argument *given = argument_of(frame, input);
  *out_buffer = (graft_buffer){NULL, 0};
  if (!given || is_baked(frame->stage, input) || (frame->stage->falls_back && !tensor_is_on_host(given->tensor)) ||
      given->tensor->desc.property != GRAFT_CONSTANT || view->tensors[view->inputs[input]].property != GRAFT_CONSTANT)
    return GRAFT_OK;
  pack_request request = {
      given->tensor, given->version, frame->stage->owner, format, format_bytes, bytes, fill, context, run};
  if (!given->version)
    GRAFT_TRY(packed_version(given->tensor, &request.version));
  graft_status status = pin_constant(frame->stream, &request, &out_buffer->memory);
  if (!given->version)
    cache_owner_release(request.version);
  return status;
}

static void report(const run_frame *frame, const char *kernel, double since) {
  const plan_stage *stage = frame->stage;
  graft_timing timing = {sizeof timing,         stage->partition_id, stage->owner->name, kernel,
                         trace_clock() - since, frame->stored_count, frame->stored_ids};
  if (frame->stream->observer)
    frame->stream->observer(frame->stream->observer_data, &timing);
  trace_emit(&(graft_trace){.event = kernel ? GRAFT_TRACE_KERNEL : GRAFT_TRACE_EXECUTE,
                            .partition_id = stage->partition_id,
                            .backend = stage->owner->name,
                            .kernel = kernel ? kernel : stage->pass->name,
                            .view = &stage->graph->view,
                            .start = since,
                            .seconds = timing.seconds});
}

void run_kernel_done(const graft_run *run, const char *kernel) {
  run_frame *frame = (run_frame *)run;
  if (!run || !run->is_timed)
    return;
  report(frame, kernel ? kernel : "", frame->last_mark);
  frame->stored_count = 0;
  frame->last_mark = trace_clock();
}

void run_kernel_stores(const graft_run *run, uint32_t node) {
  run_frame *frame = (run_frame *)run;
  if (run && node < frame->stage->graph->view.node_count && frame->stored_count < MOST_STORED)
    frame->stored_ids[frame->stored_count++] = frame->stage->graph->view.nodes[node]->id;
}

graft_status run_check_cancelled(const graft_run *run) {
  return run ? watch_check(&((const run_frame *)run)->stream->watch) : GRAFT_OK;
}

static graft_status find_buffers(run_frame *frame, graft_buffer *buffers) {
  const plan_stage *stage = frame->stage;
  const graft_view *view = &stage->graph->view;
  void *arena = frame->given->scratch ? frame->given->scratch : frame->stream->scratch;
  for (uint32_t i = 0; i < view->input_count + view->output_count; i++) {
    const run_argument *given = argument_of(frame, i);
    buffers[i] =
        given ? (graft_buffer){given->data, 0} : (graft_buffer){arena, frame->whole->tensors[stage->ports[i]].offset};
    if (is_baked(stage, i))
      buffers[i] = (graft_buffer){NULL, 0};
    else if (given && given->tensor->is_in_file && !(stage->pass->flags & GRAFT_PASS_UNALIGNED))
      GRAFT_TRY(tensor_aligned_data(given->tensor, &buffers[i].memory));
  }
  frame->run.inputs = buffers;
  frame->run.outputs = buffers + view->input_count;
  frame->run.scratch = (graft_buffer){arena, stage->scratch_offset};
  return GRAFT_OK;
}

static graft_status run_stage(run_frame *frame) {
  const plan_stage *stage = frame->stage;
  graft_stream *stream = frame->stream;
  GRAFT_TRY(watch_check(&stream->watch));
  GRAFT_TRY(find_buffers(frame, stream->workspace));
  double start = frame->last_mark = frame->run.is_timed ? trace_clock() : 0;
  if (stage->falls_back)
    GRAFT_TRY(fallback_enter(frame->whole, stage, stream, stream->workspace, &frame->run));
  error_clear();
  graft_status status = stage->executable.execute(stage->executable.state, &frame->run);
  while (stream->pinned_count)
    cache_release(stream->pinned[--stream->pinned_count]);
  if (status != GRAFT_OK)
    return status == GRAFT_CANCELLED ? status : FAIL(status, "backend %s: %s", stage->owner->name, error_reason());
  if (stage->falls_back)
    GRAFT_TRY(fallback_leave(frame->whole, stage, stream, stream->workspace));
  if (frame->run.is_timed) {
    GRAFT_TRY(stream_drain(stream));
    frame->stored_count = 0;
    report(frame, NULL, start);
  }
  return GRAFT_OK;
}

/* A device waits for its own events in its queue. Those of other engines are waited for here. */
static graft_status gather_waits(run_frame *frame, void **natives) {
  for (size_t i = 0; i < frame->given->wait_count; i++) {
    const graft_event *event = frame->given->waits[i];
    if (event->native && event->engine == frame->whole->engine)
      natives[frame->run.wait_count++] = event->native;
    else
      GRAFT_TRY(graft_event_wait(event));
  }
  frame->run.waits = natives;
  return GRAFT_OK;
}

size_t run_workspace_bytes(const plan *self, size_t wait_count) {
  return self->graph->view.tensor_count * sizeof(graft_buffer) + wait_count * sizeof(void *);
}

graft_status run_stages(const plan *self, graft_stream *stream, const run_arguments *given) {
  run_frame frame = {.whole = self, .given = given, .stream = stream};
  frame.run =
      (graft_run){.size = sizeof frame.run, .is_timed = stream->observer || trace_is_on(), .extents = given->extents};
  GRAFT_TRY(gather_waits(&frame, (void **)((char *)stream->workspace + run_workspace_bytes(self, 0))));
  for (size_t i = 0; i < self->stage_count; i++) {
    frame.stage = &self->stages[i];
    frame.run.device = self->engine->device;
    frame.run.stream = stream->queue;
    if (i + 1 == self->stage_count)
      frame.run.out_event = given->out_native;
    GRAFT_TRY(run_stage(&frame));
    frame.run.wait_count = 0;
  }
  return GRAFT_OK;
}
