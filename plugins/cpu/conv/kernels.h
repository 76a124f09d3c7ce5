/* The kernels of depthwise and Winograd convolutions, pooling and resampling. */
#ifndef GRAFT_CPU_CONV_KERNELS_H
#define GRAFT_CPU_CONV_KERNELS_H

#include "plugins/cpu/elementwise/kernels.h"

typedef enum window_kind { WINDOW_LARGEST, WINDOW_WEIGHTED, WINDOW_DEPTHWISE } window_kind;

typedef struct window_args {
  window_kind kind;
  float *const *sources; /* [tap][row]: a position's channels */
  const float *weights;  /* [tap][row] if weighted, [tap][channel] if depthwise */
  int64_t rows, taps, channels;
  post_ops end;
} window_args;

/* Lines of a two-dimensional window's result, for at least a vector of channels. A depthwise filter is 3, 5 or 7 wide,
 * and a maximum 2 or 3. Along a line the stride is 1 or 2, and there is no dilation. */
enum { MOST_SLIDE_KERNEL = 7 };
typedef struct slide_args {
  const sdk_window *window;
  graft_dtype dtype;
  float zero, scale;            /* bytes stand for (byte - zero) * scale */
  const char *source, *padding; /* the start of line `source_line`, and one position outside */
  int64_t source_line, line_bytes, position_bytes;
  const float *weights; /* [tap][channel], or NULL for the maximum */
  int64_t weights_stride, first_line, lines, channels;
  post_ops end;
} slide_args;

/* Pooling along a line of `length` positions. Window i covers `kernel` of them from start + i * stride on, as far as
 * they exist. Steps count floats. */
typedef struct running_args {
  ir_pooling_kind kind;
  const float *in;
  float *out;
  int64_t in_step, out_step, length, windows, start, stride, kernel, channels;
} running_args;

/* The gradient of a window: adds each row to its sources, by weight or at the first largest of `inputs`. */
typedef struct spread_args {
  float *const *sources;
  const float *weights; /* NULL for the largest */
  float *const *inputs; /* [tap][row], NULL in the padding */
  const float *gradient;
  int64_t gradient_stride, rows, taps, channels;
} spread_args;

/* One bin of a RoiAlign: each line of its taps meets each column, with the product of their weights. */
typedef struct axis_tap {
  int64_t offset; /* in floats */
  float weight;
} axis_tap;
typedef struct align_args {
  const float *image;
  const axis_tap *taps[2];
  int64_t counts[2], channels;
  bool takes_largest;
  float start; /* of the sum or the maximum */
  float *out;
} align_args;

enum { WINOGRAD_POINTS = 36 };

/* Sums of squares over all channels: of a patch's pixels, and of each of the four in its centre. */
typedef struct patch_energy {
  float whole, centre[4];
} patch_energy;

typedef struct conv_kernels {
  /* One input channel's 9 taps, a strip apart, go to their row of a packed block for each point. */
  void (*winograd_filter)(const float *taps, int64_t channel, int64_t channels, int64_t columns, float *packed);
  /* From sources[point][tile] to out[point * plane + tile * width]. They are f32, or whole vectors of bf16. */
  void (*winograd_input)(graft_dtype dtype, const char *const *sources, int64_t tiles, int64_t channels, float *out,
                         int64_t width, int64_t plane, patch_energy *energies);
  float (*pixel_energy)(graft_dtype dtype, const char *source, int64_t channels);
  /* From sums[point * plane + tile * strip], for tiles side by side, to up to four lines of `pixels` positions. */
  void (*winograd_output)(const float *sums, int64_t plane, int64_t columns, const post_ops *lines, int64_t line_count,
                          int64_t pixels);
  void (*window)(const window_args *args);
  void (*slide)(const slide_args *args);
  void (*running)(const running_args *args);
  void (*spread)(const spread_args *args);
  void (*align)(const align_args *args);
} conv_kernels;

#ifdef ISA
void KERNEL(winograd_filter)(const float *taps, int64_t channel, int64_t channels, int64_t columns, float *packed);
void KERNEL(winograd_input)(graft_dtype dtype, const char *const *sources, int64_t tiles, int64_t channels, float *out,
                            int64_t width, int64_t plane, patch_energy *energies);
float KERNEL(pixel_energy)(graft_dtype dtype, const char *source, int64_t channels);
void KERNEL(winograd_output)(const float *sums, int64_t plane, int64_t columns, const post_ops *lines,
                             int64_t line_count, int64_t pixels);
void KERNEL(window)(const window_args *args);
void KERNEL(slide)(const slide_args *args);
void KERNEL(running)(const running_args *args);
void KERNEL(spread)(const spread_args *args);
void KERNEL(align)(const align_args *given);
#endif

#endif
