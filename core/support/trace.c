#include "core/support/trace.h"

#include "base/os/mutex.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static atomic_int verbosity;
static atomic_bool has_listener;
static mutex lock; /* of the listener, also while it is called */
static graft_trace_fn *listener;
static void *listener_data;

static void start(void) {
  const char *setting = secure_getenv("GRAFT_VERBOSE");
  if (setting && *setting && strcmp(setting, "0") != 0)
    verbosity = strcmp(setting, "2") == 0 ? 2 : 1;
}

double trace_clock(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

bool trace_is_on(void) {
  pthread_once(&start_once, start);
  return verbosity || has_listener;
}

graft_status graft_trace_set_verbosity(int level) {
  if (level < 0 || level > 2)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the level is %d, and must be 0, 1 or 2", __func__, level);
  pthread_once(&start_once, start);
  verbosity = level;
  return GRAFT_OK;
}

void graft_trace_listen(graft_trace_fn *callback, void *user) {
  mutex_lock(&lock);
  listener = callback;
  listener_data = user;
  has_listener = callback != NULL;
  mutex_unlock(&lock);
}

/* A field holds no comma and no line break. */
static void print_field(FILE *out, const char *text) {
  for (; *text; text++)
    fputc(*text == ',' || *text == '\n' ? ' ' : *text, out);
  fputc(',', out);
}

static void print_sizes(FILE *out, int rank, const int64_t *sizes) {
  for (int i = 0; i < rank; i++)
    fprintf(out, "%s%" PRId64, i ? "x" : "", sizes[i]);
}

static void print_ports(FILE *out, const graft_view *view, const uint32_t *ports, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    const graft_desc *desc = &view->tensors[ports[i]];
    fprintf(out, "%s%" PRIu64 ":%s:", i ? " " : "", desc->id, graft_dtype_name(desc->dtype));
    print_sizes(out, desc->rank, desc->dims);
    fputs(desc->layout == GRAFT_LAYOUT_OPAQUE ? ":opaque" : ":", out);
    print_sizes(out, desc->layout == GRAFT_LAYOUT_OPAQUE ? 0 : desc->rank, desc->strides);
  }
  fputc(',', out);
}

static void print_line(FILE *out, const graft_trace *record) {
  static const char *const events[] = {"compile:miss", "execute", "kernel"};
  const graft_view *view = record->view;
  bool is_whole = record->event != GRAFT_TRACE_KERNEL;
  fprintf(out, "graft,%s,%" PRIu64 ",", record->is_cache_hit ? "compile:hit" : events[record->event],
          record->partition_id);
  print_field(out, record->backend);
  print_field(out, record->kernel);
  for (uint32_t i = 0; is_whole && i < view->node_count; i++)
    fprintf(out, "%s%s", i ? " " : "", view->nodes[i]->kind);
  fputc(',', out);
  print_ports(out, view, view->inputs, is_whole ? view->input_count : 0);
  print_ports(out, view, view->outputs, is_whole ? view->output_count : 0);
  long long nanoseconds = (long long)(record->seconds * 1e9); /* as integers, which no locale changes */
  fprintf(out, "%s,%lld.%06lld", graft_math_mode_name(view->full_math_mode), nanoseconds / 1000000,
          nanoseconds % 1000000);
}

void trace_emit(graft_trace *record) {
  bool prints = verbosity > (record->event == GRAFT_TRACE_KERNEL);
  char *line = NULL;
  size_t length;
  if (!prints && !has_listener)
    return;
  FILE *out = open_memstream(&line, &length);
  if (out) {
    print_line(out, record);
    fclose(out);
  }
  record->size = sizeof *record;
  record->line = line ? line : "graft,lost";
  if (prints)
    fprintf(stderr, "%s\n", record->line);
  mutex_lock(&lock);
  if (listener)
    listener(listener_data, record);
  mutex_unlock(&lock);
  free(line);
}
