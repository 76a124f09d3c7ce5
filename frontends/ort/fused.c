/* A fused node: a program, and a context for each Run that is in it at once. */
#include "base/array.h"
#include "base/os/mutex.h"
#include "frontends/ort/provider.h"

typedef struct fused_node {
  ort_compute_info base;
  graft_program *program;
  graft_program_info info;
  sdk_arena memory;
  size_t *places; /* for each input of the program, its place among the node's */
  mutex lock;     /* of the contexts that are idle */
  graft_context **idle;
  size_t idle_count, idle_capacity;
} fused_node;

static graft_status take_context(fused_node *self, graft_context **out_context) {
  if (mutex_lock(&self->lock)) { /* a fork cut its holder off */
    self->idle = NULL;
    self->idle_count = self->idle_capacity = 0;
  }
  *out_context = self->idle_count ? self->idle[--self->idle_count] : NULL;
  mutex_unlock(&self->lock);
  return *out_context ? GRAFT_OK : graft_context_create(self->program, out_context);
}

static void give_back(fused_node *self, graft_context *context) {
  mutex_lock(&self->lock);
  if (array_reserve(&self->idle, &self->idle_capacity, self->idle_count + 1, sizeof(graft_context *)))
    self->idle[self->idle_count++] = context;
  else
    graft_context_destroy(context);
  mutex_unlock(&self->lock);
}

static graft_status place_output(void *kernel, size_t index, const graft_desc *desc, void **out_data) {
  ort_value *value;
  ORT_TRY(KernelContext_GetOutput(kernel, index, desc->dims, (size_t)desc->rank, &value));
  return from_host(ort.GetTensorMutableData(value, out_data));
}

static graft_status run(const fused_node *self, graft_context *context, ort_kernel_context *kernel) {
  const graft_view *view = self->info.view;
  for (uint32_t i = 0; i < view->input_count; i++) {
    const ort_value *value;
    host_tensor given;
    ORT_TRY(KernelContext_GetInput(kernel, self->places[i], &value));
    GRAFT_TRY(host_read_tensor(value, &given));
    const graft_desc desc = graft_desc_dense(0, view->tensors[view->inputs[i]].dtype, (int32_t)given.rank, given.dims);
    GRAFT_TRY(graft_context_bind(context, self->info.input_names[i], desc, given.data));
  }
  const graft_run_options options = {sizeof options, kernel, .should_stop = threads_should_stop,
                                     .place_output = place_output};
  const graft_status status = graft_context_run_with(context, &options);
  return status == GRAFT_CANCELLED ? FAIL(status, "Exiting due to terminate flag being set to true.") : status;
}

static ort_status *compute(ort_compute_info *base, void *state, ort_kernel_context *kernel) {
  (void)state;
  fused_node *self = (fused_node *)base;
  graft_context *context;
  graft_status status = take_context(self, &context);
  if (status != GRAFT_OK)
    return to_host(status);
  threads_borrow(kernel);
  ort_status *result = to_host(run(self, context, kernel));
  threads_borrow(NULL);
  give_back(self, context);
  return result;
}

static ort_status *create_state(ort_compute_info *base, void *context, void **out_state) {
  (void)context;
  *out_state = base;
  return NULL;
}

static void release_state(ort_compute_info *base, void *state) {
  (void)base;
  (void)state;
}

/* The program has the node's inputs in their order, but for constants. */
static graft_status find_places(fused_node *self, value_list inputs) {
  const uint32_t count = self->info.view->input_count;
  GRAFT_TRY(ALLOCATE_IN(&self->memory, self->places, count));
  for (size_t i = 0, found = 0; i < inputs.count && found < count; i++) {
    const char *name;
    ORT_TRY(GetValueInfoName(inputs.at[i], &name));
    if (strcmp(name, self->info.input_names[found]) == 0)
      self->places[found++] = i;
  }
  return GRAFT_OK;
}

static graft_status load(fused_node *self, const provider *owner, const ort_graph *graph, const ort_node *node) {
  subgraph part = {0};
  GRAFT_TRY(host_nodes(&self->memory, graph, &part.nodes));
  GRAFT_TRY(host_opset(&self->memory, graph, &part.opset));
  GRAFT_TRY(host_ports(&self->memory, node, INPUTS, &part.inputs));
  GRAFT_TRY(host_ports(&self->memory, node, OUTPUTS, &part.outputs));
  GRAFT_TRY(subgraph_load(&part, owner->engine, &self->program));
  GRAFT_TRY(graft_program_set_math_mode(self->program, owner->math_mode));
  GRAFT_TRY(graft_program_set_shape_policy(self->program, owner->shape_policy));
  GRAFT_TRY(graft_program_describe(self->program, &self->info));
  return find_places(self, part.inputs);
}

/* The host releases what has been made, also after a failure. */
ort_status *provider_compile(ort_provider *base, const ort_graph **graphs, const ort_node **fused, size_t count,
                             ort_compute_info **out_infos, ort_node **out_context_nodes) {
  (void)out_context_nodes;
  graft_status status = GRAFT_OK;
  for (size_t i = 0; i < count && status == GRAFT_OK; i++) {
    fused_node *self = calloc(1, sizeof *self);
    if (!self)
      return to_host(FAIL_MEMORY());
    self->base = (ort_compute_info){ORT_VERSION, create_state, compute, release_state};
    self->info.size = sizeof self->info;
    out_infos[i] = &self->base;
    status = load(self, (const provider *)base, graphs[i], fused[i]);
  }
  return to_host(status);
}

void provider_release_infos(ort_provider *base, ort_compute_info **infos, size_t count) {
  (void)base;
  for (size_t i = 0; i < count; i++) {
    fused_node *self = (fused_node *)infos[i];
    while (self->idle_count)
      graft_context_destroy(self->idle[--self->idle_count]);
    graft_program_destroy(self->program);
    sdk_arena_free(&self->memory);
    free(self->idle);
    free(self);
  }
}
