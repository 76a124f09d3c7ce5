/* Arithmetic on integers of any width, in 64-bit lanes. */
#include "plugins/cpu/elementwise/kernels.h"
#include "plugins/cpu/simd/vector.h"

enum { WIDE_LANES = LANES / 2, BLOCK = 256 };

typedef int64_t vl __attribute__((vector_size(8 * WIDE_LANES)));
typedef uint64_t vul __attribute__((vector_size(8 * WIDE_LANES)));

#define VECTOR_OF(type) type __attribute__((vector_size(sizeof(type) * WIDE_LANES)))
#define WIDEN(type)                                                                                                    \
  for (int64_t i = 0; i * WIDE_LANES < count; i++) {                                                                   \
    VECTOR_OF(type) narrow;                                                                                            \
    memcpy(&narrow, staged + i * (int64_t)sizeof narrow, sizeof narrow);                                               \
    out[i] = __builtin_convertvector(narrow, vl);                                                                      \
  }
#define NARROW(type)                                                                                                   \
  for (int64_t i = 0; i * WIDE_LANES < count; i++) {                                                                   \
    VECTOR_OF(type) narrow = __builtin_convertvector(lanes[i], VECTOR_OF(type));                                       \
    memcpy(staged + i * (int64_t)sizeof narrow, &narrow, sizeof narrow);                                               \
  }

static void load(graft_dtype dtype, const char *from, int64_t count, vl *out) {
  char staged[BLOCK * sizeof(int32_t)] = "";
  if (dtype == GRAFT_S64) {
    out[(count - 1) / WIDE_LANES] = (vl){0};
    memcpy(out, from, (size_t)count * sizeof(int64_t));
    return;
  }
  memcpy(staged, from, (size_t)count * sdk_bits(dtype) / 8);
  if (dtype == GRAFT_S32) {
    WIDEN(int32_t)
  } else if (dtype == GRAFT_S8) {
    WIDEN(int8_t)
  } else if (dtype != GRAFT_F32) {
    WIDEN(uint8_t)
  }
  for (int64_t i = 0; dtype == GRAFT_BOOLEAN && i * WIDE_LANES < count; i++)
    out[i] = -(out[i] != 0);
  for (int64_t i = 0; dtype == GRAFT_F32 && i < sdk_round_up(count, WIDE_LANES); i++)
    out[i / WIDE_LANES][i % WIDE_LANES] = i < count ? sdk_truncate(GRAFT_S64, ((const float *)from)[i]) : 0;
}

static void store(graft_dtype dtype, vl *lanes, int64_t count, char *to) {
  char staged[BLOCK * sizeof(int32_t)];
  for (int64_t i = 0; dtype == GRAFT_BOOLEAN && i * WIDE_LANES < count; i++)
    lanes[i] = -(lanes[i] != 0);
  if (dtype == GRAFT_S32) {
    NARROW(int32_t)
  } else if (dtype == GRAFT_F32) {
    NARROW(float)
  } else if (dtype != GRAFT_S64) {
    NARROW(int8_t)
  }
  memcpy(to, dtype == GRAFT_S64 ? (const char *)lanes : staged, (size_t)count * sdk_bits(dtype) / 8);
}

/* No instruction divides vectors of integers, so the rest goes lane by lane. */
INLINE vl apply(sdk_integer_op op, vl a, vl b) {
  switch (op) {
  case SDK_WHOLE_ADD:
    return (vl)((vul)a + (vul)b);
  case SDK_WHOLE_SUBTRACT:
    return (vl)((vul)a - (vul)b);
  case SDK_WHOLE_MULTIPLY:
    return (vl)((vul)a * (vul)b);
  case SDK_WHOLE_MINIMUM:
    return b ^ ((a ^ b) & (a < b));
  case SDK_WHOLE_MAXIMUM:
    return b ^ ((a ^ b) & (a > b));
  case SDK_WHOLE_AND:
    return a & b;
  case SDK_WHOLE_OR:
    return a | b;
  case SDK_WHOLE_XOR:
    return a ^ b;
  case SDK_WHOLE_EQUAL:
    return -(a == b);
  case SDK_WHOLE_GREATER:
    return -(a > b);
  case SDK_WHOLE_GREATER_EQUAL:
    return -(a >= b);
  default:
    for (int i = 0; i < WIDE_LANES; i++)
      a[i] = sdk_integer_apply(op, a[i], b[i]);
    return a;
  }
}

void KERNEL(integers)(const integer_args *args) {
  vl a[BLOCK / WIDE_LANES], b[BLOCK / WIDE_LANES];
  int64_t in_bytes = sdk_bits(args->in_dtype) / 8, out_bytes = sdk_bits(args->out_dtype) / 8;
  for (int64_t done = 0; done < args->count; done += BLOCK) {
    int64_t count = sdk_min(BLOCK, args->count - done);
    load(args->in_dtype, args->a + done * in_bytes, count, a);
    if (args->b)
      load(args->in_dtype, args->b + done * in_bytes, count, b);
    for (int64_t i = 0; args->b && i * WIDE_LANES < count; i++)
      a[i] = apply(args->op, a[i], b[i]);
    store(args->out_dtype, a, count, args->out + done * out_bytes);
  }
}
