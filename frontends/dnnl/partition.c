#include "frontends/dnnl/bridge.h"

#include <string.h>

static void partition_free(dnnl_partition *partition) {
  constant_cache_forget(partition);
  graft_partition_destroy(partition->partition);
  free(partition->op_ids);
  free(partition->inputs.items);
  free(partition->outputs.items);
  free(partition->constants);
  handle_free(partition);
}

void partition_release(dnnl_partition *partition) {
  if (partition && !--partition->references)
    partition_free(partition);
}

/* `described` gets the caller's own description of each tensor of the view, from the first op that has it. */
static void find_descriptions(const graft_view *view, const dnnl_op *const *ops, const dnnl_desc **described) {
  for (uint32_t n = view->node_count; n-- > 0;) {
    for (uint32_t i = 0; i < view->nodes[n]->input_count; i++)
      described[view->nodes[n]->inputs[i]] = &ops[n]->inputs.items[i];
    for (uint32_t i = 0; i < view->nodes[n]->output_count; i++)
      described[view->nodes[n]->outputs[i]] = &ops[n]->outputs.items[i];
  }
}

static graft_status list_ports(const dnnl_desc *const *described, const uint32_t *ports, size_t count, desc_list *out) {
  out->items = calloc(count + 1, sizeof *out->items);
  if (!out->items)
    return FAIL_MEMORY();
  for (; out->count < count; out->count++)
    out->items[out->count] = *described[ports[out->count]];
  return GRAFT_OK;
}

static graft_status describe(dnnl_partition *self, const dnnl_op *const *ops) {
  graft_partition_info info = {.size = sizeof info};
  GRAFT_TRY(graft_partition_describe(self->partition, &info));
  const graft_view *view = info.view;
  const dnnl_desc **described = calloc(view->tensor_count + 1, sizeof(dnnl_desc *));
  if (!described)
    return FAIL_MEMORY();
  self->id = info.id;
  self->is_supported = info.is_supported;
  find_descriptions(view, ops, described);
  graft_status status = list_ports(described, view->inputs, view->input_count, &self->inputs);
  if (status == GRAFT_OK)
    status = list_ports(described, view->outputs, view->output_count, &self->outputs);
  free(described);
  return status;
}

static graft_status fill(dnnl_partition *self, const dnnl_op *const *ops) {
  static _Atomic size_t end_count;
  const dnnl_desc *ended = ops[0]->inputs.items;
  self->id = INT32_MAX + ++end_count; /* far from graft's own */
  GRAFT_TRY(self->partition ? describe(self, ops) : list_ports(&ended, (const uint32_t[]){0}, 1, &self->inputs));
  self->op_ids = calloc(self->op_count, sizeof *self->op_ids);
  self->constants = calloc(self->inputs.count + 1, sizeof(struct known_constant *));
  if (!self->op_ids || !self->constants)
    return FAIL_MEMORY();
  for (size_t i = 0; i < self->op_count; i++)
    self->op_ids[i] = ops[i]->id;
  return GRAFT_OK;
}

graft_status partition_wrap(graft_partition *made, const dnnl_op *const *ops, size_t op_count, int engine_kind,
                            dnnl_partition **out_partition) {
  dnnl_partition *self = malloc(sizeof *self);
  if (!self) {
    graft_partition_destroy(made);
    return FAIL_MEMORY();
  }
  *self = (dnnl_partition){IS_PARTITION, 1, .engine_kind = engine_kind, .partition = made, .op_count = op_count};
  graft_status status = fill(self, ops);
  if (status == GRAFT_OK)
    *out_partition = self;
  else
    partition_free(self);
  return status;
}

static graft_status partition_alone(const dnnl_op *op, bool has_shapes, graft_engine *engine, graft_partition **out) {
  graft_op *made;
  GRAFT_TRY(op_convert(op, has_shapes, &made));
  graft_status status = graft_partition_create(made, engine, out);
  graft_op_destroy(made);
  return status;
}

dnnl_status dnnl_graph_partition_create_with_op(dnnl_partition **out_partition, const dnnl_op *op, int engine_kind) {
  REQUIRE(out_partition && IS(op, IS_OP));
  graft_engine *engine;
  graft_partition *made = NULL;
  dnnl_status verdict = op_check(op);
  if (verdict != DNNL_SUCCESS)
    return verdict;
  TRY(shared_engine(engine_kind, 0, NULL, &engine));
  graft_status status = op_is_end(op) ? GRAFT_OK : partition_alone(op, true, engine, &made);
  TRY(status == GRAFT_INVALID_SHAPE ? partition_alone(op, false, engine, &made) : status);
  return to_dnnl_status(partition_wrap(made, &op, 1, engine_kind, out_partition));
}

dnnl_status dnnl_graph_partition_destroy(dnnl_partition *partition) {
  REQUIRE(!partition || IS(partition, IS_PARTITION));
  partition_release(partition);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_id(const dnnl_partition *partition, size_t *out_id) {
  REQUIRE(IS(partition, IS_PARTITION) && out_id);
  *out_id = partition->id;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_engine_kind(const dnnl_partition *partition, int *out_kind) {
  REQUIRE(IS(partition, IS_PARTITION) && out_kind);
  *out_kind = partition->engine_kind;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_is_supported(const dnnl_partition *partition, uint8_t *out_is_supported) {
  REQUIRE(IS(partition, IS_PARTITION) && out_is_supported);
  *out_is_supported = partition->is_supported;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_op_num(const dnnl_partition *partition, size_t *out_count) {
  REQUIRE(IS(partition, IS_PARTITION) && out_count);
  *out_count = partition->op_count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_ops(dnnl_partition *partition, size_t count, size_t *out_ids) {
  REQUIRE(IS(partition, IS_PARTITION) && out_ids && count == partition->op_count);
  memcpy(out_ids, partition->op_ids, count * sizeof *out_ids);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_input_ports_num(const dnnl_partition *partition, size_t *out_count) {
  REQUIRE(IS(partition, IS_PARTITION) && out_count);
  *out_count = partition->inputs.count;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_output_ports_num(const dnnl_partition *partition, size_t *out_count) {
  REQUIRE(IS(partition, IS_PARTITION) && out_count);
  *out_count = partition->outputs.count;
  return DNNL_SUCCESS;
}

static dnnl_status get_ports(const desc_list *ports, size_t count, dnnl_desc *out_descs) {
  REQUIRE(count == ports->count && (out_descs || !count));
  for (size_t i = 0; i < count; i++)
    out_descs[i] = ports->items[i];
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_get_input_ports(const dnnl_partition *partition, size_t count, dnnl_desc *out_descs) {
  REQUIRE(IS(partition, IS_PARTITION));
  return get_ports(&partition->inputs, count, out_descs);
}

dnnl_status dnnl_graph_partition_get_output_ports(const dnnl_partition *partition, size_t count, dnnl_desc *out_descs) {
  REQUIRE(IS(partition, IS_PARTITION));
  return get_ports(&partition->outputs, count, out_descs);
}
