#include "frontends/dnnl/compiled.h"

#include <string.h>

_Static_assert(sizeof(dnnl_inplace_pair) == sizeof(graft_inplace_pair), "in-place pairs are handed on as they are");

dnnl_status dnnl_graph_compiled_partition_create(dnnl_compiled **out_compiled, dnnl_partition *partition) {
  REQUIRE(out_compiled && IS(partition, IS_PARTITION));
  dnnl_compiled value = {.tag = IS_COMPILED};
  return to_dnnl_status(handle_create(out_compiled, &value, sizeof value));
}

static void clear(dnnl_compiled *compiled) {
  graft_compiled_destroy(compiled->compiled);
  partition_release(compiled->partition);
  free(compiled->ports);
}

dnnl_status dnnl_graph_compiled_partition_destroy(dnnl_compiled *compiled) {
  if (!compiled)
    return DNNL_SUCCESS;
  REQUIRE(IS(compiled, IS_COMPILED));
  clear(compiled);
  handle_free(compiled);
  return DNNL_SUCCESS;
}

/* Appends those of the caller's tensors that are ports. They mostly come in the ports' order. */
static graft_status take_ports(const desc_list *known, const dnnl_desc **given, size_t count, compiled_port *ports,
                               size_t *out_count) {
  for (size_t i = 0, at = 0; i < count; i++) {
    compiled_port *next = &ports[*out_count];
    size_t tried = 0;
    GRAFT_TRY(desc_from_dnnl(given[i], &next->desc));
    for (; tried < known->count && known->items[at].id != given[i]->id; tried++)
      at = (at + 1) % known->count;
    next->property = given[i]->property;
    next->given_at = i;
    next->port = at;
    *out_count += tried < known->count;
  }
  return GRAFT_OK;
}

static graft_status compile(dnnl_compiled *self, graft_desc *descs) {
  size_t count = self->input_count + self->output_count;
  for (size_t i = 0; i < count; i++)
    descs[i] = self->ports[i].desc;
  GRAFT_TRY(graft_partition_compile(self->partition->partition, self->engine, descs, self->input_count,
                                    descs + self->input_count, self->output_count, &self->compiled));
  for (size_t i = 0; i < count; i++)
    GRAFT_TRY(graft_compiled_query(self->compiled, descs[i].id, &self->ports[i].desc));
  self->info.size = sizeof self->info;
  return graft_compiled_describe(self->compiled, &self->info);
}

dnnl_status dnnl_graph_partition_compile(dnnl_partition *partition, dnnl_compiled *compiled, size_t input_count,
                                         const dnnl_desc **inputs, size_t output_count, const dnnl_desc **outputs,
                                         dnnl_engine *engine) {
  REQUIRE(IS(partition, IS_PARTITION) && IS(compiled, IS_COMPILED));
  TRY(engine_open(engine, &engine));
  REQUIRE(inputs && outputs && input_count < INT32_MAX && output_count < INT32_MAX && partition->is_supported);
  dnnl_compiled fresh = {.tag = IS_COMPILED, .partition = partition, .engine = engine->engine};
  partition->references++;
  fresh.ports = calloc(input_count + output_count + 1, sizeof *fresh.ports);
  graft_desc *descs = calloc(input_count + output_count + 1, sizeof *descs);
  graft_status status = descs && fresh.ports ? GRAFT_OK : FAIL_MEMORY();
  if (status == GRAFT_OK)
    status = take_ports(&partition->inputs, inputs, input_count, fresh.ports, &fresh.input_count);
  if (status == GRAFT_OK)
    status =
        take_ports(&partition->outputs, outputs, output_count, fresh.ports + fresh.input_count, &fresh.output_count);
  if (status == GRAFT_OK)
    status = compile(&fresh, descs);
  free(descs);
  clear(status == GRAFT_OK ? compiled : &fresh);
  if (status == GRAFT_OK)
    *compiled = fresh;
  return to_dnnl_status(status);
}

dnnl_status dnnl_graph_compiled_partition_query_logical_tensor(const dnnl_compiled *compiled, size_t id,
                                                               dnnl_desc *out_desc) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && out_desc);
  for (size_t i = 0; i < compiled->input_count + compiled->output_count; i++)
    if (compiled->ports[i].desc.id == id) {
      *out_desc = desc_to_dnnl(&compiled->ports[i].desc);
      out_desc->property = compiled->ports[i].property;
      return DNNL_SUCCESS;
    }
  *out_desc = (dnnl_desc){.id = SIZE_MAX,
                          .ndims = GRAFT_UNKNOWN,
                          .layout_type = DNNL_LAYOUT_ANY}; /* oneDNN's answer for an id that is no port */
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_compiled_partition_get_inplace_ports(const dnnl_compiled *compiled, size_t *out_count,
                                                            const dnnl_inplace_pair **out_pairs) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && out_count && out_pairs);
  *out_count = compiled->info.inplace_count;
  *out_pairs = (const dnnl_inplace_pair *)compiled->info.inplace;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_compiled_partition_get_scratchpad_logical_tensor(const dnnl_compiled *compiled,
                                                                        dnnl_desc *out_desc) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && out_desc);
  int64_t bytes = compiled->info.scratch_bytes ? (int64_t)compiled->info.scratch_bytes + SCRATCH_SLACK : 0;
  graft_desc desc = graft_desc_dense(SIZE_MAX, GRAFT_U8, 1, &bytes);
  *out_desc = desc_to_dnnl(&desc);
  return DNNL_SUCCESS;
}
