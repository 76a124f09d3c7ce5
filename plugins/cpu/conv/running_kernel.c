/* Van Herk's method: the windows that cross one point are each a fold back from it and a fold on from it. Nothing is
 * subtracted, so a sum loses no digits, and an infinity stays in its windows. */
#include "plugins/cpu/conv/kernels.h"
#include "plugins/cpu/simd/functions.h"

enum { WIDE = 4 };

typedef struct lanes {
  ir_fold fold;
  int vectors;
  int64_t channel, count; /* the last vector has `count` lanes */
} lanes;

INLINE void reset(lanes at, vf *totals) {
  UNROLLED
  for (int v = 0; v < at.vectors; v++)
    totals[v] = v_all(at.fold == IR_SUM ? 0 : -INFINITY);
}

INLINE void take(lanes at, const float *position, vf *totals) {
  UNROLLED
  for (int64_t v = 0; v < at.vectors; v++)
    totals[v] = v_fold(at.fold, totals[v], v_load_up_to(position + at.channel + v * LANES, at.count));
}

INLINE int64_t within(const running_args *args, int64_t position) {
  return sdk_min(sdk_max(position, 0), args->length);
}

/* Windows `first` to `end` - 1 all begin before the end of the first. */
INLINE void fold_group(lanes at, const running_args *args, int64_t first, int64_t end) {
  const int64_t pivot = within(args, args->start + first * args->stride + args->kernel);
  vf totals[WIDE];
  reset(at, totals);
  for (int64_t i = end - 1, next = pivot; i >= first; i--) {
    for (const int64_t from = within(args, args->start + i * args->stride); next > from;)
      take(at, args->in + --next * args->in_step, totals);
    UNROLLED
    for (int64_t v = 0; v < at.vectors; v++)
      v_store_up_to(args->out + i * args->out_step + at.channel + v * LANES, totals[v], at.count);
  }
  reset(at, totals);
  for (int64_t i = first, next = pivot; i < end; i++) {
    const int64_t from = args->start + i * args->stride, to = within(args, from + args->kernel);
    const int64_t taps = args->kind == IR_AVERAGE ? args->kernel : sdk_max(to - within(args, from), 1);
    while (next < to)
      take(at, args->in + next++ * args->in_step, totals);
    UNROLLED
    for (int64_t v = 0; v < at.vectors; v++) {
      float *out = args->out + i * args->out_step + at.channel + v * LANES;
      const vf both = v_fold(at.fold, v_load_up_to(out, at.count), totals[v]);
      v_store_up_to(out, at.fold == IR_SUM ? both * (1 / (float)taps) : both, at.count);
    }
  }
}

SPECIALISED void fold_line(ir_fold fold, const running_args *given) {
  const running_args args = *given;
  const int64_t group = sdk_ceil_div(args.kernel, args.stride);
  for (int64_t first = 0; first < args.windows; first += group) {
    const int64_t end = sdk_min(first + group, args.windows);
    int64_t c = 0;
    for (; c + (int64_t)WIDE * LANES <= args.channels; c += (int64_t)WIDE * LANES)
      fold_group((lanes){fold, WIDE, c, LANES}, &args, first, end);
    for (; c < args.channels; c += LANES)
      fold_group((lanes){fold, 1, c, args.channels - c}, &args, first, end);
  }
}

void KERNEL(running)(const running_args *args) {
  if (args->kind == IR_LARGEST)
    fold_line(IR_MAXIMUM, args);
  else
    fold_line(IR_SUM, args);
}
