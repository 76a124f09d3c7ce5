#include "core/partition/partition.h"

#include "base/array.h"
#include "core/graph/layout.h"

#include <inttypes.h>

static graft_status find_readers(const graft_search *search, uint32_t group, uint64_t id, partition_output *output) {
  const graft_graph *whole = search->graph;
  const graph_links *links = &whole->links[id_map_get(&whole->tensor_ids, id)];
  output->readers = array_create(links->use_count, sizeof *output->readers);
  if (!output->readers)
    return FAIL_MEMORY();
  output->stays_with_owner = !links->is_output;
  for (uint32_t i = 0; i < links->use_count; i++) {
    graph_use use = whole->uses[links->first_use + i];
    if (search->group_of[use.node] == group)
      continue;
    output->readers[output->reader_count++] = (graft_reader){&whole->nodes[use.node].node, use.port};
    output->stays_with_owner &= search->groups[search->group_of[use.node]].owner == search->groups[group].owner;
  }
  return GRAFT_OK;
}

static graft_status copy_declines(graft_partition *self, const graft_search *search, const claim_group *group) {
  size_t capacity = 0;
  for (uint32_t i = 0; i < group->count; i++) {
    uint32_t node = search->members[group->first + i];
    size_t first = self->decline_count;
    for (const decline_note *note = search->declines[node]; note; note = note->next) {
      if (note->by == group->owner)
        continue;
      char *reason = strdup(note->reason);
      if (!reason || !array_reserve(&self->declines, &capacity, self->decline_count + 1, sizeof *self->declines)) {
        free(reason);
        return FAIL_MEMORY();
      }
      graft_decline *at = self->declines + first; /* the notes run from the latest to the earliest */
      memmove(at + 1, at, (self->decline_count++ - first) * sizeof *at);
      *at = (graft_decline){search->graph->nodes[node].node.id, note->by->name, reason};
    }
  }
  return GRAFT_OK;
}

static graft_status fill(graft_partition *self, const graft_search *search, uint32_t index) {
  static atomic_uint_fast64_t last_id;
  const claim_group *group = &search->groups[index];
  self->id = ++last_id;
  self->whole = object_retain(search->graph);
  self->engine = object_retain(search->engine);
  self->owner = group->owner;
  self->pass = group->pass;
  self->policy = search->policy;
  GRAFT_TRY(graph_extract(search->graph, search->members + group->first, group->count, &self->graph));
  const graft_view *view = &self->graph->view;
  self->outputs = array_create(view->output_count, sizeof *self->outputs);
  if (!self->outputs)
    return FAIL_MEMORY();
  for (uint32_t i = 0; i < view->output_count; i++)
    GRAFT_TRY(find_readers(search, index, view->tensors[view->outputs[i]].id, &self->outputs[i]));
  return copy_declines(self, search, group);
}

graft_status partition_from_group(const graft_search *search, uint32_t group, graft_partition **out_partition) {
  graft_partition *self = object_create(sizeof *self, TAG_PARTITION);
  graft_status status = self ? fill(self, search, group) : FAIL_MEMORY();
  if (status == GRAFT_OK)
    *out_partition = self;
  else
    graft_partition_destroy(self);
  return status;
}

void graft_partition_destroy(graft_partition *partition) {
  if (!object_release(partition, TAG_PARTITION))
    return;
  for (uint32_t i = 0; partition->outputs && i < partition->graph->view.output_count; i++)
    free(partition->outputs[i].readers);
  for (size_t i = 0; i < partition->decline_count; i++)
    free((char *)partition->declines[i].reason);
  free(partition->outputs);
  free(partition->declines);
  graft_graph_destroy(partition->graph);
  graft_graph_destroy(partition->whole);
  graft_engine_destroy(partition->engine);
  free(partition);
}

void graft_partition_list_destroy(graft_partition **list, size_t count) {
  for (size_t i = 0; list && i < count; i++)
    graft_partition_destroy(list[i]);
  free(list);
}

graft_status graft_partition_describe(const graft_partition *partition, graft_partition_info *out_info) {
  REQUIRE_HANDLE(partition, TAG_PARTITION);
  graft_partition_info info = {.size = sizeof info,
                               .id = partition->id,
                               .backend = partition->owner->name,
                               .pattern = partition->pass->name,
                               .engine_kind = partition->engine->kind,
                               .is_supported = !(partition->pass->flags & GRAFT_PASS_UNSUPPORTED),
                               .view = &partition->graph->view,
                               .decline_count = partition->decline_count,
                               .declines = partition->declines};
  info.falls_back = info.is_supported && partition->engine->owner && partition->owner != partition->engine->owner;
  return sized_export(out_info, &info, __func__);
}

graft_status graft_partition_infer(const graft_partition *partition, const graft_desc *inputs, size_t input_count,
                                   graft_desc *out_outputs, size_t output_count) {
  REQUIRE_HANDLE(partition, TAG_PARTITION);
  if (input_count)
    REQUIRE(inputs);
  if (output_count)
    REQUIRE(out_outputs);
  if (output_count != partition->graph->view.output_count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "%s: the partition has %u outputs, not %zu", __func__,
                partition->graph->view.output_count, output_count);
  graft_graph *concrete;
  GRAFT_TRY(graph_specialize(partition->graph, inputs, input_count, NULL, 0, &concrete));
  for (size_t i = 0; i < output_count; i++)
    out_outputs[i] = concrete->tensors[concrete->view.outputs[i]];
  graft_graph_destroy(concrete);
  return GRAFT_OK;
}

graft_status partition_layout_owner(const graft_graph *graph, backend **out_owner) {
  *out_owner = NULL;
  for (uint32_t t = 0; t < graph->view.tensor_count; t++) {
    backend *owner;
    graft_desc local;
    if (graph->tensors[t].layout != GRAFT_LAYOUT_OPAQUE)
      continue;
    GRAFT_TRY(layout_owner(&graph->tensors[t], &owner, &local));
    if (*out_owner && *out_owner != owner)
      return FAIL(GRAFT_INVALID_ARGUMENT,
                  "tensor %" PRIu64 " has an opaque layout of backend %s, and another has one of %s", local.id,
                  owner->name, (*out_owner)->name);
    *out_owner = owner;
  }
  return GRAFT_OK;
}

static void list_op(const graft_partition *partition, const graft_node *node, size_t listed) {
  const graft_decline *why = NULL;
  for (size_t i = 0; i < partition->decline_count && !why; i++)
    if (partition->declines[i].op_id == node->id)
      why = &partition->declines[i];
  graft_fail(GRAFT_UNSUPPORTED, "%s%s op %" PRIu64 " (%s", listed ? graft_last_error() : "no selected backend runs",
             listed ? "," : "", node->id, node->kind);
  if (why && listed < 8) /* a long list needs the room for its ops */
    graft_fail(GRAFT_UNSUPPORTED, "%s; %s: %s", graft_last_error(), why->backend, why->reason);
  graft_fail(GRAFT_UNSUPPORTED, "%s)", graft_last_error());
}

graft_status partition_require_support(graft_partition *const *list, size_t count) {
  size_t listed = 0;
  for (size_t i = 0; i < count; i++)
    for (uint32_t n = 0; (list[i]->pass->flags & GRAFT_PASS_UNSUPPORTED) && n < list[i]->graph->view.node_count; n++)
      list_op(list[i], &list[i]->graph->nodes[n].node, listed++);
  return listed ? GRAFT_UNSUPPORTED : GRAFT_OK;
}
