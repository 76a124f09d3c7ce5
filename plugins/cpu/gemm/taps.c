#include "plugins/cpu/gemm/taps.h"

image_map image_map_of(const sdk_ref *ref, int first_axis) {
  int64_t bytes = sdk_bits(ref->desc.dtype) / 8;
  image_map image = {.buffer = ref->buffer->number, .offset = ref->offset * bytes};
  for (int i = 0; i < 4; i++)
    image.strides[i] = ref->desc.strides[first_axis + i] * bytes;
  return image;
}

/* Small positions that follow each other along the width. */
typedef struct line {
  int64_t origin[3], count;
  char *image, *padding;
} line;

static void taps_of_line(const sdk_window *window, const image_map *image, const line *run, int64_t rows,
                         char **table) {
  const int64_t width = window->large[2], step = window->stride[2], stride = image->strides[3], count = run->count;
  for (int64_t kd = 0; kd < window->kernel[0]; kd++)
    for (int64_t kh = 0; kh < window->kernel[1]; kh++) {
      int64_t d = run->origin[0] + kd * window->dilation[0], h = run->origin[1] + kh * window->dilation[1];
      bool is_inside = d >= 0 && d < window->large[0] && h >= 0 && h < window->large[1];
      char *start = is_inside ? run->image + d * image->strides[1] + h * image->strides[2] : NULL;
      for (int64_t kw = 0; kw < window->kernel[2]; kw++, table += rows) {
        int64_t w = run->origin[2] + kw * window->dilation[2], i = 0, end = is_inside ? count : 0;
        while (end && w + (end - 1) * step >= width)
          end--;
        for (; i < end && w + i * step < 0; i++)
          table[i] = run->padding;
        for (; i < end; i++)
          table[i] = start + (w + i * step) * stride;
        for (; i < count; i++)
          table[i] = run->padding;
      }
    }
}

void taps_of_window(const sdk_window *window, const image_map *image, char *base, int64_t first, int64_t rows,
                    char *padding, char **table) {
  line run = {.padding = padding};
  for (int64_t done = 0; done < rows; done += run.count) {
    int64_t position = first + done;
    run.count = sdk_min(rows - done, window->small[2] - position % window->small[2]);
    for (int i = 2; i >= 0; i--) {
      run.origin[i] = position % window->small[i] * window->stride[i] - window->padding[i];
      position /= window->small[i];
    }
    run.image = base + image->offset + position * image->strides[0];
    taps_of_line(window, image, &run, rows, table + done);
  }
}
