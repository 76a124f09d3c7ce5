#include "plugins/cpu/conv/kernels.h"
#include "tests/kernels/check.h"

#define A 0.625
#define B 1.5
#define AT_A (1 / (2 * A * A * (A * A - B * B)))
#define AT_B (1 / (2 * B * B * (B * B - A * A)))

/* Winograd's three matrices for the points 0, ±A, ±B and infinity. */
static const double filter_matrix[6][6] = {{1 / (A * A * B * B)},
                                           {AT_A, (AT_A * A), (AT_A * A * A)},
                                           {AT_A, (-AT_A * A), (AT_A * A * A)},
                                           {AT_B, (AT_B * B), (AT_B * B * B)},
                                           {AT_B, (-AT_B * B), (AT_B * B * B)},
                                           {0, 0, 1}};
static const double input_matrix[6][6] = {{(A * A * B * B), 0, -(A *A + B * B), 0, 1},
                                          {0, -(A *B *B), -(B *B), A, 1},
                                          {0, (A * B * B), -(B *B), -A, 1},
                                          {0, -(B *A *A), -(A *A), B, 1},
                                          {0, (B * A * A), -(A *A), -B, 1},
                                          {0, (A * A * B * B), 0, -(A *A + B * B), 0, 1}};
static const double output_matrix[6][6] = {{1, 1, 1, 1, 1},
                                           {0, A, -A, B, -B},
                                           {0, (A * A), (A * A), (B * B), (B * B)},
                                           {0, (A * A * A), -(A *A *A), (B * B * B), -(B *B *B), 1}};

typedef struct rounded {
  double value, error;
} rounded;

/* Element (y, x) of matrix * square * the matrix's transpose. The square's elements are `step` apart. */
static rounded transform(const double matrix[6][6], int side, const float *square, int64_t step, int64_t y, int64_t x) {
  double sum = 0, size = 0;
  for (int i = 0; i < side * side; i++) {
    const double term = matrix[y][i / side] * square[i * step] * matrix[x][i % side];
    sum += term;
    size += fabs(term);
  }
  return (rounded){sum, sum_error((int64_t)side * side, size)};
}

static bool check_winograd_filter(int unused) {
  (void)unused;
  const int64_t channels = choose(4, 1, 4), channel = random_within(0, channels - 1), strip = cpu.tile.strip;
  const int64_t columns = choose(strip, 1, strip), padded = sdk_round_up(columns, cpu.lanes);
  const float *taps = real_numbers(9 * strip, -1, 1);
  output *out = new_output(GRAFT_F32, WINOGRAD_POINTS * channels * padded);
  TIMED(cpu.conv->winograd_filter(taps, channel, channels, columns, out->data));
  for (int64_t point = 0; point < WINOGRAD_POINTS; point++)
    for (int64_t c = 0; c < padded; c++) {
      const int64_t panel = c / cpu.tile.panel * cpu.tile.panel, width = sdk_min(padded - panel, cpu.tile.panel);
      const rounded right = transform(filter_matrix, 3, taps + c, strip, point / 6, point % 6);
      expect(out, (point * padded + panel) * channels + channel * width + c - panel, right.value, right.error);
    }
  return true;
}

static double energy_of(graft_dtype dtype, const void *pixel, int64_t channels) {
  double sum = 0;
  for (int64_t c = 0; c < channels; c++)
    sum += sdk_load(dtype, pixel, c) * sdk_load(dtype, pixel, c);
  return sum;
}

static int64_t choose_channels(graft_dtype dtype) {
  return dtype == GRAFT_F32 ? choose(64, 1, 40) : cpu.lanes * choose(64 / cpu.lanes, 1, 3);
}

static bool check_winograd_input(int dtype) {
  static const int central[] = {14, 15, 20, 21};
  const int64_t tiles = choose(8, 1, 3), channels = choose_channels(dtype), width = sdk_round_up(channels, cpu.lanes);
  const char *pixels = whole_numbers(dtype, WINOGRAD_POINTS * tiles * channels, -9, 9);
  const char **sources = room(WINOGRAD_POINTS * tiles, sizeof *sources);
  for (int64_t i = 0; i < WINOGRAD_POINTS * tiles; i++)
    sources[i] = pixels + i * channels * sdk_bits(dtype) / 8;
  output *out = new_output(GRAFT_F32, WINOGRAD_POINTS * tiles * width);
  patch_energy *energies = room(tiles, sizeof *energies);
  TIMED(cpu.conv->winograd_input(dtype, sources, tiles, channels, out->data, width, tiles * width, energies));
  for (int64_t tile = 0; tile < tiles; tile++) {
    double whole = 0;
    for (int64_t c = 0; c < channels; c++) {
      float patch[WINOGRAD_POINTS];
      for (int point = 0; point < WINOGRAD_POINTS; point++)
        patch[point] = (float)sdk_load(dtype, sources[point * tiles + tile], c);
      for (int point = 0; point < WINOGRAD_POINTS; point++) {
        const rounded right = transform(input_matrix, 6, patch, 1, point / 6, point % 6);
        expect(out, (point * tiles + tile) * width + c, right.value, right.error);
        allow_padding(out, (point * tiles + tile) * width, channels);
        whole += patch[point] * patch[point];
      }
    }
    expect_number(energies[tile].whole, whole, 0);
    for (int i = 0; i < COUNT(central); i++)
      expect_number(energies[tile].centre[i], energy_of(dtype, sources[central[i] * tiles + tile], channels), 0);
  }
  return true;
}

static bool check_pixel_energy(int dtype) {
  const int64_t channels = choose_channels(dtype);
  const char *pixel = whole_numbers(dtype, channels, -9, 9);
  float found = 0;
  TIMED(found = cpu.conv->pixel_energy(dtype, pixel, channels));
  expect_number(found, energy_of(dtype, pixel, channels), 0);
  return true;
}

static bool check_winograd_output(int unused) {
  (void)unused;
  const int64_t strip = cpu.tile.strip, columns = choose(strip, 1, strip), height = choose(4, 1, 4);
  const int64_t pixels = choose(32, 1, 11), plane = sdk_ceil_div(pixels, 4) * strip;
  const float *sums = real_numbers(WINOGRAD_POINTS * plane, -1, 1);
  any_post_ops ends[4];
  post_ops lines[4];
  for (int64_t y = 0; y < height; y++) {
    ends[y] = random_post_ops(pixels, columns);
    lines[y] = ends[y].plain;
  }
  TIMED(cpu.conv->winograd_output(sums, plane, columns, lines, height, pixels));
  for (int64_t y = 0; y < height; y++)
    for (int64_t x = 0; x < pixels; x++)
      for (int64_t c = 0; c < columns; c++) {
        const rounded right = transform(output_matrix, 6, sums + x / 4 * strip + c, plane, y, x % 4);
        expect_after(&ends[y], x, c, right.value,
                     right.error + sum_error(2, 18)); /* the bias and the addend may cancel */
      }
  return true;
}

static float **rows_of(float *data, int64_t count, int64_t channels) {
  float **table = room(count, sizeof *table);
  for (int64_t i = 0; i < count; i++)
    table[i] = data + i * channels;
  return table;
}

static bool check_window(int kind) {
  window_args args = {.kind = kind, .rows = choose(32, 1, 5), .taps = choose(9, 7, 10), .channels = choose(64, 1, 80)};
  const int64_t entries = args.taps * args.rows;
  const any_post_ops end = random_post_ops(args.rows, args.channels);
  args.sources = rows_of(whole_numbers(GRAFT_F32, entries * args.channels, -9, 9), entries, args.channels);
  args.weights = whole_numbers(GRAFT_F32, args.taps * (kind == WINDOW_DEPTHWISE ? args.channels : args.rows), -2, 2);
  args.end = end.plain;
  TIMED(cpu.conv->window(&args));
  for (int64_t row = 0; row < args.rows; row++)
    for (int64_t c = 0; c < args.channels; c++) {
      double largest = -INFINITY, sum = 0;
      for (int64_t tap = 0; tap < args.taps; tap++) {
        const double x = args.sources[tap * args.rows + row][c];
        largest = fmax(largest, x);
        sum += x * args.weights[kind == WINDOW_DEPTHWISE ? tap * args.channels + c : tap * args.rows + row];
      }
      expect_after(&end, row, c, kind == WINDOW_LARGEST ? largest : sum, 0);
    }
  return true;
}

static sdk_window random_window(bool is_largest) {
  sdk_window window = {.large = {1}, .small = {1}, .kernel = {1}, .stride = {1}, .dilation = {1, 1, 1}};
  window.kernel[1] = choose(3, 1, 4);
  window.kernel[2] = is_largest ? choose(3, 2, 3) : 1 + 2 * choose(1, 1, 3);
  for (int i = 1; i < 3; i++) {
    window.stride[i] = choose(1, 1, 2);
    window.padding[i] = choose(1, 0, window.kernel[i] / 2);
    window.large[i] = window.kernel[i] + choose(i == 1 ? 4 : 25, 0, i == 1 ? 3 : 20);
    window.small[i] = (window.large[i] + 2 * window.padding[i] - window.kernel[i]) / window.stride[i] + 1;
  }
  return window;
}

static double slide_at(const slide_args *args, int64_t y, int64_t x, int64_t c) {
  const sdk_window *window = args->window;
  double total = args->weights ? 0 : -INFINITY;
  for (int64_t tap = 0; tap < window->kernel[1] * window->kernel[2]; tap++) {
    const int64_t line = y * window->stride[1] - window->padding[1] + tap / window->kernel[2];
    const int64_t at = x * window->stride[2] - window->padding[2] + tap % window->kernel[2];
    if (line < 0 || line >= window->large[1] || at < 0 || at >= window->large[2])
      continue;
    const double value = sdk_load(args->dtype, args->source + line * args->line_bytes + at * args->position_bytes, c);
    total = args->weights ? total + (value - args->zero) * args->weights[tap * args->weights_stride + c]
                          : fmax(total, value - args->zero);
  }
  return total * args->scale;
}

static bool check_slide(int is_largest) {
  static const graft_dtype types[] = {GRAFT_F32, GRAFT_BF16, GRAFT_F16, GRAFT_U8, GRAFT_S8};
  const sdk_window window = random_window(is_largest);
  slide_args args = {.window = &window, .dtype = types[choose(0, 0, COUNT(types) - 1)], .lines = window.small[1]};
  const bool is_bytes = sdk_bits(args.dtype) == 8;
  args.zero = is_bytes ? 3 : 0;
  args.scale = is_bytes ? 0.5F : 1;
  args.channels = args.weights_stride = choose(64, cpu.lanes, 2 * cpu.lanes + 3);
  args.position_bytes = args.channels * sdk_bits(args.dtype) / 8;
  args.line_bytes = window.large[2] * args.position_bytes;
  args.source = whole_numbers(args.dtype, window.large[1] * window.large[2] * args.channels, 0, 9);
  if (!is_largest)
    args.weights = whole_numbers(GRAFT_F32, window.kernel[1] * window.kernel[2] * args.channels, -2, 2);
  void *padding = room(args.position_bytes, 1);
  for (int64_t c = 0; c < args.channels; c++)
    sdk_store(args.dtype, padding, c, is_largest ? -INFINITY : args.zero);
  const any_post_ops end = random_post_ops(window.small[1] * window.small[2], args.channels);
  args.padding = padding;
  args.end = end.plain;
  TIMED(cpu.conv->slide(&args));
  for (int64_t row = 0; row < window.small[1] * window.small[2]; row++)
    for (int64_t c = 0; c < args.channels; c++)
      expect_after(&end, row, c, slide_at(&args, row / window.small[2], row % window.small[2], c), 0);
  return true;
}

static bool check_spread(int is_largest) {
  spread_args args = {.rows = choose(32, 1, 5), .taps = choose(9, 1, 9), .channels = choose(64, 1, 40)};
  const int64_t entries = args.taps * args.rows;
  output *sums = filled_output(entries * args.channels);
  args.sources = rows_of(sums->data, entries, args.channels);
  args.inputs = rows_of(whole_numbers(GRAFT_F32, entries * args.channels, -3, 3), entries, args.channels);
  args.weights = is_largest ? NULL : whole_numbers(GRAFT_F32, entries, -2, 2);
  args.gradient_stride = sdk_round_up(args.channels, cpu.lanes);
  args.gradient = whole_numbers(GRAFT_F32, args.rows * args.gradient_stride, -9, 9);
  TIMED(cpu.conv->spread(&args));
  for (int64_t row = 0; row < args.rows; row++)
    for (int64_t c = 0; c < args.channels; c++) {
      int64_t best = row;
      for (int64_t entry = row; entry < entries; entry += args.rows)
        best = args.inputs[entry][c] > args.inputs[best][c] ? entry : best;
      for (int64_t entry = row; entry < entries; entry += args.rows) {
        const double share = args.weights ? (double)args.weights[entry] : entry == best;
        const int64_t at = entry * args.channels + c;
        expect(sums, at, sdk_load(GRAFT_F32, sums->before, at) + share * args.gradient[row * args.gradient_stride + c],
               0);
      }
    }
  return true;
}

static bool check_align(int is_largest) {
  enum { MOST_TAPS = 5 };
  axis_tap taps[2][MOST_TAPS];
  align_args args = {
      .taps = {taps[0], taps[1]}, .channels = choose(256, 1, 80), .takes_largest = is_largest, .start = 3};
  args.image = whole_numbers(GRAFT_F32, args.channels * MOST_TAPS * MOST_TAPS, -9, 9);
  for (int axis = 0; axis < 2; axis++) {
    args.counts[axis] = choose(3, 0, MOST_TAPS);
    for (int i = 0; i < MOST_TAPS; i++)
      taps[axis][i] = (axis_tap){random_within(0, MOST_TAPS - 1) * args.channels * (axis ? 1 : MOST_TAPS),
                                 (float)random_within(0, 3)};
  }
  output *out = new_output(GRAFT_F32, args.channels);
  args.out = out->data;
  TIMED(cpu.conv->align(&args));
  for (int64_t c = 0; c < args.channels; c++) {
    double right = args.start;
    for (int64_t i = 0; i < args.counts[0] * args.counts[1]; i++) {
      const axis_tap line = taps[0][i / args.counts[1]], column = taps[1][i % args.counts[1]];
      const double term = args.image[line.offset + column.offset + c] * line.weight * column.weight;
      right = is_largest ? fmax(right, term) : right + term;
    }
    expect(out, c, right, 0);
  }
  return true;
}

const kernel_check conv_checks[] = {
    {"winograd_filter", check_winograd_filter, 0},
    {"winograd_input f32", check_winograd_input, GRAFT_F32},
    {"winograd_input bf16", check_winograd_input, GRAFT_BF16},
    {"pixel_energy f32", check_pixel_energy, GRAFT_F32},
    {"pixel_energy bf16", check_pixel_energy, GRAFT_BF16},
    {"winograd_output", check_winograd_output, 0},
    {"window largest", check_window, WINDOW_LARGEST},
    {"window weighted", check_window, WINDOW_WEIGHTED},
    {"window depthwise", check_window, WINDOW_DEPTHWISE},
    {"slide largest", check_slide, true},
    {"slide depthwise", check_slide, false},
    {"spread largest", check_spread, true},
    {"spread weighted", check_spread, false},
    {"align largest", check_align, true},
    {"align weighted", check_align, false},
    {0},
};
