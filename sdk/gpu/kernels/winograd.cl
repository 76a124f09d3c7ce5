/* The transforms of Winograd's F(2x2, 3x3), around 16 products. A thread has a run of channels in one tile or, for the
 * filter, at one channel of the image. The left operand is the image, the right one the filter as [taps and channels,
 * columns], and the third the products. */

/* The position of a tile's element in an image, or -1. */
FUNCTION int position_in(CONTEXT int tile, int y, int x, int height, int width) {
  int line = quotient(WITH tile, P_COLUMN_TILES), image = quotient(WITH line, P_ROW_TILES);
  y += 2 * (line - image * PARAMETER(P_ROW_TILES));
  x += 2 * (tile - line * PARAMETER(P_COLUMN_TILES));
  return y >= 0 && y < height && x >= 0 && x < width ? (image * height + y) * width + x : -1;
}

FUNCTION int large_position(CONTEXT int tile, int y, int x) {
  return position_in(WITH tile, y - PARAMETER(P_PADDING(1)), x - PARAMETER(P_PADDING(2)), PARAMETER(P_LARGE(1)),
                     PARAMETER(P_LARGE(2)));
}

FUNCTION vector as_vector(run values) {
  return VECTOR_OF(values);
}

FUNCTION vector image_term(int n, vector a, vector b, vector c, vector d) {
  return n == 0 ? a - c : n == 1 ? b + c : n == 2 ? c - b : b - d;
}

FUNCTION vector filter_term(int n, vector a, vector b, vector c) {
  return n == 0 ? a : n == 3 ? c : (n == 1 ? a + c + b : a + c - b) * 0.5f;
}

FUNCTION vector result_term(int n, vector a, vector b, vector c, vector d) {
  return n == 0 ? a + b + c : b - c - d;
}

FUNCTION void transform_image(CONTEXT int tile, int channel) {
  vector given[16], down[4];
  EACH (n, 16) {
    int at = large_position(WITH tile, n / 4, n % 4);
    given[n] = SPLAT(0.0f);
    if (at >= 0)
      given[n] = as_vector(VALUES(LEFT, 0, at, channel));
  }
  EACH (y, 4) {
    EACH (x, 4)
      down[x] = image_term(y, given[x], given[4 + x], given[8 + x], given[12 + x]);
    EACH (x, 4)
      store_run(WITH 4 * y + x, tile, channel, run_from(image_term(x, down[0], down[1], down[2], down[3])));
  }
}

FUNCTION void transform_filter(CONTEXT int channel, int column) {
  vector given[9], down[3];
  EACH (n, 9)
    given[n] = as_vector(VALUES(RIGHT, 0, n * PARAMETER(P_ROWS) + channel, column));
  EACH (y, 4) {
    EACH (x, 3)
      down[x] = filter_term(y, given[x], given[3 + x], given[6 + x]);
    EACH (x, 4)
      store_run(WITH 4 * y + x, channel, column, run_from(filter_term(x, down[0], down[1], down[2])));
  }
}

FUNCTION bool is_finite(run values) {
  uint largest = 0u;
  EACH_LANE
    largest = max(largest, values.at[lane] & 0x7fffffffu);
  return largest < 0x7f800000u;
}

/* The transforms turn an infinity into NaN, and spread that to its neighbours. So what is not finite is done again. */
FUNCTION run convolve(CONTEXT int tile, int y, int x, int column) {
  vector sum = SPLAT(0.0f);
  ROLLED
  for (int tap = 0; tap < 9; tap++) {
    int at = large_position(WITH tile, y + tap / 3, x + tap % 3), channels = PARAMETER(P_DEPTH);
    ROLLED
    for (int channel = 0; channel < (at < 0 ? 0 : channels); channel++)
      sum = VECTOR_FMA(VALUE(LEFT, 0, at, channel), as_vector(VALUES(RIGHT, 0, tap * channels + channel, column)), sum);
  }
  return run_from(sum);
}

FUNCTION void transform_result(CONTEXT int tile, int column) {
  vector down[8], results[4];
  EACH (x, 4) {
    vector given[4];
    EACH (y, 4)
      given[y] = as_vector(VALUES(THIRD, 4 * y + x, tile, column));
    EACH (y, 2)
      down[4 * y + x] = result_term(y, given[0], given[1], given[2], given[3]);
  }
  EACH (y, 2)
    EACH (x, 2)
      results[2 * y + x] = result_term(x, down[4 * y], down[4 * y + 1], down[4 * y + 2], down[4 * y + 3]);
  ROLLED
  for (int n = 0; n < 4; n++) {
    int at = position_in(WITH tile, n / 2, n % 2, PARAMETER(P_SMALL(1)), PARAMETER(P_SMALL(2)));
    run values = run_from(results[0]);
    if (at >= 0 && !is_finite(values))
      values = convolve(WITH tile, n / 2, n % 2, column);
    if (at >= 0)
      store_run(WITH 0, at, column, RUN_CHAIN(RESULT, 0, at, column, values));
    EACH (later, 3)
      results[later] = results[later + 1];
  }
}

FUNCTION void run_kernel(ONLY_CONTEXT) {
  int number = GROUP * THREADS + THREAD, row = quotient(WITH number, P_COLUMNS);
  int column = (number - row * PARAMETER(P_COLUMNS)) * LANES;
  if (row >= PARAMETER(P_ROWS))
    return;
  if (KIND == WINOGRAD_IMAGE)
    transform_image(WITH row, column);
  else if (KIND == WINOGRAD_FILTER)
    transform_filter(WITH row, column);
  else
    transform_result(WITH row, column);
}
