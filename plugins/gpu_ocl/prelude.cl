/* The macros that the shared kernels need, in OpenCL C. The host has defined the constants and SLOTS. */

#pragma OPENCL FP_CONTRACT OFF

#define FUNCTION static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define JOIN(a, b) a##b
#define EXPAND_AND_JOIN(a, b) JOIN(a, b)
#define HEAD(chain) CONSTANT(C_CHAINS + 2 * (chain))
#define TARGET(chain) CONSTANT(C_CHAINS + 2 * (chain) + 1)

#define INT(x) ((int)(x))
#define UINT(x) ((uint)(x))
#define FLOAT(x) ((float)(x))
#define AS_FLOAT as_float
#define AS_BITS as_uint
#define MULTIPLY_HIGH mul_hi
#define wide long
#define uwide ulong
#define WIDE(x) ((long)(x))
#define UWIDE(x) ((ulong)(x))

#define ABS fabs
#define MIN fmin
#define MAX fmax
#define FLOOR floor
#define RINT rint
#define EXACT_SUM(a, b) ((a) + (b))
#define EXACT_PRODUCT(a, b) ((a) * (b))

#define vector EXPAND_AND_JOIN(float, LANES)
#define SPLAT(x) ((vector)(x))
#define VECTOR_OF(values) EXPAND_AND_JOIN(as_float, LANES)(EXPAND_AND_JOIN(vload, LANES)(0, (values).at))
#define SPILL(array, value) EXPAND_AND_JOIN(vstore, LANES)(EXPAND_AND_JOIN(as_uint, LANES)(value), 0, array)
#define quad uint4
#define QUAD (uint4)
#define STRUCT(name, members)                                                                                          \
  typedef struct name {                                                                                                \
    members                                                                                                            \
  } name;

/* These are fused where the device does that quickly. fma() would be emulated elsewhere. */
FUNCTION float FMA(float a, float b, float c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}

FUNCTION vector VECTOR_FMA(float a, vector b, vector c) {
#pragma OPENCL FP_CONTRACT ON
  return a * b + c;
}

FUNCTION float FROM_HALF(uint code) {
  ushort bits = code;
  return vload_half(0, (const half *)&bits);
}

typedef struct context {
  __global const int *parameters;
  __global uint *faults;
  __global uchar *slots[SLOTS];
  __local float *shared;
} context;

#define ONLY_CONTEXT const context *self
#define CONTEXT ONLY_CONTEXT,
#define ALONE self
#define WITH self,

#define THREAD INT(get_local_id(0))
#define GROUP_IN_LAUNCH INT(get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define PARAMETER(at) self->parameters[at]
#define FAULT(at) self->faults[at]
#define CLAIM_FAULT() (atomic_xchg(self->faults, 1u) == 0u)

#define LOAD_128(slot, at) ((__global const uint4 *)self->slots[slot])[at]
#define LOAD_64(slot, at) ((__global const uint2 *)self->slots[slot])[at]
#define LOAD_32(slot, at) ((__global const uint *)self->slots[slot])[at]
#define LOAD_16(slot, at) UINT(((__global const ushort *)self->slots[slot])[at])
#define LOAD_8(slot, at) UINT(self->slots[slot][at])
#define STORE_128(at, value) ((__global uint4 *)self->slots[0])[at] = (value)
#define STORE_64(at, value) ((__global uint2 *)self->slots[0])[at] = (value)
#define STORE_32(at, value) ((__global uint *)self->slots[0])[at] = (value)
#define STORE_16(at, value) ((__global ushort *)self->slots[0])[at] = (value)
#define STORE_8(at, value) self->slots[0][at] = (value)

#define SHARED(at) self->shared[at]
#define SHARED_IN_QUAD(at, lane) SHARED((at) + (lane))
#define SHARED_VECTOR(at) (*(__local vector *)&SHARED(at))
#if LANES == 4
#define SET_SHARED_VECTOR(at, value) SHARED_VECTOR(at) = (value)
#else /* rows are aligned to four floats only */
#define SET_SHARED_VECTOR(at, value) EXPAND_AND_JOIN(vstore, LANES)(value, 0, &SHARED(at))
#endif

#ifdef USES_SUBGROUPS
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#if defined(cl_khr_subgroups) || defined(cl_intel_subgroups)
#define SUBGROUP_SUM sub_group_reduce_add
#define SUBGROUP_MAX sub_group_reduce_max
#define SUBGROUP INT(get_sub_group_id())
#define SUBGROUP_LANE get_sub_group_local_id()
#define SUBGROUP_COUNT INT(get_num_sub_groups())
#endif
#endif
