/* The rules that hold for a backend whatever it computes. They run on a form that it takes as one partition. */
#include "cli/conform/conform.h"
#include "cli/random_data.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>

static const variation plain = {"f32", "f32", 0, 0, GRAFT_POLICY_FUSION};

graft_engine *open_engine(const subject *plugin, const graft_host_allocator *allocator) {
  graft_engine *engine;
  graft_engine_options settings = {.size = sizeof settings, .allocator = allocator};
  case_require(graft_engine_open_with(plugin->name, &settings, &engine), "opening an engine");
  return engine;
}

static void check_abi(const subject *plugin) {
  void *library = dlopen(plugin->path, RTLD_NOW | RTLD_LOCAL);
  __typeof__(graft_backend_query) *query = library ? dlsym(library, "graft_backend_query") : NULL;
  if (!query)
    case_fail("it cannot be loaded, or does not export graft_backend_query: %s", dlerror());
  const graft_backend *table = query(GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR);
  if (!table || !GRAFT_HAS(graft_backend, table, init) || !table->init)
    case_fail("its vtable is missing, has too small a size, or has no init function");
  if (table->abi_major != GRAFT_ABI_MAJOR)
    case_fail("it is built for ABI %u, and not %d", table->abi_major, GRAFT_ABI_MAJOR);
  if (!table->name || table->priority < 0 || !table->engine_kinds ||
      table->engine_kinds > (GRAFT_ENGINE_CPU | GRAFT_ENGINE_GPU))
    case_fail("its vtable needs a name, a priority of 0 or more, and engine kinds");
  if (!query(GRAFT_ABI_MAJOR, GRAFT_ABI_MINOR + 1))
    case_fail("it refuses a core with a later minor version of the ABI");
  table = query(GRAFT_ABI_MAJOR + 1, 0);
  if (table && table->abi_major != GRAFT_ABI_MAJOR)
    case_fail("it claims to have any major version of the ABI that it is asked for");
  open_engine(plugin, NULL);
}

static void check_unknown_shapes(const subject *plugin) {
  graft_engine *engine = open_engine(plugin, NULL);
  for (size_t i = 0; graft_op_kind_name(i); i++)
    for (graft_dtype dtype = GRAFT_F32; graft_dtype_bits(dtype); dtype++) {
      graft_status status = graft_engine_query_op(engine, graft_op_kind_name(i), dtype);
      if (status != GRAFT_UNSUPPORTED && status != GRAFT_INVALID_TYPE)
        case_require(status, "offering it an op of unknown shapes");
    }
}

/* With `is_repeatable`, the first result can be the first input of another run. The last forms are the commonest. */
static graft_compiled *find_trial(const subject *plugin, graft_engine *engine, trial *found, bool is_repeatable) {
  for (int form = form_count - 1; form >= 0; form--) {
    if (!trial_open(found, engine, form, &plain, plugin->seed) || found->partition_count != 1)
      continue;
    const graft_view *view = trial_claimed(found, 0);
    const graft_desc *in = &found->descs[view->tensors[view->inputs[0]].id],
                     *out = &found->descs[view->tensors[view->outputs[0]].id];
    graft_compiled *compiled =
        !is_repeatable || graft_desc_same_layout(in, out) ? trial_compile(found, engine, 0, false) : NULL;
    if (compiled)
      return compiled;
  }
  case_skip();
}

/* One thread's tensors and stream. */
typedef struct worker {
  const graft_compiled *compiled;
  const graft_view *view;
  graft_stream *stream;
  graft_tensor *tensors[TRIAL_TENSORS];
  size_t result_bytes;
  void *expected;
} worker;

static graft_status open_worker(worker *self, const trial *graph, graft_engine *engine, const graft_compiled *compiled,
                                uint64_t seed) {
  const graft_view *view = trial_claimed(graph, 0);
  *self = (worker){.compiled = compiled, .view = view};
  GRAFT_TRY(graft_stream_create(engine, &self->stream));
  for (uint32_t i = view->input_count + view->output_count; i-- > 0;) {
    const graft_desc *desc =
        &graph->descs[view->tensors[i < view->input_count ? view->inputs[i] : view->outputs[i - view->input_count]].id];
    size_t bytes;
    GRAFT_TRY(graft_desc_bytes(desc, &bytes));
    GRAFT_TRY(graft_tensor_create(engine, desc, &self->tensors[i]));
    void *data = case_allocate(bytes);
    if (i >= view->input_count)
      memset(data, 0xff, self->result_bytes = bytes);
    else if (!i && desc->dtype == GRAFT_F32)
      random_fill(view, view->inputs[0], desc, seed, data, bytes);
    else
      memcpy(data, graph->values[desc->id], bytes);
    graft_status status = graft_tensor_write(self->tensors[i], data, bytes);
    free(data);
    GRAFT_TRY(status);
  }
  return GRAFT_OK;
}

static void close_worker(worker *self) {
  for (int i = 0; i < TRIAL_TENSORS; i++)
    graft_tensor_destroy(self->tensors[i]);
  graft_stream_destroy(self->stream);
}

static graft_status submit(const worker *self, const graft_execute_options *settings) {
  const uint32_t inputs = self->view->input_count;
  return graft_execute_with(self->compiled, self->stream, self->tensors, inputs, self->tensors + inputs,
                            self->view->output_count, settings);
}

static void *result_of(const worker *self) {
  void *data = case_allocate(self->result_bytes);
  case_require(graft_stream_wait(self->stream) ||
                   graft_tensor_read(self->tensors[self->view->input_count], data, self->result_bytes),
               "a run");
  return data;
}

static void *repeat_runs(void *context) {
  const worker *self = context;
  for (int i = 0; i < 200; i++) {
    case_require(submit(self, NULL), "a run");
    void *found = result_of(self);
    if (memcmp(found, self->expected, self->result_bytes) != 0)
      case_fail("concurrent runs of one executable give another result than a run alone");
    free(found);
  }
  return NULL;
}

static void check_concurrency(const subject *plugin) {
  enum { THREADS = 4 };
  static trial graph;
  static worker workers[THREADS];
  pthread_t threads[THREADS];
  graft_engine *engine = open_engine(plugin, NULL);
  const graft_compiled *compiled = find_trial(plugin, engine, &graph, false);
  for (int i = 0; i < THREADS; i++) {
    case_require(open_worker(&workers[i], &graph, engine, compiled, plugin->seed + (uint64_t)i) ||
                     submit(&workers[i], NULL),
                 "a run");
    workers[i].expected = result_of(&workers[i]);
  }
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, repeat_runs, &workers[i]) != 0)
      case_fail("the case cannot start a thread");
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
}

/* Each run has a stream of its own, and takes the result of the one before. The first has many runs queued before it.
 */
static void *run_chain(const subject *plugin, const trial *graph, graft_engine *engine, const graft_compiled *compiled,
                       bool uses_events) {
  enum { LINKS = 4, QUEUED = 200 };
  static worker links[LINKS];
  graft_event *done = NULL, *before = NULL;
  for (int i = 0; i < LINKS; i++)
    case_require(open_worker(&links[i], graph, engine, compiled, plugin->seed), "making tensors");
  worker busy = links[0];
  busy.tensors[busy.view->input_count] = links[1].tensors[0];
  for (int i = 0; i < QUEUED; i++)
    case_require(submit(&busy, NULL), "a run");
  for (int i = 0; i < LINKS; i++, before = done) {
    if (i)
      links[i].tensors[0] = links[i - 1].tensors[busy.view->input_count];
    case_require(submit(&links[i], &(graft_execute_options){sizeof(graft_execute_options), &before, i && uses_events,
                                                            &done, NULL, 0}),
                 "a run");
    if (!uses_events)
      case_require(graft_stream_wait(links[i].stream) || graft_event_wait(done), "a wait");
  }
  return result_of(&links[LINKS - 1]);
}

static void check_events(const subject *plugin) {
  static trial graph;
  size_t bytes;
  graft_engine *engine = open_engine(plugin, NULL);
  const graft_compiled *compiled = find_trial(plugin, engine, &graph, true);
  graft_desc_bytes(&graph.descs[graph.view->tensors[graph.view->inputs[0]].id], &bytes);
  const void *expected = run_chain(plugin, &graph, engine, compiled, false);
  if (memcmp(expected, run_chain(plugin, &graph, engine, compiled, true), bytes) != 0)
    case_fail("a run starts before the event that it has to wait for");
}

static graft_status use_once(trial *graph, graft_engine *engine) {
  worker one;
  graft_event *done = NULL;
  graft_compiled *compiled = trial_compile(graph, engine, 0, false);
  graft_status status = open_worker(&one, graph, engine, compiled, 1);
  if (status == GRAFT_OK)
    status = submit(&one, &(graft_execute_options){.size = sizeof(graft_execute_options), .out_event = &done});
  close_worker(&one);
  graft_event_destroy(done);
  graft_compiled_destroy(compiled);
  graft_cache_clear(GRAFT_CACHE_COMPILED);
  return status;
}

static long allocated_bytes(void) {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 now = mallinfo2();
#else
  const struct mallinfo now = mallinfo();
#endif
  return (long)now.uordblks + (long)now.hblkhd;
}

/* A leak shows in every stretch of rounds, and the growth of a driver's caches only in some. */
static void check_balance(const subject *plugin) {
  enum { STRETCHES = 6, ROUNDS = 100, SMALLEST_ALLOCATION = 32 };
  static trial graph;
  graft_engine *engine = open_engine(plugin, NULL);
  long growth = 0;
  graft_compiled_destroy(find_trial(plugin, engine, &graph, false));
  for (int stretch = 0; stretch < STRETCHES; stretch++) {
    const long before = allocated_bytes();
    for (int i = 0; i < ROUNDS; i++)
      case_require(use_once(&graph, engine), "a run");
    growth = (allocated_bytes() - before) / ROUNDS;
    if (growth < SMALLEST_ALLOCATION / 2)
      return;
  }
  case_fail("it leaks %ld bytes each time that it compiles and runs", growth);
}

static int allowed, outstanding;

static void *allocate_some(void *user, size_t bytes, size_t alignment, graft_memory_use use) {
  (void)user;
  (void)alignment;
  (void)use;
  outstanding += allowed > 0;
  return allowed-- > 0 ? case_allocate(bytes) : NULL;
}

static void free_some(void *user, void *memory) {
  (void)user;
  outstanding--;
  free(memory);
}

/* A device is asked for all its memory, which it may give or refuse. */
static void exhaust_device(graft_engine *engine, uint64_t bytes) {
  graft_tensor *tensor = NULL;
  graft_desc all = graft_desc_dense(0, GRAFT_U8, 1, (int64_t[]){(int64_t)bytes});
  graft_status status = graft_tensor_create(engine, &all, &tensor);
  if (status != GRAFT_OK && status != GRAFT_OUT_OF_MEMORY)
    case_fail("an allocation that is too large has to give GRAFT_OUT_OF_MEMORY, not: %s", graft_last_error());
  graft_tensor_destroy(tensor);
  graft_engine_trim(engine);
}

static void check_errors(const subject *plugin) {
  static trial graph;
  graft_engine_info info = {.size = sizeof info};
  graft_engine *engine = open_engine(plugin, NULL);
  graft_engine_describe(engine, &info);
  if (info.backend)
    exhaust_device(engine, info.memory_bytes);
  else
    engine = open_engine(plugin, &(graft_host_allocator){sizeof(graft_host_allocator), NULL, allocate_some, free_some});
  graft_compiled_destroy(find_trial(plugin, engine, &graph, false));
  for (int count = 0; !count || allowed < 0; count++) {
    allowed = count;
    graft_status status = use_once(&graph, engine);
    if (allowed < 0 ? status != GRAFT_OUT_OF_MEMORY : status != GRAFT_OK)
      case_fail("%s", allowed < 0 ? "a run hides that an allocation has failed" : graft_last_error());
    if (outstanding)
      case_fail("it keeps %d of the caller's allocations", outstanding);
  }
}

const rule rules[] = {{"abi", check_abi},
                      {"unknown-shapes", check_unknown_shapes},
                      {"concurrency", check_concurrency},
                      {"events", check_events},
                      {"balance", check_balance},
                      {"errors", check_errors},
                      {0}};
