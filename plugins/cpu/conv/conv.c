/* Convolutions and their gradients, all as forward products. */
#include "plugins/cpu/conv/slide.h"
#include "plugins/cpu/conv/winograd.h"

/* What all the steps of one convolution share. */
typedef struct convolution {
  gemm_operands types;
  int64_t groups;
  bool is_depthwise;
  signal_extents signal;
  sdk_ref image;         /* [groups, batch, depth, height, width, channels of a group], or if depthwise not split */
  const sliding *reader; /* unless NULL, takes the result a band at a time */
} convolution;

/* `filter` is [groups, depth, height, width, channels in, channels out], and `out` an image. */
static graft_status emit_forward(builder *build, const convolution *conv, const sdk_window *window, sdk_chain *filter,
                                 sdk_chain *out) {
  if (!sdk_elements(&out->target.desc))
    return GRAFT_OK;
  if (conv->is_depthwise)
    return emit_depthwise(build, window, &conv->image, filter, out);
  sdk_chain_group(out, 4, conv->groups);
  gemm self = {.types = conv->types,
               .batch = conv->groups,
               .m = sdk_count(&out->target.desc, 1, 5),
               .n = out->target.desc.dims[5],
               .taps = window->taps,
               .k = conv->image.desc.dims[5],
               .a = conv->image,
               .batch_rank = 1,
               .has_window = true,
               .window = *window,
               .signal = conv->signal};
  if (conv->reader)
    return emit_banded(build, &self, filter, out, conv->reader);
  gemm_step direct;
  GRAFT_TRY(gemm_step_plan(build, &self, filter, out, &direct));
  return winograd_pays(&direct) ? emit_winograd(build, &direct, filter, out) : gemm_step_add(build, &direct);
}

int64_t greatest_divisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* The large positions phase, phase + stride, ... along one axis get every so many taps, and are then a forward
 * convolution of the small image, with stride 1 and a negative dilation. */
static void take_phase(const sdk_window *whole, int axis, int64_t phase, sdk_window *window, sdk_chain *filter,
                       sdk_chain *out) {
  int64_t stride = whole->stride[axis], dilation = whole->dilation[axis], shift = phase + whole->padding[axis];
  int64_t tap_step = stride / greatest_divisor(stride, dilation), first = 0;
  while (first < whole->kernel[axis] && (shift - first * dilation) % stride)
    first++;
  window->large[axis] = whole->small[axis];
  window->small[axis] = sdk_ceil_div(whole->large[axis] - phase, stride);
  window->kernel[axis] = sdk_ceil_div(whole->kernel[axis] - first, tap_step);
  window->stride[axis] = 1;
  window->dilation[axis] = -(tap_step * dilation / stride);
  window->padding[axis] = -((shift - first * dilation) / stride);
  window->taps *= window->kernel[axis];
  sdk_chain_slice(filter, axis + 1, first, tap_step, window->kernel[axis]);
  sdk_chain_slice(out, axis + 1, phase, stride, window->small[axis]);
}

static graft_status emit_transposed(builder *build, convolution *conv, const sdk_window *whole, const sdk_chain *filter,
                                    const sdk_chain *out) {
  int64_t phases[3], count = 1;
  for (int axis = 0; axis < 3; axis++)
    count *= phases[axis] = sdk_min(whole->stride[axis], whole->large[axis]);
  for (int64_t number = 0; number < count; number++) {
    sdk_chain taps = *filter, positions = *out;
    sdk_window window = {.taps = 1};
    for (int64_t axis = 2, rest = number; axis >= 0; rest /= phases[axis--])
      take_phase(whole, (int)axis, rest % phases[axis], &window, &taps, &positions);
    conv->signal.phase = number;
    conv->signal.stride = whole->stride[2];
    GRAFT_TRY(emit_forward(build, conv, &window, &taps, &positions));
  }
  return GRAFT_OK;
}

/* Slicing and splitting need operands without blocks. Such a chain is first stored as it is. */
static graft_status unblock(builder *build, sdk_chain *chain) {
  for (int i = 0; i < chain->operand_count; i++)
    if (sdk_ref_has_blocks(&chain->operands[i]))
      return chain_store(build, chain);
  return GRAFT_OK;
}

static graft_status chain_of_argument(builder *build, const ir_node *anchor, int index, sdk_chain *out_chain) {
  sdk_chain_of(&build->ir, anchor->args[index], out_chain);
  return unblock(build, out_chain);
}

/* Stores the large image with its padding, which makes each tap a plain view of it. */
static graft_status pad_image(builder *build, const sdk_window *window, sdk_chain *image, sdk_ref *out_padded) {
  graft_desc desc = image->target.desc;
  int64_t elements = sdk_times(desc.dims[0], desc.dims[4]);
  for (int i = 0; i < 3; i++) {
    int64_t covered = (window->small[i] - 1) * window->stride[i] + (window->kernel[i] - 1) * window->dilation[i] + 1;
    desc.dims[i + 1] = sdk_max(covered, window->padding[i] + window->large[i]);
    elements = sdk_times(elements, desc.dims[i + 1]);
  }
  if (elements >= INT64_C(1) << 56)
    return host->fail(GRAFT_OUT_OF_MEMORY, "the size of a padded image overflows");
  desc.dtype = GRAFT_F32;
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&build->ir, &desc, out_padded));
  GRAFT_TRY(emit_fill(build, out_padded, 0));
  image->target = *out_padded;
  for (int i = 0; i < 3; i++)
    sdk_ref_slice(&image->target, i + 1, window->padding[i], 1, window->large[i]);
  return emit_map(build, image);
}

/* For each group and tap: [channels of the small image, positions] times [positions, channels of the large one]. */
static graft_status emit_to_filter(builder *build, const ir_node *anchor, sdk_chain *out) {
  const sdk_window *window = &anchor->product.window;
  sdk_chain large, small;
  sdk_ref padded = {0};
  sdk_chain_of(&build->ir, anchor->args[0], &large);
  sdk_chain_of(&build->ir, anchor->args[1], &small);
  GRAFT_TRY(pad_image(build, window, &large, &padded));
  sdk_chain_move_axis(&small, 4, 0);
  graft_desc columns = small.target.desc;
  columns.dtype = GRAFT_F32;
  sdk_make_dense(&columns);
  GRAFT_TRY(sdk_temporary(&build->ir, &columns, &small.target));
  sdk_buffer *rows = small.target.buffer;
  gemm self = {.batch = anchor->product.groups * window->taps,
               .m = columns.dims[0] / anchor->product.groups,
               .n = out->target.desc.dims[4],
               .taps = 1,
               .k = sdk_count(&columns, 1, 5),
               .batch_rank = 2};
  GRAFT_TRY(emit_map(build, &small));
  self.a = sdk_ref_to(rows, &(graft_desc){.dtype = GRAFT_F32,
                                          .rank = 4,
                                          .dims = {anchor->product.groups, window->taps, self.m, self.k},
                                          .strides = {self.m * self.k, 0, self.k, 1}});
  graft_desc patches = {.dtype = GRAFT_F32,
                        .rank = 9,
                        .dims = {anchor->product.groups, [4] = columns.dims[1], [8] = self.n},
                        .strides = {self.n, [4] = padded.desc.strides[0], [8] = 1}};
  for (int i = 0; i < 3; i++) {
    patches.dims[1 + i] = window->kernel[i];
    patches.strides[1 + i] = window->kernel[i] > 1 ? padded.desc.strides[1 + i] * window->dilation[i] : 0;
    patches.dims[5 + i] = window->small[i];
    patches.strides[5 + i] = window->small[i] > 1 ? padded.desc.strides[1 + i] * window->stride[i] : 0;
  }
  large = (sdk_chain){.length = 1,
                      .operand_count = 1,
                      .code = {{.opcode = SDK_LOAD}},
                      .target = sdk_ref_to(NULL, &patches),
                      .operands = {sdk_ref_to(padded.buffer, &patches)}};
  sdk_chain_group(out, 0, anchor->product.groups);
  sdk_chain_move_axis(out, 1, 4);
  gemm_step planned;
  GRAFT_TRY(gemm_step_plan(build, &self, &large, out, &planned));
  return gemm_step_add(build, &planned);
}

static bool has_few_channels(const ir_node *anchor, const convolution *conv, const sdk_chain *image) {
  const sdk_window *window = &anchor->product.window;
  return anchor->product.direction == IR_TO_SMALL && !conv->is_depthwise && !conv->types.varying_zero &&
         !conv->signal.of_image && image->target.desc.dims[5] < 8 && sdk_elements(&image->target.desc) &&
         window->kernel[2] > 1 && window->dilation[2] == 1 && window->stride[2] <= window->kernel[2] &&
         window->kernel[2] < 64 && window->padding[2] < 64 && window->small[2] < window->large[2] + 64;
}

/* With the padding of the width stored, the taps of a line lie side by side and are one long tap, which a first
 * layer's three channels alone would not be. */
static graft_status emit_by_lines(builder *build, convolution *conv, sdk_window window, sdk_chain *image,
                                  sdk_chain *filter, sdk_chain *out) {
  graft_desc desc = image->target.desc;
  int64_t end = window.padding[2] + window.large[2];
  desc.dtype = gemm_left_type(conv->types.kind);
  desc.dims[4] = sdk_max((window.small[2] - 1) * window.stride[2] + window.kernel[2], end);
  sdk_make_dense(&desc);
  GRAFT_TRY(sdk_temporary(&build->ir, &desc, &conv->image));
  conv->image.buffer->life.bytes += 4; /* the last unit may be partial */
  GRAFT_TRY(emit_fill(build, &conv->image, (float)conv->types.zero_point));
  image->target = conv->image;
  sdk_ref_slice(&image->target, 4, window.padding[2], 1, window.large[2]);
  GRAFT_TRY(emit_map(build, image));
  conv->image.desc.dims[5] *= window.kernel[2];
  window.taps /= window.kernel[2];
  window.kernel[2] = 1;
  window.padding[2] = 0;
  window.large[2] = desc.dims[4];
  return emit_forward(build, conv, &window, filter, out);
}

/* Sums of integers are exact in f32 while they stay below 2^24. */
bool conv_is_depthwise(const ir_node *anchor) {
  return anchor->product.groups > 1 && anchor->args[0]->desc.dims[4] == anchor->product.groups &&
         anchor->frame.dims[4] == anchor->product.groups &&
         (!anchor->product.is_integer || anchor->product.window.taps <= 256);
}

/* With the axes that emit_forward() takes. */
static graft_status chain_of_filter(builder *build, const ir_node *anchor, sdk_chain *out_chain) {
  GRAFT_TRY(chain_of_argument(build, anchor, 1, out_chain));
  sdk_chain_group(out_chain, 0, anchor->product.groups);
  sdk_chain_move_axis(out_chain, 1, anchor->product.direction == IR_TO_SMALL ? 5 : 4);
  return GRAFT_OK;
}

static graft_status emit_to_image(builder *build, const ir_node *anchor, sdk_chain *out, const sliding *reader) {
  sdk_chain image, filter;
  GRAFT_TRY(chain_of_argument(build, anchor, 0, &image));
  GRAFT_TRY(chain_of_filter(build, anchor, &filter));
  if (slide_knows(anchor))
    return emit_slide(build, anchor, &image, &filter, out);
  convolution conv = {.groups = anchor->product.groups, .is_depthwise = conv_is_depthwise(anchor), .reader = reader};
  if (!conv.is_depthwise) {
    sdk_chain_group(&image, 4, conv.groups);
    image.extents.of_axis[4] = anchor->product.image_extent;
    conv.signal = (signal_extents){anchor->product.image_extent, out->extents.of_axis[3], 0, 1};
    conv.types = gemm_choose(build, anchor, INT64_MAX, &image, &filter);
  }
  if (has_few_channels(anchor, &conv, &image))
    return emit_by_lines(build, &conv, anchor->product.window, &image, &filter, out);
  GRAFT_TRY(chain_in_memory(build, &image, gemm_left_type(conv.types.kind), gemm_unit(conv.types.kind), &conv.image));
  if (anchor->product.direction == IR_TO_SMALL)
    return emit_forward(build, &conv, &anchor->product.window, &filter, out);
  return emit_transposed(build, &conv, &anchor->product.window, &filter, out);
}

graft_status emit_conv(builder *build, const ir_node *anchor, sdk_chain *out) {
  return anchor->product.direction == IR_TO_FILTER ? emit_to_filter(build, anchor, out)
                                                   : emit_to_image(build, anchor, out, NULL);
}

graft_status emit_conv_and_slide(builder *build, const ir_node *anchor, const sdk_chain *out) {
  ir_node *source = nested_source(anchor);
  sliding reader = {.band_lines = choose_band(build, anchor)};
  sdk_chain chain;
  if (anchor->kind == IR_CONV)
    GRAFT_TRY(chain_of_filter(build, anchor, &chain));
  GRAFT_TRY(slide_plan(build, anchor, source->desc.dtype, anchor->kind == IR_CONV ? &chain : NULL, out, &reader));
  const ir_node *conv = sdk_nested_chain(&build->ir, source, &chain);
  sdk_chain_view(&chain, &conv->frame);
  return emit_to_image(build, conv, &chain, &reader);
}
