#include "frontends/dnnl/compiled.h"

/* A retained tensor for a port. One whose own description is open gets the port's. */
static graft_status resolve(const dnnl_compiled *self, size_t index, const dnnl_tensor **given, size_t count,
                            graft_tensor **out_tensor) {
  const compiled_port *port = &self->ports[index];
  bool is_input = index < self->input_count;
  size_t first = is_input ? 0 : self->input_count, ports = is_input ? self->input_count : self->output_count;
  size_t at = count == ports ? index - first : port->given_at;
  graft_desc desc = port->desc;
  if (at >= count || !IS(given[at], IS_TENSOR))
    return graft_fail(GRAFT_INVALID_ARGUMENT, "%s %zu is given no tensor", is_input ? "input" : "output",
                      (size_t)desc.id);
  const dnnl_tensor *tensor = given[at];
  if (tensor->tensor)
    GRAFT_TRY(graft_tensor_describe(tensor->tensor, &desc));
  if (is_input && port->desc.property == GRAFT_CONSTANT && tensor->engine && tensor->data &&
      (*out_tensor = constant_cache_get(self->partition, port->port, self->engine, &desc, tensor->data)))
    return GRAFT_OK;
  if (tensor->tensor)
    return graft_tensor_retain(*out_tensor = tensor->tensor);
  if (desc.property == GRAFT_CONSTANT)
    desc.property = GRAFT_VARIABLE;
  return tensor_around(self->engine, &desc, tensor->data, out_tensor);
}

/* A GPU stream always uses its own scratch memory. */
static graft_status take_scratchpad(const dnnl_tensor *scratchpad, graft_execute_options *options) {
  graft_desc desc;
  if (!scratchpad || !scratchpad->data || (scratchpad->engine && scratchpad->engine->kind == DNNL_GPU))
    return GRAFT_OK;
  GRAFT_TRY(desc_from_dnnl(&scratchpad->desc, &desc));
  GRAFT_TRY(graft_desc_bytes(&desc, &options->scratch_bytes));
  size_t skipped = -(uintptr_t)scratchpad->data % 64;
  options->scratch = (char *)scratchpad->data + skipped;
  options->scratch_bytes -= skipped < options->scratch_bytes ? skipped : options->scratch_bytes;
  return GRAFT_OK;
}

graft_status execute(const dnnl_compiled *compiled, dnnl_stream *stream, size_t input_count, const dnnl_tensor **inputs,
                     size_t output_count, const dnnl_tensor **outputs, graft_execute_options *options) {
  graft_stream *part;
  GRAFT_TRY(stream_record_of(stream, &stream));
  GRAFT_TRY(stream_for(stream, compiled->engine, &part));
  GRAFT_TRY(stream_keep_order(stream));
  graft_tensor *few[512];
  size_t count = compiled->input_count + compiled->output_count, held = 0;
  graft_tensor **tensors = count <= sizeof few / sizeof(graft_tensor *) ? few : calloc(count, sizeof(graft_tensor *));
  graft_status status = tensors ? GRAFT_OK : FAIL_MEMORY();
  for (; status == GRAFT_OK && held < count; held += status == GRAFT_OK)
    status = held < compiled->input_count ? resolve(compiled, held, inputs, input_count, &tensors[held])
                                          : resolve(compiled, held, outputs, output_count, &tensors[held]);
  if (status == GRAFT_OK)
    status = graft_execute_with(compiled->compiled, part, tensors, compiled->input_count,
                                tensors + compiled->input_count, compiled->output_count, options);
  while (held)
    graft_tensor_destroy(tensors[--held]);
  if (tensors != few)
    free(tensors);
  return status == GRAFT_OK ? stream_keep_order(stream) : status;
}

dnnl_status dnnl_graph_compiled_partition_execute_v2(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                     size_t input_count, const dnnl_tensor **inputs,
                                                     size_t output_count, const dnnl_tensor **outputs,
                                                     const dnnl_tensor *scratchpad) {
  REQUIRE(IS(compiled, IS_COMPILED) && compiled->compiled && inputs && outputs);
  REQUIRE(!scratchpad || IS(scratchpad, IS_TENSOR));
  TRY(stream_record_of(stream, &stream));
  if (stream->engine->sycl)
    return dnnl_graph_sycl_interop_compiled_partition_execute(compiled, stream, input_count, inputs, output_count,
                                                              outputs, NULL, NULL);
  graft_execute_options options = {.size = sizeof options};
  TRY(take_scratchpad(scratchpad, &options));
  return to_dnnl_status(execute(compiled, stream, input_count, inputs, output_count, outputs, &options));
}

dnnl_status dnnl_graph_compiled_partition_execute(const dnnl_compiled *compiled, dnnl_stream *stream,
                                                  size_t input_count, const dnnl_tensor **inputs, size_t output_count,
                                                  const dnnl_tensor **outputs) {
  return dnnl_graph_compiled_partition_execute_v2(compiled, stream, input_count, inputs, output_count, outputs, NULL);
}
