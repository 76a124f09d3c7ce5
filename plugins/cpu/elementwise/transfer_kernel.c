#include "plugins/cpu/elementwise/transfer_kernel.h"

#include "plugins/cpu/simd/convert.h"

/* Up to a vector of elements, of which the one in lane i is number first + (phase + i) / block * stride. */
static vf gather(const place *from, int64_t first, int64_t stride, int64_t block, int64_t phase, int64_t count) {
  int bits = element_bits(from->dtype);
  union {
    uint32_t words[LANES];
    uint16_t halves[LANES];
    uint8_t bytes[LANES];
  } elements = {{0}};
  first += phase / block * stride;
  phase %= block;
  for (int i = 0; i < count && i < LANES; i++) {
    if (bits == 32)
      elements.words[i] = ((const uint32_t *)from->base)[first];
    else if (bits == 16)
      elements.halves[i] = ((const uint16_t *)from->base)[first];
    else if (bits == 8)
      elements.bytes[i] = ((const uint8_t *)from->base)[first];
    else
      elements.bytes[i / 2] |= (((const uint8_t *)from->base)[first / 2] >> first % 2 * 4 & 15) << i % 2 * 4;
    if (++phase == block) {
      phase = 0;
      first += stride;
    }
  }
  return v_load_as(from->dtype, &elements);
}

static void scatter(const place *to, int64_t first, int64_t stride, int64_t count, vf lanes) {
  int bits = element_bits(to->dtype);
  union {
    uint32_t words[LANES];
    uint16_t halves[LANES];
    uint8_t bytes[LANES];
  } elements = {{0}};
  v_store_as(to->dtype, &elements, lanes);
  for (int i = 0; i < count && i < LANES; i++, first += stride)
    if (bits == 32)
      ((uint32_t *)to->base)[first] = elements.words[i];
    else if (bits == 16)
      ((uint16_t *)to->base)[first] = elements.halves[i];
    else
      ((uint8_t *)to->base)[first] = elements.bytes[i];
}

INLINE vf load_run(graft_dtype dtype, const place *from, int64_t first, int64_t count) {
  if (element_bits(dtype) == 32)
    return v_load_up_to((const float *)from->base + first, count);
  if (element_bits(dtype) == 4 && (count < LANES || first % 2))
    return gather(from, first, 1, 1, 0, count);
  const char *elements = from->base + (uint64_t)first * element_bits(dtype) / 8;
  uint32_t local[MAX_LANES];
  if (count < LANES)
    v_fetch_bytes(local, elements, (int)count * element_bits(dtype) / 8);
  return v_load_as(dtype, count < LANES ? (const char *)local : elements);
}

INLINE void store_run(graft_dtype dtype, const place *to, int64_t first, int64_t count, vf lanes) {
  char *elements = to->base + first * (element_bits(dtype) / 8);
  if (element_bits(dtype) == 32) {
    v_store_up_to((float *)elements, lanes, count);
  } else if (count >= LANES) {
    v_store_as(dtype, elements, lanes);
  } else {
    uint32_t local[MAX_LANES] = {0};
    v_store_as(dtype, local, lanes);
    v_put_bytes(elements, local, (int)count * element_bits(dtype) / 8);
  }
}

static vf load_everywhere(const place *from, int64_t number) {
  if (from->dtype == GRAFT_F32)
    return v_all(((const float *)from->base)[number]);
  return v_permute(gather(from, number, 0, 1, 0, 1), vi_all(0));
}

SPECIALISED void load_rows(graft_dtype dtype, const place *given, int64_t rows, float *slot) {
  const place from = *given;
  for (int64_t r = 0; r < rows; r++)
    for (int64_t c = 0; c < from.columns; c += LANES, slot += LANES)
      v_store(slot, load_run(dtype, &from, from.offset + r * from.row_stride + c, from.columns - c));
}

SPECIALISED void load_transposed(graft_dtype dtype, const place *given, float *slot) {
  const place local = *given, *from = &local;
  int64_t width = padded_width(from->columns), rows = from->rows, stride = from->column_stride;
  for (int64_t c = 0; c < from->columns; c += LANES)
    for (int64_t r = 0; r < rows; r += LANES) {
      vf tile[LANES];
      int64_t first = from->offset + c * stride + r, columns = from->columns - c;
      UNROLLED
      for (int i = 0; i < LANES; i++)
        tile[i] = i < columns ? load_run(dtype, from, first + i * stride, rows - r) : v_zero();
      v_transpose(tile);
      UNROLLED
      for (int i = 0; i < LANES; i++)
        if (i < rows - r)
          v_store(slot + (r + i) * width + c, tile[i]);
    }
}

static void load_scattered(const place *from, int64_t rows, float *slot) {
  for (int64_t r = 0; r < rows; r++)
    for (int64_t c = 0; c < from->columns; c += LANES, slot += LANES) {
      int64_t first = from->offset + r * from->row_stride, phase = from->phase + c;
      if (!from->base)
        v_store(slot, (vf)((vu)v_lane_numbers() * (uint32_t)from->column_stride +
                           (uint32_t)(first + c * from->column_stride)));
      else if (from->block >= LANES && phase % from->block + LANES <= from->block)
        v_store(slot, load_everywhere(from, first + phase / from->block * from->column_stride));
      else
        v_store(slot, gather(from, first, from->column_stride, from->block, phase, from->columns - c));
    }
}

/* A few rows are quicker to gather than to transpose. */
INLINE bool is_transposed(const place *at) {
  return at->base && at->row_stride == 1 && at->block == 1 && at->rows > 2;
}

#define LOAD_CASE(dtype)                                                                                               \
  case dtype:                                                                                                          \
    load_rows(dtype, from, rows, slot);                                                                                \
    break

static void load_contiguous(const place *from, int64_t rows, float *slot) {
  switch (from->dtype) {
    LOAD_CASE(GRAFT_BF16);
    LOAD_CASE(GRAFT_F16);
    LOAD_CASE(GRAFT_S8);
    LOAD_CASE(GRAFT_U8);
    LOAD_CASE(GRAFT_BOOLEAN);
    LOAD_CASE(GRAFT_F8_E5M2);
    LOAD_CASE(GRAFT_F8_E4M3);
    LOAD_CASE(GRAFT_S4);
    LOAD_CASE(GRAFT_U4);
  default:
    load_rows(GRAFT_F32, from, rows, slot);
  }
}

static void load_transposed_as(const place *from, float *slot) {
  if (element_bits(from->dtype) == 32)
    load_transposed(GRAFT_F32, from, slot);
  else if (from->dtype == GRAFT_BF16)
    load_transposed(GRAFT_BF16, from, slot);
  else if (from->dtype == GRAFT_S8)
    load_transposed(GRAFT_S8, from, slot);
  else if (from->dtype == GRAFT_U8)
    load_transposed(GRAFT_U8, from, slot);
  else
    load_transposed(from->dtype, from, slot);
}

value KERNEL(load)(const place *from, float *slot) {
  int64_t rows = from->row_stride ? from->rows : 1;
  if (place_is_lanes(from))
    return (value){(const float *)from->base + from->offset, from->row_stride, LANES};
  if (!from->column_stride) {
    for (int64_t r = 0; r < rows; r++) {
      int64_t number = from->offset + r * from->row_stride;
      v_store(slot + r * LANES, from->base ? load_everywhere(from, number) : (vf)vi_all((int32_t)number));
    }
    return (value){slot, from->row_stride ? LANES : 0, 0};
  }
  if (from->base && from->column_stride == 1 && from->block == 1)
    load_contiguous(from, rows, slot);
  else if (is_transposed(from))
    load_transposed_as(from, slot);
  else
    load_scattered(from, rows, slot);
  return (value){slot, from->row_stride ? padded_width(from->columns) : 0, LANES};
}

SPECIALISED void store_rows(graft_dtype dtype, const place *given, value source) {
  const place to = *given;
  for (int64_t r = 0; r < to.rows; r++) {
    const float *lanes = source.data + r * source.stride;
    for (int64_t c = 0; c < to.columns; c += LANES, lanes += source.step)
      store_run(dtype, &to, to.offset + r * to.row_stride + c, to.columns - c, v_load(lanes));
  }
}

SPECIALISED void store_transposed(graft_dtype dtype, const place *given, value source) {
  const place local = *given, *to = &local;
  for (int64_t c = 0; c < to->columns; c += LANES)
    for (int64_t r = 0; r < to->rows; r += LANES) {
      vf tile[LANES];
      const float *lanes = source.data + r * source.stride + c / LANES * source.step;
      UNROLLED
      for (int i = 0; i < LANES; i++)
        tile[i] = i < to->rows - r ? v_load(lanes + i * source.stride) : v_zero();
      v_transpose(tile);
      UNROLLED
      for (int i = 0; i < LANES; i++)
        if (i < to->columns - c)
          store_run(dtype, to, to->offset + (c + i) * to->column_stride + r, to->rows - r, tile[i]);
    }
}

static void store_transposed_as(const place *to, value source) {
  if (element_bits(to->dtype) == 32)
    store_transposed(GRAFT_F32, to, source);
  else if (to->dtype == GRAFT_S8)
    store_transposed(GRAFT_S8, to, source);
  else if (to->dtype == GRAFT_U8)
    store_transposed(GRAFT_U8, to, source);
  else
    store_transposed(to->dtype, to, source);
}

static void store_scattered(const place *to, value source) {
  for (int64_t r = 0; r < to->rows; r++)
    for (int64_t c = 0; c < to->columns; c += LANES)
      scatter(to, to->offset + r * to->row_stride + c * to->column_stride, to->column_stride, to->columns - c,
              v_load(source.data + r * source.stride + c / LANES * source.step));
}

void KERNEL(store)(const place *to, value source) {
  if (to->column_stride != 1 && is_transposed(to))
    store_transposed_as(to, source);
  else if (to->column_stride != 1)
    store_scattered(to, source);
  else if (element_bits(to->dtype) == 32)
    store_rows(GRAFT_F32, to, source);
  else if (to->dtype == GRAFT_BF16)
    store_rows(GRAFT_BF16, to, source);
  else if (to->dtype == GRAFT_F16)
    store_rows(GRAFT_F16, to, source);
  else if (to->dtype == GRAFT_BOOLEAN)
    store_rows(GRAFT_BOOLEAN, to, source);
  else if (to->dtype == GRAFT_S8)
    store_rows(GRAFT_S8, to, source);
  else if (to->dtype == GRAFT_U8)
    store_rows(GRAFT_U8, to, source);
  else
    store_rows(to->dtype, to, source);
}

void KERNEL(shuffle)(const shuffle_args *given) {
  const shuffle_args args = *given;
  for (int64_t r = 0; r < args.rows; r++)
    for (int64_t c = 0; c < args.count; c += LANES) {
      const int32_t *in = (const int32_t *)args.in + r * args.in_stride;
      vi lanes = {0};
      UNROLLED
      for (int i = 0; i < LANES; i++)
        lanes[i] = in[args.offsets[c + i]];
      v_store_up_to(args.out + r * args.out_stride + c, (vf)lanes, args.count - c);
    }
}
