/* Compiling one partition with its backend, and checking what comes back. */
#include "core/array.h"
#include "core/layout.h"
#include "core/plan.h"

#include <inttypes.h>

void stage_destroy(plan_stage *stage) {
  if (stage->executable.destroy)
    stage->executable.destroy(stage->executable.state);
  graft_graph_destroy(stage->graph);
  free(stage->ports);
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

static graft_status take_choices(plan *self, plan_stage *stage, graft_output *outputs, const graft_freedom *freedoms) {
  const graft_view *view = &stage->graph->view;
  for (uint32_t i = 0; i < view->output_count; i++) {
    graft_desc *chosen = &outputs[i].desc, *local = &stage->graph->tensors[view->outputs[i]];
    GRAFT_TRY(check_choice(chosen, local, freedoms[i]));
    *local = *chosen;
    GRAFT_TRY(layout_to_global(chosen, stage->owner));
    self->graph->tensors[stage->ports[view->input_count + i]] = *chosen;
  }
  if (!stage->executable.execute)
    return FAIL(GRAFT_BACKEND_ERROR, "it compiled no execute function");
  return GRAFT_OK;
}

static graft_status call_backend(plan *self, const graft_partition *partition, plan_stage *stage, graft_output *outputs,
                                 graft_output **pointers, graft_freedom *freedoms) {
  const graft_view *view = &stage->graph->view;
  for (uint32_t i = 0; i < view->output_count; i++) {
    const partition_output *outside = &partition->outputs[i];
    freedoms[i] = self->tensors[stage->ports[view->input_count + i]].freedom;
    if (freedoms[i] == GRAFT_CHOOSE_ANY && !outside->stays_with_owner)
      freedoms[i] = GRAFT_CHOOSE_STRIDES;
    outputs[i] = (graft_output){sizeof *outputs, view->tensors[view->outputs[i]], freedoms[i], outside->reader_count,
                                outside->readers};
    pointers[i] = &outputs[i];
  }
  graft_compile_args args = {sizeof args, view, pointers, self->engine->device, self->engine->thread_count};
  graft_executable executable = {.size = sizeof executable};
  error_clear();
  graft_status status = partition->pass->compile(stage->owner->state, &args, &executable);
  if (status == GRAFT_OK) {
    stage->executable = executable;
    status = take_choices(self, stage, outputs, freedoms);
  }
  return status == GRAFT_OK ? status : FAIL(status, "backend %s: %s", stage->owner->name, error_reason());
}

static graft_status compile(plan *self, const graft_partition *partition, plan_stage *stage) {
  GRAFT_TRY(make_view(self, partition, stage));
  uint32_t count = stage->graph->view.output_count;
  graft_output *outputs = array_create(count, sizeof *outputs);
  graft_output **pointers = array_create(count, sizeof(graft_output *));
  graft_freedom *freedoms = array_create(count, sizeof *freedoms);
  graft_status status = outputs && pointers && freedoms
                            ? call_backend(self, partition, stage, outputs, pointers, freedoms)
                            : FAIL_MEMORY();
  free(outputs);
  free(pointers);
  free(freedoms);
  return status;
}

graft_status stage_compile(plan *self, const graft_partition *partition, uint64_t partition_id) {
  if (!array_reserve(&self->stages, &self->stage_capacity, self->stage_count + 1, sizeof *self->stages))
    return FAIL_MEMORY();
  plan_stage stage = {.owner = partition->owner, .partition_id = partition_id};
  graft_status status = compile(self, partition, &stage);
  if (status == GRAFT_OK)
    self->stages[self->stage_count++] = stage;
  else
    stage_destroy(&stage);
  return status;
}
