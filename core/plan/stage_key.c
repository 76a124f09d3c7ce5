/* All that a backend sees when it compiles, but for ids and names, as the key of the cache of compiled partitions. */
#include "base/array.h"
#include "core/plan/plan.h"

static void put_bytes(stage_key *key, const void *bytes, size_t count) {
  key->has_failed = key->has_failed || !array_reserve(&key->bytes, &key->capacity, key->length + count, 1);
  if (key->has_failed || !count)
    return;
  memcpy(key->bytes + key->length, bytes, count);
  key->length += count;
}

static void put(stage_key *key, uint64_t word) {
  put_bytes(key, &word, sizeof word);
}

/* A kind's name is one string in the process, and fixes which attributes there are. */
static void put_op(stage_key *key, const graft_node *node) {
  put(key, (uintptr_t)node->kind);
  for (uint32_t i = 0; i < node->attr_count; i++) {
    const graft_attr *attr = &node->attrs[i];
    bool holds_floats = attr->type == GRAFT_ATTR_FLOAT || attr->type == GRAFT_ATTR_FLOATS;
    size_t bytes = attr->type == GRAFT_ATTR_STRING ? strlen(attr->data) : attr->count * (holds_floats ? 4 : 8);
    put(key, bytes);
    put_bytes(key, attr->data, bytes);
  }
}

static void put_tensor(stage_key *key, const graft_desc *desc) {
  const uint8_t form[8] = {desc->dtype, desc->property, desc->layout, (uint8_t)desc->rank};
  put_bytes(key, form, sizeof form);
  put_bytes(key, desc->dims, (size_t)desc->rank * sizeof *desc->dims);
  if (desc->layout == GRAFT_LAYOUT_OPAQUE)
    put(key, desc->layout_id);
  else
    put_bytes(key, desc->strides, (size_t)desc->rank * sizeof *desc->strides);
}

static void put_list(stage_key *key, const uint32_t *items, uint32_t count) {
  put_bytes(key, &count, sizeof count);
  put_bytes(key, items, count * sizeof *items);
}

graft_status stage_key_build(const graft_pass *pass, const graft_compile_args *args, stage_key *key) {
  const graft_view *view = args->view;
  const uint64_t head[] = {(uintptr_t)pass, view->full_math_mode, view->math_applies_to_int, view->node_count,
                           view->tensor_count};
  put_bytes(key, head, sizeof head);
  for (uint32_t i = 0; i < view->node_count; i++) {
    put_op(key, view->nodes[i]);
    put_list(key, view->nodes[i]->inputs, view->nodes[i]->input_count);
    put_list(key, view->nodes[i]->outputs, view->nodes[i]->output_count);
  }
  for (uint32_t t = 0; t < view->tensor_count; t++)
    put_tensor(key, &view->tensors[t]);
  put_list(key, view->outputs, view->output_count);
  for (uint32_t i = 0; i < view->output_count; i++) {
    const graft_output *output = args->outputs[i];
    put(key, output->freedom);
    put(key, output->reader_count);
    for (uint32_t r = 0; r < output->reader_count; r++) {
      put_op(key, output->readers[r].node);
      put(key, output->readers[r].port);
    }
  }
  return key->has_failed ? FAIL_MEMORY() : GRAFT_OK;
}
