#include "cli/timeline.h"

#include "base/os/staged_file.h"

static void record(void *user, const graft_trace *trace) {
  static const char *const categories[] = {"compile", "execute", "kernel"};
  timeline *self = user;
  const char *category = categories[trace->event];
  char name[200], kinds[256] = "";
  snprintf(name, sizeof name, "%s %s", category, trace->backend);
  if (trace->event != GRAFT_TRACE_KERNEL)
    report_kinds(trace->view, kinds, sizeof kinds);
  json_array_append_new(self->events,
                        json_pack("{s:o, s:s, s:s, s:f, s:f, s:i, s:i, s:{s:I, s:s, s:b}}", "name",
                                  report_string(trace->event == GRAFT_TRACE_KERNEL ? trace->kernel : name), "cat",
                                  category, "ph", "X", "ts", (trace->start - self->origin) * 1e6, "dur",
                                  trace->seconds * 1e6, "pid", 1, "tid", 1, "args", "partition",
                                  (json_int_t)trace->partition_id, "ops", kinds, "cache_hit", trace->is_cache_hit));
}

void timeline_start(timeline *self) {
  *self = (timeline){json_array(), clock_seconds()};
  timeline_resume(self);
}

void timeline_pause(void) {
  graft_trace_listen(NULL, NULL);
}

void timeline_resume(timeline *self) {
  if (self->events)
    graft_trace_listen(record, self);
}

static graft_status write_whole(const json_t *document, const char *path, staged_file *file) {
  GRAFT_TRY(staged_file_open(file, path, FOLLOW_LINK, graft_fail));
  bool is_written = json_dumpf(document, file->stream, JSON_COMPACT | JSON_REAL_PRECISION(13)) == 0;
  GRAFT_TRY(staged_file_close(file));
  return is_written ? staged_files_commit(file, 1) : FAIL_MEMORY();
}

graft_status timeline_write(const timeline *self, const char *path) {
  staged_file file = {0};
  json_t *document = json_pack("{s:O, s:s}", "traceEvents", self->events, "displayTimeUnit", "ms");
  graft_status status = write_whole(document, path, &file);
  staged_file_discard(&file);
  json_decref(document);
  return status;
}

void timeline_close(timeline *self) {
  timeline_pause();
  json_decref(self->events);
}
