/* RoiAlign: a thread for each bin and channel. The left operand is [images, positions, channels], the right one has the
 * regions' corners, and the third their images. Axis 1 is the height and axis 2 the width. Positions are rounded just
 * as in base/geometry.c, which decides on which side of the image's edge they are. */

#define SIZE(axis) PARAMETER(P_LARGE(axis))
#define SAMPLES PARAMETER(P_DEPTH) /* along an axis of a bin, or 0 for about one in each pixel */
#define TAKES_LARGEST HAS_FLAG(FLAG_LARGEST)
#define FARTHEST 1099511627776.0f

FUNCTION float corner_of(CONTEXT int region, int number) {
  float scaled = EXACT_PRODUCT(VALUE(RIGHT, 0, region, number), AS_FLOAT(UINT(PARAMETER(P_EXTRA))));
  return EXACT_SUM(scaled, HAS_FLAG(FLAG_CENTRED) ? -0.5f : 0.0f);
}

FUNCTION float bin_extent(CONTEXT int region, int axis) {
  float whole = EXACT_SUM(corner_of(WITH region, 4 - axis), -corner_of(WITH region, 2 - axis));
  return rounded_quotient(HAS_FLAG(FLAG_CENTRED) || is_nan(whole) ? whole : MAX(whole, 1.0f),
                          FLOAT(PARAMETER(P_SMALL(axis))));
}

FUNCTION float bin_start(CONTEXT int region, int axis, int number, float extent) {
  return EXACT_SUM(corner_of(WITH region, 2 - axis), EXACT_PRODUCT(FLOAT(number), extent));
}

FUNCTION float sample_count(CONTEXT float extent) {
  return SAMPLES != 0 ? FLOAT(SAMPLES) : is_nan(extent) ? 1.0f : MAX(-FLOOR(-extent), 1.0f);
}

/* A bin may be far larger than the image. These two give the samples that may be inside: the first, and how many. */
FUNCTION float first_sample(CONTEXT float start, float extent, float count) {
  return SAMPLES != 0 ? 0.0f : FLOOR(MIN(MAX((-1.0f - start) * count / extent - 2.0f, 0.0f), count));
}

FUNCTION int samples_to_try(CONTEXT int axis, float start, float extent, float rest) {
  if (SAMPLES != 0)
    return SAMPLES;
  if (is_nan(start) || is_nan(extent) || extent <= 0.0f || extent >= FARTHEST || ABS(start) >= FARTHEST)
    return 0;
  return INT(MIN(rest, FLOAT(PARAMETER(P_DILATION(axis)))));
}

/* From 0 to size - 1, or -1 for one outside the image. */
FUNCTION float sample_position(int size, float start, float extent, float count, float number) {
  float at = EXACT_SUM(start, rounded_quotient(EXACT_PRODUCT(EXACT_SUM(number, 0.5f), extent), count));
  return is_nan(at) || at < -1.0f || at > FLOAT(size) ? -1.0f : MIN(MAX(at, 0.0f), FLOAT(size - 1));
}

/* As ONNX has it, the maximum is over the weighted corners. It passes over NaN. */
FUNCTION float fold_corners(CONTEXT int image, float y, float x, int channel, float total) {
  float down = y - FLOOR(y), right = x - FLOOR(x);
  UNROLL
  for (int corner = 0; corner < 4; corner++) {
    int row = min(INT(y) + corner / 2, SIZE(1) - 1), column = min(INT(x) + corner % 2, SIZE(2) - 1);
    float term = VALUE(LEFT, image, row * SIZE(2) + column, channel) * (corner / 2 != 0 ? down : 1.0f - down) *
                 (corner % 2 != 0 ? right : 1.0f - right);
    total = !TAKES_LARGEST ? total + term : is_nan(term) ? total : MAX(total, term);
  }
  return total;
}

/* A sample outside the image counts as 0. */
FUNCTION float fold_bin(CONTEXT int region, int image, int bin, int channel) {
  int row = quotient(WITH bin, P_SMALL(2)), inside = 0;
  float height = bin_extent(WITH region, 1), top = bin_start(WITH region, 1, row, height);
  float width = bin_extent(WITH region, 2), left = bin_start(WITH region, 2, bin - row * PARAMETER(P_SMALL(2)), width);
  float rows = sample_count(WITH height), first_row = first_sample(WITH top, height, rows);
  float columns = sample_count(WITH width), first_column = first_sample(WITH left, width, columns);
  int tried_rows = samples_to_try(WITH 1, top, height, rows - first_row);
  int tried_columns = samples_to_try(WITH 2, left, width, columns - first_column);
  float total = TAKES_LARGEST ? -INFINITE : 0.0f;
  for (int i = 0; i < tried_rows; i++) {
    float y = sample_position(SIZE(1), top, height, rows, first_row + FLOAT(i)), part = TAKES_LARGEST ? total : 0.0f;
    for (int j = 0; j < tried_columns && y >= 0.0f; j++) {
      float x = sample_position(SIZE(2), left, width, columns, first_column + FLOAT(j));
      if (x >= 0.0f) {
        part = fold_corners(WITH image, y, x, channel, part);
        inside++;
      }
    }
    total = TAKES_LARGEST ? part : total + part;
  }
  if (inside == 0)
    return 0.0f;
  return !TAKES_LARGEST ? total / (rows * columns) : FLOAT(inside) < rows * columns ? MAX(total, 0.0f) : total;
}

/* Neighbouring threads differ in their channel or, with FLAG_ALONG_IS_FAST, in their bin. */
FUNCTION void run_kernel(ONLY_CONTEXT) {
  int element = GROUP * THREADS + THREAD, line = quotient(WITH element, P_COLUMNS),
      region = quotient(WITH line, P_ROW_TILES);
  int fast = element - line * PARAMETER(P_COLUMNS), slow = line - region * PARAMETER(P_ROW_TILES);
  int bin = HAS_FLAG(FLAG_ALONG_IS_FAST) ? fast : slow, channel = HAS_FLAG(FLAG_ALONG_IS_FAST) ? slow : fast;
  if (region >= PARAMETER(P_ROWS))
    return;
  wide image = WHOLE(THIRD, 0, region, 0);
  float result = 0.0f;
  if (image >= WIDE(0) && image < WIDE(PARAMETER(P_BATCH)))
    result = fold_bin(WITH region, INT(image), bin, channel);
  else
    report_index(WITH image, PARAMETER(P_BATCH));
  store(WITH region, bin, channel, 0, AS_BITS(result));
}
