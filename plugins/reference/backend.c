#include "plugins/reference/reference.h"

#include <stdlib.h>

const graft_host *host;

static const ref_kind *find_kind(const char *name) {
  static const ref_kind *const tables[] = {pointwise_kinds, movement_kinds, product_kinds,  pool_kinds,
                                           reduction_kinds, norm_kinds,     quantize_kinds, dropout_kinds};
  for (size_t i = 0; i < sizeof tables / sizeof(ref_kind *); i++)
    for (const ref_kind *kind = tables[i]; kind->name; kind++)
      if (strcmp(kind->name, name) == 0)
        return kind;
  return NULL;
}

static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  const char *kind = match->nodes[0]->kind;
  return find_kind(kind) ? GRAFT_OK : host->fail(GRAFT_UNSUPPORTED, "it has no kernel for %s", kind);
}

static uint32_t port_of(const uint32_t *ports, uint32_t tensor) {
  uint32_t port = 0;
  while (ports[port] != tensor)
    port++;
  return port;
}

static size_t reserve_doubles(size_t *total, const graft_desc *desc) {
  size_t offset = *total;
  *total = (size_t)sdk_min((int64_t)offset + sdk_times(sdk_elements(desc), sizeof(double)), INT64_C(1) << 60);
  return offset;
}

static void read_parameters(ref_op *op) {
  bool is_clamp = graft_node_attr(op->node, "min").count;
  op->alpha = graft_node_float(op->node, is_clamp ? "min" : "alpha");
  op->beta = graft_node_float(op->node, is_clamp ? "max" : "beta");
  op->uses_dst = graft_node_int(op->node, "use_dst");
  op->is_tanh = graft_node_is(op->node, "mode", "gelu_tanh");
  if (sdk_is(op->node, "BatchNormInference"))
    op->alpha = graft_node_float(op->node, "epsilon");
}

static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  const graft_view *view = args->view;
  const graft_node *node = view->nodes[0];
  ref_op *op = calloc(1, sizeof *op);
  if (!op)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  op->node = node;
  op->kind = find_kind(node->kind);
  read_parameters(op);
  for (uint32_t i = 0; i < node->output_count; i++) {
    op->out[i] = view->tensors[node->outputs[i]];
    op->out_ports[i] = port_of(view->outputs, node->outputs[i]);
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    op->in[i] = view->tensors[node->inputs[i]];
    op->in_ports[i] = port_of(view->inputs, node->inputs[i]);
  }
  if (op->kind->arrange)
    op->kind->arrange(op);
  for (uint32_t i = 0; i < node->input_count; i++)
    if (op->kind->point)
      sdk_broadcast_operand(node, i, &op->in[i], op->out);
    else
      op->in_offsets[i] = reserve_doubles(&out_executable->scratch_bytes, &op->in[i]);
  for (uint32_t i = 0; i < node->output_count && !op->kind->point; i++)
    op->out_offsets[i] = reserve_doubles(&out_executable->scratch_bytes, &op->out[i]);
  out_executable->state = op;
  out_executable->execute = ref_execute;
  out_executable->destroy = free;
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node any_op = {.kinds = NULL};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "single_op",
                           .pattern = &any_op,
                           .pattern_length = 1,
                           .accept = accept,
                           .compile = compile};
  host = table;
  *out_state = NULL;
  return host->register_pass(registrar, &pass);
}

static const char *summary(void *state) {
  (void)state;
  return "plain C in double precision";
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "reference",
                                        .priority = GRAFT_PRIORITY_REFERENCE,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init,
                                        .summary = summary};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
