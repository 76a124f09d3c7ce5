/* What the library does for a front end. */
#include "program/source.h"

#include "base/integer.h"
#include "base/shape.h"
#include "core/graph/ops/schema.h"
#include "program/binding.h"

bool source_has_elements(const graft_desc *desc, const void *data) {
  return data && (desc->dtype == GRAFT_S64 || desc->dtype == GRAFT_S32) && desc->rank <= 1 &&
         desc_elements(desc) <= MOST_INPUT_SIZES - FIRST_ELEMENT;
}

int64_t source_input_size(const graft_desc *desc, const void *data, int number) {
  if (number < FIRST_ELEMENT)
    return number < desc->rank ? desc->dims[number] : -1;
  number -= FIRST_ELEMENT;
  if (!source_has_elements(desc, data) || number >= desc_elements(desc))
    return -1;
  return sdk_max(sdk_load_integer(desc->dtype, data, desc->rank ? number * desc->strides[0] : 0), -1);
}

graft_status source_take_options(const graft_load_options *given, graft_load_options *out_options) {
  return sized_take(out_options, sizeof *out_options, given, "the load's options");
}

static graft_status own_data(binding *self) {
  void *copy = malloc(self->bytes + 1);
  if (!copy)
    return FAIL_MEMORY();
  self->data = memcpy(copy, self->data, self->bytes);
  self->owns_data = true;
  return GRAFT_OK;
}

graft_status source_constant_create(graft_desc desc, const void *data, source_storage storage,
                                    source_constant **out_constant) {
  binding *made;
  desc.property = GRAFT_CONSTANT;
  GRAFT_TRY(binding_create(&desc, "", desc, data, &made));
  made->is_in_file = storage == SOURCE_IN_FILE;
  graft_status status = storage == SOURCE_COPIED ? own_data(made) : GRAFT_OK;
  if (status == GRAFT_OK)
    *out_constant = made;
  else
    binding_release(made);
  return status;
}

source_constant *source_constant_retain(source_constant *self) {
  return object_retain(self);
}

void source_constant_release(source_constant *self) {
  binding_release(self);
}

const graft_op_schema *source_find_engine_op(const graft_engine *engine, const char *kind) {
  backend *const *list = engine && engine->owner ? &engine->owner : engine && engine->only ? &engine->only : NULL;
  size_t count = 1;
  if (!list && registry_selected(&list, &count) != GRAFT_OK)
    return NULL;
  for (size_t i = 0; i < count; i++) {
    const bool serves = engine ? engine_admits(engine, list[i]) : list[i]->vtable.engine_kinds & GRAFT_ENGINE_CPU;
    const op_schema *own = serves && registry_prepare(list[i]) == GRAFT_OK ? custom_op_of(list[i], kind) : NULL;
    if (own) /* another backend may have registered the kind first, with other attributes */
      return own == custom_op_find(kind) ? custom_op_declaration(own) : NULL;
  }
  return NULL;
}

void source_range_destroy(source_range *range) {
  if (!range)
    return;
  free(range->extents);
  free(range->element_extents);
  free(range->caches);
  free(range);
}

void source_graph_clear(source_graph *self) {
  for (size_t i = 0; i < self->constant_count; i++)
    binding_release(self->constants[i]);
  graft_graph_destroy(self->graph);
  free(self->constants);
  source_range_destroy(self->range);
  *self = (source_graph){.needs_value = self->needs_value};
}
