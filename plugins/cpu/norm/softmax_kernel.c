/* Softmax along a row. */
#include "plugins/cpu/norm/row_kernel.h"
#include "plugins/cpu/simd/convert.h"

INLINE vf load_score(bool is_raw, const softmax_args *args, const float *addend, int64_t at, int64_t count) {
  vf x = v_load_up_to(args->in + at, count);
  if (!is_raw)
    return x;
  x = addend ? x * args->scale + v_load_up_to(addend + at, count) : x * args->scale;
  v_store(args->out + at, x);
  return x;
}

/* A NaN need not win here: it reaches the sum anyway. */
INLINE vf largest_of(bool is_raw, const softmax_args *args, const float *addend, int64_t at, int64_t end) {
  vf best[WAYS] = {v_all(-INFINITY), v_all(-INFINITY), v_all(-INFINITY), v_all(-INFINITY)};
  for (; at + STRIDE <= end; at += STRIDE) {
    UNROLLED
    for (int64_t i = 0; i < WAYS; i++)
      best[i] = v_max(load_score(is_raw, args, addend, at + i * LANES, LANES), best[i]);
  }
  for (; at < end; at += LANES)
    best[0] = v_max(v_first_lanes(load_score(is_raw, args, addend, at, end - at), end - at, best[0]), best[0]);
  return v_max(v_max(best[0], best[1]), v_max(best[2], best[3]));
}

INLINE float largest_score(const softmax_args *args) {
  vf all = args->addend ? largest_of(true, args, args->addend, 0, args->raw_count)
                        : largest_of(true, args, NULL, 0, args->raw_count);
  all = v_max(all, largest_of(false, args, NULL, args->raw_count, args->count));
  UNROLLED
  for (int distance = LANES / 2; distance; distance /= 2)
    all = v_max(all, v_permute(all, v_lane_numbers() ^ distance));
  return args->further.count && args->further.value > all[0] ? args->further.value : all[0];
}

softmax_result KERNEL(softmax)(const softmax_args *given) {
  const softmax_args args = *given;
  float largest = largest_score(&args), *out = args.out;
  softmax_result result = {0, 1};
  if (args.mode == IR_LOGARITHMIC) {
    const float ties = fold_terms(IR_SUM, AT_CENTRE, args.in, args.count, largest, NULL, NULL) - 1;
    const float others = fold_terms(IR_SUM, LESSER_EXPONENTIAL, args.in, args.count, largest, NULL, NULL);
    rescale_row(args.in, out, args.count, largest, log1pf(ties + others), 1);
    return result;
  }
  if (args.mode == IR_ZERO_IF_MASKED && largest == -INFINITY &&
      fold_terms(IR_MAXIMUM, PLAIN, args.in, args.count, 0, NULL, NULL) == -INFINITY) {
    memset(out, 0, (size_t)args.count * sizeof *out);
  } else {
    result.further = args.further.count ? v_exp(v_all(args.further.value - largest))[0] : 0;
    result.factor = 1 / (fold_terms(IR_SUM, EXPONENTIAL, args.in, args.count, largest, out, NULL) +
                         result.further * (float)args.further.count);
  }
  if (args.leaves_factor)
    return result;
  for (int64_t at = 0; args.narrowed && at < args.count; at += LANES)
    v_store_as(GRAFT_BF16, args.narrowed + at,
               v_first_lanes(v_load(out + at) * result.factor, args.count - at, v_zero()));
  if (!args.narrowed)
    rescale_row(out, out, args.count, 0, 0, result.factor);
  result.further *= result.factor;
  return result;
}

void KERNEL(scale_row)(float *row, int64_t count, float factor) {
  for (int64_t at = 0; at < count; at += LANES)
    v_store_up_to(row + at, v_load_up_to(row + at, count - at) * factor, count - at);
}
