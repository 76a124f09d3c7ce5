/* The macros that the shared kernels need, in GLSL. EXTENDED adds stores of 8 and 16 bits, and sums over a sub-group. */

#define FUNCTION
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]
#define ONLY_CONTEXT
#define CONTEXT
#define ALONE
#define WITH
#define STRUCT(name, members) struct name { members };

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

#if defined(NARROW) || defined(FAMILY_vectors)
#define LANES 8
#else
#define LANES 4
#endif
#define vector vec4
#define SPLAT(x) vec4(x)
#define VECTOR_FMA(a, b, c) fma(vec4(a), b, c)
#define VECTOR_OF(values) uintBitsToFloat(uvec4(values.at[0], values.at[1], values.at[2], values.at[3]))
#define SPILL(array, value) EACH(lane, 4) array[lane] = AS_BITS(value[lane])
#define quad uvec4
#define QUAD uvec4

#define THREAD int(gl_LocalInvocationIndex)
#define GROUP_IN_LAUNCH int(gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x)
#define BARRIER() barrier()

#ifndef NARROW
shared vec4 quads[CONSTANT(C_SHARED_QUADS)];
#define SHARED(at) quads[(at) >> 2][(at) & 3]
#define SHARED_VECTOR(at) quads[(at) >> 2]
#define SHARED_IN_QUAD(at, lane) SHARED_VECTOR(at)[lane]
#define SET_SHARED_VECTOR(at, value) SHARED_VECTOR(at) = (value)
#endif

layout(binding = 0) uniform parameter_block { ivec4 parameters[PARAMETER_COUNT / 4]; };
layout(binding = 3) buffer fault_block { uint faults[]; };
/* The bytes from the start of each slot's descriptor to its tensor. */
layout(push_constant) uniform shift_block { int shifts[SLOT_COUNT]; };

#define PARAMETER(at) parameters[(at) >> 2][(at) & 3]
#define FAULT(at) faults[at]
#define CLAIM_FAULT() (atomicExchange(faults[0], 1u) == 0u)

/* Runs a statement with the `piece` that has element `at`, of 1 << size bytes, and its `place` there. A piece's number is
 * a constant, as a device need not let its threads differ in a descriptor. */
#define MORE_PIECES(slot) ((slot < 8 ? CONSTANT(C_PIECES) : CONSTANT(C_LATER_PIECES)) >> 4 * (slot & 7) & 15)
#define IN_PIECE(slot, at, size, statement) \
  [[unroll]] for (int piece = 0; piece <= MORE_PIECES(slot); piece++) { \
    int bits = CONSTANT(C_PIECE_BITS) - size, place = MORE_PIECES(slot) == 0 ? at : at & (1 << bits) - 1; \
    if (MORE_PIECES(slot) == 0 || at >> bits == piece) { statement; } \
  }

#define READER(name, type, size) \
  layout(binding = 2) readonly buffer name##_block { type elements[]; } name##_sources[SLOT_COUNT - 1]; \
  type name(int slot, int at) { \
    type found = type(0); \
    IN_PIECE(slot, at, size, found = name##_sources[slot - 1 + piece].elements[place]) \
    return found; \
  }
const int target_pieces = (CONSTANT(C_PIECES) & 15) + 1;
#define WRITER(name, given, type, size) \
  layout(binding = 1) buffer name##_block { type elements[]; } name##_targets[target_pieces]; \
  void name(int at, given value) { \
    at += shifts[0] >> size; \
    IN_PIECE(0, at, size, name##_targets[piece].elements[place] = type(value)) \
  }
READER(read_word, uint, 2)
READER(read_pair, uvec2, 3)
READER(read_quad, uvec4, 4)
WRITER(STORE_32, uint, uint, 2)
WRITER(STORE_64, uvec2, uvec2, 3)
WRITER(STORE_128, uvec4, uvec4, 4)

/* Element `at` of those that have 1 << size bytes. */
uint load_bits(int slot, int at, int size) {
  at += shifts[slot] >> size;
  return read_word(slot, at >> (2 - size)) >> (at << (3 + size) & 31) & 0xffffffffu >> (32 - (8 << size));
}

#define LOAD_128(slot, at) read_quad(slot, (shifts[slot] >> 4) + (at))
#define LOAD_64(slot, at) read_pair(slot, (shifts[slot] >> 3) + (at))
#define LOAD_32(slot, at) read_word(slot, (shifts[slot] >> 2) + (at))
#define LOAD_16(slot, at) load_bits(slot, at, 1)
#define LOAD_8(slot, at) load_bits(slot, at, 0)

#ifdef EXTENDED
WRITER(STORE_16, uint, uint16_t, 1)
WRITER(STORE_8, uint, uint8_t, 0)

#define SUBGROUP_SUM subgroupAdd
#define SUBGROUP_MAX subgroupMax
#define SUBGROUP int(gl_SubgroupID)
#define SUBGROUP_LANE int(gl_SubgroupInvocationID)
#define SUBGROUP_COUNT int(gl_NumSubgroups)
#else
/* Other threads write the rest of the word. */
void store_bits(int at, int size, uint value) {
  at += shifts[0] >> size;
  int shift = at << (3 + size) & 31, word = at >> (2 - size);
  IN_PIECE(0, word, 2, atomicAnd(STORE_32_targets[piece].elements[place], ~(0xffffffffu >> (32 - (8 << size)) << shift)))
  IN_PIECE(0, word, 2, atomicOr(STORE_32_targets[piece].elements[place], value << shift))
}
#define STORE_16(at, value) store_bits(at, 1, value)
#define STORE_8(at, value) store_bits(at, 0, value)
#endif
