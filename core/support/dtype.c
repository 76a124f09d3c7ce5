#include "core/support/desc.h"

static const struct {
  const char *name;
  unsigned bits;
  uint32_t since;
} dtypes[] = {[GRAFT_DTYPE_UNDEFINED] = {"undef", 0, 0},
              [GRAFT_F32] = {"f32", 32, 0},
              [GRAFT_BF16] = {"bf16", 16, 0},
              [GRAFT_F16] = {"f16", 16, 0},
              [GRAFT_S32] = {"s32", 32, 0},
              [GRAFT_S64] = {"s64", 64, 0},
              [GRAFT_S8] = {"s8", 8, 0},
              [GRAFT_U8] = {"u8", 8, 0},
              [GRAFT_BOOLEAN] = {"boolean", 8, 0},
              [GRAFT_F8_E5M2] = {"f8_e5m2", 8, 0},
              [GRAFT_F8_E4M3] = {"f8_e4m3", 8, 0},
              [GRAFT_S4] = {"s4", 4, 0},
              [GRAFT_U4] = {"u4", 4, 0},
              [GRAFT_F64] = {"f64", 64, 1},
              [GRAFT_S16] = {"s16", 16, 1},
              [GRAFT_U16] = {"u16", 16, 1},
              [GRAFT_U32] = {"u32", 32, 1},
              [GRAFT_U64] = {"u64", 64, 1}};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };
_Static_assert(DTYPE_COUNT <= 32, "a set of types is a word, here and in GPU kernels");

const char *graft_dtype_name(graft_dtype dtype) {
  return dtypes[(size_t)dtype < DTYPE_COUNT ? dtype : GRAFT_DTYPE_UNDEFINED].name;
}

graft_dtype graft_dtype_from_name(const char *name) {
  for (int i = 0; name && i < DTYPE_COUNT; i++)
    if (strcmp(dtypes[i].name, name) == 0)
      return (graft_dtype)i;
  return GRAFT_DTYPE_UNDEFINED;
}

unsigned graft_dtype_bits(graft_dtype dtype) {
  return (size_t)dtype < DTYPE_COUNT ? dtypes[dtype].bits : 0;
}

uint32_t dtype_since(graft_dtype dtype) {
  return dtypes[dtype].since;
}
