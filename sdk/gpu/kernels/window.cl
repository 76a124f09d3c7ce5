/* Pooling, resampling and depthwise convolution, and their gradients: a thread for each element of the result. The left
 * operand is the image that is read. */

#define TAPS PARAMETER(P_DEPTH)

FUNCTION float taps_inside(CONTEXT int position) {
  int count = 1;
  UNROLL
  for (int axis = 2; axis >= CONSTANT(C_FIRST_AXIS); axis--) {
    int outer = quotient(WITH position, P_SMALL(axis)), dilation = PARAMETER(P_DILATION(axis));
    int start = (position - outer * PARAMETER(P_SMALL(axis))) * PARAMETER(P_STRIDE(axis)) - PARAMETER(P_PADDING(axis));
    int end = min(PARAMETER(P_KERNEL(axis)), (max(PARAMETER(P_LARGE(axis)) - start, 0) + dilation - 1) / dilation);
    count *= max(end - (max(-start, 0) + dilation - 1) / dilation, 0);
    position = outer;
  }
  return FLOAT(max(count, 1));
}

/* The right operand is the pooling's input. */
FUNCTION int first_largest(CONTEXT int position, int channel) {
  int best = -1;
  float largest = 0.0f;
  for (int tap = 0; tap < TAPS; tap++) {
    int at = tap_position(WITH false, position, tap);
    if (at < 0)
      continue;
    float value = VALUE(RIGHT, 0, at, channel);
    if (best < 0 || value > largest) {
      best = at;
      largest = value;
    }
  }
  return best;
}

/* The right operand is a table of a source and a weight for each axis, position and tap. An axis's part starts at its
 * padding. A weight of 0 is left out, as the value might be infinite. */
FUNCTION float resampled_tap(CONTEXT int position, int tap, int channel) {
  int found = 0, scale = 1;
  float weight = 1.0f;
  UNROLL
  for (int axis = 2; axis >= CONSTANT(C_FIRST_AXIS); axis--) {
    int outer = quotient(WITH position, P_SMALL(axis)), outer_tap = quotient(WITH tap, P_KERNEL(axis));
    int entry = PARAMETER(P_PADDING(axis)) + tap +
                (position - outer * PARAMETER(P_SMALL(axis)) - outer_tap) * PARAMETER(P_KERNEL(axis));
    found += INT(CHAIN(RIGHT, 0, entry, 0, 0, 0u)) * scale;
    weight *= VALUE(RIGHT, 0, entry, 1);
    scale *= PARAMETER(P_LARGE(axis));
    position = outer;
    tap = outer_tap;
  }
  return weight != 0.0f ? weight * VALUE(LEFT, 0, found + position * scale, channel) : 0.0f;
}

FUNCTION float with_tap(CONTEXT float total, int position, int tap, int channel) {
  if (KIND == WINDOW_RESAMPLE)
    return total + resampled_tap(WITH position, tap, channel);
  int at = tap_position(WITH HAS_FLAG(FLAG_BACKWARD), position, tap);
  if (at < 0)
    return total;
  float value = VALUE(LEFT, 0, at, channel);
  if (KIND == WINDOW_DEPTHWISE)
    return FMA(value, VALUE(RIGHT, 0, tap, channel), total);
  if (KIND == WINDOW_LARGEST && HAS_FLAG(FLAG_BACKWARD))
    return first_largest(WITH at, channel) == position ? total + value : total;
  if (KIND == WINDOW_AVERAGE_INSIDE && HAS_FLAG(FLAG_BACKWARD))
    return total + value / taps_inside(WITH at);
  return KIND == WINDOW_LARGEST ? largest_of(total, value) : total + value;
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = GROUP * THREADS + THREAD, position = quotient(WITH element, P_COLUMNS);
  int channel = element - position * PARAMETER(P_COLUMNS);
  if (position >= PARAMETER(P_ROWS))
    return;
  float total = HAS_FLAG(FLAG_BACKWARD) ? 0.0f : neutral(KIND == WINDOW_LARGEST ? IR_MAXIMUM : IR_SUM);
  for (int tap = 0; tap < TAPS; tap++)
    total = with_tap(WITH total, position, tap, channel);
  if (KIND == WINDOW_AVERAGE)
    total /= FLOAT(TAPS);
  if (KIND == WINDOW_AVERAGE_INSIDE && !HAS_FLAG(FLAG_BACKWARD))
    total /= taps_inside(WITH position);
  finish(WITH 0, position, channel, total);
}
