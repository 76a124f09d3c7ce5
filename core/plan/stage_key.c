/* All that a backend sees when it compiles, but for ids and names, as the key of the caches of executables. */
#include "core/plan/stage.h"

void saver_put(graft_saver *self, const void *bytes, size_t count) {
  if (!self->has_failed && count > self->capacity - self->length) {
    const size_t capacity = self->length + count + self->length / 2 + 256;
    char *grown = count < SIZE_MAX / 4 ? realloc(self->bytes, capacity) : NULL;
    *self =
        grown ? (graft_saver){grown, self->length, capacity, false} : (graft_saver){self->bytes, .has_failed = true};
  }
  if (self->has_failed || !count)
    return;
  memcpy(self->bytes + self->length, bytes, count);
  self->length += count;
}

graft_status saver_append(graft_saver *saver, const void *data, size_t bytes) {
  REQUIRE(saver);
  if (bytes)
    REQUIRE(data);
  saver_put(saver, data, bytes);
  return saver->has_failed ? FAIL_MEMORY() : GRAFT_OK;
}

static void put(graft_saver *key, uint64_t word) {
  saver_put(key, &word, sizeof word);
}

/* A kind fixes which attributes there are. */
static void put_op(graft_saver *key, const graft_node *node) {
  saver_put(key, node->kind, strlen(node->kind) + 1);
  for (uint32_t i = 0; i < node->attr_count; i++) {
    const graft_attr *attr = &node->attrs[i];
    bool holds_floats = attr->type == GRAFT_ATTR_FLOAT || attr->type == GRAFT_ATTR_FLOATS;
    size_t bytes = attr->type == GRAFT_ATTR_STRING ? strlen(attr->data) : attr->count * (holds_floats ? 4 : 8);
    put(key, bytes);
    saver_put(key, attr->data, bytes);
  }
}

static void put_tensor(graft_saver *key, const graft_desc *desc) {
  const uint8_t form[8] = {desc->dtype, desc->property, desc->layout, (uint8_t)desc->rank};
  saver_put(key, form, sizeof form);
  saver_put(key, desc->dims, (size_t)desc->rank * sizeof *desc->dims);
  if (desc->layout == GRAFT_LAYOUT_OPAQUE)
    put(key, desc->layout_id);
  else
    saver_put(key, desc->strides, (size_t)desc->rank * sizeof *desc->strides);
}

static void put_list(graft_saver *key, const uint32_t *items, uint32_t count) {
  saver_put(key, &count, sizeof count);
  saver_put(key, items, count * sizeof *items);
}

void stage_key_build(const graft_compile_args *args, graft_saver *key) {
  const graft_view *view = args->view;
  const uint64_t head[] = {view->full_math_mode, view->math_applies_to_int, view->node_count,
                           view->tensor_count,   args->thread_count,        args->extents != NULL};
  saver_put(key, head, sizeof head);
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
  if (args->extents)
    saver_put(key, args->extents, view->tensor_count * sizeof *args->extents);
  for (uint32_t i = 0; args->constants && i < view->input_count; i++) {
    put(key, args->constants[i].data != NULL);
    saver_put(key, args->constants[i].digest, sizeof args->constants[i].digest);
  }
}
