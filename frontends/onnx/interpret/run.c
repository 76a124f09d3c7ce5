/* Runs a graph's script. */
#include "base/array.h"
#include "frontends/onnx/interpret/interpret.h"

enum { SPARE = 6, FEW_PORTS = 32 }; /* the first, so that an op may look at optional ports */

/* Takes over the value. */
static void set_slot(interpreter *run, int32_t slot, datum *given) {
  datum_release(slot == NO_SLOT ? given : run->slots[slot]);
  if (slot != NO_SLOT)
    run->slots[slot] = given;
}

static graft_status run_node(interpreter *run, const onnx_node *node, datum **in, datum **out) {
  host_call self = {run, node, in, out, node->proto->n_inputs, node->proto->n_outputs};
  const graft_status status = node->converter->interpret(&self);
  if (status == GRAFT_OK || status == GRAFT_CANCELLED)
    return status;
  return FAIL(status, "node \"%.200s\" (%s): %s", node->name, node->converter->type, graft_last_error());
}

static bool is_skipped(const interpreter *run, int32_t slot) {
  return run->is_needed && run->owner->slots[slot].scope == &run->owner->whole.graph && !run->is_needed[slot];
}

static graft_status run_part(interpreter *run, const script_step *step, datum **in, datum **out) {
  const onnx_graph *graph = &step->part->graph;
  bool *skips = run->is_needed ? array_create(graph->output_count, sizeof *skips) : NULL;
  if (run->is_needed && !skips)
    return FAIL_MEMORY();
  for (size_t i = 0; skips && i < graph->output_count; i++)
    skips[i] = is_skipped(run, graph->outputs[i]);
  const graft_status status = source_run_part(run->context, step->part_number, in, skips, out);
  free(skips);
  return status;
}

static bool is_wanted(const interpreter *run, const script_step *step) {
  const int32_t *outputs = step->node ? step->node->outputs : step->part->graph.outputs;
  for (size_t i = 0; i < (step->node ? step->node->proto->n_outputs : step->part->graph.output_count); i++)
    if (outputs[i] != NO_SLOT && !is_skipped(run, outputs[i]))
      return true;
  return false;
}

static graft_status run_step(interpreter *run, const script_step *step) {
  const onnx_node *node = step->node;
  const int32_t *inputs = node ? node->inputs : step->part->graph.inputs,
                *outputs = node ? node->outputs : step->part->graph.outputs;
  const size_t input_count = node ? node->proto->n_inputs : step->part->graph.input_count;
  const size_t output_count = node ? node->proto->n_outputs : step->part->graph.output_count,
               count = input_count + output_count + 2 * (size_t)SPARE;
  datum *few[FEW_PORTS] = {0}, **in = count <= FEW_PORTS ? few : array_create(count, sizeof(datum *));
  if (!in)
    return FAIL_MEMORY();
  datum **out = in + input_count + SPARE;
  for (size_t i = 0; i < input_count; i++)
    in[i] = inputs[i] == NO_SLOT ? NULL : run->slots[inputs[i]];
  const graft_status status = node ? run_node(run, node, in, out) : run_part(run, step, in, out);
  for (size_t i = 0; i < output_count + SPARE; i++)
    set_slot(run, i < output_count ? outputs[i] : NO_SLOT, out[i]);
  for (size_t i = 0; i < step->dropped.count; i++)
    set_slot(run, step->dropped.at[i], NULL);
  if (in != few)
    free(in);
  return status;
}

graft_status run_graph(interpreter *run, const onnx_graph *graph, datum **inputs, datum **outputs) {
  for (size_t i = 0; i < graph->input_count; i++) {
    set_slot(run, graph->inputs[i], inputs[i]);
    inputs[i] = NULL;
  }
  GRAFT_TRY(source_check_cancelled(run->context));
  for (size_t i = 0; i < graph->script->step_count; i++)
    if (is_wanted(run, &graph->script->steps[i]))
      GRAFT_TRY(run_step(run, &graph->script->steps[i]));
  for (size_t i = 0; i < graph->output_count; i++)
    outputs[i] = datum_retain(run->slots[graph->outputs[i]]);
  for (size_t i = 0; i < graph->input_count + graph->output_count; i++) {
    const int32_t slot = i < graph->input_count ? graph->inputs[i] : graph->outputs[i - graph->input_count];
    if (run->owner->slots[slot].scope == graph)
      set_slot(run, slot, NULL);
  }
  return GRAFT_OK;
}

static graft_status check_input(const graph_source *source, uint32_t port, const datum *given) {
  return given && !given->list ? port_check_shape(source, port, &given->desc) : GRAFT_OK;
}

/* A part that runs at all is given all of its inputs. */
static graft_status find_needed(interpreter *run) {
  const onnx_graph *graph = &run->owner->whole.graph;
  uint32_t first = 0;
  while (first < graph->output_count && !source_skips_output(run->context, first))
    first++;
  if (first == graph->output_count)
    return GRAFT_OK;
  if (!(run->is_needed = array_create(run->owner->slot_count, sizeof *run->is_needed)))
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < graph->output_count; i++)
    run->is_needed[graph->outputs[i]] |= !source_skips_output(run->context, i);
  for (const script_step *step = graph->script->steps + graph->script->step_count; step-- > graph->script->steps;)
    if (step->node)
      node_spread_need(step->node, run->is_needed);
    else if (is_wanted(run, step))
      for (size_t i = 0; i < step->part->graph.input_count; i++)
        run->is_needed[step->part->graph.inputs[i]] = true;
  return GRAFT_OK;
}

graft_status model_interpret(graph_source *source, graft_context *context, datum *const *inputs, datum **outputs) {
  const model *owner = (const model *)source;
  for (uint32_t i = 0; i < source->input_count; i++)
    GRAFT_TRY(check_input(source, i, inputs[i]));
  interpreter run = {owner, context, NULL, NULL};
  GRAFT_TRY(find_needed(&run));
  if (!(run.slots = array_create(owner->slot_count + source->input_count, sizeof(datum *)))) {
    free(run.is_needed);
    return FAIL_MEMORY();
  }
  datum **given = run.slots + owner->slot_count;
  for (uint32_t i = 0; i < source->input_count; i++)
    given[i] = datum_retain(inputs[i]);
  const graft_status status = run_graph(&run, &owner->whole.graph, given, outputs);
  for (size_t i = 0; i < owner->slot_count && (status != GRAFT_OK || run.is_needed); i++)
    datum_release(run.slots[i]);
  free(run.slots);
  free(run.is_needed);
  return status;
}
