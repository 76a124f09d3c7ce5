/* Pooling, resampling and depthwise convolution, and the gradients of the first two. */
#include "plugins/cpu/conv/slide.h"

#include <math.h>

typedef struct window_step {
  step base;
  window_kind kind;
  ir_pooling_kind pooling;
  sdk_window window;
  const sdk_sample *samples[3]; /* of resampling, for each position along an axis */
  image_map image;
  int64_t positions, channels, width, task_rows;
  int64_t table_at, weights_at, padding_at, tile_at; /* in a thread's scratch memory */
  /* Forwards. */
  epilogue out;
  const sdk_buffer *filter;
  /* Backwards: `image` gets the sums. */
  chain_loop gradient;
  image_map input;
  int64_t images, task_channels, inputs_at;
} window_step;

/* The corners around each position. One of weight 0 is left out, as it might be infinite. */
static void taps_of_resampling(const window_step *self, char *base, int64_t first, int64_t rows, char *padding,
                               char **table, float *weights) {
  const sdk_window *window = &self->window;
  int64_t at[3], image = first;
  for (int i = 2; i >= 0; image /= window->small[i--])
    at[i] = image % window->small[i];
  for (int64_t row = 0; row < rows; row++) {
    char *corners[8] = {base + self->image.offset + image * self->image.strides[0]};
    double shares[8] = {1};
    int64_t count = 1;
    for (int i = 0; i < 3; count *= window->kernel[i++]) {
      const sdk_sample sample = self->samples[i][at[i]];
      for (int64_t c = 0; c < count && window->kernel[i] > 1; c++) {
        corners[count + c] = corners[c] + sample.at[1] * self->image.strides[i + 1];
        shares[count + c] = shares[c] * sample.weight;
      }
      for (int64_t c = 0; c < count; c++) {
        corners[c] += sample.at[0] * self->image.strides[i + 1];
        shares[c] *= 1 - sample.weight;
      }
    }
    for (int64_t tap = 0; tap < count; tap++) {
      table[tap * rows + row] = shares[tap] != 0 ? corners[tap] : padding;
      weights[tap * rows + row] = (float)shares[tap];
    }
    int axis = 2;
    for (; axis >= 0 && ++at[axis] == window->small[axis]; axis--)
      at[axis] = 0;
    image += axis < 0;
  }
}

static void find_taps(const window_step *self, const worker *thread, char *base, int64_t first, int64_t rows,
                      char *padding) {
  char **table = (char **)(thread->scratch + self->table_at);
  float *weights = (float *)(thread->scratch + self->weights_at);
  int64_t taps = self->window.taps;
  if (self->kind == WINDOW_WEIGHTED && self->pooling == IR_RESAMPLE) {
    taps_of_resampling(self, base, first, rows, padding, table, weights);
    return;
  }
  taps_of_window(&self->window, &self->image, base, first, rows, padding, table);
  for (int64_t row = 0; row < rows && self->kind == WINDOW_WEIGHTED; row++) {
    int64_t count = 0;
    for (int64_t tap = 0; tap < taps; tap++)
      count += self->pooling == IR_AVERAGE || table[tap * rows + row] != padding;
    for (int64_t tap = 0; tap < taps; tap++)
      weights[tap * rows + row] = 1 / (float)sdk_max(count, 1);
  }
}

static void window_task(const void *context, int64_t task, worker *thread) {
  const window_step *self = context;
  float *padding = (float *)(thread->scratch + self->padding_at);
  region part = {.row = task * self->task_rows,
                 .columns = self->channels,
                 .anchor = (float *)(thread->scratch + self->tile_at),
                 .anchor_stride = self->width};
  part.rows = sdk_min(self->task_rows, self->positions - part.row);
  for (int64_t c = 0; c < self->channels && thread->holds.operand < 0; c++)
    padding[c] = self->kind == WINDOW_LARGEST ? -INFINITY : 0;
  thread->holds.operand = 0;
  find_taps(self, thread, thread->buffers[self->image.buffer], part.row, part.rows, (char *)padding);
  window_args args = {
      self->kind,
      (float *const *)(thread->scratch + self->table_at),
      (const float *)(self->filter ? thread->buffers[self->filter->number] : thread->scratch + self->weights_at),
      part.rows,
      self->window.taps,
      self->channels,
      epilogue_post_ops(&self->out, thread, &part)};
  cpu.conv->window(&args);
  epilogue_finish(&self->out, thread, &part);
}

static graft_status run_window(const step *base, execution *now) {
  const window_step *self = (const window_step *)base;
  run_tasks(now, sdk_ceil_div(self->positions, self->task_rows), window_task, self);
  return GRAFT_OK;
}

/* `small` is the small image's shape. Gives the bytes of scratch memory. */
static int64_t measure(window_step *self, const graft_desc *small) {
  int64_t total = 0;
  self->positions = sdk_count(small, 0, 4);
  self->channels = small->dims[4];
  self->width = sdk_round_up(self->channels, MAX_LANES);
  self->task_rows = sdk_max(TASK_ELEMENTS / 2 / sdk_max(self->width, self->window.taps), 1);
  int64_t entries = sdk_times(self->task_rows, self->window.taps);
  self->table_at = carve(&total, entries, sizeof(char *));
  self->inputs_at = carve(&total, entries, sizeof(char *));
  self->weights_at = carve(&total, entries, sizeof(float));
  self->padding_at = carve(&total, self->width, sizeof(float));
  self->tile_at = carve(&total, self->task_rows * self->width, sizeof(float));
  return total;
}

static graft_status emit_window(builder *build, window_step *self, const char *name, const sdk_ref *image,
                                const sdk_chain *out) {
  int64_t scratch_bytes = measure(self, &out->target.desc);
  self->base.run = run_window;
  self->image = image_map_of(image, 0);
  GRAFT_TRY(epilogue_build(build, out, self->positions, &self->out));
  NAME_STEP(*self, "%s [%" PRId64 ",%" PRId64 ",%" PRId64 "]%s", name, self->positions, self->window.taps,
            self->channels, epilogue_label(&self->out));
  return add_step(build, &self->base, sizeof *self, scratch_bytes);
}

graft_status emit_depthwise_filter(builder *build, sdk_chain *weights, const sdk_buffer **out_filter) {
  graft_desc probe = sdk_probe(&weights->target.desc);
  sdk_move_axis(&probe, 0, 5);
  sdk_chain_view(weights, &probe);
  probe.dtype = GRAFT_F32;
  sdk_make_dense(&probe);
  GRAFT_TRY(sdk_temporary(&build->ir, &probe, &weights->target));
  *out_filter = weights->target.buffer;
  return emit_kept_map(build, weights);
}

graft_status emit_depthwise(builder *build, const sdk_window *window, const sdk_ref *image, sdk_chain *weights,
                            sdk_chain *out) {
  window_step self = {.kind = WINDOW_DEPTHWISE, .window = *window};
  GRAFT_TRY(emit_depthwise_filter(build, weights, &self.filter));
  return emit_window(build, &self, "depthwise", image, out);
}

static graft_status start_pooling(builder *build, const ir_node *anchor, window_step *self) {
  const sdk_resampling mode = anchor->pooling.resampling;
  sdk_window *window = &self->window;
  *self = (window_step){.kind = anchor->pooling.kind == IR_LARGEST ? WINDOW_LARGEST : WINDOW_WEIGHTED,
                        .pooling = anchor->pooling.kind,
                        .window = anchor->pooling.window};
  for (int i = 0; i < 3 && self->pooling == IR_RESAMPLE; i++) {
    sdk_sample *samples = sdk_arena_allocate(&build->code->arena, (size_t)window->small[i], sizeof *samples);
    if (!samples)
      return host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
    for (int64_t at = 0; at < window->small[i]; at++)
      samples[at] = sdk_sample_at(mode, at, window->large[i], window->small[i]);
    self->samples[i] = samples;
    window->kernel[i] = mode.is_nearest || window->large[i] == window->small[i] ? 1 : 2;
    window->taps *= window->kernel[i];
  }
  return GRAFT_OK;
}

graft_status emit_pooling(builder *build, const ir_node *anchor, sdk_chain *out) {
  window_step self;
  sdk_chain source;
  sdk_ref image;
  sdk_chain_of(&build->ir, anchor->args[0], &source);
  if (slide_knows(anchor))
    return emit_slide(build, anchor, &source, NULL, out);
  GRAFT_TRY(start_pooling(build, anchor, &self));
  GRAFT_TRY(chain_in_memory(build, &source, GRAFT_F32, 1, &image));
  if (running_pays(anchor)) {
    GRAFT_TRY(emit_running(build, anchor, &image));
    self = (window_step){.kind = WINDOW_LARGEST, .window.taps = 1}; /* passes the result to the chain */
    for (int i = 0; i < 3; i++) {
      self.window.large[i] = self.window.small[i] = anchor->pooling.window.small[i];
      self.window.kernel[i] = self.window.stride[i] = self.window.dilation[i] = 1;
    }
  }
  return emit_window(build, &self, self.pooling == IR_RESAMPLE ? "resample" : "pool", &image, out);
}

/* Windows overlap, so a task has all positions of some channels of one image. */
static void spread_task(const void *context, int64_t task, worker *thread) {
  const window_step *self = context;
  int64_t across = sdk_ceil_div(self->channels, self->task_channels), per_image = self->positions / self->images;
  char **inputs = (char **)(thread->scratch + self->inputs_at);
  region part = {.column = task % across * self->task_channels,
                 .result = thread->scratch + self->tile_at,
                 .result_stride = self->width,
                 .result_dtype = GRAFT_F32};
  part.columns = sdk_min(self->task_channels, self->channels - part.column);
  int64_t shift = part.column * (int64_t)sizeof(float), end = (task / across + 1) * per_image;
  for (part.row = end - per_image; part.row < end; part.row += part.rows) {
    part.rows = sdk_min(self->task_rows, end - part.row);
    cpu.elementwise->run(&self->gradient, thread, &part);
    find_taps(self, thread, thread->buffers[self->image.buffer] + shift, part.row, part.rows, NULL);
    if (self->kind == WINDOW_LARGEST)
      taps_of_window(&self->window, &self->input, thread->buffers[self->input.buffer] + shift, part.row, part.rows,
                     NULL, inputs);
    spread_args args = {(float *const *)(thread->scratch + self->table_at),
                        self->kind == WINDOW_LARGEST ? NULL : (const float *)(thread->scratch + self->weights_at),
                        (float *const *)inputs,
                        part.result,
                        self->width,
                        part.rows,
                        self->window.taps,
                        part.columns};
    cpu.conv->spread(&args);
  }
}

static graft_status run_spread(const step *base, execution *now) {
  const window_step *self = (const window_step *)base;
  run_tasks(now, self->images * sdk_ceil_div(self->channels, self->task_channels), spread_task, self);
  return GRAFT_OK;
}

graft_status emit_spread(builder *build, const ir_node *anchor, sdk_chain *out) {
  window_step self;
  sdk_chain chain;
  sdk_ref sums = out->target, input;
  graft_desc dense = sums.desc;
  sdk_make_dense(&dense);
  GRAFT_TRY(start_pooling(build, anchor, &self));
  if (sums.desc.strides[4] != 1)
    GRAFT_TRY(sdk_temporary(&build->ir, &dense, &sums));
  GRAFT_TRY(emit_fill(build, &sums, 0));
  if (self.kind == WINDOW_LARGEST) {
    sdk_chain_of(&build->ir, anchor->args[1], &chain);
    GRAFT_TRY(chain_in_memory(build, &chain, GRAFT_F32, 1, &input));
    self.input = image_map_of(&input, 0);
  }
  sdk_chain_of(&build->ir, anchor->args[0], &chain);
  GRAFT_TRY(chain_loop_build(build, &chain, 4, &self.gradient));
  int64_t scratch_bytes = measure(&self, &chain.target.desc);
  self.base.run = run_spread;
  self.image = image_map_of(&sums, 0);
  self.images = dense.dims[0];
  self.task_channels = sdk_round_up(sdk_ceil_div(self.channels, sdk_ceil_div(build->threads, self.images)), MAX_LANES);
  NAME_STEP(self, "spread [%" PRId64 ",%" PRId64 ",%" PRId64 "]", self.positions, self.window.taps, self.channels);
  GRAFT_TRY(add_step(build, &self.base, sizeof self, scratch_bytes));
  return sums.buffer == out->target.buffer ? GRAFT_OK : emit_copy(build, &sums, &out->target);
}
