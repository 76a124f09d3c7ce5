/* A backend as it was written for ABI 1.0. Like the headers beside it, it never changes. It has ReLU on dense f32. */
#include <graft/backend.h>

static const graft_host *host;

static void compute(void *context, size_t task, uint32_t thread) {
  (void)thread;
  const graft_run *run = context;
  float x = ((const float *)graft_buffer_pointer(run->inputs[0]))[task];
  ((float *)graft_buffer_pointer(run->outputs[0]))[task] = x < 0 ? 0 : x;
}

static graft_status execute(const void *state, const graft_run *run) {
  size_t bytes;
  GRAFT_TRY(host->desc_bytes(state, &bytes));
  host->parallel_for(run, bytes / sizeof(float), compute, (void *)run);
  return GRAFT_OK;
}

static bool is_dense(const graft_desc *desc) {
  int64_t stride = 1;
  for (int i = desc->rank - 1; i >= 0; stride *= desc->dims[i--])
    if (desc->dims[i] > 1 && desc->strides[i] != stride)
      return false;
  return desc->dtype == GRAFT_F32;
}

static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  const graft_desc *input = &args->view->tensors[args->view->inputs[0]];
  if (!is_dense(input) || !is_dense(&args->outputs[0]->desc))
    return host->fail(GRAFT_UNSUPPORTED, "it has only dense f32");
  out_executable->state = (void *)input;
  out_executable->execute = execute;
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node relu = {.kinds = "ReLU"};
  const graft_pass pass = {
      .size = sizeof pass, .name = "relu", .pattern = &relu, .pattern_length = 1, .compile = compile};
  host = table;
  *out_state = NULL;
  return host->register_pass(registrar, &pass);
}

const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = 1,
                                        .name = "frozen",
                                        .priority = GRAFT_PRIORITY_VENDOR,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init};
  (void)abi_minor;
  return abi_major == 1 ? &backend : NULL;
}
