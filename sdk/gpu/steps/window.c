/* Pooling, resampling and depthwise convolution, forwards and backwards. */
#include "sdk/gpu/steps/steps.h"

typedef struct window_job {
  int kind;
  bool is_backward;
  sdk_window window;
  gpu_operand image, second;
  const char *name;
} window_job;

static graft_status add_window(gpu_builder *build, const window_job *job, sdk_chain *out) {
  int64_t threads = tile_threads(&build->limits), positions = sdk_count(&out->target.desc, 0, 4);
  int64_t channels = out->target.desc.dims[4], taps = job->window.taps;
  gpu_launch_spec spec;
  spec_start(&spec, "window", threads, 1);
  NAME_LAUNCH(spec, "%s [%" PRId64 ",%" PRId64 ",%" PRId64 "]", job->name, positions, taps, channels);
  GRAFT_TRY(gpu_check_loops(build, sdk_times(taps, job->kind == WINDOW_LARGEST && job->is_backward ? taps + 2 : 1),
                            spec.launch.name));
  spec.variant.constants[C_KIND] = job->kind;
  spec.variant.constants[C_FLAGS] = job->is_backward ? FLAG_BACKWARD : 0;
  spec_window(&spec, &job->window, channels);
  spec_number(&spec, P_ROWS, positions);
  spec_divisor(&spec, P_COLUMNS, channels);
  spec_number(&spec, P_DEPTH, taps);
  spec.work = sdk_times(16 * threads, taps);
  spec_patches(&spec, LEFT, job->image, FETCH_TAPS);
  if (job->second.chain)
    spec_chain(&spec, RIGHT, job->second);
  spec_chain(&spec, RESULT, (gpu_operand){out, 0, 4});
  return spec_finish(build, &spec, sdk_ceil_div(positions * channels, threads));
}

graft_status gpu_emit_depthwise(gpu_builder *build, const ir_node *anchor, sdk_chain *image, sdk_chain *filter,
                                sdk_chain *out) {
  if (sdk_chain_largest(filter)->desc.strides[5] != 1)
    GRAFT_TRY(gpu_repack(build, filter));
  window_job job = {WINDOW_DEPTHWISE,       anchor->product.direction == IR_TO_LARGE,
                    anchor->product.window, {image, 0, 4},
                    {filter, 0, 5},         "depthwise"};
  return add_window(build, &job, out);
}

typedef struct tap_entry {
  int32_t source;
  float weight;
} tap_entry;

/* Lists one axis's taps for each position of the result, `reach` apart, and gives the most that one has. Without a
 * table it only counts. `counts` has a number for each of those positions. */
static int64_t list_taps(const ir_node *anchor, int axis, int64_t *counts, tap_entry *table, int64_t reach) {
  const sdk_window *window = &anchor->pooling.window;
  bool is_backward = anchor->kind == IR_SPREAD;
  int64_t most = 1;
  memset(counts, 0, (size_t)(is_backward ? window->large : window->small)[axis] * sizeof *counts);
  for (int64_t small = 0; small < window->small[axis]; small++) {
    sdk_sample sample = sdk_sample_at(anchor->pooling.resampling, small, window->large[axis], window->small[axis]);
    for (int side = 0; side < 1 + (sample.weight != 0); side++) {
      int64_t own = is_backward ? sample.at[side] : small;
      if (table)
        table[own * reach + counts[own]] = (tap_entry){(int32_t)(is_backward ? small : sample.at[side]),
                                                       (float)(side ? sample.weight : 1 - sample.weight)};
      most = sdk_max(most, ++counts[own]);
    }
  }
  return most;
}

/* To the kernel, the image that is read is the large one in either direction. */
static graft_status make_table(gpu_builder *build, const ir_node *anchor, window_job *job, sdk_chain *out_chain) {
  sdk_window *window = &job->window;
  int64_t *counts[3], total = 0;
  window->taps = 1;
  for (int i = 0; i < 3; i++) {
    window->large[i] = job->is_backward ? anchor->pooling.window.small[i] : anchor->pooling.window.large[i];
    window->small[i] = job->is_backward ? anchor->pooling.window.large[i] : anchor->pooling.window.small[i];
    if (!(counts[i] = sdk_arena_allocate(&build->ir.nodes, (size_t)window->small[i], sizeof(int64_t))))
      return GPU_FAIL_MEMORY();
    window->kernel[i] = list_taps(anchor, i, counts[i], NULL, 0);
    window->taps = sdk_times(window->taps, window->kernel[i]);
    window->padding[i] = total;
    if (total || i == 2 || window->large[i] > 1 || window->small[i] > 1) /* the kernel skips leading axes of size 1 */
      total += window->small[i] * window->kernel[i];
  }
  tap_entry *table = sdk_arena_allocate(&build->ir.nodes, (size_t)total, sizeof *table);
  sdk_buffer *buffer = ir_buffer(&build->ir, SDK_TABLE, 0);
  if (!table || !buffer)
    return GPU_FAIL_MEMORY();
  for (int i = 0; i < 3; i++) /* an axis that is left out writes one entry, which the next one replaces */
    list_taps(anchor, i, counts[i], memset(table + window->padding[i], 0, sizeof *table), window->kernel[i]);
  buffer->table = table;
  buffer->life.bytes = (size_t)total * sizeof *table;
  sdk_ref entries =
      sdk_ref_to(buffer, &(graft_desc){.dtype = GRAFT_S32, .rank = 2, .dims = {total, 2}, .strides = {2, 1}});
  sdk_touch(&build->ir, buffer);
  sdk_chain_load(out_chain, &entries);
  job->second = (gpu_operand){out_chain, 0, 1};
  job->is_backward = false;
  return GRAFT_OK;
}

graft_status gpu_emit_pooling(gpu_builder *build, const ir_node *anchor, sdk_chain *out) {
  static const int kinds[] = {[IR_LARGEST] = WINDOW_LARGEST,
                              [IR_AVERAGE] = WINDOW_AVERAGE,
                              [IR_AVERAGE_INSIDE] = WINDOW_AVERAGE_INSIDE,
                              [IR_RESAMPLE] = WINDOW_RESAMPLE};
  sdk_chain image, second;
  window_job job = {kinds[anchor->pooling.kind],
                    anchor->kind == IR_SPREAD,
                    anchor->pooling.window,
                    {&image, 0, 4},
                    {NULL, 0, 4},
                    anchor->pooling.kind == IR_RESAMPLE ? "resample" : "pool"};
  GRAFT_TRY(gpu_cheap_argument(build, anchor->args[0], true, &image));
  if (anchor->pooling.kind == IR_RESAMPLE)
    GRAFT_TRY(make_table(build, anchor, &job, &second));
  if (anchor->arg_count > 1)
    GRAFT_TRY(gpu_cheap_argument(build, anchor->args[1], true, job.second.chain = &second));
  return add_window(build, &job, out);
}
