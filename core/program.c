#include "core/program.h"

#include "core/array.h"

#include <inttypes.h>
#include <stdio.h>

static uint32_t port_count_of(const graft_graph *graph) {
  return graph->view.input_count + graph->view.output_count;
}

void graft_program_destroy(graft_program *program) {
  if (!object_release(program, TAG_PROGRAM))
    return;
  for (size_t i = 0; i < PROGRAM_PLANS; i++)
    plan_release(program->plans[i]);
  for (uint32_t i = 0; program->bindings && i < program->graph->view.input_count; i++)
    binding_release(program->bindings[i]);
  for (uint32_t i = 0; program->names && i < port_count_of(program->graph); i++)
    free(program->names[i]);
  graft_partition_list_destroy(program->partitions, program->partition_count);
  graft_graph_destroy(program->graph);
  graft_engine_destroy(program->engine);
  pthread_mutex_destroy(&program->lock);
  free(program->bindings);
  free(program->names);
  free(program);
}

static graft_status build(graft_program *program, const graft_graph *graph, graft_engine *engine, graft_policy policy) {
  pthread_mutex_init(&program->lock, NULL);
  program->graph = object_retain(graph);
  if (engine)
    program->engine = object_retain(engine);
  else
    GRAFT_TRY(graft_engine_create(GRAFT_ENGINE_CPU, 0, &program->engine));
  program->bindings = array_create(graph->view.input_count, sizeof(binding *));
  program->names = array_create(port_count_of(graph), sizeof *program->names);
  if (!program->bindings || !program->names)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < port_count_of(graph); i++) {
    char name[24];
    snprintf(name, sizeof name, "%" PRIu64, graph->tensors[graph->ports[i]].id);
    program->names[i] = strdup(name);
    if (!program->names[i])
      return FAIL_MEMORY();
  }
  GRAFT_TRY(graft_graph_partition(graph, program->engine, policy, &program->partitions, &program->partition_count));
  return partition_require_support(program->partitions, program->partition_count);
}

graft_status graft_program_create(const graft_graph *graph, graft_engine *engine, graft_policy policy,
                                  graft_program **out_program) {
  REQUIRE_FINALIZED(graph);
  REQUIRE(out_program);
  if (engine)
    REQUIRE_HANDLE(engine, TAG_ENGINE);
  graft_program *program = object_create(sizeof *program, TAG_PROGRAM);
  graft_status status = program ? build(program, graph, engine, policy) : FAIL_MEMORY();
  if (status == GRAFT_OK)
    *out_program = program;
  else
    graft_program_destroy(program);
  return status;
}

graft_status graft_program_describe(const graft_program *program, graft_program_info *out_info) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  const char *const *names = (const char *const *)program->names;
  graft_program_info info = {sizeof info,
                             &program->graph->view,
                             names,
                             names + program->graph->view.input_count,
                             program->partition_count,
                             (const graft_partition *const *)program->partitions};
  return sized_export(out_info, &info, __func__);
}

graft_status program_find_port(const graft_program *program, const char *name, bool is_output, uint32_t *out_port) {
  const char *side = is_output ? "output" : "input";
  uint32_t first = is_output ? program->graph->view.input_count : 0;
  uint32_t end = is_output ? port_count_of(program->graph) : program->graph->view.input_count;
  for (*out_port = first; *out_port < end; ++*out_port)
    if (strcmp(program->names[*out_port], name) == 0)
      return GRAFT_OK;
  graft_fail(GRAFT_NOT_FOUND, "the graph has no %s named \"%.200s\"; its %ss are:", side, name, side);
  for (uint32_t i = first; i < end && i < first + 20; i++)
    graft_fail(GRAFT_NOT_FOUND, "%s %s%s", graft_last_error(), program->names[i], i == first + 19 ? " ..." : "");
  return GRAFT_NOT_FOUND;
}

graft_status graft_program_bind(graft_program *program, const char *name, graft_desc desc, const void *data) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  REQUIRE(name);
  uint32_t port;
  binding *fresh;
  GRAFT_TRY(program_find_port(program, name, false, &port));
  GRAFT_TRY(binding_create(&program->graph->tensors[program->graph->ports[port]], name, desc, data, &fresh));
  pthread_mutex_lock(&program->lock);
  binding *old = program->bindings[port];
  program->bindings[port] = fresh;
  pthread_mutex_unlock(&program->lock);
  binding_release(old);
  return GRAFT_OK;
}

bool program_plan_suits(const plan *candidate, binding *const *bindings) {
  for (uint32_t i = 0; i < port_count_of(candidate->graph); i++) {
    const graft_desc *compiled = &candidate->graph->tensors[candidate->graph->ports[i]];
    graft_desc dense;
    if (!bindings[i]) {
      dense = *compiled;
      desc_make_dense(&dense);
    }
    if (!graft_desc_same_layout(compiled, bindings[i] ? &bindings[i]->desc : &dense))
      return false;
  }
  return true;
}

static graft_status compile_plan(const graft_program *program, binding *const *bindings, plan **out_plan) {
  uint32_t inputs = program->graph->view.input_count, count = 0;
  graft_desc *descs = array_create(port_count_of(program->graph), sizeof *descs);
  if (!descs)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < port_count_of(program->graph); i++)
    if (bindings[i])
      descs[count++] = bindings[i]->desc;
  plan_request request = {program->graph,           program->engine, program->partitions, descs, descs + inputs,
                          program->partition_count, inputs,          count - inputs};
  graft_status status = plan_create(&request, out_plan);
  free(descs);
  return status;
}

static graft_status find_or_compile(graft_program *program, binding *const *bindings, plan **out_plan) {
  plan **plans = program->plans, *found;
  size_t at = 0;
  while (at < PROGRAM_PLANS && plans[at] && !program_plan_suits(plans[at], bindings))
    at++;
  if (at < PROGRAM_PLANS && plans[at]) {
    found = plans[at];
  } else {
    GRAFT_TRY(compile_plan(program, bindings, &found));
    at = PROGRAM_PLANS - 1;
    plan_release(plans[at]);
  }
  memmove(plans + 1, plans, at * sizeof(plan *));
  plans[0] = found;
  *out_plan = object_retain(found);
  return GRAFT_OK;
}

graft_status program_plan(graft_program *program, binding *const *bindings, plan **out_plan) {
  pthread_mutex_lock(&program->lock);
  graft_status status = find_or_compile(program, bindings, out_plan);
  pthread_mutex_unlock(&program->lock);
  return status;
}
