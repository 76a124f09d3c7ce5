/* A shallow convolution and the depthwise filter or pooling that reads it, as one step. A task multiplies a band of
 * lines by one strip of the filter, and slides over the result while that is in its cache. */
#include "plugins/cpu/conv/slide.h"

typedef struct banded_step {
  gemm_step first;
  sliding second;
  int64_t band_at; /* in a thread's scratch memory */
} banded_step;

/* The lines of the source under so many of the result, padding included. */
static int64_t lines_under(const sdk_window *window, int64_t lines) {
  return (lines - 1) * window->stride[1] + (window->kernel[1] - 1) * window->dilation[1] + 1;
}

static void band_task(const void *context, int64_t task, worker *thread) {
  const repacking_call *call = context;
  const banded_step *self = (const banded_step *)call->self;
  const gemm *product = &self->first.product;
  const sdk_window *window = &self->second.window;
  const slide_part band = slide_part_of(&self->second, task);
  const int64_t top = band.first_line * window->stride[1] - window->padding[1], width = window->large[2];
  char *results = thread->scratch + self->band_at;
  slide_args args = self->second.form;
  args.source = results;
  args.source_line = sdk_max(top, 0);
  args.position_bytes = self->second.block_channels * (sdk_bits(args.dtype) / 8);
  args.line_bytes = width * args.position_bytes;
  int64_t left = (sdk_min(top + lines_under(window, band.lines), window->large[1]) - args.source_line) * width;
  gemm_part part = {.first = (band.image * window->large[1] + args.source_line) * width,
                    .strip = band.block,
                    .packed_batch = call->packed,
                    .result_stride = self->second.block_channels};
  if (call->packed)
    part.upcoming = call->packed + (part.strip + 1) % product->strips * product->strip_bytes;
  for (; left > 0; left -= part.rows, part.first += part.rows, results += part.rows * args.position_bytes) {
    part.rows = sdk_min(left, product->task_rows);
    part.result = (float *)results;
    if (thread->holds.operand != part.first || thread->holds.operand_rows != part.rows)
      gemm_find_rows(product, thread, 0, part.first, part.rows);
    thread->holds.operand = part.first;
    thread->holds.operand_rows = part.rows;
    gemm_multiply(product, thread, &part);
  }
  slide_run(&self->second, thread, &band, &args);
}

/* Lines that two bands share are multiplied twice, so bands are as tall as the cache and the threads allow. */
int64_t choose_band(const builder *build, const ir_node *reader) {
  const sdk_window *window = ir_window(reader);
  const graft_desc *image = &reader->args[0]->desc;
  const int64_t line_bytes =
      sdk_times(window->large[2], sdk_min(image->dims[4], cpu.tile.strip) * (int64_t)sizeof(float));
  const int64_t fitting = cpu.cache_bytes / 2 / line_bytes,
                columns = image->dims[0] * sdk_ceil_div(image->dims[4], cpu.tile.strip);
  double least = 1.35 * (double)columns * (double)window->large[1] / (double)build->threads;
  int64_t best = 0;
  for (int64_t lines = 1; lines <= window->small[1]; lines++) {
    const int64_t height = sdk_min(lines_under(window, lines), window->large[1]);
    if (height > fitting || lines > fitting)
      break;
    const int64_t rounds = sdk_ceil_div(columns * sdk_ceil_div(window->small[1], lines), build->threads);
    if ((double)rounds * (double)height < least) {
      least = (double)rounds * (double)height;
      best = lines;
    }
  }
  return best;
}

static ir_node *source_of(const ir_node *anchor) {
  ir_node *arg = anchor->args[0];
  return arg->kind == IR_VIEW && arg->fusion.use_count == 1 ? arg->args[0] : arg;
}

ir_node *nested_source(const ir_node *anchor) {
  return source_of(anchor)->fusion.is_nested ? source_of(anchor) : NULL;
}

/* Whether the reader sees the axes of a node as the convolution that gives it does. */
static bool has_same_axes(const ir_node *reader, const ir_node *node, const ir_node *conv) {
  const graft_desc probe = sdk_probe(&node->desc);
  const sdk_axes given = sdk_axes_of(&conv->frame),
                 read = reader->args[0] == node ? sdk_axes_of(&probe) : reader->args[0]->axes;
  for (int i = 0; i < given.rank; i++)
    if (read.dims[i] != given.dims[i] || (given.dims[i] > 1 && (read.from[i] != given.from[i] || read.block[i] > 1)))
      return false;
  return true;
}

/* A deeper convolution gains little, and one with a large window may be Winograd's. */
static bool is_shallow(const ir_node *conv) {
  enum { MOST_DEPTH = 256, FEW_CHANNELS = 8 };
  const int64_t channels = conv->args[0]->desc.dims[4];
  return conv->kind == IR_CONV && conv->product.direction == IR_TO_SMALL && conv->product.groups == 1 && channels &&
         (conv->product.window.taps == 1 || channels < FEW_CHANNELS) &&
         sdk_times(conv->product.window.taps, channels) <= MOST_DEPTH;
}

void nest_bands(builder *build) {
  for (ir_node *reader = build->ir.first; reader; reader = reader->next) {
    if ((reader->kind != IR_CONV && reader->kind != IR_POOLING) || !reader->fusion.use_count || !slide_knows(reader) ||
        !slide_cuts(reader, cpu.tile.strip))
      continue;
    ir_node *node = source_of(reader);
    const graft_dtype dtype = node->desc.dtype;
    const ir_node *conv =
        node->fusion.is_stored && node->fusion.use_count == 1 && (node->kind == IR_MAP || node->kind == IR_CONV)
            ? node->fusion.own_group.anchor
            : NULL;
    node->fusion.is_nested |= conv && (dtype == GRAFT_F32 || dtype == GRAFT_BF16 || dtype == GRAFT_F16) &&
                              is_shallow(conv) && !conv->product.image_extent && has_same_axes(reader, node, conv) &&
                              choose_band(build, reader);
  }
}

graft_status emit_banded(builder *build, gemm *product, const sdk_chain *b, const sdk_chain *out,
                         const sliding *reader) {
  banded_step self = {.second = *reader};
  sliding *slide = &self.second;
  int64_t scratch_bytes = 0;
  product->has_local_result = true;
  GRAFT_TRY(gemm_step_start(build, product, b, out, &self.first));
  slide->block_channels = sdk_min(sdk_round_up(slide->channels, MAX_LANES), cpu.tile.strip);
  slide_carve(slide, &scratch_bytes);
  const int64_t rows =
      sdk_min(lines_under(&slide->window, slide->band_lines), slide->window.large[1]) * slide->window.large[2];
  self.band_at = carve(&scratch_bytes, rows * slide->block_channels, sizeof(float));
  self.first.product.task_rows = sdk_min(rows, gemm_most_rows());
  gemm_carve(&self.first.product, &scratch_bytes);
  self.first.base.compute = band_task;
  self.first.base.tasks = slide->images * slide->bands * slide->blocks;
  NAME_STEP(self.first.base, "conv+%s [%" PRId64 ",%" PRId64 "*%" PRId64 ",%" PRId64 "]%s",
            slide->filter ? "depthwise" : "pool", product->m, product->taps, product->k, product->n,
            *epilogue_label(&product->out) ? epilogue_label(&product->out) : epilogue_label(&slide->out));
  return add_repacking_step(build, &self.first.base, sizeof self, scratch_bytes);
}
