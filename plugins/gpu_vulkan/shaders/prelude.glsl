/* The macros that the shared kernels need, in GLSL. EXTENDED adds stores of 8 and 16 bits, and sums over a sub-group. */

#define FUNCTION
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]
#define ONLY_CONTEXT
#define CONTEXT
#define WITH

#define INT(x) int(x)
#define UINT(x) uint(x)
#define FLOAT(x) float(x)
#define AS_FLOAT uintBitsToFloat
#define AS_BITS floatBitsToUint
#define wide int64_t
#define uwide uint64_t
#define WIDE(x) int64_t(x)
#define UWIDE(x) uint64_t(x)

#define ABS abs
#define MIN min
#define MAX max
#define FLOOR floor
#define RINT roundEven
/* The built-in function may flush a subnormal half to 0. */
float FROM_HALF(uint code) {
  float tiny = uintBitsToFloat(floatBitsToUint(float(code & 0x3ffu) * (1.0f / 16777216.0f)) | (code & 0x8000u) << 16);
  return (code & 0x7c00u) == 0u ? tiny : unpackHalf2x16(code).x;
}

uint MULTIPLY_HIGH(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}

/* A compiler may not rearrange what is precise. */
float EXACT_SUM(float a, float b) {
  precise float result = a + b;
  return result;
}

float EXACT_PRODUCT(float a, float b) {
  precise float result = a * b;
  return result;
}

float FMA(float a, float b, float c) {
  precise float result = fma(a, b, c);
  return result;
}

#define LANES 4
#define vector vec4
#define SPLAT(x) vec4(x)
#define VECTOR_FMA(a, b, c) fma(vec4(a), b, c)
#define VECTOR_OF(array) vec4(array[0], array[1], array[2], array[3])
#define SPILL(array, at, value) array[at] = (value).x, array[(at) + 1] = (value).y, array[(at) + 2] = (value).z, array[(at) + 3] = (value).w

#define THREAD int(gl_LocalInvocationIndex)
#define GROUP int(gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x)
#define BARRIER() barrier()

shared vec4 quads[CONSTANT(C_SHARED_QUADS)];
#define SHARED(at) quads[(at) >> 2][(at) & 3]
#define SHARED_VECTOR(at) quads[(at) >> 2]
#define SHARED_IN_QUAD(at, lane) SHARED_VECTOR(at)[lane]
#define SET_SHARED_VECTOR(at, value) SHARED_VECTOR(at) = (value)

layout(binding = 0) uniform parameter_block { ivec4 parameters[PARAMETER_COUNT / 4]; };
layout(binding = 1) buffer target_block { uint target[]; };
layout(binding = 2) readonly buffer source_block { uint words[]; } sources[SLOT_COUNT - 1];
layout(binding = 3) buffer fault_block { uint faults[]; };
/* The bytes from the start of each slot's descriptor to its tensor. */
layout(push_constant) uniform shift_block { int shifts[SLOT_COUNT]; };

#define PARAMETER(at) parameters[(at) >> 2][(at) & 3]
#define FAULT(at) faults[at]
#define CLAIM_FAULT() (atomicExchange(faults[0], 1u) == 0u)

/* Element `at` of those that have 1 << size bytes. */
uint load_bits(int slot, int at, int size) {
  at += shifts[slot] >> size;
  return sources[slot - 1].words[at >> (2 - size)] >> (at << (3 + size) & 31) & 0xffffffffu >> (32 - (8 << size));
}

#define LOAD_32(slot, at) sources[(slot) - 1].words[(shifts[slot] >> 2) + (at)]
#define LOAD_16(slot, at) load_bits(slot, at, 1)
#define LOAD_8(slot, at) load_bits(slot, at, 0)
#define STORE_32(at, value) target[(shifts[0] >> 2) + (at)] = (value)

#ifdef EXTENDED
layout(binding = 1) writeonly buffer half_block { uint16_t target_halves[]; };
layout(binding = 1) writeonly buffer byte_block { uint8_t target_bytes[]; };
#define STORE_16(at, value) target_halves[(shifts[0] >> 1) + (at)] = uint16_t(value)
#define STORE_8(at, value) target_bytes[shifts[0] + (at)] = uint8_t(value)

#define SUBGROUP_SUM subgroupAdd
#define SUBGROUP int(gl_SubgroupID)
#define SUBGROUP_LANE int(gl_SubgroupInvocationID)
#define SUBGROUP_COUNT int(gl_NumSubgroups)
#else
/* Other threads write the rest of the word. */
void store_bits(int at, int size, uint value) {
  at += shifts[0] >> size;
  int shift = at << (3 + size) & 31;
  atomicAnd(target[at >> (2 - size)], ~(0xffffffffu >> (32 - (8 << size)) << shift));
  atomicOr(target[at >> (2 - size)], value << shift);
}
#define STORE_16(at, value) store_bits(at, 1, value)
#define STORE_8(at, value) store_bits(at, 0, value)
#endif
