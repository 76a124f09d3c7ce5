/* What a CPU backend knows of its processor: the kernels of its instruction set, and their tile sizes. A kernel is
 * written once over a vector header, and built for each instruction set, with ISA and SIMD_HEADER naming that. */
#ifndef GRAFT_CPU_RUNTIME_PROCESSOR_H
#define GRAFT_CPU_RUNTIME_PROCESSOR_H

#include "sdk/ir/ir.h"

#define JOIN_NAMES(name, isa) name##_##isa
#define NAME_FOR(name, isa) JOIN_NAMES(name, isa)
#define KERNEL(name) NAME_FOR(name, ISA)

/* A row of a local buffer is a multiple of this many floats long, so kernels may touch whole vectors there. */
enum { MAX_LANES = 16 };

/* A GEMM's left operand's type, and its packed right one's. Integers and pairs of bf16 are multiplied 32 bits at a
 * time. S8_BLOCKS has
 * both in blocks of bytes with a scale each. The last is for processors without a dot product of bytes; see
 * `group_size`. */
typedef enum gemm_type {
  F32_F32,
  F32_BF16,
  F32_F16,
  BF16_PAIRS,
  S8_BLOCKS,
  S16_PAIRS,
  S16_S8_PAIRS,
  U8_S8_QUADS,
  U8_S8_NARROW
} gemm_type;
enum { GEMM_TYPE_COUNT = U8_S8_NARROW + 1 };

struct gemm_args;

/* The GEMM micro-kernel keeps `rows` by `panel` sums in registers. A call takes a strip of up to `strip` columns, whose
 * packed block is panels of [depth][panel]. */
typedef struct gemm_tile {
  int64_t rows, panel, strip;
  void (*multiply[GEMM_TYPE_COUNT])(const struct gemm_args *args); /* NULL where the processor lacks the instructions */
  /* Unless NULL, a packed block passes through this, and is then multiplied as matrices. */
  void (*arrange[GEMM_TYPE_COUNT])(char *block, int64_t units, int64_t columns);
  int32_t byte_offset; /* U8_S8_QUADS multiplies the left bytes less this: 128 if its instruction takes them signed */
} gemm_tile;

enum { LEAST_CACHE_BYTES = 256 << 10, MOST_CACHE_BYTES = 2 << 20 };

typedef struct processor {
  int64_t lanes; /* floats in a vector */
  gemm_tile tile;
  const struct elementwise_kernels *elementwise;
  const struct norm_kernels *norm;
  const struct gemm_kernels *gemm;
  const struct conv_kernels *conv;
  const struct recurrent_kernels *recurrent;
  int64_t cache_bytes; /* of one core's second level */
  bool uses_winograd;
  const char *backend, *isa; /* their names */
} processor;

/* Both are set once, when the backend is initialised. */
extern const graft_host *host;
extern processor cpu;

#endif
