/* The usual depthwise filters and maximum pooling. Several neighbours along a line are computed together, so that an
 * input that they share is loaded and converted once. */
#include "plugins/cpu/conv/kernels.h"
#include "plugins/cpu/elementwise/epilogue_kernel.h"

enum { GROUP = 8, MOST_COLUMNS = 24 };
_Static_assert((GROUP - 1) * 2 + MOST_SLIDE_KERNEL <= MOST_COLUMNS, "the widest group fits");

typedef struct slide_form {
  bool is_largest;
  graft_dtype dtype;
  int width, stride;
} slide_form;

INLINE int columns_under(slide_form form) {
  return (GROUP - 1) * form.stride + form.width;
}

/* The addresses under the group that starts at (y, x) of the result. */
INLINE void find_sources(slide_form form, const slide_args *args, int64_t y, int64_t x,
                         const char *sources[][MOST_COLUMNS]) {
  const sdk_window *window = args->window;
  const int64_t first = x * form.stride - window->padding[2], width = window->large[2];
  for (int64_t tap = 0; tap < window->kernel[1]; tap++) {
    const int64_t line = y * window->stride[1] - window->padding[1] + tap * window->dilation[1];
    const int64_t inside = line >= 0 && line < window->large[1] ? width : 0;
    int64_t offset = inside ? (line - args->source_line) * args->line_bytes + first * args->position_bytes : 0;
    if (first >= 0 && first + columns_under(form) <= inside) {
      UNROLLED
      for (int i = 0; i < columns_under(form); i++, offset += args->position_bytes)
        sources[tap][i] = args->source + offset;
      continue;
    }
    for (int i = 0; i < columns_under(form); i++, offset += args->position_bytes)
      sources[tap][i] = (uint64_t)(first + i) < (uint64_t)inside ? args->source + offset : args->padding;
  }
}

INLINE void take_line(slide_form form, const slide_args *args, const char *const *sources, int64_t tap, int64_t channel,
                      vf sums[GROUP]) {
  vf weights[MOST_SLIDE_KERNEL];
  UNROLLED
  for (int i = 0; i < form.width; i++)
    weights[i] =
        form.is_largest ? v_zero() : v_load(args->weights + (tap * form.width + i) * args->weights_stride + channel);
  UNROLLED
  for (int column = 0; column < columns_under(form); column++) {
    vf x = v_load_as(form.dtype, sources[column] + channel * (element_bits(form.dtype) / 8));
    if (element_bits(form.dtype) == 8)
      x -= args->zero;
    UNROLLED
    for (int i = 0; i < form.width; i++) {
      int at = (column - i) / form.stride;
      if (column >= i && (column - i) % form.stride == 0 && at < GROUP)
        sums[at] = form.is_largest ? v_largest(sums[at], x) : v_fma(x, weights[i], sums[at]);
    }
  }
}

/* The first `count` of a group, in one vector of channels. */
INLINE void slide_group(slide_form form, const slide_args *args, const char *sources[][MOST_COLUMNS], int64_t row,
                        int64_t count, int64_t channel) {
  vf sums[GROUP];
  UNROLLED
  for (int i = 0; i < GROUP; i++)
    sums[i] = form.is_largest ? v_all(-INFINITY) : v_zero();
  for (int64_t tap = 0; tap < args->window->kernel[1]; tap++)
    take_line(form, args, sources[tap], tap, channel, sums);
  const post_ops *end = &args->end;
  const tile_span at = {row, channel, GROUP, 1};
  vf results[GROUP][PANEL_VECTORS];
  EACH_IN(at) results[r][v] = element_bits(form.dtype) == 8 ? sums[r] * args->scale : sums[r];
  if (end->bias)
    EACH_IN(at) results[r][v] += v_load(end->bias + channel);
  if (end->addend)
    EACH_IN(at) results[r][v] += v_load(end->addend + (row + sdk_min(r, count - 1)) * end->addend_stride + channel);
  activate(end, at, results);
  EACH_IN(at) if (r < count) v_store(end->out + element_at(at, r, v, end->out_stride), results[r][v]);
}

/* A ragged last vector overlaps the one before it. */
SPECIALISED void slide_lines(slide_form form, const slide_args *given) {
  const sdk_window window = *given->window;
  slide_args args = *given;
  const char *sources[MOST_SLIDE_KERNEL][MOST_COLUMNS];
  args.window = &window;
  for (int64_t y = 0; y < args.lines; y++)
    for (int64_t x = 0; x < window.small[2]; x += GROUP) {
      find_sources(form, &args, args.first_line + y, x, sources);
      for (int64_t c = 0; c < args.channels; c += LANES)
        slide_group(form, &args, sources, y * window.small[2] + x, window.small[2] - x,
                    sdk_min(c, args.channels - LANES));
    }
}

INLINE void choose_stride(bool is_largest, graft_dtype dtype, int width, const slide_args *args) {
  if (args->window->stride[2] == 1)
    slide_lines((slide_form){is_largest, dtype, width, 1}, args);
  else
    slide_lines((slide_form){is_largest, dtype, width, 2}, args);
}

INLINE void choose_window(graft_dtype dtype, const slide_args *args) {
  const int64_t width = args->window->kernel[2];
  if (!args->weights && width == 2)
    choose_stride(true, dtype, 2, args);
  else if (!args->weights)
    choose_stride(true, dtype, 3, args);
  else if (width == 3)
    choose_stride(false, dtype, 3, args);
  else if (width == 5)
    choose_stride(false, dtype, 5, args);
  else
    choose_stride(false, dtype, 7, args);
}

void KERNEL(slide)(const slide_args *args) {
  if (args->dtype == GRAFT_F32)
    choose_window(GRAFT_F32, args);
  else if (args->dtype == GRAFT_BF16)
    choose_window(GRAFT_BF16, args);
  else if (args->dtype == GRAFT_F16)
    choose_window(GRAFT_F16, args);
  else if (args->dtype == GRAFT_U8)
    choose_window(GRAFT_U8, args);
  else
    choose_window(GRAFT_S8, args);
}
