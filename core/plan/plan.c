#include "core/plan/plan.h"

#include "base/array.h"
#include "core/plan/placement.h"

#include <inttypes.h>
#include <stdio.h>

void plan_release(plan *self) {
  if (!object_release(self, TAG_PLAN))
    return;
  for (size_t i = 0; i < self->stage_count; i++)
    stage_destroy(&self->stages[i]);
  graft_graph_destroy(self->graph);
  graft_engine_destroy(self->engine);
  free(self->stages);
  free(self->tensors);
  free(self);
}

static graft_status request_output(plan *self, const graft_desc *wanted) {
  int32_t index = id_map_get(&self->graph->tensor_ids, wanted->id);
  graft_desc *tensor = &self->graph->tensors[index], full = *wanted;
  if (wanted->layout == GRAFT_LAYOUT_UNDEFINED || wanted->layout == GRAFT_LAYOUT_ANY) {
    self->tensors[index].freedom = wanted->layout == GRAFT_LAYOUT_ANY ? GRAFT_CHOOSE_ANY : GRAFT_CHOOSE_STRIDES;
    return GRAFT_OK;
  }
  desc_merge_shape(&full, tensor);
  full.property = GRAFT_VARIABLE;
  GRAFT_TRY(desc_complete(&full));
  if (desc_may_overlap(&full))
    return FAIL(GRAFT_INVALID_SHAPE, "the elements of output %" PRIu64 " overlap: %s", full.id,
                desc_format_layout(&full).text);
  *tensor = full;
  return GRAFT_OK;
}

static graft_status set_tensors(plan *self, const plan_request *request) {
  const graft_view *view = &self->graph->view;
  self->tensors = array_create(view->tensor_count, sizeof *self->tensors);
  if (!self->tensors)
    return FAIL_MEMORY();
  for (uint32_t t = 0; t < view->tensor_count; t++)
    self->tensors[t] = (plan_tensor){.freedom = GRAFT_CHOOSE_ANY, .port = -1};
  for (uint32_t i = 0; i < view->input_count + view->output_count; i++)
    self->tensors[self->graph->ports[i]] = request->ports && request->ports[i].is_unwanted
                                               ? (plan_tensor){.port = -1, .place = PLACE_NOWHERE}
                                               : (plan_tensor){.freedom = GRAFT_FIXED, .port = (int32_t)i};
  for (size_t i = 0; i < request->output_count; i++)
    GRAFT_TRY(request_output(self, &request->outputs[i]));
  return GRAFT_OK;
}

/* A backend may blame some ops of a partition, and then of the rest again. So many rounds keep the cost in bounds. */
enum { MOST_BLAMES = 32 };

/* The recursion is at most as deep as that and the number of backends allow. NOLINTBEGIN(misc-no-recursion) */
static graft_status add_partition(plan *self, const graft_partition *partition, uint64_t id, int blames);

/* Offers a partition's ops anew, with their shapes now known. */
static graft_status hand_over(plan *self, const graft_partition *partition, uint64_t id, partition_request request,
                              int blames) {
  graft_graph *graph;
  graft_partition **list = NULL;
  size_t count = 0;
  GRAFT_TRY(graph_clone(partition->graph, &graph));
  for (uint32_t t = 0; t < graph->view.tensor_count; t++)
    graph->tensors[t] = self->graph->tensors[id_map_get(&self->graph->tensor_ids, graph->tensors[t].id)];
  request.graph = graph;
  request.engine = self->engine;
  request.policy = partition->policy;
  request.falls_back = true;
  graft_status status = partitioner_run(&request, &list, &count);
  if (status == GRAFT_OK)
    status = partition_require_support(list, count);
  for (size_t i = 0; i < count && status == GRAFT_OK; i++)
    status = add_partition(self, list[i], self->request->is_program ? list[i]->id : id, blames);
  graft_partition_list_destroy(list, count);
  graft_graph_destroy(graph);
  return status;
}

static graft_status pass_on(plan *self, const graft_partition *partition, uint64_t id, const bool *declined,
                            int blames) {
  char reason[400];
  snprintf(reason, sizeof reason, "%s", graft_last_error());
  const bool keeps_some = blames < MOST_BLAMES && memchr(declined, true, partition->graph->view.node_count);
  const partition_request request = {.after = partition->owner,
                                     .declined = keeps_some ? declined : NULL,
                                     .reason = strstr(reason, ": ") ? strstr(reason, ": ") + 2 : reason};
  const graft_status status = hand_over(self, partition, id, request, blames + 1);
  return status == GRAFT_OK ? status : FAIL(status, "%s; after that, %s", reason, graft_last_error());
}

static graft_status add_partition(plan *self, const graft_partition *partition, uint64_t id, int blames) {
  backend *rightful = NULL;
  if (partition->is_lone_op)
    GRAFT_TRY(partition_layout_owner(self->graph, &rightful));
  if (!rightful && self->engine->owner && partition->owner->offers.devices.size)
    rightful = self->engine->owner; /* it may have been partitioned for another backend's device */
  if (rightful && rightful != partition->owner)
    return hand_over(self, partition, id, (partition_request){.only = rightful}, blames);
  bool *declined = array_create(partition->graph->view.node_count, sizeof *declined);
  graft_status status = declined ? stage_compile(self, partition, id, declined) : FAIL_MEMORY();
  if (status == GRAFT_UNSUPPORTED)
    status = pass_on(self, partition, id, declined, blames);
  free(declined);
  return status;
}
/* NOLINTEND(misc-no-recursion) */

/* `lifetimes` has an entry for each tensor, and then one for each stage's own scratch. */
static graft_status place_buffers(plan *self, graft_lifetime *lifetimes) {
  uint32_t tensor_count = self->graph->view.tensor_count;
  for (uint32_t s = 0; s < self->stage_count; s++) {
    const plan_stage *stage = &self->stages[s];
    const graft_view *view = &stage->graph->view;
    for (uint32_t i = 0; i < view->input_count + view->output_count; i++) {
      uint32_t t = stage->ports[i];
      lifetimes[t].last = s;
      if (i >= view->input_count && self->tensors[t].port < 0) {
        lifetimes[t].first = s;
        GRAFT_TRY(graft_desc_bytes(&self->graph->tensors[t], &lifetimes[t].bytes));
      }
    }
    if (stage->falls_back)
      continue;
    lifetimes[tensor_count + s] = (graft_lifetime){stage->executable.scratch_bytes, s, s, 0};
    self->constant_bytes = bytes_add(self->constant_bytes, stage->executable.constant_bytes);
  }
  GRAFT_TRY(placement_plan(lifetimes, tensor_count + self->stage_count, &self->scratch_bytes));
  for (uint32_t t = 0; t < tensor_count; t++)
    self->tensors[t].offset = lifetimes[t].offset;
  for (size_t s = 0; s < self->stage_count; s++)
    self->stages[s].scratch_offset = lifetimes[tensor_count + s].offset;
  return GRAFT_OK;
}

/* A constant goes no further than its readers need it. */
static void place_constants(plan *self, const plan_port *ports) {
  for (uint32_t i = 0; i < self->graph->view.input_count; i++)
    self->tensors[self->graph->ports[i]].place = ports[i].values ? PLACE_NOWHERE : PLACE_ON_ENGINE;
  for (const plan_stage *stage = self->stages; stage < self->stages + self->stage_count; stage++)
    for (uint32_t i = 0; i < stage->graph->view.input_count; i++) {
      plan_tensor *read = &self->tensors[stage->ports[i]];
      if (read->port < 0 || read->place == PLACE_ON_ENGINE || (stage->is_baked && stage->is_baked[i]))
        continue;
      read->place = stage->falls_back && ports[read->port].may_stay_on_host ? PLACE_ON_HOST : PLACE_ON_ENGINE;
    }
}

static graft_status build(plan *self, const plan_request *request) {
  self->engine = object_retain(request->engine);
  self->request = request;
  GRAFT_TRY(engine_check_process(self->engine));
  GRAFT_TRY(partition_require_support(request->partitions, request->partition_count));
  GRAFT_TRY(graph_specialize(request->graph, request->inputs, request->input_count, request->outputs,
                             request->output_count, &self->graph));
  GRAFT_TRY(set_tensors(self, request));
  for (size_t i = 0; i < request->partition_count; i++)
    GRAFT_TRY(add_partition(self, request->partitions[i], request->partitions[i]->id, 0));
  if (request->ports)
    place_constants(self, request->ports);
  self->request = NULL;
  graft_lifetime *lifetimes = array_create(self->graph->view.tensor_count + self->stage_count, sizeof *lifetimes);
  graft_status status = lifetimes ? place_buffers(self, lifetimes) : FAIL_MEMORY();
  free(lifetimes);
  GRAFT_TRY(status);
  return engine_check_fit(self->engine, bytes_add(self->scratch_bytes, self->constant_bytes), "the graph");
}

graft_status plan_create(const plan_request *request, plan **out_plan) {
  plan *self = object_create(sizeof *self, TAG_PLAN);
  graft_status status = self ? build(self, request) : FAIL_MEMORY();
  if (status == GRAFT_OK)
    *out_plan = self;
  else
    plan_release(self);
  return status;
}
