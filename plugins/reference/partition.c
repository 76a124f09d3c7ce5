/* A compiled partition: its ops in order, and a place for each tensor. */
#include "base/arena.h"
#include "base/precision.h"
#include "plugins/reference/reference.h"

#include <stdlib.h>

typedef struct ref_partition {
  sdk_arena arena;
  const graft_view *view;
  ref_op *ops;
  int32_t *ports;         /* for each tensor: its place among the inputs and then the outputs, or -1 */
  graft_lifetime *places; /* for each tensor, and then for each op's doubles */
} ref_partition;

const ref_kind *ref_find_kind(const char *name) {
  static const ref_kind *const tables[] = {pointwise_kinds, movement_kinds, product_kinds,  pooling_kinds,
                                           reduction_kinds, norm_kinds,     quantize_kinds, dropout_kinds,
                                           index_kinds,     integer_kinds,  recurrent_kinds};
  for (size_t i = 0; i < sizeof tables / sizeof(ref_kind *); i++)
    for (const ref_kind *kind = tables[i]; kind->name; kind++)
      if (strcmp(kind->name, name) == 0)
        return kind;
  return NULL;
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

static graft_desc stored_form(const graft_view *view, const sdk_precision *precisions, uint32_t tensor) {
  graft_desc desc = view->tensors[tensor];
  if (precisions[tensor] != SDK_AS_DECLARED)
    desc.dtype = GRAFT_F32;
  return desc;
}

static graft_status prepare_op(ref_partition *self, const sdk_precision *precisions, uint32_t index) {
  const graft_node *node = self->view->nodes[index];
  ref_op *op = &self->ops[index];
  graft_lifetime *doubles = &self->places[self->view->tensor_count + index];
  op->node = node;
  op->kind = ref_find_kind(node->kind);
  read_parameters(op);
  doubles->first = doubles->last = index;
  for (uint32_t i = 0; i < node->output_count; i++) {
    graft_lifetime *place = &self->places[node->outputs[i]];
    op->out[i] = stored_form(self->view, precisions, node->outputs[i]);
    place->first = place->last = index;
    if (self->ports[node->outputs[i]] < 0)
      GRAFT_TRY(host->desc_bytes(&op->out[i], &place->bytes));
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    op->in[i] = stored_form(self->view, precisions, node->inputs[i]);
    self->places[node->inputs[i]].last = index;
  }
  if (op->kind->arrange)
    op->kind->arrange(op);
  for (uint32_t i = 0; i < node->input_count; i++)
    if (op->kind->point)
      sdk_broadcast_operand(node, i, &op->in[i], op->out);
    else
      op->in_offsets[i] = reserve_doubles(&doubles->bytes, &op->in[i]);
  for (uint32_t i = 0; i < node->output_count && !op->kind->point; i++)
    op->out_offsets[i] = reserve_doubles(&doubles->bytes, &op->out[i]);
  return GRAFT_OK;
}

static graft_status prepare(ref_partition *self, size_t *out_scratch_bytes) {
  const graft_view *view = self->view;
  size_t place_count = (size_t)view->tensor_count + view->node_count;
  sdk_precision *precisions = sdk_arena_allocate(&self->arena, view->tensor_count, sizeof *precisions);
  self->ops = sdk_arena_allocate(&self->arena, view->node_count, sizeof *self->ops);
  self->ports = sdk_arena_allocate(&self->arena, view->tensor_count, sizeof *self->ports);
  self->places = sdk_arena_allocate(&self->arena, place_count, sizeof *self->places);
  if (!precisions || !self->ops || !self->ports || !self->places || sdk_find_precisions(view, precisions) != GRAFT_OK)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  memset(self->ports, 0xff, view->tensor_count * sizeof *self->ports);
  for (uint32_t i = 0; i < view->input_count + view->output_count; i++)
    self->ports[i < view->input_count ? view->inputs[i] : view->outputs[i - view->input_count]] = (int32_t)i;
  for (uint32_t i = 0; i < view->node_count; i++)
    GRAFT_TRY(prepare_op(self, precisions, i));
  return host->plan_buffers(self->places, place_count, out_scratch_bytes);
}

static char *in_scratch(const ref_partition *self, const graft_run *run, uint32_t place) {
  return graft_buffer_pointer((graft_buffer){run->scratch.memory, run->scratch.offset + self->places[place].offset});
}

static void *data_of(const ref_partition *self, const graft_run *run, uint32_t tensor) {
  int32_t port = self->ports[tensor], inputs = (int32_t)self->view->input_count;
  if (port < 0)
    return in_scratch(self, run, tensor);
  return graft_buffer_pointer(port < inputs ? run->inputs[port] : run->outputs[port - inputs]);
}

static graft_status execute(const void *state, const graft_run *run) {
  const ref_partition *self = state;
  for (uint32_t n = 0; n < self->view->node_count; n++) {
    const graft_node *node = self->view->nodes[n];
    ref_call call = {.op = &self->ops[n], .run = run};
    for (uint32_t i = 0; i < node->input_count; i++)
      call.in_data[i] = data_of(self, run, node->inputs[i]);
    for (uint32_t i = 0; i < node->output_count; i++)
      call.out_data[i] = data_of(self, run, node->outputs[i]);
    GRAFT_TRY(ref_execute(&call, in_scratch(self, run, self->view->tensor_count + n)));
    ref_add_noise(self->view, &call);
  }
  return GRAFT_OK;
}

static void destroy(void *state) {
  ref_partition *self = state;
  sdk_arena_free(&self->arena);
  free(self);
}

graft_status ref_compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  ref_partition *self = calloc(1, sizeof *self);
  if (!self)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  self->view = args->view;
  graft_status status = prepare(self, &out_executable->scratch_bytes);
  if (status != GRAFT_OK) {
    destroy(self);
    return status;
  }
  out_executable->state = self;
  out_executable->execute = execute;
  out_executable->destroy = destroy;
  return GRAFT_OK;
}
