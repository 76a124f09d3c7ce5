/* The transforms of Winograd's F(4x4, 3x3), at the points 0, ±A, ±B and infinity. These round several times less than
 * the usual ±1 and ±2, and their powers are exact in f32. */
#include "plugins/cpu/conv/kernels.h"
#include "plugins/cpu/elementwise/epilogue_kernel.h"

#define A 0.625F
#define B 1.5F

/* Each of these three transforms a line, whose values are `step` apart, in place. */
INLINE void spread_filter(vf *g, int64_t step) {
  const float at_a = (float)(1 / (2.0 * A * A * (A * A - B * B))), at_b = (float)(1 / (2.0 * B * B * (B * B - A * A)));
  vf first = g[0], middle = g[step], last = g[2 * step];
  vf even_a = v_fma(last, v_all(A * A), first), even_b = v_fma(last, v_all(B * B), first);
  g[0] = first / (A * A * B * B);
  g[step] = v_fma(middle, v_all(A), even_a) * at_a;
  g[2 * step] = v_fma(middle, v_all(-A), even_a) * at_a;
  g[3 * step] = v_fma(middle, v_all(B), even_b) * at_b;
  g[4 * step] = v_fma(middle, v_all(-B), even_b) * at_b;
  g[5 * step] = last;
}

INLINE void spread_input(vf *d, int64_t step) {
  vf d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
  vf even_a = v_fma(d2, v_all(-B * B), d4), odd_a = v_fma(d1, v_all(-B * B), d3);
  vf even_b = v_fma(d2, v_all(-A * A), d4), odd_b = v_fma(d1, v_all(-A * A), d3);
  d[0] = v_fma(d0, v_all(A * A * B * B), v_fma(d2, v_all(-(A * A + B * B)), d4));
  d[step] = v_fma(odd_a, v_all(A), even_a);
  d[2 * step] = v_fma(odd_a, v_all(-A), even_a);
  d[3 * step] = v_fma(odd_b, v_all(B), even_b);
  d[4 * step] = v_fma(odd_b, v_all(-B), even_b);
  d[5 * step] = v_fma(d1, v_all(A * A * B * B), v_fma(d3, v_all(-(A * A + B * B)), d5));
}

INLINE void gather_result(vf *m, int64_t step) {
  vf even_a = m[step] + m[2 * step], odd_a = m[step] - m[2 * step];
  vf even_b = m[3 * step] + m[4 * step], odd_b = m[3 * step] - m[4 * step];
  m[0] += even_a + even_b;
  m[step] = v_fma(odd_a, v_all(A), odd_b * B);
  m[2 * step] = v_fma(even_a, v_all(A * A), even_b * (B * B));
  m[3 * step] = v_fma(odd_a, v_all(A * A * A), v_fma(odd_b, v_all(B * B * B), m[5 * step]));
}

void KERNEL(winograd_filter)(const float *taps, int64_t channel, int64_t channels, int64_t columns, float *packed) {
  int64_t padded = sdk_round_up(columns, LANES);
  for (int64_t c = 0; c < padded; c += LANES) {
    int64_t panel = c / PANEL * PANEL, width = sdk_min(padded - panel, PANEL);
    vf g[WINOGRAD_POINTS];
    for (int64_t tap = 0; tap < 9; tap++)
      g[tap / 3 * 6 + tap % 3] = v_load(taps + tap * STRIP + c);
    for (int64_t i = 0; i < 3; i++)
      spread_filter(g + 6 * i, 1);
    for (int64_t i = 0; i < 6; i++)
      spread_filter(g + i, 6);
    for (int64_t point = 0; point < WINOGRAD_POINTS; point++)
      v_store(packed + (point * padded + panel) * channels + channel * width + c - panel, g[point]);
  }
}

INLINE vf load_channels(graft_dtype dtype, const char *source, int64_t c, int64_t count) {
  return dtype == GRAFT_F32 ? v_load_up_to((const float *)source + c, count) : v_load_as(dtype, source + 2 * c);
}

/* The squares of the central pixels have a sum each. Those of the others have two, which halves their latency. */
enum { CENTRAL_SUMS = 4, SQUARE_SUMS = CENTRAL_SUMS + 2 };

INLINE int sum_for_pixel(int64_t y, int64_t x) {
  return (int)(y / 2 == 1 && x / 2 == 1 ? y % 2 * 2 + x % 2 : CENTRAL_SUMS + x % 2);
}

SPECIALISED void transform_patch(graft_dtype dtype, const char *const *sources, int64_t tiles, int64_t c, int64_t count,
                                 float *out, int64_t plane, vf *squares) {
  vf d[WINOGRAD_POINTS];
  UNROLLED
  for (int64_t y = 0; y < 6; y++) {
    UNROLLED
    for (int64_t x = 0; x < 6; x++) {
      vf pixel = d[6 * y + x] = load_channels(dtype, sources[(6 * y + x) * tiles], c, count);
      squares[sum_for_pixel(y, x)] = v_fma(pixel, pixel, squares[sum_for_pixel(y, x)]);
    }
    spread_input(d + 6 * y, 1);
  }
  UNROLLED
  for (int64_t x = 0; x < 6; x++) {
    spread_input(d + x, 6);
    UNROLLED
    for (int64_t y = 0; y < 6; y++)
      v_store(out + (6 * y + x) * plane + c, d[6 * y + x]);
  }
}

void KERNEL(winograd_input)(graft_dtype dtype, const char *const *sources, int64_t tiles, int64_t channels, float *out,
                            int64_t width, int64_t plane, patch_energy *energies) {
  for (int64_t tile = 0; tile < tiles; tile++) {
    vf squares[SQUARE_SUMS] = {0};
    int64_t c = 0;
    for (; dtype == GRAFT_BF16 && c < channels; c += LANES)
      transform_patch(GRAFT_BF16, sources + tile, tiles, c, LANES, out + tile * width, plane, squares);
    for (; c + LANES <= channels; c += LANES)
      transform_patch(GRAFT_F32, sources + tile, tiles, c, LANES, out + tile * width, plane, squares);
    if (c < channels)
      transform_patch(GRAFT_F32, sources + tile, tiles, c, channels - c, out + tile * width, plane, squares);
    energies[tile].whole = v_fold_lanes(IR_SUM, squares[CENTRAL_SUMS] + squares[CENTRAL_SUMS + 1]);
    UNROLLED
    for (int i = 0; i < CENTRAL_SUMS; i++)
      energies[tile].whole += energies[tile].centre[i] = v_fold_lanes(IR_SUM, squares[i]);
  }
}

float KERNEL(pixel_energy)(graft_dtype dtype, const char *source, int64_t channels) {
  vf squares = v_zero();
  for (int64_t c = 0; c < channels; c += LANES) {
    vf pixel = load_channels(dtype == GRAFT_F32 ? GRAFT_F32 : GRAFT_BF16, source, c, channels - c);
    squares = v_fma(pixel, pixel, squares);
  }
  return v_fold_lanes(IR_SUM, squares);
}

void KERNEL(winograd_output)(const float *sums, int64_t plane, int64_t columns, const post_ops *lines,
                             int64_t line_count, int64_t pixels) {
  for (int64_t first = 0; first < pixels; first += 4, sums += STRIP)
    for (int64_t c = 0; c < columns; c += LANES) {
      vf m[WINOGRAD_POINTS];
      UNROLLED
      for (int64_t x = 0; x < 6; x++) {
        UNROLLED
        for (int64_t y = 0; y < 6; y++)
          m[6 * y + x] = v_load(sums + (6 * y + x) * plane + c);
        gather_result(m + x, 6);
      }
      for (int64_t y = 0; y < line_count; y++) {
        const post_ops end = lines[y];
        gather_result(m + 6 * y, 1);
        UNROLLED
        for (int64_t x = 0; x < 4; x++)
          if (first + x < pixels)
            v_finish(&end, first + x, c, columns - c, m[6 * y + x]);
      }
    }
}
