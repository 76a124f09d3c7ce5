/* The kernels of matrix products, besides the micro-kernels of `gemm_tile`. */
#ifndef GRAFT_CPU_GEMM_KERNELS_H
#define GRAFT_CPU_GEMM_KERNELS_H

#include "plugins/cpu/elementwise/kernels.h"

/* Rows that are quantized at run time have a scale for so many elements. */
enum { QUANTIZED_BLOCK = 32 };

/* A unit of the left operand of S8_BLOCKS. One of the right operand is a lane for each four weights, with an offset
 * if they have to be unsigned, and a lane for their scale. Without a dot product of bytes, the scales are chosen so
 * that a block's sums fit in 16 bits. */
typedef struct byte_block {
  int8_t values[QUANTIZED_BLOCK];
  uint32_t start; /* of the sums; it cancels the weights' offset */
  float scale;
} byte_block;

/* The elements in a unit. */
static inline int gemm_unit(gemm_type kind) {
  return kind == S8_BLOCKS ? QUANTIZED_BLOCK : kind >= U8_S8_QUADS ? 4 : 1 + (kind >= BF16_PAIRS);
}

static inline int gemm_left_bytes(gemm_type kind) {
  return kind == S8_BLOCKS ? (int)sizeof(byte_block) : 4;
}

/* The type whose instructions multiply it, once the right operand is widened. */
static inline gemm_type gemm_widened(gemm_type kind) {
  return kind < BF16_PAIRS ? F32_F32 : kind == S16_S8_PAIRS ? S16_PAIRS : kind;
}

static inline int gemm_lane_bytes(gemm_type kind) {
  return kind == S8_BLOCKS ? QUANTIZED_BLOCK + 4 : gemm_widened(kind) == kind ? 4 : 2;
}

/* U8_S8_NARROW adds products in 16 bits, and must know where those suffice. Each lane has two such sums, of the even
 * and of the odd pairs of a unit. For a group of units, neither exceeds the length of its bytes, less their zero point,
 * times that of its weights. So each group of a panel has limits for the sizes of its bytes, and real data is mostly
 * far below them. A group that is not is summed in 32 bits, and each of its units has limits too, below which one pair
 * fits. */
enum { MOST_PANELS = 4, GROUP_UNITS = 8 }; /* the first in a strip */
typedef struct group_size {
  uint16_t energies[2]; /* a quarter of each sum of squares, or more */
  uint16_t largest;     /* of the bytes */
} group_size;

typedef struct group_limits {
  group_size any;
  uint16_t of_positive[2]; /* the energies, if the zero point is 0 */
} group_limits;

/* What follows a packed block: for each panel, the limits of all units, and then of each tap's whole groups, and then
 * perhaps those groups' sums of weights, laid out like units. */
static inline int64_t limit_bytes_of_unit(int64_t columns, bool has_sums) {
  return MOST_PANELS * (int64_t)(sizeof(uint32_t) + 2) +
         (has_sums ? sdk_round_up(columns, MAX_LANES) * 4 / GROUP_UNITS : 0);
}

/* Rows times one packed block. */
typedef struct gemm_args {
  gemm_type kind;
  const char *const *a; /* [tap][row]: where each row's part starts, before `a_offset` bytes */
  int64_t a_tap_stride, a_offset;
  int64_t rows, columns, taps, depth; /* `depth` counts the units of one tap */
  const char *b;
  int64_t panel_depth;        /* of the block, which may be more than is multiplied */
  const int32_t *column_sums; /* unless NULL, each row's integer sums lose these times `zero_point` */
  int32_t zero_point;
  const char *limits; /* of U8_S8_NARROW */
  bool has_dots;      /* of bytes, for S8_BLOCKS */
  bool is_arranged;   /* the block has passed the tile's `arrange` */
  const char *next;   /* what to fetch into the cache meanwhile */
  int64_t next_bytes;
  const float *partial; /* unless NULL, the sums of earlier blocks, a strip apart */
  bool is_last;         /* if not, the sums go to end.out as they are */
  post_ops end;
  const typed_post_ops *typed; /* unless NULL, takes the place of `end` */
} gemm_args;

/* A few rows times up to a strip of a right operand that is not packed. One of its strides is 1, and its size along
 * that axis is whole vectors. */
typedef struct skinny_args {
  const float *const *a;
  const char *b;
  graft_dtype dtype;
  int64_t depth_stride, column_stride, rows, depth, columns;
  float *out; /* rows a strip apart */
} skinny_args;

/* A few local rows, and `count` vectors of `size` elements in memory, which is whole SIMD vectors: keys or values. */
typedef struct dot_args {
  const float *const *rows;
  const char *vectors;
  graft_dtype dtype;
  int64_t stride, row_count, size, count;
  float *out; /* local */
  int64_t out_stride;
} dot_args;

/* Rows times packed weights of 4 or 8 bits, for 32 / bits vectors of columns. `depth` and `group` are even, and a few
 * bytes after the weights may be read. */
typedef struct weight_only_args {
  const void *const *x;   /* each row's part: f32, or for the blockwise kernel s8 */
  const float *summaries; /* two for each group or block of a row */
  int64_t rows, summary_stride;
  const char *weights;
  const float *scales;         /* [group][column] */
  const uint16_t *zero_points; /* likewise, as bf16; or NULL for `zero_point` */
  float zero_point;
  int bits;
  float offset; /* what was added to the weights when they were packed */
  int64_t depth, group;
  float *out; /* gets the sums added */
  int64_t out_stride;
} weight_only_args;

/* The same weights as a panel of a packed block of f32. */
typedef struct expansion_args {
  weight_only_args from;          /* without rows; its addresses are those of row 0 */
  int64_t first, column, columns; /* the panel's first row, and its columns among the weights' */
} expansion_args;

/* Moves rows of f32, a strip apart, to their place in a packed block of `block_depth` units. */
typedef struct pack_args {
  gemm_type kind;
  const float *rows;
  int64_t first_unit, units, block_depth, columns;
  char *block;
  int32_t *column_sums; /* unless NULL, gets these added */
  bool has_dots;
} pack_args;

typedef struct gemm_kernels {
  void (*pack)(const pack_args *args);
  /* A packed block of `count` lanes as one of gemm_widened(). */
  void (*widen)(gemm_type kind, const char *block, int64_t count, float *out);
  void (*find_limits)(const char *block, int64_t taps, int64_t depth, int64_t columns, bool has_sums, char *out);
  void (*quantize_row)(const float *x, int64_t depth, bool has_dots, byte_block *out);
  void (*skinny)(const skinny_args *args);
  /* The same for any number of columns that are neighbours in memory. The rows of `out` follow each other. */
  void (*stream)(const skinny_args *args);
  /* A column times a row of a strip, to rows that are a strip apart. */
  void (*outer_product)(const float *column, int64_t rows, const float *row, float *out);
  void (*pack_weight_only)(const float *rows, int64_t stride, int64_t count, int bits, float offset, char *out);
  /* For each group of a row: its sum, and its sum with alternating signs. */
  void (*summarise)(const float *x, int64_t depth, int64_t group, float *out_summaries);
  void (*multiply_weight_only)(const weight_only_args *args);
  void (*expand_weights)(const expansion_args *args);
  /* The blockwise kernels take weights of 4 bits, whose groups are whole blocks, and rows of s8. This packs one block.
   */
  void (*pack_blockwise)(const float *rows, int64_t stride, float offset, char *out);
  /* The summaries of a block are its scale, and its sum as it is quantized. */
  void (*quantize_blocks)(const float *x, int64_t depth, int8_t *out, float *out_summaries);
  void (*multiply_blockwise)(const weight_only_args *args);
  /* out[row][i] = the row times vector i */
  void (*dot_rows)(const dot_args *args);
  /* out[row] = the sum of the vectors, each times its element of the row */
  void (*mix_rows)(const dot_args *args);
} gemm_kernels;

#ifdef ISA
extern const gemm_tile KERNEL(tile);
void KERNEL(pack)(const pack_args *args);
void KERNEL(widen)(gemm_type kind, const char *block, int64_t count, float *out);
void KERNEL(find_limits)(const char *block, int64_t taps, int64_t depth, int64_t columns, bool has_sums, char *out);
void KERNEL(pack_blocks)(const pack_args *args);
void KERNEL(quantize_row)(const float *x, int64_t depth, bool has_dots, byte_block *out);
void KERNEL(skinny)(const skinny_args *args);
void KERNEL(stream)(const skinny_args *args);
void KERNEL(outer_product)(const float *column, int64_t rows, const float *row, float *out);
void KERNEL(pack_weight_only)(const float *rows, int64_t stride, int64_t count, int bits, float offset, char *out);
void KERNEL(summarise)(const float *x, int64_t depth, int64_t group, float *out_summaries);
void KERNEL(multiply_weight_only)(const weight_only_args *given);
void KERNEL(expand_weights)(const expansion_args *given);
void KERNEL(pack_blockwise)(const float *rows, int64_t stride, float offset, char *out);
void KERNEL(quantize_blocks)(const float *x, int64_t depth, int8_t *out, float *out_summaries);
void KERNEL(multiply_blockwise)(const weight_only_args *given);
void KERNEL(dot_rows)(const dot_args *args);
void KERNEL(mix_rows)(const dot_args *args);
#endif

#endif
