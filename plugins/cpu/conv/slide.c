#include "plugins/cpu/conv/slide.h"

#include "sdk/ir/dequantization.h"

#include <math.h>

static const graft_desc *image_of(const ir_node *anchor) {
  return &anchor->args[0]->desc;
}

/* Bytes have no infinity to pad with, so each window has to meet the image. */
static bool always_meets_image(const sdk_window *window, int axis) {
  return window->dilation[axis] == 1 && window->padding[axis] < window->kernel[axis] &&
         (window->small[axis] - 1) * window->stride[axis] - window->padding[axis] < window->large[axis];
}

bool slide_cuts(const ir_node *anchor, int64_t block_channels) {
  const int64_t ragged = image_of(anchor)->dims[4] % block_channels;
  return !ragged || ragged >= cpu.lanes;
}

static bool is_usual_maximum(const ir_pooling *pooling) {
  const sdk_window *window = &pooling->window;
  return pooling->kind == IR_LARGEST && (window->kernel[2] == 2 || window->kernel[2] == 3) &&
         always_meets_image(window, 1) && always_meets_image(window, 2);
}

static bool is_usual_depthwise(const ir_node *conv) {
  const int64_t width = conv->product.window.kernel[2];
  return conv->product.direction == IR_TO_SMALL && conv_is_depthwise(conv) && (width == 3 || width == 5 || width == 7);
}

static bool is_flat(const sdk_window *window) {
  return window->large[0] == 1 && window->small[0] == 1 && window->kernel[0] == 1 && !window->padding[0];
}

bool slide_knows(const ir_node *anchor) {
  enum { LEAST_WIDTH = 4 };
  const sdk_window *window = ir_window(anchor);
  if (anchor->kind == IR_POOLING ? !is_usual_maximum(&anchor->pooling) : !is_usual_depthwise(anchor))
    return false;
  return sdk_elements(image_of(anchor)) && sdk_elements(&anchor->desc) && slide_cuts(anchor, MOST_SLIDE_CHANNELS) &&
         is_flat(window) && window->kernel[1] <= MOST_SLIDE_KERNEL && window->stride[2] <= 2 &&
         window->dilation[2] == 1 && window->small[2] >= LEAST_WIDTH;
}

/* Whether a chain loads floats, or gives (bytes - zero) * scale. */
static bool recognise_source(const sdk_chain *chain, slide_args *form) {
  const sdk_ref *ref = chain->operands;
  if (chain->code->opcode != SDK_LOAD || !ref->buffer || sdk_ref_has_blocks(ref) || ref->desc.strides[4] != 1)
    return false;
  const graft_dtype dtype = ref->desc.dtype;
  if (dtype != GRAFT_U8 && dtype != GRAFT_S8)
    return chain->length == 1 && (dtype == GRAFT_F32 || dtype == GRAFT_BF16 || dtype == GRAFT_F16);
  sdk_scaled_load bytes;
  if (!sdk_chain_loads_bytes(chain, &bytes))
    return false;
  form->zero = bytes.zero_point;
  form->scale = bytes.scale;
  const float above_lowest = form->zero + (dtype == GRAFT_S8 ? 128.0F : 0);
  const bool zero_is_a_byte = above_lowest >= 0 && above_lowest <= 255 && form->zero == rintf(form->zero);
  return zero_is_a_byte && form->scale > 0 && isfinite(form->scale);
}

static void fill_padding(sliding *self) {
  const graft_dtype dtype = self->form.dtype;
  const size_t bytes = (size_t)sdk_bits(dtype) / 8;
  sdk_store(dtype, self->padding, 0, self->filter ? self->form.zero : -INFINITY);
  for (size_t i = 1; i < MOST_SLIDE_CHANNELS; i++)
    memcpy((char *)self->padding + i * bytes, self->padding, bytes);
}

graft_status slide_plan(builder *build, const ir_node *anchor, graft_dtype dtype, sdk_chain *weights,
                        const sdk_chain *out, sliding *self) {
  self->window = *ir_window(anchor);
  self->form.dtype = dtype;
  self->images = image_of(anchor)->dims[0];
  self->channels = self->form.weights_stride = image_of(anchor)->dims[4];
  if (weights)
    GRAFT_TRY(emit_depthwise_filter(build, weights, &self->filter));
  fill_padding(self);
  GRAFT_TRY(epilogue_build(build, out, self->window.small[1] * self->window.small[2], &self->out));
  /* The kernel writes a ragged end twice, and the result may take the place of what is added. */
  self->out.is_simple &= !self->out.addend || self->channels % cpu.lanes == 0;
  return GRAFT_OK;
}

void slide_carve(sliding *self, int64_t *scratch_bytes) {
  self->bands = sdk_ceil_div(self->window.small[1], self->band_lines);
  self->blocks = sdk_ceil_div(self->channels, self->block_channels);
  self->tile_at = carve(scratch_bytes, self->out.is_simple ? 0 : sdk_times(self->band_lines, self->window.small[2]),
                        self->block_channels * (int64_t)sizeof(float));
}

slide_part slide_part_of(const sliding *self, int64_t task) {
  const int64_t band = task / self->blocks;
  slide_part part = {
      .image = band / self->bands, .first_line = band % self->bands * self->band_lines, .block = task % self->blocks};
  part.lines = sdk_min(self->band_lines, self->window.small[1] - part.first_line);
  part.first_channel = part.block * self->block_channels;
  part.channels = sdk_min(self->block_channels, self->channels - part.first_channel);
  return part;
}

void slide_run(const sliding *self, const worker *thread, const slide_part *part, slide_args *args) {
  const int64_t *size = self->window.small;
  region result = {.row = (part->image * size[1] + part->first_line) * size[2],
                   .rows = part->lines * size[2],
                   .column = part->first_channel,
                   .columns = part->channels,
                   .anchor = (float *)(thread->scratch + self->tile_at),
                   .anchor_stride = self->block_channels};
  args->window = &self->window;
  args->padding = (const char *)self->padding;
  args->weights = self->filter ? (const float *)thread->buffers[self->filter->number] + part->first_channel : NULL;
  args->first_line = part->first_line;
  args->lines = part->lines;
  args->channels = part->channels;
  args->end = epilogue_post_ops(&self->out, thread, &result);
  cpu.conv->slide(args);
  epilogue_finish(&self->out, thread, &result);
}

typedef struct slide_step {
  step base;
  sliding slide;
  image_map image;
} slide_step;

static void slide_task(const void *context, int64_t task, worker *thread) {
  const slide_step *self = context;
  const slide_part part = slide_part_of(&self->slide, task);
  slide_args args = self->slide.form;
  args.source = thread->buffers[self->image.buffer] + self->image.offset + part.image * self->image.strides[0] +
                part.first_channel * (sdk_bits(args.dtype) / 8);
  args.line_bytes = self->image.strides[2];
  args.position_bytes = self->image.strides[3];
  slide_run(&self->slide, thread, &part, &args);
}

static graft_status run_slide(const step *base, execution *now) {
  const slide_step *self = (const slide_step *)base;
  run_tasks(now, self->slide.images * self->slide.bands * self->slide.blocks, slide_task, self);
  return GRAFT_OK;
}

graft_status emit_slide(builder *build, const ir_node *anchor, sdk_chain *source, sdk_chain *weights,
                        const sdk_chain *out) {
  slide_step self = {.base.run = run_slide, .slide.form.scale = 1};
  sliding *slide = &self.slide;
  int64_t scratch_bytes = 0;
  sdk_ref image = *source->operands;
  if (!recognise_source(source, &slide->form)) {
    slide->form = (slide_args){0};
    GRAFT_TRY(chain_in_memory(build, source, GRAFT_F32, 1, &image));
  }
  self.image = image_map_of(&image, 0);
  GRAFT_TRY(slide_plan(build, anchor, image.desc.dtype, weights, out, slide));
  slide->block_channels = sdk_min(sdk_round_up(slide->channels, MAX_LANES), MOST_SLIDE_CHANNELS);
  slide->band_lines = sdk_max(TASK_ELEMENTS / 2 / slide->block_channels / slide->window.small[2], 1);
  slide_carve(slide, &scratch_bytes);
  NAME_STEP(self, "%s [%" PRId64 ",%" PRId64 ",%" PRId64 "]%s", weights ? "depthwise" : "pool",
            sdk_count(&out->target.desc, 0, 4), slide->window.taps, slide->channels, epilogue_label(&slide->out));
  return add_step(build, &self.base, sizeof self, scratch_bytes);
}
