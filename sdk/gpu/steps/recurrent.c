/* A recurrent layer: for each step, the product of the states with the weights, and a launch for the cells. A GRU that
 * resets its state first has two of each. */
#include "base/recurrence.h"
#include "sdk/gpu/steps/steps.h"

/* Each step has launches and parameters of its own. */
enum { MOST_STEPS = 8192 };
enum { GATES, WEIGHTS, STATES, LENGTHS, EXTRAS, ARGUMENT_COUNT };

/* Launches that are the same in each step. */
typedef struct repeated {
  const gpu_launch *first;
  size_t count;
} repeated;

typedef struct layer_job {
  gpu_builder *build;
  const ir_node *anchor;
  sdk_recurrence layer;
  sdk_chain args[ARGUMENT_COUNT];
  sdk_ref result, products, reset;
  repeated launches[2]; /* of the products with the states, and with those that are reset */
} layer_job;

static void spec_activation(gpu_launch_spec *spec, int at, sdk_activation how) {
  static const sdk_opcode opcodes[SDK_ACTIVATION_COUNT] = {[SDK_ACTIVATE_SIGMOID] = SDK_SIGMOID,
                                                           [SDK_ACTIVATE_TANH] = SDK_TANH,
                                                           [SDK_ACTIVATE_RELU] = SDK_MAXIMUM,
                                                           [SDK_ACTIVATE_AFFINE] = SDK_MULTIPLY_ADD,
                                                           [SDK_ACTIVATE_LEAKY_RELU] = SDK_MULTIPLY,
                                                           [SDK_ACTIVATE_THRESHOLDED_RELU] = SDK_GREATER,
                                                           [SDK_ACTIVATE_SCALED_TANH] = SDK_TANH,
                                                           [SDK_ACTIVATE_HARD_SIGMOID] = SDK_CLAMP,
                                                           [SDK_ACTIVATE_ELU] = SDK_ELU,
                                                           [SDK_ACTIVATE_SOFTSIGN] = SDK_DIVIDE,
                                                           [SDK_ACTIVATE_SOFTPLUS] = SDK_SOFTPLUS};
  if (how.kind == SDK_ACTIVATE_TANH)
    how.alpha = how.beta = 1;
  spec->parameters[at] = (int32_t)opcodes[how.kind];
  memcpy(&spec->parameters[at + 1], &how.alpha, sizeof how.alpha);
  memcpy(&spec->parameters[at + 2], &how.beta, sizeof how.beta);
}

static void spec_layer(gpu_launch_spec *spec, const layer_job *job) {
  const sdk_recurrence *layer = &job->layer;
  spec->variant.constants[C_OPERATION] = (int32_t)layer->gates;
  spec->variant.constants[C_FLAGS] = layer->reverses[0] ? FLAG_BACKWARD : 0;
  spec_number(spec, P_BATCH, layer->batch);
  spec_divisor(spec, P_ROW_TILES, layer->directions);
  spec_divisor(spec, P_COLUMNS, layer->size);
  spec_number(spec, P_DEPTH, layer->length);
  spec_number(spec, P_ROWS, layer->cell == SDK_COUPLED_LSTM || layer->cell == SDK_LINEAR_GRU);
  spec_number(spec, P_DILATION(0), job->anchor->arg_count > EXTRAS);
  memcpy(&spec->parameters[P_EXTRA], &layer->clip, sizeof layer->clip);
  memcpy(&spec->parameters[P_ORIGIN], &job->anchor->indexing.origin->id, sizeof(uint64_t));
  for (int i = 0; i < layer->functions; i++) {
    spec_activation(spec, P_LARGE(i), layer->activations[0][i]);
    spec_activation(spec, P_SMALL(i), layer->activations[1][i]);
  }
}

static graft_status add_cells(layer_job *job, int kind, int64_t step) {
  const sdk_recurrence *layer = &job->layer;
  const int64_t count = layer->batch * layer->directions * layer->size;
  gpu_launch_spec spec;
  sdk_chain chain;
  spec_start(&spec, "recurrent", tile_threads(&job->build->limits), 1);
  NAME_LAUNCH(spec, "recurrent cells %" PRId64, count);
  spec.variant.constants[C_KIND] = kind;
  spec.launch.may_fault = kind == INDEX_PLACE;
  spec_layer(&spec, job);
  spec_number(&spec, P_SPLIT, step);
  spec_chain(&spec, SCORES, (gpu_operand){&job->args[LENGTHS], 0, 1});
  if (kind == INDEX_PLACE) {
    spec_chain(&spec, THIRD, (gpu_operand){&job->args[STATES], 1, 3});
  } else {
    spec_chain(&spec, LEFT, (gpu_operand){&job->args[GATES], 1, 3});
    sdk_chain_load(&chain, &job->products);
    spec_chain(&spec, RIGHT, (gpu_operand){&chain, 1, 2});
    sdk_chain_load(&chain, &job->result);
    spec_chain(&spec, THIRD, (gpu_operand){&chain, 1, 3});
  }
  gpu_store_to(&chain, kind == INDEX_ARITHMETIC ? &job->reset : &job->result);
  spec_chain(&spec, RESULT, (gpu_operand){&chain, 1, 3});
  return spec_finish(job->build, &spec, sdk_ceil_div(count, spec.launch.threads));
}

/* The first plane of `states` times the weights of `count` gates from `first` on. */
static graft_status add_product(const layer_job *job, sdk_ref states, int64_t first, int64_t count) {
  const int64_t size = job->layer.size;
  sdk_chain left, right = job->args[WEIGHTS], result;
  sdk_remove_axis(&states.desc, 0);
  sdk_chain_load(&left, &states);
  sdk_chain_move_axis(&left, 1, 0);
  sdk_chain_slice(&right, 1, first * size, 1, count * size);
  sdk_chain_move_axis(&right, 2, 1);
  gpu_store_to(&result, &job->products);
  sdk_chain_slice(&result, 1, 0, 1, job->layer.batch);
  sdk_chain_slice(&result, 2, first * size, 1, count * size);
  return gpu_emit_product(
      job->build,
      &(gpu_product){
          .left = {&left, 1, 2}, .right = {&right, 1, 2}, .result = {&result, 1, 2}, .k = size, .name = "recurrent"});
}

static graft_status repeat(gpu_builder *build, repeated launches) {
  gpu_launch *copies = sdk_arena_allocate(&build->code->arena, launches.count, sizeof *copies);
  if (!copies)
    return GPU_FAIL_MEMORY();
  const gpu_launch *launch = launches.first;
  for (size_t i = 0; i < launches.count; i++, launch = launch->next) {
    copies[i] = *launch;
    copies[i].next = NULL;
    *build->link = &copies[i];
    build->link = &copies[i].next;
  }
  build->code->launch_count += launches.count;
  return GRAFT_OK;
}

/* Later steps repeat the launches of the first, and so share their temporaries. */
static graft_status multiply(layer_job *job, bool is_reset, int64_t first, int64_t count) {
  gpu_builder *build = job->build;
  gpu_launch *const *link = build->link;
  const size_t before = build->code->launch_count;
  if (job->launches[is_reset].count)
    return repeat(build, job->launches[is_reset]);
  GRAFT_TRY(add_product(job, is_reset ? job->reset : job->result, first, count));
  job->launches[is_reset] = (repeated){*link, build->code->launch_count - before};
  return GRAFT_OK;
}

static graft_status add_step(layer_job *job, int64_t step) {
  const bool resets = job->layer.cell == SDK_GRU;
  GRAFT_TRY(multiply(job, false, 0, job->layer.gates - resets));
  if (resets) {
    GRAFT_TRY(add_cells(job, INDEX_ARITHMETIC, step));
    GRAFT_TRY(multiply(job, true, 2, 1));
  }
  return add_cells(job, INDEX_CUMULATE, step);
}

static graft_status make_temporary(gpu_builder *build, graft_desc desc, sdk_ref *out_ref) {
  desc.dtype = GRAFT_F32;
  sdk_make_dense(&desc);
  return sdk_temporary(&build->ir, &desc, out_ref);
}

/* A kernel has no chain to spare for the extra weights, so they follow the products as one more row. */
static graft_status prepare_buffers(layer_job *job) {
  const sdk_recurrence *layer = &job->layer;
  const graft_desc products = {.rank = 3, .dims = {layer->directions, layer->batch + 1, layer->gates * layer->size}};
  const graft_desc reset = {.rank = 4, .dims = {1, layer->batch, layer->directions, layer->size}};
  GRAFT_TRY(make_temporary(job->build, products, &job->products));
  if (layer->cell == SDK_GRU)
    GRAFT_TRY(make_temporary(job->build, reset, &job->reset));
  if (job->anchor->arg_count <= EXTRAS)
    return GRAFT_OK;
  sdk_ref *row = &job->args[EXTRAS].target;
  *row = job->products;
  sdk_ref_slice(row, 1, layer->batch, 1, 1);
  sdk_ref_slice(row, 2, 0, 1, layer->extras * layer->size);
  sdk_remove_axis(&row->desc, 1);
  return gpu_emit_map(job->build, &job->args[EXTRAS]);
}

graft_status gpu_emit_recurrent(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  layer_job *job = sdk_arena_allocate(&build->ir.nodes, 1, sizeof *job);
  if (!job)
    return GPU_FAIL_MEMORY();
  job->build = build;
  job->anchor = anchor;
  job->layer = sdk_recurrence_of(anchor->indexing.origin, &anchor->args[GATES]->desc);
  job->result = out->target;
  if (job->layer.length > MOST_STEPS)
    return GPU_FAIL(GRAFT_UNSUPPORTED,
                    "a recurrent layer has %" PRId64 " steps, and it launches kernels for at most %d",
                    job->layer.length, MOST_STEPS);
  for (uint32_t i = 0; i < anchor->arg_count; i++)
    GRAFT_TRY(gpu_cheap_argument(build, anchor->args[i], false, &job->args[i]));
  GRAFT_TRY(prepare_buffers(job));
  GRAFT_TRY(add_cells(job, INDEX_PLACE, 0));
  for (int64_t step = 0; step < job->layer.length; step++)
    GRAFT_TRY(add_step(job, step));
  return GRAFT_OK;
}
