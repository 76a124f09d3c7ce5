/* Products of floats that are rounded to bytes, with a scale for each block. See `byte_block`.
 *
 * Without a dot product of bytes, a lane has two sums of 16 bits: of the even and of the odd pairs of a block. By
 * Cauchy and Schwarz, neither exceeds the length of its values times that of its weights, so a scale bounds those
 * lengths too. A pair of products must not saturate, which leaves the weights 7 bits. */
#include "plugins/cpu/gemm/tile_kernel.h"

enum { QUADS = QUANTIZED_BLOCK / 4, LINE = 64, AHEAD = 4096 };
enum { NARROW_OFFSET = 64, LONGEST_VALUES = 202, LONGEST_WEIGHTS = 158, ROUNDING = 2 };
_Static_assert((LONGEST_VALUES + ROUNDING) * (LONGEST_WEIGHTS + ROUNDING) <= INT16_MAX, "a block's sums fit");
_Static_assert(2 * 2 * NARROW_OFFSET * INT8_MAX <= INT16_MAX, "a pair fits");

/* A block of zeros must not get a subnormal scale, which is slow. */
#define LEAST_SIZE 0x1p-100F

INLINE int offset_of_weights(bool has_dots) {
  return has_dots ? 128 - BYTE_OFFSET : NARROW_OFFSET;
}

/* A lane holds a column. */
INLINE void pack_block(const float *rows, bool has_dots, int64_t stride, char *out) {
  vf size = v_all(LEAST_SIZE), squares[2] = {0};
  for (int64_t k = 0; k < QUANTIZED_BLOCK; k++)
    size = v_largest(size, v_abs(v_load(rows + k * STRIP)));
  const vf shrink = 1 / size;
  for (int64_t k = 0; k < QUANTIZED_BLOCK; k++) {
    const vf share = v_load(rows + k * STRIP) * shrink;
    squares[k / 2 % 2] += share * share;
  }
  const vf steps = has_dots
                       ? v_all(INT8_MAX)
                       : v_min((float)LONGEST_WEIGHTS / v_sqrt(v_max(squares[0], squares[1])), v_all(NARROW_OFFSET));
  for (int64_t quad = 0; quad < QUADS; quad++) {
    vu word = {0};
    UNROLLED
    for (uint32_t k = 0; k < 4; k++)
      word |=
          (((vu)v_to_int(v_load(rows + (4 * quad + k) * STRIP) * shrink * steps) + offset_of_weights(has_dots)) & 0xff)
          << 8 * k;
    v_store(out + quad * stride, (vf)word);
  }
  v_store(out + QUADS * stride, size / steps);
}

void KERNEL(pack_blocks)(const pack_args *args) {
  const int64_t lane_bytes = gemm_lane_bytes(S8_BLOCKS), columns = sdk_round_up(args->columns, LANES);
  for (int64_t c = 0; c < columns; c += LANES) {
    const int64_t panel = c / PANEL * PANEL, width = sdk_min(columns - panel, PANEL);
    char *out = args->block + (panel * args->block_depth + args->first_unit * width) * lane_bytes + (c - panel) * 4;
    for (int64_t u = 0; u < args->units; u++)
      pack_block(args->rows + u * QUANTIZED_BLOCK * STRIP + c, args->has_dots, width * 4, out + u * width * lane_bytes);
  }
}

/* Lane 0 gets the sum of the even pairs, and lane 2 that of the odd ones. */
INLINE vf sum_pairs(vf x) {
  UNROLLED
  for (int distance = LANES / 2; distance; distance /= 2)
    x += distance == 2 ? v_zero() : v_permute(x, v_lane_numbers() ^ distance);
  return x;
}

/* A value that is not finite makes the scale NaN or infinite. */
INLINE void quantize_block(const float *x, bool has_dots, byte_block *out) {
  enum { VECTORS = QUANTIZED_BLOCK / LANES };
  vf shares[VECTORS], largest = v_all(LEAST_SIZE), squares = v_zero(), sums = v_zero();
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v++)
    largest = v_max(largest, v_abs(shares[v] = v_load(x + v * LANES)));
  UNROLLED
  for (int distance = LANES / 2; distance; distance /= 2)
    largest = v_max(largest, v_permute(largest, v_lane_numbers() ^ distance));
  const vf shrink = 1 / largest;
  UNROLLED
  for (int v = 0; v < VECTORS; v++) {
    shares[v] *= shrink;
    squares = v_fma(shares[v], shares[v], squares);
  }
  squares = sum_pairs(squares);
  const vf both = squares + v_permute(squares, v_lane_numbers() ^ 2);
  const vf longest = v_sqrt(v_max(squares, both - squares));
  const vf steps = v_min(v_all(INT8_MAX), has_dots ? both + INT8_MAX : (float)LONGEST_VALUES / longest);
  const vf factor = v_all(steps[0]);
  UNROLLED
  for (int64_t v = 0; v < VECTORS; v += PANEL_VECTORS) {
    vi values[PANEL_VECTORS] = {0};
    int8_t bytes[PANEL];
    UNROLLED
    for (int i = 0; i < sdk_min(PANEL_VECTORS, VECTORS); i++) {
      values[i] = v_to_int(shares[v + i] * factor);
      sums += v_to_float(values[i]);
    }
    v_narrow_panel(GRAFT_S8, bytes, values);
    memcpy(out->values + v * LANES, bytes, (size_t)sdk_min(PANEL, QUANTIZED_BLOCK));
  }
  const vu starts = (vu)v_to_int(sum_pairs(sums)) * (uint32_t)-offset_of_weights(has_dots);
  out->start = has_dots ? starts[0] + starts[2] : (starts[0] & 0xffff) | starts[2] << 16;
  out->scale = largest[0] / steps[0];
}

void KERNEL(quantize_row)(const float *x, int64_t depth, bool has_dots, byte_block *out) {
  for (int64_t k = 0; k < depth; k += QUANTIZED_BLOCK) {
    float last[QUANTIZED_BLOCK];
    const bool is_whole = k + QUANTIZED_BLOCK <= depth;
    if (!is_whole)
      memcpy(memset(last, 0, sizeof last), x + k, (size_t)(depth - k) * sizeof *x);
    quantize_block(is_whole ? x + k : last, has_dots, out++);
  }
}

INLINE vf all_words(const char *from) {
  float word;
  memcpy(&word, from, sizeof word);
  return v_all(word);
}

INLINE void sum_block(int rows, int vectors, bool has_dots, const char *const *a, int64_t k, const char *b,
                      vf sums[TILE_ROWS][PANEL_VECTORS]) {
  vf columns[PANEL_VECTORS];
  EACH_SUM
    sums[r][v] = offset_of_weights(has_dots) ? all_words(a[r] + k + offsetof(byte_block, start)) : v_zero();
#ifdef HAS_LANE_PRODUCTS
  if (has_dots) {
    UNROLLED
    for (int64_t quad = 0; quad < QUADS; quad += ROUND) {
      vf units[TILE_ROWS];
      UNROLLED
      for (int r = 0; r < rows; r++)
        units[r] = v_load(a[r] + k + 4 * quad);
      multiply_lanes(U8_S8_QUADS, rows, vectors, units, b + quad * vectors * sizeof(vf), sums);
    }
    return;
  }
#endif
  UNROLLED
  for (int64_t quad = 0; quad < QUADS; quad++) {
    UNROLLED
    for (int64_t v = 0; v < vectors; v++)
      columns[v] = v_load(b + (quad * vectors + v) * sizeof(vf));
    EACH_SUM {
      const vf values = all_words(a[r] + k + 4 * quad);
      sums[r][v] = has_dots ? v_dot(U8_S8_QUADS, sums[r][v], columns[v], values)
                            : (vf)v_add_byte_products_now((vi)sums[r][v], (vi)columns[v], (vi)values);
    }
    if (has_dots)
      __asm__ volatile(""); /* loads that moved up would not fit in the registers */
  }
}

INLINE void add_block(int rows, int vectors, bool has_dots, const char *const *a, int64_t k, const char *b,
                      vf totals[TILE_ROWS][PANEL_VECTORS]) {
  vf sums[TILE_ROWS][PANEL_VECTORS];
  sum_block(rows, vectors, has_dots, a, k, b, sums);
  EACH_SUM {
    const vf scaled = v_to_float(has_dots ? (vi)sums[r][v] : v_join_pairs((vi)sums[r][v])) *
                      v_load(b + ((int64_t)QUADS * vectors + v) * sizeof(vf));
    totals[r][v] = v_fma(scaled, all_words(a[r] + k + offsetof(byte_block, scale)), totals[r][v]);
  }
  __asm__ volatile("" ::: "memory"); /* the registers have no room for the totals */
}

/* So few rows wait for the memory, which has the panels one after another. */
INLINE void fetch_ahead(int rows, int64_t unit_bytes, const char *b, tile *at) {
  /* NOLINTBEGIN(performance-no-int-to-ptr): they may pass the end */
  UNROLLED
  for (int64_t line = 0; line < unit_bytes && rows <= 2; line += LINE)
    __builtin_prefetch((const void *)((uintptr_t)b + AHEAD + (uintptr_t)line));
  UNROLLED
  for (int i = 0; i < FETCHES_IN_A_BLOCK && rows > 2; i++, at->fetch += at->fetch_step)
    __builtin_prefetch((const void *)at->fetch, 0, 2);
  /* NOLINTEND(performance-no-int-to-ptr) */
}

SPECIALISED void sum_tile(int rows, int vectors, bool has_dots, tile *shared, vf totals[TILE_ROWS][PANEL_VECTORS]) {
  tile at = *shared;
  const int64_t unit_bytes = (int64_t)vectors * LANES * gemm_lane_bytes(S8_BLOCKS);
  const int64_t end = at.args->a_offset + at.args->depth * (int64_t)sizeof(byte_block);
  const char *a[TILE_ROWS], *b = at.b;
  EACH_SUM {
    a[r] = at.args->a[at.row + r];
    totals[r][v] = v_zero();
  }
  for (int64_t k = at.args->a_offset; k < end; k += sizeof(byte_block), b += unit_bytes) {
    fetch_ahead(rows, unit_bytes, b, &at);
    add_block(rows, vectors, has_dots, a, k, b, totals);
  }
  shared->fetch = at.fetch;
}

void KERNEL(sum_blocks)(tile *at, int rows, int vectors, vf out[TILE_ROWS][PANEL_VECTORS]) {
  if (at->args->has_dots)
    FOR_TILE(sum_tile, rows, vectors, true, at, out);
  else
    FOR_TILE(sum_tile, rows, vectors, false, at, out);
}
