#include "frontends/dnnl/bridge.h"

struct dnnl_compiled {
  uint32_t tag;
  graft_compiled *compiled; /* NULL until compilation */
  graft_engine *engine;
  size_t input_count;
  bool *is_constant; /* for each input */
};

_Static_assert(sizeof(dnnl_inplace_pair) == sizeof(graft_inplace_pair), "in-place pairs are handed on as they are");

dnnl_status dnnl_graph_compiled_partition_create(dnnl_compiled **out_compiled, dnnl_partition *partition) {
  REQUIRE(out_compiled && IS(partition, IS_PARTITION));
  dnnl_compiled value = {.tag = IS_COMPILED};
  return handle_create(out_compiled, &value, sizeof value);
}

static void clear(dnnl_compiled *compiled) {
  constant_cache_forget(compiled);
  graft_compiled_destroy(compiled->compiled);
  free(compiled->is_constant);
}

dnnl_status dnnl_graph_compiled_partition_destroy(dnnl_compiled *compiled) {
  if (!compiled)
    return DNNL_SUCCESS;
  REQUIRE(IS(compiled, IS_COMPILED));
  clear(compiled);
  handle_free(compiled);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_partition_compile(dnnl_partition *partition, dnnl_compiled *compiled, size_t input_count,
                                         const dnnl_desc **inputs, size_t output_count, const dnnl_desc **outputs,
                                         dnnl_engine *engine) {
  REQUIRE(IS(partition, IS_PARTITION) && IS(compiled, IS_COMPILED) && IS(engine, IS_ENGINE));
  REQUIRE(inputs && outputs && input_count < INT32_MAX && output_count < INT32_MAX);
  dnnl_compiled fresh = {IS_COMPILED, NULL, engine->engine, input_count, calloc(input_count + 1, sizeof(bool))};
  graft_desc *descs = calloc(input_count + output_count + 1, sizeof *descs);
  graft_status status = descs && fresh.is_constant ? GRAFT_OK : GRAFT_OUT_OF_MEMORY;
  for (size_t i = 0; i < input_count + output_count && status == GRAFT_OK; i++)
    status = desc_from_dnnl(i < input_count ? inputs[i] : outputs[i - input_count], &descs[i]);
  for (size_t i = 0; i < input_count && status == GRAFT_OK; i++)
    fresh.is_constant[i] = descs[i].property == GRAFT_CONSTANT;
  if (status == GRAFT_OK)
    status = graft_partition_compile(partition->partition, engine->engine, descs, input_count, descs + input_count,
                                     output_count, &fresh.compiled);
  free(descs);
  if (status != GRAFT_OK) {
    free(fresh.is_constant);
    return to_dnnl_status(status);
  }
  clear(compiled);
  *compiled = fresh;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_compiled_partition_query_logical_tensor(const dnnl_compiled *compiled, size_t id,
                                                               dnnl_desc *out_desc) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && out_desc);
  graft_desc desc;
  TRY(graft_compiled_query(compiled->compiled, id, &desc));
  *out_desc = desc_to_dnnl(&desc);
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_compiled_partition_get_inplace_ports(const dnnl_compiled *compiled, size_t *out_count,
                                                            const dnnl_inplace_pair **out_pairs) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && out_count && out_pairs);
  graft_compiled_info info = {.size = sizeof info};
  TRY(graft_compiled_describe(compiled->compiled, &info));
  *out_count = info.inplace_count;
  *out_pairs = (const dnnl_inplace_pair *)info.inplace;
  return DNNL_SUCCESS;
}

dnnl_status dnnl_graph_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                  size_t input_count, const dnnl_tensor **inputs, size_t output_count,
                                                  const dnnl_tensor **outputs) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && IS(stream, IS_STREAM));
  REQUIRE(inputs && outputs && input_count == compiled->input_count && output_count < INT32_MAX);
  for (size_t i = 0; i < input_count + output_count; i++)
    REQUIRE(IS(i < input_count ? inputs[i] : outputs[i - input_count], IS_TENSOR));
  graft_tensor *few[512];
  size_t count = input_count + output_count;
  graft_tensor **tensors = count <= sizeof few / sizeof(graft_tensor *) ? few : calloc(count, sizeof(graft_tensor *));
  if (!tensors)
    return to_dnnl_status(graft_fail(GRAFT_OUT_OF_MEMORY, "out of memory"));
  constant_cache_enter();
  for (size_t i = 0; i < count; i++) {
    tensors[i] = i < input_count ? inputs[i]->tensor : outputs[i - input_count]->tensor;
    if (i < input_count && compiled->is_constant[i])
      tensors[i] = constant_cache_get(compiled, compiled->engine, tensors[i]);
  }
  graft_status status =
      graft_execute(compiled->compiled, stream->stream, tensors, input_count, tensors + input_count, output_count);
  constant_cache_leave();
  if (tensors != few)
    free(tensors);
  return to_dnnl_status(status);
}
