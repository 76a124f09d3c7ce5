/* Windows that keep channels apart: pooling, resampling, depthwise convolution, and their gradients. */
#include "plugins/cpu/conv/kernels.h"
#include "plugins/cpu/elementwise/epilogue_kernel.h"

enum { WIDE = 4, SMALL_FILTER = 9 };

/* One position's next `vectors` vectors of channels, of which the last has `count` lanes. */
INLINE void slide(window_kind kind, const window_args *args, int64_t row, int64_t channel, int vectors, int64_t count) {
  vf sums[WIDE];
  UNROLLED
  for (int v = 0; v < vectors; v++)
    sums[v] = kind == WINDOW_LARGEST ? v_all(-INFINITY) : v_zero();
  for (int64_t tap = 0; tap < args->taps; tap++) {
    const float *source = args->sources[tap * args->rows + row] + channel;
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) {
      vf x = v_load_up_to(source + v * LANES, count);
      if (kind == WINDOW_LARGEST)
        sums[v] = v_largest(sums[v], x);
      else if (kind == WINDOW_WEIGHTED)
        sums[v] = v_fma(x, v_all(args->weights[tap * args->rows + row]), sums[v]);
      else
        sums[v] = v_fma(x, v_load_up_to(args->weights + tap * args->channels + channel + v * LANES, count), sums[v]);
    }
  }
  UNROLLED
  for (int64_t v = 0; v < vectors; v++)
    v_finish(&args->end, row, channel + v * LANES, count, sums[v]);
}

SPECIALISED void slide_all(window_kind kind, const window_args *given, int64_t first_channel) {
  const window_args args = *given;
  for (int64_t row = 0; row < args.rows; row++) {
    int64_t c = first_channel;
    for (; c + (int64_t)WIDE * LANES <= args.channels; c += (int64_t)WIDE * LANES)
      slide(kind, &args, row, c, WIDE, LANES);
    for (; c < args.channels; c += LANES)
      slide(kind, &args, row, c, 1, args.channels - c);
  }
}

/* The weights of 3x3 filters stay in registers for all positions, which halves the loads. */
SPECIALISED void slide_small_filters(const window_args *given, int64_t channel, int vectors) {
  const window_args args = *given;
  vf weights[SMALL_FILTER][2];
  UNROLLED
  for (int64_t tap = 0; tap < SMALL_FILTER; tap++) {
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
      weights[tap][v] = v_load(args.weights + tap * args.channels + channel + v * LANES);
  }
  for (int64_t row = 0; row < args.rows; row++) {
    vf sums[2] = {0};
    UNROLLED
    for (int64_t tap = 0; tap < SMALL_FILTER; tap++) {
      const float *source = args.sources[tap * args.rows + row] + channel;
      UNROLLED
      for (int64_t v = 0; v < vectors; v++)
        sums[v] = v_fma(v_load(source + v * LANES), weights[tap][v], sums[v]);
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
      v_finish(&args.end, row, channel + v * LANES, LANES, sums[v]);
  }
}

void KERNEL(window)(const window_args *args) {
  const int vectors = PANEL_VECTORS / 2; /* as many as the registers hold */
  int64_t done = 0;
  if (args->kind == WINDOW_LARGEST) {
    slide_all(WINDOW_LARGEST, args, 0);
  } else if (args->kind == WINDOW_WEIGHTED) {
    slide_all(WINDOW_WEIGHTED, args, 0);
  } else {
    for (; args->taps == SMALL_FILTER && done + (int64_t)vectors * LANES <= args->channels;
         done += (int64_t)vectors * LANES)
      slide_small_filters(args, done, vectors);
    slide_all(WINDOW_DEPTHWISE, args, done);
  }
}

/* The tap of the first largest input, in each lane. */
static vf largest_tap(const spread_args *args, int64_t row, int64_t channel) {
  vf best = v_zero(), best_tap = v_all(-1);
  for (int64_t tap = 0; tap < args->taps; tap++) {
    const float *input = args->inputs[tap * args->rows + row];
    if (!input)
      continue;
    vf x = v_load_up_to(input + channel, args->channels - channel), here = v_all((float)tap);
    vmask is_first = v_less(best_tap, v_zero());
    vf chosen = v_select(v_is_nan(best), best_tap, v_select(v_less_equal(x, best), best_tap, here));
    best_tap = v_select(is_first, here, chosen);
    best = v_select(is_first, x, v_largest(best, x));
  }
  return best_tap;
}

void KERNEL(spread)(const spread_args *args) {
  for (int64_t row = 0; row < args->rows; row++)
    for (int64_t c = 0; c < args->channels; c += LANES) {
      int64_t count = args->channels - c;
      vf gradient = v_load(args->gradient + row * args->gradient_stride + c);
      vf best_tap = args->weights ? v_zero() : largest_tap(args, row, c);
      for (int64_t tap = 0; tap < args->taps; tap++) {
        float *sums = args->sources[tap * args->rows + row];
        if (!sums)
          continue;
        vf share = args->weights ? gradient * args->weights[tap * args->rows + row]
                                 : v_select(v_equal(best_tap, v_all((float)tap)), gradient, v_zero());
        v_store_up_to(sums + c, v_load_up_to(sums + c, count) + share, count);
      }
    }
}

INLINE void align_channels(const align_args *args, int64_t channel, int vectors, int64_t count) {
  vf results[WIDE];
  UNROLLED
  for (int v = 0; v < vectors; v++)
    results[v] = v_all(args->start);
  for (const axis_tap *line = args->taps[0]; line < args->taps[0] + args->counts[0]; line++)
    for (const axis_tap *column = args->taps[1]; column < args->taps[1] + args->counts[1]; column++) {
      const float *source = args->image + line->offset + column->offset + channel;
      const vf weight = v_all(line->weight * column->weight);
      UNROLLED
      for (int64_t v = 0; v < vectors; v++) {
        const vf x = v_load_up_to(source + v * LANES, count);
        results[v] = args->takes_largest ? v_max(x * weight, results[v]) : v_fma(x, weight, results[v]);
      }
    }
  UNROLLED
  for (int64_t v = 0; v < vectors; v++)
    v_store_up_to(args->out + channel + v * LANES, results[v], count);
}

void KERNEL(align)(const align_args *given) {
  const align_args args = *given;
  int64_t c = 0;
  for (; c + (int64_t)WIDE * LANES <= args.channels; c += (int64_t)WIDE * LANES)
    align_channels(&args, c, WIDE, LANES);
  for (; c < args.channels; c += LANES)
    align_channels(&args, c, 1, args.channels - c);
}
