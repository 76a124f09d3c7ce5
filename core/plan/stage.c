/* Compiling one partition with its backend, or finding that in the cache, and checking what comes back. */
#include "core/plan/stage.h"
#include "base/array.h"
#include "core/graph/json/dump.h"
#include "core/graph/layout.h"
#include "core/support/trace.h"

#include <inttypes.h>
#include <stdio.h>

/* What stages share. Its graph has the ids of the first of them, and the layouts that the backend chose. */
typedef struct compiled_code {
  graft_graph *graph;
  graft_executable executable;
  graft_inplace_pair *loaded_pairs;
  bool is_on_device;
  unsigned generation; /* of the process that compiled it */
} compiled_code;

typedef struct compilation {
  const plan_stage *stage;
  const graft_engine *engine;
  graft_compile_args args;
  graft_output *outputs; /* each twice: as the backend may change it, and as it was offered */
  graft_saver key;
  graft_trace *record;
  char save_error[256];
} compilation;

static void destroy_code(cache_owner *engine, void *value) {
  (void)engine;
  compiled_code *code = value;
  bool is_left_behind = code->is_on_device && code->generation != fork_generation();
  if (code->executable.destroy && !is_left_behind)
    code->executable.destroy(code->executable.state);
  graft_graph_destroy(code->graph);
  free(code->loaded_pairs);
  free(code);
}

void stage_destroy(plan_stage *stage) {
  if (stage->own_code)
    destroy_code(NULL, stage->own_code);
  cache_release(stage->shared_code);
  graft_graph_destroy(stage->graph);
  graft_partition_destroy(stage->partition);
  free((void *)stage->executable.inplace);
  free(stage->ports);
  free(stage->is_baked);
}

static graft_status make_view(const plan *self, const graft_partition *partition, plan_stage *stage) {
  GRAFT_TRY(graph_clone(partition->graph, &stage->graph));
  graft_graph *graph = stage->graph;
  uint32_t port_count = graph->view.input_count + graph->view.output_count;
  stage->ports = array_create(port_count, sizeof *stage->ports);
  if (!stage->ports)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < port_count; i++)
    stage->ports[i] = (uint32_t)id_map_get(&self->graph->tensor_ids, graph->tensors[graph->ports[i]].id);
  for (uint32_t t = 0; t < graph->view.tensor_count; t++) {
    graph->tensors[t] = self->graph->tensors[id_map_get(&self->graph->tensor_ids, graph->tensors[t].id)];
    GRAFT_TRY(layout_to_local(&graph->tensors[t], stage->owner));
  }
  return GRAFT_OK;
}

static graft_status check_choice(graft_desc *chosen, const graft_desc *offered, graft_freedom freedom) {
  bool is_opaque = chosen->layout == GRAFT_LAYOUT_OPAQUE;
  if (chosen->id != offered->id || chosen->dtype != offered->dtype || !desc_same_shape(chosen, offered) ||
      desc_complete(chosen) != GRAFT_OK || desc_may_overlap(chosen) ||
      (freedom == GRAFT_FIXED ? !graft_desc_same_layout(chosen, offered) : is_opaque && freedom != GRAFT_CHOOSE_ANY))
    return FAIL(GRAFT_BACKEND_ERROR, "it chose %s for output %" PRIu64 ", which it may not",
                desc_format_layout(chosen).text, offered->id);
  return GRAFT_OK;
}

static bool load_saved(compilation *job, compiled_code *code) {
  const uint32_t count = job->args.view->output_count;
  graft_executable executable = {.size = sizeof executable};
  if (!saved_load(&(saved_job){job->stage, job->engine, &job->args, &job->key}, &executable, &code->loaded_pairs)) {
    memcpy(job->outputs, job->outputs + count, count * sizeof *job->outputs);
    return false;
  }
  code->executable = executable;
  return job->record->is_cache_hit = job->record->is_on_disk = true;
}

static void save(compilation *job, const compiled_code *code) {
  job->record->is_on_disk =
      saved_store(&(saved_job){job->stage, job->engine, &job->args, &job->key}, &code->executable) == GRAFT_OK;
  snprintf(job->save_error, sizeof job->save_error, "%s", graft_last_error());
  job->record->save_error = job->record->is_on_disk ? NULL : job->save_error;
}

static graft_status call_backend(compilation *job, compiled_code *code) {
  const graft_view *view = job->args.view;
  const graft_pass *pass = job->stage->pass;
  const bool is_loaded = pass->load && load_saved(job, code);
  if (!is_loaded) {
    graft_executable executable = {.size = sizeof executable};
    error_clear();
    GRAFT_TRY(pass->compile(job->stage->owner->state, &job->args, &executable));
    code->executable = executable;
  }
  for (uint32_t i = 0; i < view->output_count; i++) {
    const graft_output *offered = &job->outputs[view->output_count + i];
    GRAFT_TRY(check_choice(&job->outputs[i].desc, &offered->desc, offered->freedom));
    code->graph->tensors[view->outputs[i]] = job->outputs[i].desc;
  }
  if (!code->executable.execute)
    return FAIL(GRAFT_BACKEND_ERROR, "it %s no execute function", is_loaded ? "loaded" : "compiled");
  if (pass->save && !is_loaded)
    save(job, code);
  return GRAFT_OK;
}

static graft_status make_code(void *context, void **out_value) {
  compilation *job = context;
  compiled_code *code = calloc(1, sizeof *code);
  if (!code)
    return FAIL_MEMORY();
  code->graph = object_retain(job->stage->graph);
  code->is_on_device = job->stage->owner->offers.devices.size;
  code->generation = fork_generation();
  graft_status status = call_backend(job, code);
  if (status == GRAFT_OK) {
    *out_value = code;
    return GRAFT_OK;
  }
  destroy_code(NULL, code);
  return status;
}

static graft_status find_code(const plan *self, compilation *job, plan_stage *stage) {
  bool is_hit;
  if (!self->request->is_uncached || stage->pass->save)
    stage_key_build(&job->args, &job->key);
  if (job->key.has_failed)
    return FAIL_MEMORY();
  if (self->request->is_uncached)
    return make_code(job, &stage->own_code);
  const uintptr_t pass = (uintptr_t)stage->pass;
  const cache_request request = {.which = GRAFT_CACHE_COMPILED,
                                 .owner = &self->engine->compiled,
                                 .key = job->key.bytes,
                                 .key_bytes = job->key.length,
                                 .more_key = &pass,
                                 .more_key_bytes = sizeof pass,
                                 .weight = 1,
                                 .make = make_code,
                                 .destroy = destroy_code,
                                 .context = job};
  GRAFT_TRY(cache_get(&request, &stage->shared_code, &is_hit));
  job->record->is_cache_hit |= is_hit;
  return GRAFT_OK;
}

static graft_status take_pairs(plan_stage *stage, const compiled_code *code) {
  size_t count = code->executable.inplace_count;
  graft_inplace_pair *pairs = array_create(count, sizeof *pairs);
  stage->executable = code->executable;
  stage->executable.inplace = pairs;
  if (!pairs)
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    int32_t input = id_map_get(&code->graph->tensor_ids, code->executable.inplace[i].input_id);
    int32_t output = id_map_get(&code->graph->tensor_ids, code->executable.inplace[i].output_id);
    if (input < 0 || output < 0)
      return FAIL(GRAFT_BACKEND_ERROR, "one of its in-place pairs names no tensor of the partition");
    pairs[i] = (graft_inplace_pair){stage->graph->tensors[input].id, stage->graph->tensors[output].id};
  }
  return GRAFT_OK;
}

/* Gives the stage and the plan what the backend chose, under their own ids. */
static graft_status adopt(plan *self, plan_stage *stage) {
  const compiled_code *code = stage->own_code ? stage->own_code : cache_value(stage->shared_code);
  const graft_view *view = &stage->graph->view;
  for (uint32_t i = 0; i < view->output_count; i++) {
    graft_desc chosen = code->graph->tensors[view->outputs[i]];
    chosen.id = view->tensors[view->outputs[i]].id;
    if (stage->graph != code->graph)
      stage->graph->tensors[view->outputs[i]] = chosen;
    GRAFT_TRY(layout_to_global(&chosen, stage->owner));
    self->graph->tensors[stage->ports[view->input_count + i]] = chosen;
  }
  return take_pairs(stage, code); /* NOLINT(clang-analyzer-unix.Malloc): the stage owns the code */
}

static void offer_outputs(const plan *self, const graft_partition *partition, const compilation *job,
                          graft_output **pointers) {
  const graft_view *view = job->args.view;
  for (uint32_t i = 0; i < view->output_count; i++) {
    const partition_output *outside = &partition->outputs[i];
    graft_freedom freedom = self->tensors[job->stage->ports[view->input_count + i]].freedom;
    if (freedom == GRAFT_CHOOSE_ANY && !outside->stays_with_owner)
      freedom = GRAFT_CHOOSE_STRIDES;
    job->outputs[i] = job->outputs[view->output_count + i] = (graft_output){
        sizeof(graft_output), view->tensors[view->outputs[i]], freedom, outside->reader_count, outside->readers};
    pointers[i] = &job->outputs[i];
  }
}

static graft_status offer_extents(const plan *self, compilation *job) {
  const graft_view *view = job->args.view;
  graft_extents *extents = array_create(view->tensor_count, sizeof *extents);
  job->args.extents = extents;
  for (uint32_t t = 0; extents && t < view->tensor_count; t++)
    extents[t] = self->request->extents[id_map_get(&self->graph->tensor_ids, view->tensors[t].id)];
  return extents ? GRAFT_OK : FAIL_MEMORY();
}

static graft_status offer_constants(const plan *self, compilation *job, plan_stage *stage) {
  const graft_view *view = job->args.view;
  graft_constant *constants = array_create(view->input_count, sizeof *constants);
  job->args.constants = constants;
  stage->is_baked = array_create(view->input_count, sizeof *stage->is_baked);
  if (!constants || !stage->is_baked)
    return FAIL_MEMORY();
  for (uint32_t i = 0; self->request->ports && i < view->input_count; i++) {
    const graft_desc *desc = &view->tensors[view->inputs[i]];
    const int32_t port = self->tensors[stage->ports[i]].port;
    if (port < 0 || !self->request->ports[port].values || desc->property != GRAFT_CONSTANT ||
        desc->layout != GRAFT_LAYOUT_STRIDED)
      continue;
    stage->is_baked[i] = true;
    constants[i].data = self->request->ports[port].values;
    GRAFT_TRY(desc_strided_bytes(desc, &constants[i].bytes));
    digest_of(constants[i].data, constants[i].bytes, constants[i].digest);
  }
  return GRAFT_OK;
}

static graft_status compile(plan *self, const graft_partition *partition, plan_stage *stage, compilation *job) {
  GRAFT_TRY(make_view(self, partition, stage));
  const graft_view *view = job->args.view = &stage->graph->view;
  graft_output **pointers = array_create(view->output_count, sizeof(graft_output *));
  job->args.outputs = pointers;
  job->outputs = array_create(view->output_count, 2 * sizeof(graft_output));
  if (!pointers || !job->outputs)
    return FAIL_MEMORY();
  offer_outputs(self, partition, job, pointers);
  if (self->request->extents)
    GRAFT_TRY(offer_extents(self, job));
  if (stage->pass->flags & GRAFT_PASS_BAKES)
    GRAFT_TRY(offer_constants(self, job, stage));
  GRAFT_TRY(find_code(self, job, stage));
  return adopt(self, stage);
}

graft_status stage_compile(plan *self, const graft_partition *partition, uint64_t partition_id, bool *out_declined) {
  if (!array_reserve(&self->stages, &self->stage_capacity, self->stage_count + 1, sizeof *self->stages))
    return FAIL_MEMORY();
  plan_stage stage = {.partition = object_retain(partition),
                      .falls_back = self->engine->devices && partition->owner != self->engine->owner,
                      .owner = partition->owner,
                      .pass = partition->pass,
                      .partition_id = partition_id};
  graft_trace record = {.event = GRAFT_TRACE_COMPILE,
                        .partition_id = partition_id,
                        .backend = stage.owner->name,
                        .kernel = stage.pass->name,
                        .start = trace_clock()};
  compilation job = {&stage, stage.falls_back ? self->engine->host : self->engine, .record = &record};
  job.args = (graft_compile_args){.size = sizeof job.args,
                                  .device = job.engine->device,
                                  .thread_count = job.engine->thread_count,
                                  .out_declined = out_declined};
  const graft_status status = compile(self, partition, &stage, &job);
  free(job.outputs);
  free(job.key.bytes);
  free((void *)job.args.outputs);
  free((void *)job.args.extents);
  free((void *)job.args.constants);
  if (status != GRAFT_OK) {
    graft_fail(status, "backend %s: %s", stage.owner->name, error_reason());
    stage_destroy(&stage);
    return status;
  }
  self->stages[self->stage_count++] = stage;
  self->pass_flags |= stage.pass->flags;
  record.view = &stage.graph->view;
  record.seconds = trace_clock() - record.start;
  if (trace_is_on())
    trace_emit(&record);
  return dump_view(GRAFT_DUMP_PARTITIONS, record.view);
}
