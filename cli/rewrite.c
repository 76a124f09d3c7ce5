#include "cli/rewrite.h"

#include "base/shape.h"
#include "cli/graph_copy.h"

#include <errno.h>
#include <inttypes.h>

typedef struct rewriter {
  const options *given;
  const graft_view *old;
  graft_graph *graph;
  graft_desc *tensors; /* what each tensor of the old graph has become */
  uint64_t next_id;    /* for added ops and tensors */
} rewriter;

static bool parse_size(const char **text, int64_t *out_size) {
  char *end;
  const bool is_number = **text >= '0' && **text <= '9';
  errno = 0;
  *out_size = strtoll(*text, &end, 10);
  *text = end;
  return is_number && !errno;
}

bool parse_shapes(const char *text, graft_desc *out_least, graft_desc *out_most) {
  int64_t least[GRAFT_MAX_RANK], most[GRAFT_MAX_RANK];
  int rank = 0;
  for (; *text; text += *text == 'x' && text[1], rank++) {
    if (rank == GRAFT_MAX_RANK || !parse_size(&text, &least[rank]))
      return false;
    most[rank] = least[rank];
    const bool is_range = strncmp(text, "..", 2) == 0;
    text += is_range ? 2 : 0;
    if (is_range && (!parse_size(&text, &most[rank]) || most[rank] < least[rank]))
      return false;
  }
  *out_least = graft_desc_dense(0, GRAFT_F32, rank, least);
  *out_most = graft_desc_dense(0, GRAFT_F32, rank, most);
  return true;
}

bool parse_shape(const char *text, graft_dtype dtype, graft_desc *out_desc) {
  const bool is_valid = parse_shapes(text, out_desc, &(graft_desc){0});
  out_desc->dtype = dtype;
  return is_valid;
}

static graft_dtype new_type(const rewriter *self, graft_dtype old) {
  bool is_float = old == GRAFT_F32 || old == GRAFT_BF16 || old == GRAFT_F16;
  return is_float && self->given->dtype ? self->given->dtype : old;
}

static graft_status reshape_input(rewriter *self, const char *argument) {
  const graft_view *old = self->old;
  int length = (int)(strrchr(argument, '=') - argument);
  graft_fail(GRAFT_NOT_FOUND, "--shape: the graph has no input named \"%.*s\"; its inputs are:", length, argument);
  for (uint32_t i = 0; i < old->input_count; i++) {
    graft_desc *desc = &self->tensors[old->inputs[i]], shaped = {0};
    char name[24];
    size_t bytes;
    if (snprintf(name, sizeof name, "%" PRIu64, desc->id) != length || strncmp(name, argument, (size_t)length) != 0) {
      graft_fail(GRAFT_NOT_FOUND, "%s %s", graft_last_error(), name);
      continue;
    }
    parse_shape(argument + length + 1, desc->dtype, &shaped);
    shaped.id = desc->id;
    shaped.property = desc->property;
    GRAFT_TRY(graft_desc_bytes(&shaped, &bytes));
    if (shaped.rank == desc->rank && desc->layout == GRAFT_LAYOUT_STRIDED && desc->rank && desc->strides[0] >= 0 &&
        sdk_elements(desc) > 0) { /* channels last stay last */
      graft_desc model = *desc;
      memcpy(model.dims, shaped.dims, sizeof model.dims);
      sdk_make_dense_like(&shaped, &model);
    }
    *desc = shaped;
    return GRAFT_OK;
  }
  return GRAFT_NOT_FOUND;
}

/* Splits both shapes into the shortest runs of axes that have the same size. Where a run of the input has a new size,
 * the first axis of the result's run takes up the change. */
static void follow_reshape(const graft_desc *old_in, const graft_desc *new_in, graft_desc *out) {
  int in_at = 0, out_at = 0;
  while (in_at < old_in->rank && out_at < out->rank) {
    if (out->dims[out_at] == 1 && old_in->dims[in_at] != 1) {
      out_at++; /* an added axis of size 1 */
      continue;
    }
    int first_in = in_at, first_out = out_at;
    int64_t in_size = old_in->dims[in_at++], out_size = out->dims[out_at++];
    while (in_size != out_size)
      if (in_size < out_size)
        in_size *= old_in->dims[in_at++];
      else
        out_size *= out->dims[out_at++];
    out->dims[first_out] = sdk_count(new_in, first_in, in_at) / (out_size / out->dims[first_out]);
  }
}

static bool is_known(const graft_desc *desc) {
  for (int i = 0; i < desc->rank; i++)
    if (desc->dims[i] < 1)
      return false;
  return desc->rank >= 0;
}

static graft_status copy_attrs(const rewriter *self, const graft_node *node, graft_op *op) {
  GRAFT_TRY(op_copy_attrs(node, op));
  if (!sdk_is(node, "StaticReshape"))
    return GRAFT_OK;
  const graft_desc *old_in = &self->old->tensors[node->inputs[0]], *new_in = &self->tensors[node->inputs[0]];
  graft_desc out = self->old->tensors[node->outputs[0]];
  if (!is_known(old_in) || !is_known(&out) || old_in->rank != new_in->rank || sdk_same_shape(old_in, new_in))
    return GRAFT_OK;
  follow_reshape(old_in, new_in, &out);
  return graft_op_set_ints(op, "shape", out.dims, (size_t)out.rank);
}

static graft_status add_cast(rewriter *self, const graft_desc *from, const graft_desc *to) {
  graft_op *op;
  GRAFT_TRY(graft_op_create(self->next_id++, "TypeCast", NULL, &op));
  graft_status status = graft_op_add_input(op, from);
  if (status == GRAFT_OK)
    status = graft_op_add_output(op, to);
  if (status == GRAFT_OK)
    status = graft_graph_add_op(self->graph, op);
  graft_op_destroy(op);
  return status;
}

/* With `keeps_types`, the op works in its old types, between casts. */
static graft_status add_ports(rewriter *self, const graft_node *node, bool keeps_types, graft_op *op) {
  bool keeps_shapes = true;
  for (uint32_t i = 0; i < node->input_count; i++) {
    const graft_desc *old = &self->old->tensors[node->inputs[i]], *now = &self->tensors[node->inputs[i]];
    graft_desc port = *now;
    keeps_shapes &= old->rank < 0 ? now->rank < 0 : sdk_same_shape(old, now);
    if (keeps_types && old->dtype != now->dtype) {
      port = graft_desc_dense(self->next_id++, old->dtype, now->rank, now->dims);
      GRAFT_TRY(add_cast(self, now, &port));
    }
    GRAFT_TRY(graft_op_add_input(op, &port));
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    const graft_desc *old = &self->old->tensors[node->outputs[i]];
    graft_desc *now = &self->tensors[node->outputs[i]];
    if (!keeps_shapes)
      *now = graft_desc_dense(now->id, now->dtype, GRAFT_UNKNOWN, NULL);
    graft_desc port = *now;
    if (keeps_types && old->dtype != now->dtype) {
      port = graft_desc_dense(self->next_id++, old->dtype, now->rank, now->dims);
      GRAFT_TRY(add_cast(self, &port, now));
    }
    GRAFT_TRY(graft_op_add_output(op, &port));
  }
  return GRAFT_OK;
}

static graft_status infer_shapes(rewriter *self, const graft_node *node, const graft_op *op) {
  graft_desc *found = calloc(node->output_count + 1, sizeof *found);
  graft_status status = found ? graft_op_infer(op, found, node->output_count) : FAIL_MEMORY();
  for (uint32_t i = 0; status == GRAFT_OK && i < node->output_count; i++) {
    graft_desc *now = &self->tensors[node->outputs[i]];
    if (now->rank < 0)
      *now = graft_desc_dense(now->id, now->dtype, found[i].rank, found[i].dims);
  }
  free(found);
  return status;
}

static graft_status add_node(rewriter *self, const graft_node *node, bool keeps_types) {
  graft_op *op;

  GRAFT_TRY(graft_op_create(node->id, node->kind, node->name, &op));
  graft_status status = copy_attrs(self, node, op);
  if (status == GRAFT_OK)
    status = add_ports(self, node, keeps_types, op);

  if (status == GRAFT_OK)
    status = infer_shapes(self, node, op);
  if (status == GRAFT_OK)
    status = graft_graph_add_op(self->graph, op);

  graft_op_destroy(op);
  return status;
}

static graft_status rewrite(rewriter *self) {
  const graft_view *old = self->old;
  for (uint32_t t = 0; t < old->tensor_count; t++) {
    self->tensors[t] = old->tensors[t];
    self->tensors[t].dtype = new_type(self, old->tensors[t].dtype);
    if (old->tensors[t].id >= self->next_id)
      self->next_id = old->tensors[t].id + 1;
  }
  for (uint32_t i = 0; i < old->node_count; i++)
    if (old->nodes[i]->id >= self->next_id)
      self->next_id = old->nodes[i]->id + 1;
  for (size_t i = 0; i < self->given->shape_count; i++)
    GRAFT_TRY(reshape_input(self, self->given->shapes[i]));
  GRAFT_TRY(graft_graph_create(&self->graph));
  GRAFT_TRY(graft_graph_set_math_mode(self->graph,
                                      self->given->has_math_mode ? self->given->math_mode : old->full_math_mode,
                                      old->math_applies_to_int));
  for (uint32_t i = 0; i < old->node_count; i++) {
    graft_status status = add_node(self, old->nodes[i], false);
    GRAFT_TRY(status == GRAFT_INVALID_TYPE ? add_node(self, old->nodes[i], true) : status);
  }
  for (uint32_t i = 0; i < old->output_count; i++)
    GRAFT_TRY(graft_graph_mark_output(self->graph, old->tensors[old->outputs[i]].id));
  return graft_graph_finalize(self->graph);
}

graft_status rewrite_graph(const options *given, graft_graph **graph) {
  rewriter self = {.given = given};
  if (!given->shape_count && !given->dtype && !given->has_math_mode)
    return GRAFT_OK;
  GRAFT_TRY(graft_graph_view(*graph, &self.old));
  self.tensors = calloc(self.old->tensor_count + 1, sizeof *self.tensors);
  graft_status status = self.tensors ? rewrite(&self) : FAIL_MEMORY();
  free(self.tensors);
  graft_graph_destroy(status == GRAFT_OK ? *graph : self.graph);
  if (status == GRAFT_OK)
    *graph = self.graph;
  return status;
}
