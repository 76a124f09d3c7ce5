#include "program/kv_cache.h"

#include "base/shape.h"
#include "core/support/trace.h"

static bool is_front_of(const binding *bound, const graft_result *buffer, const graft_desc *room) {
  if (bound->data != buffer->memory || !buffer->cache || bound->desc.dims[buffer->axis] > buffer->rows)
    return false;
  for (int i = 0; i < room->rank; i++)
    if (bound->desc.dims[i] > 1 && bound->desc.strides[i] != room->strides[i])
      return false;
  return graft_desc_same_layout(&buffer->cache->desc, room);
}

static graft_status take(const cache_job *job, const source_cache *cache) {
  graft_engine *engine = job->current->whole->engine;
  const graft_desc *room = &job->current->descs[cache->output];
  size_t bytes;
  GRAFT_TRY(desc_strided_bytes(room, &bytes));
  GRAFT_TRY(results_take(job->buffers, engine, bytes, job->inputs));
  graft_result *buffer = job->buffers->latest_buffer;
  buffer->axis = cache->axis;
  buffer->grows = cache->grows;
  if (buffer->cache && graft_desc_same_layout(&buffer->cache->desc, room))
    return GRAFT_OK;
  graft_tensor_destroy(buffer->cache);
  buffer->cache = NULL;
  return engine->devices ? graft_tensor_create(engine, room, &buffer->cache)
                         : graft_tensor_wrap(engine, room, buffer->memory, &buffer->cache);
}

/* Where a row starts on a device. A cache that does not grow is only copied whole. */
static size_t offset_of(const graft_result *self, int64_t row) {
  const size_t bytes = self->cache->bytes;
  return self->grows ? bytes / (size_t)self->cache->desc.dims[self->axis] * (size_t)row : row ? bytes : 0;
}

static void trace_copy(const cache_job *job, double start) {
  if (trace_is_on())
    trace_emit(&(graft_trace){.event = GRAFT_TRACE_KERNEL,
                              .backend = "graft",
                              .kernel = "copy of a cache",
                              .view = &job->current->whole->graph->view,
                              .start = start,
                              .seconds = trace_clock() - start});
}

static graft_status copy_in(const cache_job *job, const source_cache *cache, const binding *bound) {
  const double start = trace_clock();
  GRAFT_TRY(take(job, cache));
  graft_result *buffer = job->buffers->latest_buffer;
  const graft_engine *engine = buffer->engine;
  const int64_t rows = bound->desc.dims[cache->axis];
  copy_elements(job->stream, &bound->desc, bound->data, bound->desc.strides, buffer->memory,
                buffer->cache->desc.strides);
  if (engine->devices && offset_of(buffer, rows))
    GRAFT_TRY(engine->devices->write(engine->device, (graft_buffer){buffer->cache->data, 0}, buffer->memory,
                                     offset_of(buffer, rows)));
  buffer->rows = buffer->copied_rows = rows;
  trace_copy(job, start);
  return GRAFT_OK;
}

/* Rows after the last one in use are nobody's. */
static bool may_write(const cache_job *job, const source_cache *cache, const graft_result *buffer, int64_t rows) {
  return (cache->grows && rows == buffer->rows) ||
         (!result_is_kept(buffer) && result_readers(buffer, job->inputs) <= 1);
}

graft_status cache_prepare(const cache_job *job, graft_result **out_source) {
  const source_cache *cache = &job->current->range->caches[job->number];
  const binding *bound = job->inputs.at[cache->input];
  results *buffers = job->buffers;
  graft_result *source = buffers->buffers;
  while (source && !is_front_of(bound, source, &job->current->descs[cache->output]))
    source = source->next;
  if (!source) {
    GRAFT_TRY(copy_in(job, cache, bound));
    source = buffers->latest_buffer;
  }
  const int64_t rows = bound->desc.dims[cache->axis];
  const bool is_in_place = job->current->writes_in_place[job->number] && may_write(job, cache, source, rows);
  *out_source = object_retain(source);
  if (!is_in_place)
    return take(job, cache);
  binding_release(buffers->latest);
  *buffers = (results){NULL, source, buffers->buffers};
  source->rows = rows;
  results_trim(buffers, job->inputs);
  return GRAFT_OK;
}

void cache_finish(graft_result *self, int64_t first_row, int64_t rows) {
  self->copied_rows = self->engine->devices ? sdk_min(self->copied_rows, self->grows ? first_row : 0) : rows;
  self->rows = rows;
}

graft_status cache_fetch(graft_result *self) {
  if (!self->cache || self->copied_rows >= self->rows)
    return GRAFT_OK;
  const graft_engine *engine = self->engine;
  const size_t first = offset_of(self, self->copied_rows), end = offset_of(self, self->rows);
  GRAFT_TRY(engine_check_process(engine));
  if (end > first)
    GRAFT_TRY(engine->devices->read(engine->device, (graft_buffer){self->cache->data, first},
                                    (char *)self->memory + first, end - first));
  self->copied_rows = self->rows;
  return GRAFT_OK;
}

graft_status graft_result_capacity(const graft_result *result, graft_desc *out_desc) {
  REQUIRE_HANDLE(result, TAG_RESULT);
  REQUIRE(out_desc);
  if (!result->cache || !result->grows)
    return FAIL(GRAFT_NOT_FOUND, "the result is no cache that grows in place");
  *out_desc = result->cache->desc;
  return GRAFT_OK;
}
