#include "cli/graph_copy.h"

#include "base/shape.h"

graft_status op_copy_attrs(const graft_node *node, graft_op *op) {
  for (const graft_attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
    if (attr->type == GRAFT_ATTR_STRING)
      GRAFT_TRY(graft_op_set_string(op, attr->name, attr->data));
    else if (attr->type == GRAFT_ATTR_FLOAT || attr->type == GRAFT_ATTR_FLOATS)
      GRAFT_TRY(graft_op_set_floats(op, attr->name, attr->data, attr->count));
    else
      GRAFT_TRY(graft_op_set_ints(op, attr->name, attr->data, attr->count));
  return GRAFT_OK;
}

typedef struct copier {
  const graft_view *view;
  const graph_edit *edit;
  graft_desc *tensors;
  graft_graph *graph;
} copier;

static graft_status fill_op(const copier *self, const graft_node *node, bool has_shapes, graft_op *op) {
  GRAFT_TRY(op_copy_attrs(node, op));
  for (uint32_t i = 0; i < node->input_count; i++) {
    const int32_t other = self->edit->stand_ins ? self->edit->stand_ins[node->inputs[i]] : -1;
    GRAFT_TRY(graft_op_add_input(op, &self->tensors[other < 0 ? node->inputs[i] : (uint32_t)other]));
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    const graft_desc *result = &self->tensors[node->outputs[i]],
                     open = graft_desc_dense(result->id, result->dtype, GRAFT_UNKNOWN, NULL);
    GRAFT_TRY(graft_op_add_output(op, has_shapes ? result : &open));
  }
  return GRAFT_OK;
}

/* A shape that the inputs do not settle stays as it was declared. */
static graft_status infer_results(copier *self, const graft_node *node, const graft_op *op) {
  graft_desc found[GRAFT_OP_MAX_PORTS];
  GRAFT_TRY(graft_op_infer(op, found, node->output_count));
  for (uint32_t i = 0; i < node->output_count; i++) {
    graft_desc *result = &self->tensors[node->outputs[i]];
    if (found[i].rank >= 0 && !sdk_same_shape(result, &found[i]))
      *result = graft_desc_dense(result->id, result->dtype, found[i].rank, found[i].dims);
  }
  return GRAFT_OK;
}

static graft_status copy_node(copier *self, const graft_node *node, bool is_final) {
  graft_op *op;
  GRAFT_TRY(graft_op_create(node->id, node->kind, node->name, &op));
  graft_status status = fill_op(self, node, is_final, op);
  if (status == GRAFT_OK)
    status = is_final ? graft_graph_add_op(self->graph, op) : infer_results(self, node, op);
  graft_op_destroy(op);
  return status;
}

static bool is_marked(const copier *self, uint32_t tensor) {
  for (uint32_t i = 0; i < self->view->output_count && !self->edit->forgets_marks; i++)
    if (self->view->outputs[i] == tensor)
      return true;
  return self->edit->marks && self->edit->marks[tensor];
}

static graft_status copy(copier *self) {
  const graft_view *view = self->view;
  memcpy(self->tensors, self->edit->tensors ? self->edit->tensors : view->tensors,
         view->tensor_count * sizeof *self->tensors);
  GRAFT_TRY(graft_graph_create(&self->graph));
  GRAFT_TRY(graft_graph_set_math_mode(self->graph, view->full_math_mode, view->math_applies_to_int));
  for (uint32_t n = 0; n < view->node_count; n++) {
    const graft_node *node = view->nodes[n];
    if (self->edit->drops && self->edit->drops[n])
      continue;
    if (self->edit->tensors)
      GRAFT_TRY(copy_node(self, node, false));
    GRAFT_TRY(copy_node(self, node, true));
    for (uint32_t i = 0; i < node->output_count; i++)
      if (is_marked(self, node->outputs[i]))
        GRAFT_TRY(graft_graph_mark_output(self->graph, view->tensors[node->outputs[i]].id));
  }
  return graft_graph_finalize(self->graph);
}

graft_status graph_copy(const graft_view *view, const graph_edit *edit, graft_graph **out_graph) {
  copier self = {view, edit, calloc(view->tensor_count + 1, sizeof(graft_desc)), NULL};
  const graft_status status = self.tensors ? copy(&self) : FAIL_MEMORY();
  free(self.tensors);
  if (status == GRAFT_OK)
    *out_graph = self.graph;
  else
    graft_graph_destroy(self.graph);
  return status;
}
