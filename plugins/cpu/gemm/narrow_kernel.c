/* Exact products of bytes on processors that can only add them in 16 bits. See `group_size`. */
#include "plugins/cpu/gemm/tile_kernel.h"
#include "plugins/cpu/simd/x86_groups.h"

_Static_assert(sizeof(group_limits) <= 2 * GROUP_UNITS && sizeof(byte_group) == 4 * GROUP_UNITS,
               "a group has its room");

typedef struct panel_limits {
  uint32_t *units;
  group_limits *groups;
  char *sums;
} panel_limits;

INLINE panel_limits limits_of(const char *all, int64_t units, int64_t panel) {
  char *groups = (char *)all + MOST_PANELS * units * (int64_t)sizeof(uint32_t);
  return (panel_limits){(uint32_t *)all + panel * units, (group_limits *)(groups + panel * units * 2),
                        groups + MOST_PANELS * units * 2 + panel * (units / GROUP_UNITS) * PANEL * 4};
}

/* A column's weights in a group, by the parity of their pairs. */
typedef struct weight_totals {
  vf positive[2], negative[2]; /* the sums of squares */
  vi sums[2];
} weight_totals;

/* Gives the sizes of the pairs' sums. */
INLINE vf add_pair(weight_totals *totals, vu quads, int parity) {
  const vi pair[] = {(vi)(quads << (24 - 16 * parity)) >> 24, (vi)(quads << (16 - 16 * parity)) >> 24};
  for (int i = 0; i < 2; i++) {
    const vf above = v_max(v_to_float(pair[i]), v_zero()), below = v_min(v_to_float(pair[i]), v_zero());
    totals->positive[parity] += above * above;
    totals->negative[parity] += below * below;
  }
  totals->sums[parity] += pair[0] + pair[1];
  return v_abs(v_to_float(pair[0] + pair[1]));
}

static uint16_t energy_limit(vf energies) {
  const double limit = (double)INT16_MAX * INT16_MAX / 4 / v_fold_lanes(IR_MAXIMUM, energies);
  return limit < UINT16_MAX - 1 ? (uint16_t)limit : UINT16_MAX - 1;
}

/* For up to a group of units. The lanes past `columns` hold any values. `out_sums` may be NULL. */
static group_limits limit_units(const char *unit, int64_t count, int64_t columns, uint32_t *out_limits,
                                char *out_sums) {
  vf largest[GROUP_UNITS][2] = {0}, any[2] = {0}, one_sign[2] = {0};
  group_limits found = {.any.largest = UINT8_MAX};
  for (int64_t c = 0; c < columns; c += LANES) {
    weight_totals totals = {0};
    for (int64_t u = 0; u < count; u++) {
      const vu quads =
          (vu)v_first_lanes(v_load(unit + (u * sdk_round_up(columns, LANES) + c) * 4), columns - c, v_zero());
      for (int parity = 0; parity < 2; parity++)
        largest[u][parity] = v_max(largest[u][parity], add_pair(&totals, quads, parity));
    }
    for (int parity = 0; parity < 2; parity++) {
      any[parity] = v_max(any[parity], totals.positive[parity] + totals.negative[parity]);
      one_sign[parity] = v_max(one_sign[parity], v_max(totals.positive[parity], totals.negative[parity]));
    }
    if (out_sums)
      v_store(out_sums + c * 4, (vf)(((vu)totals.sums[0] & 0xffff) | (vu)totals.sums[1] << 16));
  }
  memset(out_limits, 0, (size_t)count * sizeof *out_limits);
  for (int parity = 0; parity < 2; parity++) {
    found.any.energies[parity] = energy_limit(any[parity]);
    found.of_positive[parity] = energy_limit(one_sign[parity]);
    for (int64_t u = 0; u < count; u++) {
      const int32_t size = (int32_t)v_fold_lanes(IR_MAXIMUM, largest[u][parity]),
                    limit = size <= 128 ? UINT8_MAX : INT16_MAX / size;
      out_limits[u] |= (uint32_t)limit * 0x101U << 16 * parity;
      found.any.largest = (uint16_t)sdk_min(found.any.largest, limit);
    }
  }
  return found;
}

void KERNEL(find_limits)(const char *block, int64_t taps, int64_t depth, int64_t columns, bool has_sums, char *out) {
  for (int64_t panel = 0; panel * PANEL < columns; panel++) {
    const int64_t width = sdk_min(columns - panel * PANEL, PANEL), unit_bytes = sdk_round_up(width, LANES) * 4;
    const panel_limits to = limits_of(out, taps * depth, panel);
    for (int64_t unit = 0, group = 0, count; unit < taps * depth; unit += count) {
      count = sdk_min(depth - unit % depth, GROUP_UNITS);
      const group_limits found =
          limit_units(block + panel * taps * depth * PANEL * 4 + unit * unit_bytes, count, width, to.units + unit,
                      has_sums && count == GROUP_UNITS ? to.sums + group * unit_bytes : NULL);
      if (count == GROUP_UNITS)
        to.groups[group++] = found;
    }
  }
}

INLINE group_size measure_group(const char *const *a, int64_t k, int zero_point) {
  byte_group low = group_load(a[0] + k, GROUP_UNITS), high = low;
  UNROLLED
  for (int r = 1; r < TILE_ROWS; r++) {
    high = group_larger(high, group_load(a[r] + k, GROUP_UNITS));
    low = group_smaller(low, group_load(a[r] + k, GROUP_UNITS));
  }
  const uint32_t energies = group_energies(zero_point ? group_distance(low, high, zero_point) : high);
  return (group_size){{(uint16_t)energies, (uint16_t)(energies >> 16)}, zero_point ? group_largest(high) : 0};
}

void KERNEL(prepare_rows)(const tile *at, int64_t rows, prepared_rows *prepared) {
  group_size *out_sizes = prepared->sizes;
  const int64_t groups = at->args->depth / GROUP_UNITS;
  const int zero_point = at->args->zero_point;
  const char *a[TILE_ROWS];
  for (int64_t tap = 0; tap < at->args->taps && tap * groups < MOST_GROUPS; tap++) {
    tile_find_rows(at, rows, tap, a);
    for (int64_t i = 0, count = sdk_min(groups, MOST_GROUPS - tap * groups); i < count; i++)
      *out_sizes++ =
          zero_point ? measure_group(a, i * GROUP_UNITS * 4, zero_point) : measure_group(a, i * GROUP_UNITS * 4, 0);
  }
}

INLINE bool fits(const group_size *size, const group_limits *limits, int zero_point) {
  const uint16_t *energies = zero_point ? limits->any.energies : limits->of_positive;
  return (size->energies[0] <= energies[0]) & (size->energies[1] <= energies[1]) &
         (size->largest <= limits->any.largest);
}

/* The sums wrap around on the way. They start at the zero point's share, and so end within their range. */
INLINE void add_group(int rows, int vectors, const char *const *a, int64_t k, const char *b, const vi *starts,
                      vf totals[TILE_ROWS][PANEL_VECTORS]) {
  vi sums[TILE_ROWS][PANEL_VECTORS], columns[PANEL_VECTORS];
  EACH_SUM
    sums[r][v] = starts[v];
  UNROLLED
  for (int64_t u = 0; u < GROUP_UNITS; u++) {
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
      columns[v] = (vi)v_load(b + (u * vectors + v) * sizeof(vf));
    UNROLLED
    for (int r = 0; r < rows; r++) {
      float unit;
      memcpy(&unit, a[r] + k + 4 * u, sizeof unit);
      UNROLLED
      for (int v = 0; v < vectors; v++)
        sums[r][v] = v_add_byte_products_now(sums[r][v], (vi)v_all(unit), columns[v]);
    }
  }
  EACH_SUM
    totals[r][v] = (vf)((vu)totals[r][v] + (vu)v_join_pairs(sums[r][v]));
  __asm__ volatile("" ::: "memory"); /* the registers have no room for the totals */
}

/* A unit whose pairs may overflow is multiplied by half of each at a time. */
INLINE void add_units(int rows, int vectors, const char *const *a, int64_t k, const char *b, const uint32_t *limits,
                      int64_t count, vf totals[TILE_ROWS][PANEL_VECTORS]) {
  byte_group largest = group_load(a[0] + k, count);
  UNROLLED
  for (int r = 1; r < rows; r++)
    largest = group_larger(largest, group_load(a[r] + k, count));
  unsigned risky = group_units_beyond(largest, group_load(limits, count));
  vf sums[TILE_ROWS][PANEL_VECTORS];
  EACH_SUM
    sums[r][v] = totals[r][v];
  for (int64_t u = 0; u < count && !risky; u++)
    multiply_unit(U8_S8_NARROW, rows, vectors, a, k + 4 * u, b + u * vectors * sizeof(vf), sums);
  for (int64_t u = risky ? 0 : count, is_second = false; u < count; u += !is_second) {
    const bool is_halved = risky >> u & 1;
    vu masked[PANEL_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++)
      masked[v] = (vu)v_load(b + (u * vectors + v) * sizeof(vf)) & (!is_halved  ? UINT32_MAX
                                                                    : is_second ? 0xff00ff00
                                                                                : 0x00ff00ff);
    multiply_unit(U8_S8_NARROW, rows, vectors, a, k + 4 * u, (const char *)masked, sums);
    is_second = is_halved && !is_second;
  }
  EACH_SUM
    totals[r][v] = sums[r][v];
  __asm__ volatile("" ::: "memory");
}

SPECIALISED void sum_tile(int rows, int vectors, tile *at, vf totals[TILE_ROWS][PANEL_VECTORS]) {
  const int64_t depth = at->args->depth, unit_bytes = vectors * (int64_t)sizeof(vf);
  const int zero_point = at->args->zero_point;
  const panel_limits limits = limits_of(at->args->limits, at->args->panel_depth, at->column / PANEL);
  const char *a[TILE_ROWS], *b = at->b;
  vi left_out[PANEL_VECTORS] = {0}; /* the weights that the zero point has not met */
  EACH_SUM
    totals[r][v] = v_zero();
  for (int64_t tap = 0, group = 0; tap < at->args->taps; tap++) {
    int64_t unit = 0;
    tile_find_rows(at, rows, tap, a);
    for (; unit + GROUP_UNITS <= depth; unit += GROUP_UNITS, group++, b += GROUP_UNITS * unit_bytes) {
      for (int i = 0; i < 2; i++, at->fetch += at->fetch_step)
        __builtin_prefetch((const void *)at->fetch, 0, 2); /* NOLINT(performance-no-int-to-ptr): it may pass the end */
      if (group >= MOST_GROUPS || !fits(at->prepared->sizes + group, limits.groups + group, zero_point)) {
        add_units(rows, vectors, a, 4 * unit, b, limits.units + tap * depth + unit, GROUP_UNITS, totals);
        continue;
      }
      vi starts[PANEL_VECTORS] = {0};
      UNROLLED
      for (int v = 0; v < vectors && zero_point; v++) {
        const vi sums = (vi)v_load(limits.sums + group * unit_bytes + v * sizeof(vf));
        starts[v] = v_scale_pairs(sums, -zero_point);
        left_out[v] += v_join_pairs(sums);
      }
      add_group(rows, vectors, a, 4 * unit, b, starts, totals);
    }
    if (unit < depth)
      add_units(rows, vectors, a, 4 * unit, b, limits.units + tap * depth + unit, depth - unit, totals);
    b += (depth - unit) * unit_bytes;
  }
  if (zero_point)
    EACH_SUM
      totals[r][v] = (vf)((vu)totals[r][v] + (vu)left_out[v] * (uint32_t)zero_point);
}

void KERNEL(sum_prepared)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]) {
  FOR_TILE(sum_tile, rows, vectors, at, out);
}
