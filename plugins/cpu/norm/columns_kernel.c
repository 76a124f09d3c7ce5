/* Softmax and normalisation with a row of the op in each lane. norm_kernel.c explains the arithmetic. */
#include "plugins/cpu/norm/kernels.h"
#include "plugins/cpu/simd/functions.h"

#define EACH_ELEMENT(at) for (float *at = first; at < end; at += stride) /* NOLINT(bugprone-macro-parentheses) */

INLINE void softmax_lanes(float *first, const float *end, int64_t stride, ir_softmax mode) {
  vf largest = v_all(-INFINITY), sum = v_zero();
  EACH_ELEMENT (at) {
    largest = v_largest(largest, v_load(at));
  }
  EACH_ELEMENT (at) {
    vf distance = v_load(at) - largest, power = v_exp_of_negative(distance);
    v_store(at, mode == IR_LOGARITHMIC ? distance : power);
    sum += power;
  }
  vf last = mode == IR_LOGARITHMIC ? v_log(sum) : 1 / sum;
  vmask is_zeroed = v_equal(largest, v_all(mode == IR_ZERO_IF_MASKED ? -INFINITY : NAN));
  EACH_ELEMENT (at) {
    v_store(at, mode == IR_LOGARITHMIC ? v_load(at) - last : v_select(is_zeroed, v_zero(), v_load(at) * last));
  }
}

INLINE void normalise_lanes(float *first, const float *end, int64_t stride, const columns_args *args) {
  const float length = (float)args->length;
  vf guess = v_zero(), rest = v_zero(), variance = v_zero();
  if (args->is_centred) {
    EACH_ELEMENT (at) {
      guess += v_load(at);
    }
    guess /= length;
    EACH_ELEMENT (at) {
      rest += v_load(at) - guess;
    }
    rest /= length;
  }
  EACH_ELEMENT (at) {
    vf distance = v_load(at) - guess - rest;
    v_store(at, distance);
    variance = v_fma(distance, distance, variance);
  }
  vf scale = 1 / v_sqrt(variance / length + args->epsilon);
  EACH_ELEMENT (at) {
    v_store(at, v_load(at) * scale);
  }
}

void KERNEL(columns)(const columns_args *args) {
  const float *end = args->data + args->length * args->stride;
  for (int64_t c = 0; c < args->columns; c += LANES)
    if (args->is_softmax)
      softmax_lanes(args->data + c, end, args->stride, args->mode);
    else
      normalise_lanes(args->data + c, end, args->stride, args);
}
