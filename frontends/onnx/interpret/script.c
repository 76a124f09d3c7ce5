/* Cuts a graph into parts. Each value has the earliest stage at which it can be had: an even one is a part, and an odd
 * one has the graph's inputs or interpreted nodes. What follows from sizes and weights alone is worked out again in
 * each part that needs it, where it folds or fuses. */
#include "base/array.h"
#include "frontends/onnx/interpret/interpret.h"

enum { INPUT_STAGE = 1, FIRST_PART_STAGE = 2 };

typedef struct slot_state {
  int32_t stage;
  bool is_stored; /* some step gives it to the interpreter */
  uint32_t visit;
  const script *captured_by;
} slot_state;

typedef struct cutter {
  model *owner;
  graft_engine *engine;
  graft_policy policy;
  slot_state *states;
  uint32_t *node_visits; /* by their numbers */
  onnx_node **nodes;     /* of the part that is being made */
  uint32_t stamp;
  size_t part_capacity;
  bool has_run_out;
} cutter;

/* One graph's. */
typedef struct cut_graph {
  const onnx_graph *graph;
  script *script;
  slot_list *stored; /* for each stage, what its part has to give */
} cut_graph;

static void add_slot(cutter *self, slot_list *list, int32_t slot) {
  if (list->count == list->capacity) {
    int32_t *grown;
    if (!ALLOCATE(self->owner, grown, 2 * list->count + 4)) {
      self->has_run_out = true;
      return;
    }
    list->at = list->count ? memcpy(grown, list->at, list->count * sizeof *grown) : grown;
    list->capacity = 2 * list->count + 4;
  }
  list->at[list->count++] = slot;
}

static bool is_own(const cutter *self, const onnx_graph *graph, int32_t slot) {
  return self->owner->slots[slot].scope == graph;
}

static int32_t stage_of(const cutter *self, const onnx_graph *graph, int32_t slot) {
  const onnx_slot *found = &self->owner->slots[slot];
  if (found->scope != graph)
    return INPUT_STAGE;
  return found->producer ? self->states[slot].stage : found->origin == FROM_WEIGHTS ? FIRST_PART_STAGE : INPUT_STAGE;
}

static int32_t stage_of_node(const cutter *self, const onnx_graph *graph, const onnx_node *node) {
  int32_t stage = INPUT_STAGE;
  for (size_t i = 0; i < node->need_count; i++)
    stage = (int32_t)sdk_max(stage, stage_of(self, graph, node->needs[i]));
  for (size_t i = 0; i < node->proto->n_inputs; i++)
    if (is_deciding(node, i) && self->owner->slots[node->inputs[i]].origin == FROM_DATA)
      stage = (int32_t)sdk_max(stage, stage_of(self, graph, node->inputs[i]) | 1);
  return stage + (stage % 2 != node->is_interpreted);
}

/* Gives the last. */
static int32_t find_stages(cutter *self, const onnx_graph *graph) {
  int32_t last = FIRST_PART_STAGE;
  for (size_t n = 0; n < graph->node_count; n++) {
    const onnx_node *node = graph->nodes[n];
    const int32_t stage = stage_of_node(self, graph, node);
    last = (int32_t)sdk_max(last, stage);
    for (size_t i = 0; i < node->proto->n_outputs; i++)
      if (node->outputs[i] != NO_SLOT)
        self->states[node->outputs[i]].stage = stage;
  }
  return last;
}

/* Sees that the interpreter has the value. */
static void want(cutter *self, cut_graph *at, int32_t slot) {
  slot_state *state = &self->states[slot];
  if (!is_own(self, at->graph, slot)) {
    if (state->captured_by != at->script)
      add_slot(self, &at->script->captured, slot);
    state->captured_by = at->script;
  } else if (!state->is_stored && stage_of(self, at->graph, slot) % 2 == 0) {
    state->is_stored = true;
    add_slot(self, &at->stored[stage_of(self, at->graph, slot)], slot);
  }
}

/* A shape is taken where its tensor is made, unless the interpreter has that anyway. */
static bool is_made_in(const cutter *self, const onnx_graph *graph, int32_t stage, int32_t slot) {
  const onnx_slot *found = &self->owner->slots[slot];
  const onnx_node *node = found->producer;
  if (found->origin == FROM_WEIGHTS || (found->scope == graph && stage_of(self, graph, slot) == stage))
    return true;
  if (found->origin != FROM_SIZES || found->scope != graph)
    return false;
  return !node->converter->reads_only_shape || self->owner->slots[node->inputs[0]].origin != FROM_DATA ||
         stage_of(self, graph, node->inputs[0]) % 2;
}

static int compare_nodes(const void *a, const void *b) {
  return (*(onnx_node *const *)a)->number < (*(onnx_node *const *)b)->number ? -1 : 1;
}

typedef struct part_lists {
  slot_list reached, inputs, defaults;
  size_t node_count;
} part_lists;

static void reach(cutter *self, part_lists *lists, int32_t slot) {
  if (self->states[slot].visit != self->stamp)
    add_slot(self, &lists->reached, slot);
  self->states[slot].visit = self->stamp;
}

/* From the part's outputs back. */
static void find_part(cutter *self, cut_graph *at, int32_t stage, part_lists *lists) {
  onnx_node **nodes = self->nodes;
  self->stamp++;
  for (size_t i = 0; i < at->stored[stage].count; i++)
    reach(self, lists, at->stored[stage].at[i]);
  for (size_t i = 0; i < lists->reached.count; i++) {
    const int32_t slot = lists->reached.at[i];
    onnx_node *node = self->owner->slots[slot].producer;
    if (!is_made_in(self, at->graph, stage, slot)) {
      add_slot(self, &lists->inputs, slot);
      want(self, at, slot);
    } else if (!node && (uint32_t)slot < self->owner->whole.source.input_count) {
      add_slot(self, &lists->defaults, slot);
    } else if (node && self->node_visits[node->number] != self->stamp) {
      self->node_visits[node->number] = self->stamp;
      nodes[lists->node_count++] = node;
      for (size_t n = 0; n < node->need_count; n++)
        reach(self, lists, node->needs[n]);
    }
  }
  qsort(nodes, lists->node_count, sizeof(onnx_node *), compare_nodes);
}

static graft_status describe_ports(model *owner, region *part) {
  const onnx_graph *graph = &part->graph;
  const size_t count = graph->input_count + graph->output_count;
  graft_desc *descs;
  const char **names;
  uint8_t *flags;
  if (!ALLOCATE(owner, descs, count) || !ALLOCATE(owner, names, 2 * count) || !ALLOCATE(owner, flags, count))
    return FAIL_MEMORY();
  for (size_t i = 0; i < count; i++) {
    const onnx_slot *slot =
        &owner->slots[i < graph->input_count ? graph->inputs[i] : graph->outputs[i - graph->input_count]];
    descs[i] = graft_desc_dense(i, element_dtype(slot->type.element), GRAFT_UNKNOWN, NULL);
    names[i] = slot->name;
    names[count + i] = element_name(slot->type.element);
    flags[i] = slot->decides ? PORT_DECIDES_SHAPES : 0;
  }
  part->source.input_count = (uint32_t)graph->input_count;
  part->source.output_count = (uint32_t)graph->output_count;
  part->source.ports = descs;
  part->source.names = names;
  part->source.forms = names + count;
  part->source.flags = flags;
  return GRAFT_OK;
}

static void leave_to_model(graph_source *source) {
  (void)source;
}

static graft_status make_part(cutter *self, cut_graph *at, int32_t stage, script_step *out_step) {
  model *owner = self->owner;
  graph_source *whole = &owner->whole.source;
  part_lists lists = {0};
  region *part;
  find_part(self, at, stage, &lists);
  for (size_t i = 0; i < lists.defaults.count; i++)
    add_slot(self, &lists.inputs, lists.defaults.at[i]);
  if (self->has_run_out || !ALLOCATE(owner, part, 1) || !ALLOCATE(owner, part->graph.nodes, lists.node_count) ||
      !array_reserve(&whole->parts, &self->part_capacity, whole->part_count + 1, sizeof(graft_program *)))
    return FAIL_MEMORY();
  part->owner = owner;
  part->graph = (onnx_graph){memcpy(part->graph.nodes, self->nodes, lists.node_count * sizeof(onnx_node *)),
                             lists.inputs.at,
                             at->stored[stage].at,
                             lists.node_count,
                             lists.inputs.count,
                             at->stored[stage].count,
                             NULL};
  part->source = (graph_source){
      .optional_count = (uint32_t)lists.defaults.count, .specialize = region_specialize, .destroy = leave_to_model};
  GRAFT_TRY(describe_ports(owner, part));
  GRAFT_TRY(program_from_source(&part->source, self->engine, self->policy, &whole->parts[whole->part_count]));
  *out_step = (script_step){.part = part, .part_number = whole->part_count++, .stage = stage};
  return GRAFT_OK;
}

/* The model's inputs are kept to the end, as any part may read one that has a default. */
static void drop_if_last(cutter *self, const onnx_graph *graph, script_step *step, const int32_t *slots, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (slots[i] == NO_SLOT || !is_own(self, graph, slots[i]) || self->states[slots[i]].visit == self->stamp ||
        (uint32_t)slots[i] < self->owner->whole.source.input_count)
      continue;
    self->states[slots[i]].visit = self->stamp;
    add_slot(self, &step->dropped, slots[i]);
  }
}

static void find_last_uses(cutter *self, const onnx_graph *graph, script *made) {
  self->stamp++;
  for (size_t i = 0; i < graph->output_count; i++)
    self->states[graph->outputs[i]].visit = self->stamp;
  for (script_step *step = made->steps + made->step_count; step-- > made->steps;) {
    const onnx_node *node = step->node;
    drop_if_last(self, graph, step, node ? node->inputs : step->part->graph.inputs,
                 node ? node->proto->n_inputs : step->part->graph.input_count);
    drop_if_last(self, graph, step, node ? node->outputs : step->part->graph.outputs,
                 node ? node->proto->n_outputs : step->part->graph.output_count);
    for (int i = 0; node && i < 2 && node->graphs[i]; i++)
      drop_if_last(self, graph, step, node->graphs[i]->script->captured.at, node->graphs[i]->script->captured.count);
  }
}

static int compare_steps(const void *left, const void *right) {
  const script_step *a = left, *b = right;
  return a->stage != b->stage ? a->stage - b->stage : a->node->number < b->node->number ? -1 : 1;
}

static graft_status write_script(cutter *self, onnx_graph *graph);

/* The file's nesting is limited. NOLINTBEGIN(misc-no-recursion) */
static graft_status add_node(cutter *self, cut_graph *at, const onnx_node *node) {
  for (int i = 0; i < 2 && node->graphs[i]; i++) {
    GRAFT_TRY(write_script(self, node->graphs[i]));
    const slot_list *captured = &node->graphs[i]->script->captured;
    for (size_t n = 0; n < captured->count; n++)
      want(self, at, captured->at[n]);
  }
  for (size_t i = 0; i < node->proto->n_inputs; i++)
    if (node->inputs[i] != NO_SLOT)
      want(self, at, node->inputs[i]);
  at->script->steps[at->script->step_count++] =
      (script_step){.node = node, .stage = stage_of_node(self, at->graph, node)};
  return GRAFT_OK;
}

static graft_status write_script(cutter *self, onnx_graph *graph) {
  const int32_t last = find_stages(self, graph);
  cut_graph at = {.graph = graph};
  size_t step_count = (size_t)last / 2;
  for (size_t n = 0; n < graph->node_count; n++)
    step_count += graph->nodes[n]->is_interpreted;
  if (!ALLOCATE(self->owner, at.script, 1) || !ALLOCATE(self->owner, at.stored, (size_t)last + 1) ||
      !ALLOCATE(self->owner, at.script->steps, step_count))
    return FAIL_MEMORY();
  for (size_t n = 0; n < graph->node_count; n++)
    if (graph->nodes[n]->is_interpreted)
      GRAFT_TRY(add_node(self, &at, graph->nodes[n]));
  for (size_t i = 0; i < graph->output_count; i++)
    want(self, &at, graph->outputs[i]);
  for (int32_t stage = last - last % 2; stage >= FIRST_PART_STAGE; stage -= 2)
    if (at.stored[stage].count)
      GRAFT_TRY(make_part(self, &at, stage, &at.script->steps[at.script->step_count++]));
  qsort(at.script->steps, at.script->step_count, sizeof(script_step), compare_steps);
  find_last_uses(self, graph, at.script);
  graph->script = at.script;
  return self->has_run_out ? FAIL_MEMORY() : GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */

static bool is_one_region(cutter *self) {
  const region *whole = &self->owner->whole;
  for (uint32_t i = 0; i < whole->source.input_count + whole->source.output_count; i++)
    if (whole->source.flags[i] & (PORT_IS_SEQUENCE | PORT_IS_OPTIONAL))
      return false;
  for (size_t n = 0; n < whole->graph.node_count; n++)
    if (whole->graph.nodes[n]->is_interpreted)
      return false;
  return find_stages(self, &whole->graph) == FIRST_PART_STAGE;
}

static graft_status write_scripts(cutter *self) {
  model *owner = self->owner;
  if (!self->states || !self->node_visits || !self->nodes)
    return FAIL_MEMORY();
  if (is_one_region(self))
    return GRAFT_OK;
  if (!self->engine) {
    GRAFT_TRY(open_host(owner));
    self->engine = owner->host;
  }
  owner->whole.source.interpret = model_interpret;
  return write_script(self, &owner->whole.graph);
}

graft_status model_write_scripts(model *self, graft_engine *engine, graft_policy policy) {
  cutter work = {self,
                 engine,
                 policy,
                 .states = array_create(self->slot_count, sizeof *work.states),
                 .node_visits = array_create(self->node_count, sizeof *work.node_visits),
                 .nodes = array_create(self->node_count, sizeof(onnx_node *))};
  const graft_status status = write_scripts(&work);
  free(work.states);
  free(work.node_visits);
  free(work.nodes);
  return status;
}
