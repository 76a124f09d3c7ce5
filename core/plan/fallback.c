/* The copies around a stage that a device's backend has left to the CPU. */
#include "core/graph/layout.h"
#include "core/plan/placement.h"
#include "core/plan/run.h"

static const graft_desc *port_of(const plan_stage *stage, uint32_t port) {
  return &stage->graph->tensors[stage->graph->ports[port]];
}

static bool needs_no_copy(const plan *whole, const plan_stage *stage, uint32_t port) {
  return port < stage->graph->view.input_count &&
         (port_of(stage, port)->property == GRAFT_HOST_SCALAR || (stage->is_baked && stage->is_baked[port]) ||
          whole->tensors[stage->ports[port]].place == PLACE_ON_HOST);
}

static graft_status bytes_of(const plan *whole, const plan_stage *stage, uint32_t port, size_t *out_bytes) {
  graft_desc desc = *port_of(stage, port);
  *out_bytes = 0;
  GRAFT_TRY(layout_to_global(&desc, stage->owner));
  return needs_no_copy(whole, stage, port) ? GRAFT_OK : graft_desc_bytes(&desc, out_bytes);
}

static size_t padded(size_t bytes) {
  return bytes_add(bytes, 63) / 64 * 64;
}

graft_status fallback_enter(const plan *whole, const plan_stage *stage, graft_stream *stream,
                            const graft_buffer *on_device, graft_run *run) {
  const graft_engine *engine = stream->engine;
  const graft_view *view = &stage->graph->view;
  uint32_t count = view->input_count + view->output_count;
  size_t at = padded(stage->executable.scratch_bytes), total = at, bytes;
  for (uint32_t i = 0; i < count; i++) {
    GRAFT_TRY(bytes_of(whole, stage, i, &bytes));
    total = bytes_add(total, padded(bytes));
  }
  if (!stream->host)
    GRAFT_TRY(graft_stream_create(engine->host, &stream->host));
  GRAFT_TRY(stream_reserve(stream->host, total, count * sizeof(graft_buffer)));
  for (size_t i = 0; i < run->wait_count; i++)
    GRAFT_TRY(engine->devices->event_wait(run->waits[i]));
  GRAFT_TRY(stream_drain(stream));
  graft_buffer *buffers = stream->host->workspace;
  for (uint32_t i = 0; i < count; i++, at += padded(bytes)) {
    GRAFT_TRY(bytes_of(whole, stage, i, &bytes));
    buffers[i] = needs_no_copy(whole, stage, i) ? on_device[i] : (graft_buffer){stream->host->scratch, at};
    /* An output goes back whole, so its gaps have to make the round trip. */
    if (bytes && (i < view->input_count || desc_has_gaps(port_of(stage, i), bytes)))
      GRAFT_TRY(engine->devices->read(engine->device, on_device[i], graft_buffer_pointer(buffers[i]), bytes));
  }
  *run = (graft_run){.size = sizeof *run,
                     .inputs = buffers,
                     .outputs = buffers + view->input_count,
                     .scratch = {stream->host->scratch, 0},
                     .is_timed = run->is_timed,
                     .extents = run->extents};
  return GRAFT_OK;
}

graft_status fallback_leave(const plan *whole, const plan_stage *stage, graft_stream *stream,
                            const graft_buffer *on_device) {
  const graft_engine *engine = stream->engine;
  const graft_view *view = &stage->graph->view;
  const graft_buffer *buffers = stream->host->workspace;
  size_t bytes;
  for (uint32_t i = view->input_count; i < view->input_count + view->output_count; i++) {
    GRAFT_TRY(bytes_of(whole, stage, i, &bytes));
    if (bytes)
      GRAFT_TRY(engine->devices->write(engine->device, on_device[i], graft_buffer_pointer(buffers[i]), bytes));
  }
  return GRAFT_OK;
}
