/* Ports that are sequences of tensors. */
#include "program/context.h"

static graft_status find_sequence(const graft_context *context, const char *name, bool is_output, uint32_t *out_port) {
  GRAFT_TRY(program_find_port(context->program, name, is_output, out_port));
  if (!port_has(context->program, *out_port, PORT_IS_SEQUENCE))
    return FAIL(GRAFT_INVALID_TYPE, "%s %s is a tensor, and no sequence", is_output ? "output" : "input", name);
  return GRAFT_OK;
}

static graft_status append_copy(const graft_context *context, uint32_t port, graft_desc desc, const void *data,
                                datum **sequence) {
  const char *name = context->program->names[port];
  binding *checked;
  datum *item = NULL;
  GRAFT_TRY(binding_create(program_port(context->program, port), name, desc, data, &checked));
  graft_status status = checked->bytes && !data ? FAIL(GRAFT_INVALID_ARGUMENT, "a tensor of %s is bound to NULL", name)
                                                : datum_borrow(&checked->desc, data, &item);
  if (status == GRAFT_OK)
    status = datum_append(sequence, item);
  datum_release(item);
  binding_release(checked);
  return status;
}

graft_status graft_context_bind_sequence(graft_context *context, const char *name, size_t count,
                                         const graft_desc *descs, const void *const *data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  if (count) {
    REQUIRE(descs);
    REQUIRE(data);
  }
  uint32_t port;
  datum *sequence;
  GRAFT_TRY(find_sequence(context, name, false, &port));
  GRAFT_TRY(datum_create_sequence(&sequence));
  graft_status status = GRAFT_OK;
  for (size_t i = 0; i < count && status == GRAFT_OK; i++)
    status = append_copy(context, port, descs[i], data[i], &sequence);
  datum_release(status == GRAFT_OK ? context->ports[port].sequence : sequence);
  if (status == GRAFT_OK)
    context->ports[port].sequence = sequence;
  return status;
}

graft_status graft_context_output_sequence(const graft_context *context, const char *name, size_t index,
                                           size_t *out_count, graft_desc *out_desc, const void **out_data) {
  REQUIRE_HANDLE(context, TAG_CONTEXT);
  REQUIRE(name);
  uint32_t port;
  GRAFT_TRY(find_sequence(context, name, true, &port));
  const datum *sequence = context->ports[port].sequence;
  if (!context->has_run)
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s has no value: the context has not run", name);
  if (!sequence)
    return FAIL(GRAFT_NOT_FOUND, "output %s is an optional without a value", name);
  if ((out_desc || out_data) && index >= sequence->count)
    return FAIL(GRAFT_INVALID_ARGUMENT, "output %s has %zu tensors, and none at %zu", name, sequence->count, index);
  if (out_count)
    *out_count = sequence->count;
  if (out_desc)
    *out_desc = datum_item(sequence, index)->desc;
  if (out_data)
    *out_data = datum_item(sequence, index)->data;
  return GRAFT_OK;
}
