/* Which tiles Winograd may compute. It mixes all 36 pixels of a patch, so each result takes on the rounding error of
 * the largest, and any NaN or infinity. That is harmless while each result's own window has a fair share of the patch's
 * energy, which is its sum of squares. */
#include "plugins/cpu/conv/winograd.h"

#include <math.h>

/* Even pixels give a window a quarter. At this limit, one pixel is 96 times the others, which puts an error of about
 * 100 spacings of f32 into the results that do not depend on it. */
#define LEAST_SHARE (1.0F / 1024)

/* Each window has one of the four central pixels, and the first three of a line have the same one. */
static bool has_fair_centre(const patch_energy *energy, int64_t height, int64_t width) {
  for (int y = 0; y <= (height == 4); y++)
    for (int x = 0; x <= (width == 4); x++)
      if (energy->centre[2 * y + x] < energy->whole * LEAST_SHARE)
        return false;
  return true;
}

static bool has_fair_windows(const patch *pixels, float whole) {
  float energies[6][6];
  for (int i = 0; i < WINOGRAD_POINTS; i++)
    energies[i / 6][i % 6] = cpu.conv->pixel_energy(pixels->dtype, pixels->sources[i * pixels->step], pixels->channels);
  for (int y = 0; y < pixels->height; y++)
    for (int x = 0; x < pixels->width; x++) {
      float window = 0;
      for (int tap = 0; tap < 9; tap++)
        window += energies[y + tap / 3][x + tap % 3];
      if (window < whole * LEAST_SHARE)
        return false;
    }
  return true;
}

bool patch_is_even(const patch *pixels, const patch_energy *energy) {
  return isfinite(energy->whole) &&
         (has_fair_centre(energy, pixels->height, pixels->width) || has_fair_windows(pixels, energy->whole));
}
