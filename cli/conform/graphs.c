/* The runs that each graph gets. */
#include "cli/conform/conform.h"

#include <pthread.h>

enum { MANY_THREADS = 13 };

static void note_compilation(void *user, const graft_trace *record) {
  if (record->event == GRAFT_TRACE_COMPILE)
    *(graft_trace *)user = *record;
}

/* Only the record's flags can be read. */
static graft_compiled *compile_noting(trial *self, size_t partition, int baked_world, graft_trace *out_record) {
  graft_trace_listen(note_compilation, out_record);
  graft_compiled *compiled = rig_compile(self, partition, baked_world);
  graft_trace_listen(NULL, NULL);
  return compiled;
}

static void run_once(trial *self, size_t partition, const graft_compiled *compiled, int world, bool is_at_edge) {
  if (!compiled)
    case_fail("it declines what it has compiled before");
  rig fresh = rig_open(self, partition, compiled, is_at_edge);
  rig_run(&fresh, world);
  graft_stream_destroy(fresh.stream);
}

static uint32_t port_with(const rig *self, uint64_t id) {
  uint32_t port = 0;
  while (self->ports[port].desc.id != id)
    port++;
  return port;
}

static void check_pairs(trial *self, size_t partition, const graft_compiled *compiled) {
  graft_compiled_info info = {.size = sizeof info};
  graft_compiled_describe(compiled, &info);
  case_doing("where an output has the memory of the input that it offers as an in-place pair");
  for (size_t i = 0; i < info.inplace_count; i++) {
    rig shared = rig_open(self, partition, compiled, false);
    const uint32_t input = port_with(&shared, info.inplace[i].input_id),
                   output = port_with(&shared, info.inplace[i].output_id);
    shared.tensors[output] = shared.tensors[input];
    if (graft_desc_same_layout(&shared.ports[input].desc, &shared.ports[output].desc))
      rig_run(&shared, 0);
    graft_stream_destroy(shared.stream);
  }
}

/* A backend that does not bake gets the executable that it has. */
static void check_baking(trial *self, size_t partition) {
  graft_trace record = {0};
  case_doing("with the constants that it was given to bake in, whose memory is spoiled after the compilation");
  const graft_compiled *first = compile_noting(self, partition, 0, &record);
  if (record.is_cache_hit && !record.is_on_disk)
    return;
  run_once(self, partition, first, 0, false);
  case_doing("with other constants to bake in, at the same addresses");
  run_once(self, partition, rig_compile(self, partition, 1), 1, false);
  run_once(self, partition, first, 0, false);
}

static bool check_partition(trial *self, size_t partition) {
  graft_trace record = {0};
  case_doing("while it compiles");
  const graft_compiled *compiled = compile_noting(self, partition, UNBAKED, &record);
  if (!compiled)
    return false;
  rig each = rig_open(self, partition, compiled, false);
  case_doing("");
  rig_run(&each, 0);
  case_doing("in a second run on the same inputs, which meets the packed constants of the first");
  rig_run(&each, 0);
  case_doing("in a run after the inputs have changed");
  rig_run(&each, 1);
  graft_stream_destroy(each.stream);
  graft_engine_info engine = {.size = sizeof engine};
  graft_engine_describe(self->engine, &engine);
  case_doing("on tensors that end at an unmapped page, and are aligned only to their elements");
  if (!engine.backend)
    run_once(self, partition, compiled, 0, true);
  check_pairs(self, partition, compiled);
  check_baking(self, partition);
  if (!record.is_on_disk)
    return true;
  case_doing("in an executable that was saved and loaded again");
  case_require(graft_cache_clear(GRAFT_CACHE_COMPILED), "emptying the cache");
  run_once(self, partition, compile_noting(self, partition, 0, &record), 0, false);
  if (!record.is_cache_hit)
    case_fail("it does not load what it has saved");
  return true;
}

typedef struct pool_task {
  pthread_t thread;
  graft_pool_task_fn *task;
  void *context;
  size_t index;
} pool_task;

static void *run_pool_task(void *argument) {
  const pool_task *self = argument;
  self->task(self->context, self->index);
  return NULL;
}

/* From the last to the first: one after the other, or if `user` is set side by side. */
static void run_backwards(void *user, size_t count, graft_pool_task_fn *task, void *context) {
  pool_task tasks[MANY_THREADS];
  for (size_t i = count; i-- > 0;) {
    tasks[i] = (pool_task){.task = task, .context = context, .index = i};
    if (!user)
      task(context, i);
    else if (pthread_create(&tasks[i].thread, NULL, run_pool_task, &tasks[i]) != 0)
      case_fail("the case cannot start a thread");
  }
  for (size_t i = 0; user && i < count; i++)
    pthread_join(tasks[i].thread, NULL);
}

static void check_threads(const trial *first, graft_policy policy, bool is_side_by_side) {
  const graft_thread_pool pool = {sizeof pool, is_side_by_side ? (void *)first : NULL, run_backwards,
                                  .thread_count = MANY_THREADS};
  trial self = *first;
  self.engine = open_engine(first->plugin, &(graft_engine_options){.pool = &pool});
  case_doing(is_side_by_side ? "on 13 threads" : "on 13 threads, of which the last does the tasks in another order");
  case_require(graft_graph_partition(self.graph, self.engine, policy, &self.partitions, &self.partition_count),
               "partitioning");
  for (size_t i = 0; i < self.partition_count && self.partition_count == first->partition_count; i++) {
    const graft_compiled *compiled = trial_claimed(&self, i) ? rig_compile(&self, i, UNBAKED) : NULL;
    if (compiled)
      run_once(&self, i, compiled, 0, false);
  }
}

void check_partitions(trial *self, graft_policy policy, bool has_threads) {
  graft_engine_info engine = {.size = sizeof engine};
  bool has_run = false;
  for (size_t i = 0; i < self->partition_count; i++)
    has_run |= trial_claimed(self, i) && check_partition(self, i);
  if (!has_run)
    case_skip();
  graft_engine_describe(self->engine, &engine);
  for (int i = 0; i < 2 && has_threads && !engine.backend; i++)
    check_threads(self, policy, i);
}

void check_whole(trial *self, graft_policy policy) {
  graft_program_info info = {.size = sizeof info};
  graft_program *program;
  graft_context *context;
  bool has_constants = false;
  for (uint32_t i = 0; i < self->view->tensor_count; i++)
    has_constants |= self->descs[i].property == GRAFT_CONSTANT;
  case_doing(self->partition_count > 1 ? "in a program, whose partitions share one buffer at different offsets"
             : has_constants ? "in a program, where a pass that bakes gets no buffer for constants at run time"
                             : "");
  graft_status status = graft_program_create(self->graph, self->engine, policy, &program);
  if (status == GRAFT_UNSUPPORTED)
    return;
  case_require(status || graft_program_describe(program, &info) || graft_context_create(program, &context),
               "a program");
  for (uint32_t i = 0; i < info.view->input_count; i++) {
    const graft_desc *desc = &self->descs[info.view->inputs[i]];
    case_require(graft_context_bind(context, info.input_names[i], *desc, trial_values(self, 0, desc)), "a program");
  }
  for (uint32_t i = 0; i < info.view->output_count; i++) { /* spoiled, so that what is not written shows */
    graft_desc desc = self->descs[info.view->outputs[i]];
    desc = graft_desc_dense(desc.id, desc.dtype, desc.rank, desc.dims);
    void *spoiled = memset(case_allocate(bytes_of(&desc)), 0xff, bytes_of(&desc));
    case_require(graft_context_bind_output(context, info.output_names[i], desc, spoiled), "a program");
  }
  if ((status = graft_context_run(context)) == GRAFT_UNSUPPORTED)
    return;
  case_require(status, "a run");
  for (uint32_t i = 0; i < info.view->output_count; i++) {
    graft_desc desc;
    const void *found;
    case_require(graft_context_output(context, info.output_names[i], &desc, &found), "a program");
    trial_compare(self, 0, &desc, found);
  }
}

static void check_file(const void *context) {
  const probe *self = context;
  graft_graph *graph;
  case_require(graft_graph_load(self->path, &graph), "reading a JSON graph");
  trial opened = {&self->plugin, open_engine(&self->plugin, NULL), .graph = graph};
  if (!trial_open(&opened, self->policy))
    case_skip();
  if (self->is_guarded)
    check_partitions(&opened, self->policy, true);
  else
    check_whole(&opened, self->policy);
}

outcome probe_run(const probe *self) {
  return case_run(check_file, self, self->plugin.seconds);
}
