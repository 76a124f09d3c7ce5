/* The tiles of each class of device, and the choice among them. */
#include "sdk/gpu/builder.h"

#include <math.h>
#include <stdlib.h>

/* Without tuning, the choice is among a list's first few. Each list ends with a tile that any device can run. */
enum { DEFAULT_COUNT = 4, TILE_COUNT = 8 };

static const gpu_tile tiles[][TILE_COUNT] = {
    [GPU_CLASS_GPU] = {{16, 16, 8, 2, 16, 4},
                       {16, 16, 4, 1, 16, 4},
                       {8, 8, 4, 1, 16, 4},
                       {16, 16, 4, 2, 16, 4},
                       {16, 16, 8, 1, 16, 4},
                       {16, 8, 8, 2, 8, 4},
                       {8, 8, 8, 2, 16, 4},
                       {4, 4, 4, 1, 8, 4}},
    /* For 32 vector registers. A CPU with shorter vectors has half as many, and gets half the rows. */
    [GPU_CLASS_VECTOR_CPU] = {{4, 16, 8, 2, 64, 16},
                              {2, 8, 8, 2, 64, 16},
                              {1, 4, 8, 2, 32, 16},
                              {8, 32, 8, 2, 64, 16},
                              {4, 16, 8, 2, 128, 16},
                              {2, 16, 8, 2, 128, 16},
                              {8, 8, 8, 2, 64, 16},
                              {1, 2, 8, 1, 16, 16}},
    /* A load costs as much as dozens of multiplications there, so a thread has far more sums than registers. */
    [GPU_CLASS_LANE_CPU] = {{4, 4, 4, 2, 16, 4},
                            {8, 2, 28, 4, 16, 4},
                            {2, 4, 14, 8, 16, 4},
                            {8, 8, 16, 4, 16, 4},
                            {4, 4, 16, 4, 16, 4},
                            {8, 8, 8, 2, 16, 4},
                            {16, 16, 8, 2, 16, 4},
                            {4, 4, 4, 1, 8, 4}}};

static gpu_tile adapt(const gpu_limits *limits, gpu_tile tile) {
  if (limits->kind == GPU_CLASS_VECTOR_CPU && limits->lanes < tile.lanes) {
    tile.across *= tile.lanes / limits->lanes;
    tile.lanes = limits->lanes;
    tile.rows /= 2;
    tile.along *= 2;
  }
  return tile;
}

int64_t tile_shared_floats(const gpu_tile *tile) {
  return (int64_t)tile->depth * (tile->across * tile->vectors + 1) * tile->lanes +
         (int64_t)tile->along * tile->rows * (tile->depth + 4);
}

bool tile_at(const gpu_limits *limits, int number, gpu_tile *out_tile) {
  for (int i = 0; i < TILE_COUNT; i++) {
    *out_tile = adapt(limits, tiles[limits->kind][i]);
    bool fits = out_tile->across * out_tile->along <= limits->threads &&
                tile_shared_floats(out_tile) * 4 <= limits->shared_bytes;
    if ((fits || i == TILE_COUNT - 1) && number-- == 0)
      return true;
  }
  return false;
}

/* In multiply-adds: whole tiles, a price for each fetched element, and units that get no workgroup. */
static double cost_of(const gpu_limits *limits, const gpu_tile *tile, const gpu_tile_key *key) {
  static const double fetch_prices[] = {[GPU_CLASS_GPU] = 16, [GPU_CLASS_VECTOR_CPU] = 24, [GPU_CLASS_LANE_CPU] = 24};
  int64_t height = (int64_t)tile->along * tile->rows, width = (int64_t)tile->across * tile->vectors * tile->lanes;
  int64_t groups = sdk_times(key->batch, sdk_times(sdk_ceil_div(key->m, height), sdk_ceil_div(key->n, width)));
  double each = (double)(height * width) + fetch_prices[limits->kind] * (double)(height + width);
  if (limits->kind == GPU_CLASS_LANE_CPU && tile->rows * tile->vectors > 64 &&
      (double)groups * each * (double)key->k < 0x1p25)
    return INFINITY; /* it takes seconds to build */
  return each * (double)sdk_max(groups, limits->compute_units / sdk_max(key->k / 256, 1));
}

static gpu_cache_key cache_key(const gpu_device *device, const gpu_tile_key *key) {
  return (gpu_cache_key){device, "tile", key, sizeof *key};
}

void tile_store(const gpu_device *device, const gpu_tile_key *key, const gpu_tile *tile) {
  gpu_cache_key name = cache_key(device, key);
  gpu_cache_store(&name, tile, sizeof *tile);
}

/* A stored tile counts only if it is one of the device's. */
gpu_tile tile_choose(const gpu_builder *build, const gpu_tile_key *key) {
  gpu_cache_key name = cache_key(build->code->device, key);
  gpu_tile best, tile;
  size_t bytes = 0;
  if (build->forced_tile >= 0 && tile_at(&build->limits, build->forced_tile, &best))
    return best;
  void *stored = gpu_cache_load(&name, &bytes);
  tile_at(&build->limits, 0, &best);
  for (int i = 0; tile_at(&build->limits, i, &tile); i++) {
    bool is_stored = stored && bytes == sizeof tile && memcmp(stored, &tile, sizeof tile) == 0;
    if (is_stored || (i < DEFAULT_COUNT && cost_of(&build->limits, &tile, key) < cost_of(&build->limits, &best, key)))
      best = tile;
    if (is_stored)
      break;
  }
  free(stored);
  return best;
}

gpu_tile tile_for_attention(const gpu_limits *limits, int64_t queries) {
  static const gpu_tile first[] = {[GPU_CLASS_GPU] = {8, 16, 4, 1, 0, 4},
                                   [GPU_CLASS_VECTOR_CPU] = {2, 16, 8, 1, 0, 16},
                                   [GPU_CLASS_LANE_CPU] = {4, 4, 8, 1, 0, 4}};
  gpu_tile tile = adapt(limits, first[limits->kind]);
  while (tile.rows > 1 && tile.along * tile.rows / 2 >= queries)
    tile.rows /= 2;
  while (tile.along > 4 && tile.across * tile.along > limits->threads)
    tile.along /= 2;
  return tile;
}

int64_t tile_threads(const gpu_limits *limits) {
  int64_t threads = limits->kind == GPU_CLASS_GPU ? 256 : 64;
  while (threads > limits->threads)
    threads /= 2;
  return threads;
}
