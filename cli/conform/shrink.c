/* Makes a failing graph small: drops ops, makes sizes smaller and tensors dense, for as long as it goes on failing. */
#include "base/shape.h"
#include "cli/conform/conform.h"
#include "cli/graph_copy.h"

enum { MOST_SECONDS = 15 };

typedef struct shrinker {
  const probe *trying;
  graft_graph *graph;
  const graft_view *view;
  outcome latest;
  double deadline;
} shrinker;

/* Keeps the changed graph if it fails too. */
static bool try_edit(shrinker *self, const graph_edit *edit) {
  graft_graph *smaller = NULL;
  const graft_view *view = NULL;
  outcome result = {CASE_PASSED, ""};
  if (clock_seconds() < self->deadline && graph_copy(self->view, edit, &smaller) == GRAFT_OK &&
      graft_graph_view(smaller, &view) == GRAFT_OK && view->node_count &&
      graft_view_save(view, self->trying->path) == GRAFT_OK)
    result = probe_run(self->trying);
  if (result.verdict != CASE_FAILED) {
    graft_graph_destroy(smaller);
    return false;
  }
  graft_graph_destroy(self->graph);
  *self = (shrinker){self->trying, smaller, view, result, self->deadline};
  return true;
}

/* An op's readers get a new input, or else what it has read itself. */
static bool drop_op(shrinker *self, uint32_t number) {
  const graft_node *node = self->view->nodes[number];
  bool drops[SKETCH_TENSORS] = {0};
  int32_t stand_ins[SKETCH_TENSORS];
  memset(stand_ins, 0xff, sizeof stand_ins);
  drops[number] = true;
  const graph_edit edit = {self->view->tensors, drops, stand_ins, .forgets_marks = false};
  if (try_edit(self, &edit))
    return true;
  stand_ins[node->outputs[0]] = (int32_t)node->inputs[0];
  return try_edit(self, &edit);
}

/* Each axis of that size, in every input, so that they go on fitting. */
static bool resize(shrinker *self, int64_t from, int64_t to) {
  graft_desc descs[SKETCH_TENSORS];
  memcpy(descs, self->view->tensors, self->view->tensor_count * sizeof *descs);
  for (uint32_t i = 0; i < self->view->input_count; i++) {
    graft_desc *input = &descs[self->view->inputs[i]];
    for (int axis = 0; axis < input->rank; axis++)
      input->dims[axis] = input->dims[axis] == from ? to : input->dims[axis];
    if (sdk_same_shape(input, &self->view->tensors[self->view->inputs[i]]))
      continue;
    const graft_desc model = *input;
    sdk_make_dense_like(input, &model);
  }
  return try_edit(self, &(graph_edit){.tensors = descs});
}

static bool is_plain(const graft_desc *desc) {
  graft_desc dense = *desc;
  sdk_make_dense(&dense);
  return desc->layout != GRAFT_LAYOUT_STRIDED || (desc->rank && desc->strides[0] < 0) ||
         graft_desc_same_layout(desc, &dense);
}

static bool simplify_tensor(shrinker *self, uint32_t tensor) {
  graft_desc descs[SKETCH_TENSORS];
  const graft_desc old = self->view->tensors[tensor];
  memcpy(descs, self->view->tensors, self->view->tensor_count * sizeof *descs);
  sdk_make_dense(&descs[tensor]);
  if (!is_plain(&old) && try_edit(self, &(graph_edit){.tensors = descs}))
    return true;
  bool is_input = false;
  for (uint32_t i = 0; i < self->view->input_count; i++)
    is_input |= self->view->inputs[i] == tensor;
  for (int axis = 0; is_input && axis < old.rank; axis++)
    if (old.dims[axis] > 1 &&
        (resize(self, old.dims[axis], 1) || (old.dims[axis] > 3 && resize(self, old.dims[axis], old.dims[axis] / 2))))
      return true;
  return false;
}

static void reduce(shrinker *self) {
  for (bool is_smaller = true; is_smaller;) {
    is_smaller = false;
    for (uint32_t n = self->view->node_count; n-- > 0;)
      is_smaller |= drop_op(self, n);
    for (uint32_t t = 0; t < self->view->tensor_count; t++)
      is_smaller |= simplify_tensor(self, t);
  }
  try_edit(self, &(graph_edit){.forgets_marks = true});
}

/* What could not be taken away is a part of the cause. */
static void explain(shrinker *self) {
  char kinds[256], *finding = self->latest.finding;
  bool has_strides = false;
  probe apart = *self->trying;
  apart.policy = GRAFT_POLICY_DEBUG;
  report_kinds(self->view, kinds, sizeof kinds);
  for (uint32_t t = 0; t < self->view->tensor_count; t++)
    has_strides |= !is_plain(&self->view->tensors[t]);
  const bool is_in_fusion =
      self->view->node_count > 1 && self->trying->policy != apart.policy && probe_run(&apart).verdict == CASE_PASSED;
  const size_t used = strlen(finding);
  snprintf(finding + used, sizeof self->latest.finding - used, ". It takes only %s%s%s", kinds,
           has_strides ? ", and strides that are not dense" : "",
           is_in_fusion ? ". Each op alone is right: look at the fusion, and at the temporaries between the ops" : "");
}

/* A failure that plain `graft check` shows is the easier to work on. */
outcome shrink(probe *self) {
  shrinker work = {self, .latest = {CASE_DOES_NOT_APPLY, ""}, .deadline = clock_seconds() + MOST_SECONDS};
  if (graft_graph_load(self->path, &work.graph) != GRAFT_OK || graft_graph_view(work.graph, &work.view) != GRAFT_OK)
    return work.latest;
  for (int is_guarded = 0; is_guarded < 2 && work.latest.verdict != CASE_FAILED; is_guarded++) {
    self->is_guarded = is_guarded;
    work.latest = probe_run(self);
  }
  if (work.latest.verdict == CASE_FAILED)
    reduce(&work);
  if (work.latest.verdict == CASE_FAILED && graft_view_save(work.view, self->path) == GRAFT_OK)
    explain(&work);
  else
    work.latest.verdict = CASE_DOES_NOT_APPLY;
  graft_graph_destroy(work.graph);
  return work.latest;
}
