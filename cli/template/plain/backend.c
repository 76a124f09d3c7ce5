/* my_backend: a graft backend with one fused kernel, MatMul + bias + ReLU in f32. graft/backend.h is the contract. */
#include <graft/backend.h>
#include <sdk/geometry.h>

#include <stdlib.h>

static const graft_host *host;

/* A tensor as [batch..., rows, columns], and the partition's input that holds it. */
typedef struct operand {
  graft_desc desc;
  uint32_t port;
} operand;

typedef struct kernel {
  operand a, b, biases[2];
  graft_desc result;
  int bias_count;
  bool has_relu;
} kernel;

typedef struct call {
  const kernel *code;
  const graft_run *run;
} call;

/* A row counts through the batch. */
static const float *row_of(const call *self, const operand *tensor, int64_t row) {
  const float *data = graft_buffer_pointer(self->run->inputs[tensor->port]);
  return data + sdk_offset(&tensor->desc, 0, tensor->desc.rank - 1, row);
}

static void compute_row(void *context, size_t task, uint32_t thread) {
  (void)thread;
  const call *self = context;
  const kernel *code = self->code;
  const int last = code->result.rank - 1;
  const int64_t row = (int64_t)task, depth = code->a.desc.dims[last], batch = row / code->result.dims[last - 1];
  const float *a = depth ? row_of(self, &code->a, row) : NULL,
              *b = depth ? row_of(self, &code->b, batch * depth) : NULL;
  float *out = (float *)graft_buffer_pointer(self->run->outputs[0]) + sdk_offset(&code->result, 0, last, row);
  for (int64_t column = 0; column < code->result.dims[last]; column++) {
    float sum = 0;
    for (int64_t k = 0; k < depth; k++)
      sum += a[k * code->a.desc.strides[last]] *
             b[k * code->b.desc.strides[last - 1] + column * code->b.desc.strides[last]];
    for (const operand *bias = code->biases; bias < code->biases + code->bias_count; bias++)
      sum += row_of(self, bias, row)[column * bias->desc.strides[last]];
    out[column * code->result.strides[last]] = code->has_relu && sum < 0 ? 0 : sum;
  }
}

/* Many threads may be in here at once, so the kernel must not change. */
static graft_status execute(const void *state, const graft_run *run) {
  const kernel *code = state;
  if (sdk_elements(&code->result))
    host->parallel_for(run, (size_t)sdk_count(&code->result, 0, code->result.rank - 1), compute_row,
                       &(call){code, run});
  return GRAFT_OK;
}

static operand operand_of(const graft_view *view, uint32_t tensor) {
  operand found = {view->tensors[tensor], 0};
  while (view->inputs[found.port] != tensor)
    found.port++;
  return found;
}

/* All shapes and strides are known now. */
static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  const graft_view *view = args->view;
  const graft_node *product = view->nodes[0], *sum = view->nodes[view->node_count > 1];
  const graft_desc *result = &args->outputs[0]->desc;
  kernel made = {
      .a = operand_of(view, product->inputs[0]), .b = operand_of(view, product->inputs[1]), .result = *result};
  if (!sdk_same_shape(result, &view->tensors[product->outputs[0]]))
    return host->fail(GRAFT_UNSUPPORTED, "the bias is larger than the product");
  if (product->input_count > 2)
    made.biases[made.bias_count++] = operand_of(view, product->inputs[2]);
  if (sdk_is(sum, "Add"))
    made.biases[made.bias_count++] = operand_of(view, sum->inputs[sum->inputs[0] == product->outputs[0]]);
  for (int i = 0; i < made.bias_count; i++) {
    sdk_broadcast(&made.biases[i].desc, result);
    made.biases[i].desc = sdk_as_product(made.biases[i].desc, made.a.desc.rank, made.b.desc.rank);
  }
  made.has_relu = sdk_is(view->nodes[view->node_count - 1], "ReLU");
  sdk_matrices(product, &made.a.desc, &made.b.desc, &made.result);
  kernel *code = malloc(sizeof made);
  if (!code)
    return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
  *code = made;
  out_executable->state = code;
  out_executable->execute = execute;
  out_executable->destroy = free;
  return GRAFT_OK;
}

/* Shapes may still be unknown. A declined match goes to the next backend, and `graft explain` shows the reason. */
static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  for (uint32_t i = 0; i < match->tensor_count; i++)
    if (match->tensors[i].dtype != GRAFT_F32)
      return host->fail(GRAFT_UNSUPPORTED, "it has only f32");
  for (uint32_t i = 1; i < match->node_count; i++)
    if (match->nodes[i]->input_count == 2 && match->nodes[i]->inputs[0] == match->nodes[i]->inputs[1])
      return host->fail(GRAFT_UNSUPPORTED, "the product is its own bias");
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node dense[] = {
      {.kinds = "MatMul"},
      {.kinds = "Add", .inputs = {1}, .flags = GRAFT_OPTIONAL | GRAFT_COMMUTATIVE},
      {.kinds = "ReLU", .inputs = {2}, .flags = GRAFT_OPTIONAL}};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "dense",
                           .pattern = dense,
                           .pattern_length = 3,
                           .accept = accept,
                           .compile = compile};
  host = table;
  *out_state = NULL;
  return host->register_pass(registrar, &pass);
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "my_backend",
                                        .priority = GRAFT_PRIORITY_VENDOR,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init};
  (void)abi_minor;
  return abi_major == GRAFT_ABI_MAJOR ? &backend : NULL;
}
