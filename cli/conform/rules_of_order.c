/* The rules on what happens side by side, and on work that goes on after its submission. */
#include "cli/conform/conform.h"

#include <pthread.h>

enum { QUEUED = 200, ROUNDS = 8 };

static void *first_result(const rig *self, size_t *out_bytes) {
  const uint32_t port = self->view->input_count;
  void *data = case_allocate(*out_bytes = bytes_of(&self->ports[port].desc));
  case_require(graft_stream_wait(self->stream) || graft_tensor_read(self->tensors[port], data, *out_bytes), "a run");
  return data;
}

typedef struct worker {
  pthread_t thread;
  rig each;
  void *expected;
} worker;

static void *repeat_runs(void *context) {
  const worker *self = context;
  size_t bytes;
  for (int i = 0; i < 200; i++) {
    case_require(rig_submit(&self->each, (graft_execute_options){0}), "a run");
    void *found = first_result(&self->each, &bytes);
    if (memcmp(found, self->expected, bytes) != 0)
      case_fail("concurrent runs of one executable give another result than a run alone");
    free(found);
  }
  return NULL;
}

static void *compile_anew(void *context) {
  worker *self = context;
  for (int i = 0; i < 8; i++) {
    graft_compiled_destroy((graft_compiled *)self->each.compiled);
    self->each.compiled = rig_compile(self->each.graph, 0, UNBAKED);
  }
  return NULL;
}

static void run_workers(worker *workers, int count, void *(*work)(void *)) {
  for (int i = 0; i < count; i++)
    if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
      case_fail("the case cannot start a thread");
  for (int i = 0; i < count; i++)
    pthread_join(workers[i].thread, NULL);
}

void check_concurrency(const subject *plugin) {
  enum { THREADS = 4 };
  static worker workers[THREADS];
  size_t bytes;
  graft_engine *engine = open_engine(plugin, NULL);
  for (int i = 0; i < THREADS; i++) {
    trial *graph = find_trial(plugin, engine, false);
    workers[i].each = rig_open(graph, 0, rig_compile(graph, 0, UNBAKED), false);
    rig_run(&workers[i].each, i % WORLDS);
    workers[i].expected = first_result(&workers[i].each, &bytes);
  }
  run_workers(workers, THREADS, repeat_runs);
  case_doing("after several threads have compiled at once");
  case_require(graft_cache_set_capacity(GRAFT_CACHE_COMPILED, 0), "turning the cache off");
  run_workers(workers, THREADS, compile_anew);
  for (int i = 0; i < THREADS; i++)
    rig_run(&workers[i].each, 0);
}

/* Keeps a stream busy with runs that write elsewhere. */
static void queue_runs(const rig *busy, graft_stream *stream) {
  rig moved = *busy;
  moved.stream = stream;
  for (int i = 0; i < QUEUED; i++)
    case_require(rig_submit(&moved, (graft_execute_options){0}), "a run");
}

typedef enum ordering { BY_PATIENCE, BY_STREAM, BY_HOST, BY_DEVICE } ordering;

/* Each run has a stream of its own, and takes the result of the one before. */
static void *run_chain(trial *graph, const graft_compiled *compiled, ordering how, size_t *out_bytes) {
  enum { LINKS = 4 };
  rig links[LINKS], busy = rig_open(graph, 0, compiled, false);
  graft_event *done = NULL, *before = NULL;
  rig_fill(&busy, 0);
  for (int i = 0; i < LINKS; i++) {
    links[i] = rig_open(graph, 0, compiled, false);
    rig_fill(&links[i], 0);
  }
  if (how != BY_PATIENCE)
    queue_runs(&busy, links[0].stream);
  for (int i = 0; i < LINKS; i++, before = done) {
    if (i)
      links[i].tensors[0] = links[i - 1].tensors[busy.view->input_count];
    case_require(rig_submit(&links[i], (graft_execute_options){0, &before, i && how == BY_DEVICE, .out_event = &done}),
                 "a run");
    if (how == BY_PATIENCE || how == BY_STREAM)
      case_require(graft_stream_wait(links[i].stream), "a wait");
    if (how == BY_PATIENCE || how == BY_HOST)
      case_require(graft_event_wait(done), "a wait");
  }
  case_require(graft_event_wait(done), "a wait");
  return first_result(&links[LINKS - 1], out_bytes);
}

void check_events(const subject *plugin) {
  static const char *const findings[] = {[BY_STREAM] = "waiting for a stream returns before its work has ended",
                                         [BY_HOST] = "an event is set before its work has ended",
                                         [BY_DEVICE] = "a run starts before the event that it has to wait for"};
  size_t bytes;
  trial *graph = find_trial(plugin, open_engine(plugin, NULL), true);
  const graft_compiled *compiled = rig_compile(graph, 0, UNBAKED);
  const void *expected = run_chain(graph, compiled, BY_PATIENCE, &bytes);
  for (ordering how = BY_STREAM; how <= BY_DEVICE; how++)
    for (int round = 0; round < ROUNDS; round++) /* a device may just have caught up with its queue */
      if (memcmp(expected, run_chain(graph, compiled, how, &bytes), bytes) != 0)
        case_fail("%s", findings[how]);
}

void check_lifetimes(const subject *plugin) {
  size_t bytes;
  trial *graph = find_trial(plugin, open_engine(plugin, NULL), false);
  graft_compiled *compiled = rig_compile(graph, 0, UNBAKED);
  rig last = rig_open(graph, 0, compiled, false), busy = rig_open(graph, 0, compiled, false);
  rig_fill(&busy, 1);
  rig_run(&last, 0);
  const void *expected = first_result(&last, &bytes);
  rig_fill(&last, 0);
  case_doing("where its executable and its inputs are destroyed while their work is still queued");
  queue_runs(&busy, last.stream);
  case_require(rig_submit(&last, (graft_execute_options){0}), "a run");
  graft_compiled_destroy(compiled);
  graft_cache_clear(GRAFT_CACHE_COMPILED);
  for (uint32_t i = 0; i < last.view->input_count; i++) {
    graft_tensor_destroy(last.ports[i].tensor);
    graft_tensor_destroy(last.ports[i].whole);
  }
  if (memcmp(expected, first_result(&last, &bytes), bytes) != 0)
    case_fail("a run gives another result");
}
