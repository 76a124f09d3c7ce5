#include "program/program.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>

void graft_program_destroy(graft_program *program) {
  if (!object_release(program, TAG_PROGRAM))
    return;
  store_free(program);
  for (uint32_t i = 0; program->bindings && i < program->input_count; i++)
    binding_release(program->bindings[i]);
  for (uint32_t i = 0; program->names && i < 2 * program_port_count(program); i++)
    free(program->names[i]);
  graft_partition_list_destroy(program->partitions, program->partition_count);
  graft_graph_destroy(program->graph);
  if (program->source)
    program->source->destroy(program->source);
  graft_engine_destroy(program->engine);
  free(program->bindings);
  free(program->names);
  free(program->sorted_names);
  free(program->port_list);
  free(program);
}

static graft_status show_source(graft_program *program) {
  const graph_source *source = program->source;
  uint32_t count = source->input_count + source->output_count;
  program->port_list = array_create(count, sizeof *program->port_list);
  if (!program->port_list)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < count; i++)
    program->port_list[i] = i;
  program->input_count = source->input_count;
  program->view = (graft_view){.size = sizeof program->view,
                               .tensor_count = count,
                               .input_count = source->input_count - source->optional_count,
                               .output_count = source->output_count,
                               .tensors = source->ports,
                               .inputs = program->port_list,
                               .outputs = program->port_list + source->input_count};
  return GRAFT_OK;
}

static int compare_names(const void *left, const void *right) {
  char *const *a = *(char **const *)left, *const *b = *(char **const *)right;
  int order = strcmp(*a, *b);
  return order ? order : (a > b) - (a < b);
}

static graft_status sort_names(graft_program *program) {
  uint32_t count = program_port_count(program);
  program->sorted_names = array_create(count, sizeof(char **));
  if (!program->sorted_names)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < count; i++)
    program->sorted_names[i] = &program->names[i];
  qsort(program->sorted_names, program->input_count, sizeof(char **), compare_names);
  qsort(program->sorted_names + program->input_count, program->view.output_count, sizeof(char **), compare_names);
  return GRAFT_OK;
}

static graft_status name_ports(graft_program *program) {
  uint32_t count = program_port_count(program);
  program->bindings = array_create(program->input_count, sizeof(binding *));
  program->names = array_create(count, 2 * sizeof *program->names);
  if (!program->bindings || !program->names)
    return FAIL_MEMORY();
  program->forms = program->names + count;
  for (uint32_t i = 0; i < count; i++) {
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, program_port(program, i)->id);
    program->names[i] = strdup(program->source ? program->source->names[i] : id);
    program->forms[i] =
        strdup(program->source ? program->source->forms[i] : graft_desc_format(program_port(program, i)).text);
    if (!program->names[i] || !program->forms[i])
      return FAIL_MEMORY();
  }
  GRAFT_TRY(store_start(program));
  return sort_names(program);
}

static graft_status build(graft_program *program, graft_engine *engine) {
  if (program->policy != GRAFT_POLICY_FUSION && program->policy != GRAFT_POLICY_DEBUG)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%d is no policy", (int)program->policy);
  if (engine) {
    REQUIRE_HANDLE(engine, TAG_ENGINE);
    program->engine = object_retain(engine);
  } else {
    GRAFT_TRY(graft_engine_create(GRAFT_ENGINE_CPU, 0, &program->engine));
  }
  if (program->source) {
    GRAFT_TRY(show_source(program));
    return name_ports(program);
  }
  program->view = program->graph->view;
  program->input_count = program->view.input_count;
  GRAFT_TRY(name_ports(program));
  GRAFT_TRY(partitioner_offer(program->graph, program->engine, program->policy, true, &program->partitions,
                              &program->partition_count));
  return partition_require_support(program->partitions, program->partition_count);
}

static graft_status create(const graft_graph *graph, graph_source *source, graft_engine *engine, graft_policy policy,
                           graft_program **out_program) {
  graft_program *program = object_create(sizeof *program, TAG_PROGRAM);
  if (!program) {
    if (source)
      source->destroy(source);
    return FAIL_MEMORY();
  }
  program->graph = graph ? object_retain(graph) : NULL;
  program->source = source;
  program->policy = policy;
  graft_status status = build(program, engine);
  if (status == GRAFT_OK)
    *out_program = program;
  else
    graft_program_destroy(program);
  return status;
}

graft_status graft_program_create(const graft_graph *graph, graft_engine *engine, graft_policy policy,
                                  graft_program **out_program) {
  REQUIRE_FINALIZED(graph);
  REQUIRE(out_program);
  return create(graph, NULL, engine, policy, out_program);
}

graft_status program_from_source(graph_source *source, graft_engine *engine, graft_policy policy,
                                 graft_program **out_program) {
  REQUIRE(source);
  return create(NULL, source, engine, policy, out_program);
}

graft_status graft_program_describe(const graft_program *program, graft_program_info *out_info) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  const char *const *names = (const char *const *)program->names, *const *forms = (const char *const *)program->forms;
  graft_program_info info = {sizeof info,
                             &program->view,
                             names,
                             names + program->input_count,
                             program->partition_count,
                             (const graft_partition *const *)program->partitions,
                             forms,
                             forms + program->input_count,
                             .optional_input_count = program->input_count - program->view.input_count};
  if (program->source && program->source->metadata) {
    info.metadata_count = program->source->metadata_count;
    info.metadata_keys = program->source->metadata;
    info.metadata_values = info.metadata_keys + info.metadata_count;
  }
  return sized_export(out_info, &info, __func__);
}

graft_status program_find_port(const graft_program *program, const char *name, bool is_output, uint32_t *out_port) {
  const char *side = is_output ? "output" : "input";
  uint32_t first = is_output ? program->input_count : 0;
  uint32_t end = is_output ? program_port_count(program) : program->input_count;
  uint32_t low = first;
  for (uint32_t high = end; low < high;) { /* to the first of that name, as a model may list an output twice */
    uint32_t middle = low + (high - low) / 2;
    if (strcmp(*program->sorted_names[middle], name) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  if (low < end && strcmp(*program->sorted_names[low], name) == 0) {
    *out_port = (uint32_t)(program->sorted_names[low] - program->names);
    return GRAFT_OK;
  }
  graft_fail(GRAFT_NOT_FOUND, "the graph has no %s named \"%.200s\"; its %ss are:", side, name, side);
  for (uint32_t i = first; i < end && i < first + 20; i++)
    graft_fail(GRAFT_NOT_FOUND, "%s %s%s", graft_last_error(), program->names[i], i == first + 19 ? " ..." : "");
  return GRAFT_NOT_FOUND;
}

graft_status program_find_tensor(const graft_program *program, const char *name, bool is_output, uint32_t *out_port) {
  GRAFT_TRY(program_find_port(program, name, is_output, out_port));
  if (port_has(program, *out_port, PORT_IS_SEQUENCE))
    return FAIL(GRAFT_INVALID_TYPE, "%s %s is a sequence, and no tensor", is_output ? "output" : "input", name);
  return GRAFT_OK;
}

graft_status graft_program_bind(graft_program *program, const char *name, graft_desc desc, const void *data) {
  REQUIRE_HANDLE(program, TAG_PROGRAM);
  REQUIRE(name);
  uint32_t port;
  binding *fresh;
  GRAFT_TRY(program_find_tensor(program, name, false, &port));
  GRAFT_TRY(binding_create(program_port(program, port), name, desc, data, &fresh));
  mutex_lock(&program->lock);
  binding *old = program->bindings[port];
  program->bindings[port] = fresh;
  mutex_unlock(&program->lock);
  binding_release(old);
  return GRAFT_OK;
}
