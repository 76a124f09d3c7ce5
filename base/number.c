#include "base/number.h"

#include <math.h>

unsigned sdk_bits(graft_dtype dtype) {
  switch (dtype) {
  case GRAFT_F64:
  case GRAFT_S64:
  case GRAFT_U64:
    return 64;
  case GRAFT_F32:
  case GRAFT_S32:
  case GRAFT_U32:
    return 32;
  case GRAFT_BF16:
  case GRAFT_F16:
  case GRAFT_S16:
  case GRAFT_U16:
    return 16;
  case GRAFT_S4:
  case GRAFT_U4:
    return 4;
  default:
    return 8;
  }
}

bool sdk_is_integer(graft_dtype dtype) {
  return dtype != GRAFT_F32 && dtype != GRAFT_BF16 && dtype != GRAFT_F16 && dtype != GRAFT_F8_E5M2 &&
         dtype != GRAFT_F8_E4M3 && dtype != GRAFT_F64;
}

bool sdk_is_unsigned(graft_dtype dtype) {
  return dtype == GRAFT_U4 || dtype == GRAFT_U8 || dtype == GRAFT_U16 || dtype == GRAFT_U32 || dtype == GRAFT_U64;
}

typedef struct small_float {
  int exponent_bits, fraction_bits;
  unsigned first_special; /* the code after the largest finite one */
  bool has_infinity;
} small_float;

static small_float format_of(graft_dtype dtype) {
  switch (dtype) {
  case GRAFT_BF16:
    return (small_float){8, 7, 0x7f80, true};
  case GRAFT_F16:
    return (small_float){5, 10, 0x7c00, true};
  case GRAFT_F8_E5M2:
    return (small_float){5, 2, 0x7c, true};
  default:
    return (small_float){4, 3, 0x7f, false};
  }
}

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(exponent + 1023) << 52;
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static double decode(small_float format, unsigned code) {
  unsigned sign = 1U << (format.exponent_bits + format.fraction_bits), one = 1U << format.fraction_bits;
  unsigned magnitude = code & (sign - 1);
  int exponent = (int)(magnitude >> format.fraction_bits), bias = (1 << (format.exponent_bits - 1)) - 1;
  double value =
      (magnitude % one + (exponent ? one : 0)) * power_of_two((exponent ? exponent : 1) - bias - format.fraction_bits);
  if (magnitude >= format.first_special)
    value = format.has_infinity && magnitude == format.first_special ? INFINITY : NAN;
  return code & sign ? -value : value;
}

static unsigned encode(small_float format, double value) {
  unsigned sign = 1U << (format.exponent_bits + format.fraction_bits), code = format.first_special;
  int bias = (1 << (format.exponent_bits - 1)) - 1;
  if (isnan(value))
    return sign - 1;
  if (fabs(value) < power_of_two(bias + 2)) {
    int exponent = fabs(value) < power_of_two(1 - bias) ? 1 - bias : ilogb(value);
    unsigned steps = (unsigned)rint(fabs(value) * power_of_two(format.fraction_bits - exponent));
    code = ((unsigned)(exponent + bias - 1) << format.fraction_bits) + steps;
  }
  return (code < format.first_special ? code : format.first_special) | (signbit(value) ? sign : 0);
}

double sdk_load(graft_dtype dtype, const void *data, int64_t index) {
  const uint8_t *bytes = data;
  switch (dtype) {
  case GRAFT_F32:
    return ((const float *)data)[index];
  case GRAFT_BF16:
  case GRAFT_F16:
    return decode(format_of(dtype), ((const uint16_t *)data)[index]);
  case GRAFT_S32:
    return ((const int32_t *)data)[index];
  case GRAFT_S64:
    return (double)((const int64_t *)data)[index];
  case GRAFT_F64:
    return ((const double *)data)[index];
  case GRAFT_S16:
    return ((const int16_t *)data)[index];
  case GRAFT_U16:
    return ((const uint16_t *)data)[index];
  case GRAFT_U32:
    return ((const uint32_t *)data)[index];
  case GRAFT_U64:
    return (double)((const uint64_t *)data)[index];
  case GRAFT_S8:
    return ((const int8_t *)data)[index];
  case GRAFT_U8:
    return bytes[index];
  case GRAFT_BOOLEAN:
    return bytes[index] != 0;
  case GRAFT_S4:
    return (((bytes[index / 2] >> index % 2 * 4) & 15) ^ 8) - 8;
  case GRAFT_U4:
    return (bytes[index / 2] >> index % 2 * 4) & 15;
  default:
    return decode(format_of(dtype), bytes[index]);
  }
}

static int64_t saturate(double value, int64_t lowest, int64_t highest) {
  if (isnan(value))
    return 0;
  if (value <= (double)lowest)
    return lowest;
  return value >= (double)highest ? highest : (int64_t)rint(value);
}

static void store_nibble(uint8_t *bytes, int64_t index, int64_t value) {
  unsigned shift = index % 2 * 4;
  bytes[index / 2] = (uint8_t)((bytes[index / 2] & (0xf0U >> shift)) | ((uint64_t)value & 15) << shift);
}

void sdk_store(graft_dtype dtype, void *data, int64_t index, double value) {
  uint8_t *bytes = data;
  switch (dtype) {
  case GRAFT_F32:
    ((float *)data)[index] = (float)value;
    break;
  case GRAFT_BF16:
  case GRAFT_F16:
    ((uint16_t *)data)[index] = (uint16_t)encode(format_of(dtype), value);
    break;
  case GRAFT_S32:
    ((int32_t *)data)[index] = (int32_t)saturate(value, INT32_MIN, INT32_MAX);
    break;
  case GRAFT_S64:
    ((int64_t *)data)[index] = saturate(value, INT64_MIN, INT64_MAX);
    break;
  case GRAFT_F64:
    ((double *)data)[index] = value;
    break;
  case GRAFT_S16:
    ((int16_t *)data)[index] = (int16_t)saturate(value, INT16_MIN, INT16_MAX);
    break;
  case GRAFT_U16:
    ((uint16_t *)data)[index] = (uint16_t)saturate(value, 0, UINT16_MAX);
    break;
  case GRAFT_U32:
    ((uint32_t *)data)[index] = (uint32_t)saturate(value, 0, UINT32_MAX);
    break;
  case GRAFT_U64:
    ((uint64_t *)data)[index] = value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)rint(value) : 0;
    break;
  case GRAFT_S8:
    bytes[index] = (uint8_t)saturate(value, INT8_MIN, INT8_MAX);
    break;
  case GRAFT_U8:
    bytes[index] = (uint8_t)saturate(value, 0, UINT8_MAX);
    break;
  case GRAFT_BOOLEAN:
    bytes[index] = value != 0;
    break;
  case GRAFT_S4:
    store_nibble(bytes, index, saturate(value, -8, 7));
    break;
  case GRAFT_U4:
    store_nibble(bytes, index, saturate(value, 0, 15));
    break;
  default:
    bytes[index] = (uint8_t)encode(format_of(dtype), value);
  }
}
