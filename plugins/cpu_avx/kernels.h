/* The kernels' interface. Each is written once over a vector header, and built for each instruction set. */
#ifndef GRAFT_CPU_AVX_KERNELS_H
#define GRAFT_CPU_AVX_KERNELS_H

#include "sdk/ir.h"

/* A row of a local buffer is a multiple of this many floats long, so kernels may touch whole vectors there. */
enum { MAX_LANES = 16 };

/* ---- Chains ---- */

enum { SLOT_FLOATS = 1024 };

/* Where an operand is. The last axis, number `rank` of the program, runs along a row. */
typedef struct operand_map {
  int32_t buffer; /* -1 for none */
  graft_dtype dtype;
  int64_t offset, strides[GRAFT_MAX_RANK], block[GRAFT_MAX_RANK];
} operand_map;

typedef struct program_op {
  sdk_instruction instruction;
  int slot;
} program_op;

/* A chain over rows and columns. */
typedef struct program {
  int length, operand_count, rank;
  const program_op *code;
  const operand_map *target, *operands;
  int64_t dims[GRAFT_MAX_RANK], rows, columns;
  bool transposes; /* an operand's neighbours in memory are in neighbouring rows */
} program;

/* One thread's view of a run. */
typedef struct worker {
  char *const *buffers;
  float *slots;
  char *scratch;
  int64_t memo[3]; /* for a step to note what `scratch` holds; -1 at its start */
} worker;

/* A part of a program's rows and columns. Strides count elements. */
typedef struct region {
  int64_t row, rows, column, columns;
  const float *anchor; /* local: the value of SDK_ANCHOR */
  int64_t anchor_stride;
  void *result; /* local: unless NULL, it gets the result in place of the target */
  int64_t result_stride;
  graft_dtype result_dtype;
} region;

/* Rows of 32-bit elements, each of which is gathered by the same local table of offsets. */
typedef struct shuffle_args {
  const float *in;
  float *out;
  const int32_t *offsets;
  int64_t in_stride, out_stride, rows, count;
} shuffle_args;

/* What follows most products and windows: a bias, a tensor to add, and bounds. Any pointer but `out` may be NULL. */
typedef struct tail {
  const float *bias, *addend;
  float *out;
  int64_t addend_stride, out_stride;
  bool clamps;
  float low, high;
} tail;

/* The same in general, for whole vectors of columns: sum * scale + bias + (addend - addend_zero) * addend_scale, within
 * bounds, and for a result of bytes then / divisor + zero_point. */
typedef struct typed_tail {
  const float *scales; /* for each column, or else NULL for `scale` */
  const char *bias, *addend;
  char *out;
  graft_dtype bias_dtype, addend_dtype, out_dtype;
  int64_t addend_stride, out_stride;
  float scale, addend_zero, addend_scale, low, high, divisor, zero_point;
} typed_tail;

/* Local sums, and where they are within a tail's region. */
typedef struct sums_tile {
  const float *sums;
  int64_t stride, row, rows, column, columns;
} sums_tile;

/* ---- Products ---- */

/* The left operand's type, and the packed right one's. Integers and pairs of bf16 are multiplied 32 bits at a time.
 * The last is for processors without VNNI; see `overflows`. */
typedef enum flavour { F32_F32, F32_BF16, F32_F16, BF16_PAIRS, S16_PAIRS, U8_S8_QUADS, U8_S8_NARROW } flavour;

/* Products work on strips of this many columns. A packed block of one is panels of [depth][panel width]. */
enum { STRIP = 64, TILE_ROWS = 6 };

static inline int flavour_unit(flavour kind) {
  return kind >= U8_S8_QUADS ? 4 : 1 + (kind >= BF16_PAIRS);
}

static inline int flavour_lane_bytes(flavour kind) {
  return kind == F32_BF16 || kind == F32_F16 ? 2 : 4;
}

/* U8_S8_NARROW adds each pair of products in 16 bits, which is exact while the two weights add up to at most 128 in
 * size. A panel's unit that has a larger pair keeps only the first weight of each pair, and the second ones are
 * multiplied afterwards, as a further unit. */
enum { MOST_PANELS = STRIP / 16 };
typedef struct overflow_place {
  int64_t tap, offset; /* the bytes into the tap's rows */
} overflow_place;

typedef struct overflows {
  int64_t counts[8];       /* of each panel's further units; a cache line */
  overflow_place places[]; /* [MOST_PANELS][depth], followed by the units, laid out like the block */
} overflows;

static inline char *overflow_units(const overflows *self, int64_t depth) {
  return (char *)(self->places + MOST_PANELS * depth);
}

/* Rows times one packed block. */
typedef struct product_args {
  flavour kind;
  const char *const *a; /* [tap][row]: where each row's part starts, before `a_offset` bytes */
  int64_t a_tap_stride, a_offset;
  int64_t rows, columns, taps, depth; /* `depth` counts the 32-bit units of one tap */
  const char *b;
  int64_t panel_depth;       /* of the block, which may be more than is multiplied */
  const int32_t *correction; /* unless NULL, added to each row's integer sums */
  const overflows *further;  /* of U8_S8_NARROW */
  const char *next;          /* what to fetch into the cache meanwhile */
  int64_t next_bytes;
  const float *partial; /* unless NULL, the sums of earlier blocks, STRIP apart */
  bool is_last;         /* if not, the sums go to end.out as they are */
  tail end;
  const typed_tail *typed; /* unless NULL, takes the place of `end` */
} product_args;

/* A few rows times up to a strip of a right operand that is not packed. One of its strides is 1, and its size along
 * that axis is whole vectors. */
typedef struct skinny_args {
  const float *const *a;
  const char *b;
  graft_dtype dtype;
  int64_t depth_stride, column_stride, rows, depth, columns;
  float *out; /* rows STRIP apart */
} skinny_args;

/* One row times packed weights of 4 or 8 bits, for 32 / bits vectors of columns. `depth` and `group` are even, and
 * a few bytes after the weights may be read. */
typedef struct fields_args {
  const float *x;
  const char *weights;
  const float *scales;         /* [group][column] */
  const uint16_t *zero_points; /* likewise, as bf16 */
  int bits;
  float offset; /* what was added to the weights when they were packed */
  int64_t depth, group;
  float *out; /* gets the sums added */
} fields_args;

enum { WINOGRAD_POINTS = 36 };

/* Sums of squares over all channels: of a patch's pixels, and of each of the four in its centre. */
typedef struct patch_energy {
  float whole, centre[4];
} patch_energy;

/* Moves rows of f32, STRIP apart, to their place in a packed block of `block_depth` units. */
typedef struct pack_args {
  flavour kind;
  const float *rows;
  int64_t first_unit, units, block_depth, columns;
  char *block;
  int32_t *correction; /* unless NULL, gets the column sums times `factor` added */
  int32_t factor;
} pack_args;

/* ---- Windows ---- */

typedef enum window_kind { WINDOW_LARGEST, WINDOW_WEIGHTED, WINDOW_DEPTHWISE } window_kind;

typedef struct window_args {
  window_kind kind;
  float *const *sources; /* [tap][row]: a position's channels */
  const float *weights;  /* [tap][row] if weighted, [tap][channel] if depthwise */
  int64_t rows, taps, channels;
  tail end;
} window_args;

/* Lines of a two-dimensional window's result, for at least a vector of channels. A depthwise filter is 3, 5 or 7 wide,
 * and a maximum 2 or 3. Along a line the stride is 1 or 2, and there is no dilation. */
enum { MOST_SLIDE_KERNEL = 7 };
typedef struct slide_args {
  const sdk_window *window;
  graft_dtype dtype;
  float zero, scale;            /* bytes stand for (byte - zero) * scale */
  const char *source, *padding; /* the start of line `source_line`, and one position outside */
  int64_t source_line, line_bytes, position_bytes;
  const float *weights; /* [tap][channel], or NULL for the maximum */
  int64_t weights_stride, first_line, lines, channels;
  tail end;
} slide_args;

/* The gradient of a window: adds each row to its sources, by weight or at the first largest of `inputs`. */
typedef struct spread_args {
  float *const *sources;
  const float *weights; /* NULL for the largest */
  float *const *inputs; /* [tap][row], NULL in the padding */
  const float *gradient;
  int64_t gradient_stride, rows, taps, channels;
} spread_args;

/* ---- Rows ---- */

/* Elements that are all the same, and so are not stored. */
typedef struct repeated {
  float value;
  int64_t count;
} repeated;

/* `out` is local, and may be `in`. */
typedef struct softmax_args {
  const float *in;
  float *out;
  int64_t count;
  ir_softmax mode;
  repeated further;
  int64_t raw_count; /* so many leading elements, all or whole strips, are first taken as in * scale + addend */
  float scale;
  const float *addend; /* may be NULL */
  bool leaves_factor;  /* the results are left to be multiplied by the factor */
  uint16_t *narrowed;  /* unless NULL, a local row that gets the results as bf16 */
} softmax_args;

typedef struct softmax_result {
  float further, factor; /* the result for each of the further elements, and 1 / the sum */
} softmax_result;

/* Rows of f32 that will be needed next. Fetching them during a kernel's passes keeps the memory busy. */
typedef struct lookahead {
  const float *rows[3];
} lookahead;

/* Rows of a few vectors. `out` is local, and may be `in`. The same number of rows after them is fetched meanwhile. */
typedef struct short_rows {
  const float *in;
  float *out;
  int64_t in_stride, out_stride, rows, count;
} short_rows;

/* One row of a layer normalisation's gradient. `out` is local. */
typedef struct gradient_row {
  const float *data, *gradient, *gamma;
  float *out;
  int64_t count;
  float mean, scale;
  lookahead next;
} gradient_row;

/* Local data, whose columns are each normalised in place. */
typedef struct columns_args {
  float *data;
  int64_t stride, length, columns;
  bool is_softmax, is_centred;
  ir_softmax mode;
  float epsilon;
} columns_args;

/* ---- Integers ---- */

/* Dense elements. Without `b` it is a conversion, of which one side may be f32. */
typedef struct integer_args {
  sdk_integer_op op;
  graft_dtype in_dtype, out_dtype;
  const char *a, *b;
  char *out;
  int64_t count;
} integer_args;

typedef struct kernel_table {
  const char *name;
  int lanes, panel; /* floats in a vector, and columns in a full panel */
  void (*run)(const program *chain, const worker *thread, const region *part);
  void (*multiply)(const product_args *args);
  void (*pack)(const pack_args *args);
  /* A packed block of F32_BF16 or F32_F16 as one of F32_F32. */
  void (*widen)(flavour kind, const char *block, int64_t count, float *out);
  void (*find_overflows)(char *block, int64_t taps, int64_t depth, int64_t columns, overflows *found);
  void (*finish)(const typed_tail *end, const sums_tile *tile);
  void (*skinny)(const skinny_args *args);
  /* The same for any number of columns that are neighbours in memory. The rows of `out` follow each other. */
  void (*stream)(const skinny_args *args);
  /* A column times a row of STRIP, to rows that are STRIP apart. */
  void (*outer_product)(const float *column, int64_t rows, const float *row, float *out);
  void (*pack_fields)(const float *rows, int64_t stride, int64_t count, int bits, float offset, char *out);
  void (*multiply_fields)(const fields_args *args);
  /* One input channel's 9 taps, STRIP apart, go to their row of a packed block for each point. */
  void (*winograd_filter)(const float *taps, int64_t channel, int64_t channels, int64_t columns, float *packed);
  /* From sources[point][tile] to out[point * plane + tile * width]. They are f32, or whole vectors of bf16. */
  void (*winograd_input)(graft_dtype dtype, const char *const *sources, int64_t tiles, int64_t channels, float *out,
                         int64_t width, int64_t plane, patch_energy *energies);
  float (*pixel_energy)(graft_dtype dtype, const char *source, int64_t channels);
  /* From sums[point * plane + tile * STRIP], for tiles side by side, to up to four lines of `pixels` positions. */
  void (*winograd_output)(const float *sums, int64_t plane, int64_t columns, const tail *lines, int64_t line_count,
                          int64_t pixels);
  void (*shuffle)(const shuffle_args *args);
  void (*integers)(const integer_args *args);
  void (*window)(const window_args *args);
  void (*slide)(const slide_args *args);
  void (*spread)(const spread_args *args);
  softmax_result (*softmax)(const softmax_args *args);
  void (*scale_row)(float *row, int64_t count, float factor);
  /* `out` is local, and may be `in`. */
  void (*normalise)(const float *in, float *out, int64_t count, bool is_centred, float epsilon, const lookahead *next);
  void (*normalise_short)(const short_rows *all, bool is_centred, float epsilon);
  void (*norm_gradient)(const gradient_row *row);
  void (*columns)(const columns_args *args);
  /* These two read whole vectors. The second folds rows times `factor` into `totals`, column by column, and fetches the
   * next ones. */
  float (*fold_row)(const float *in, int64_t count, ir_fold fold);
  void (*fold_rows)(const float *in, int64_t stride, int64_t rows, int64_t columns, ir_fold fold, float factor,
                    float *totals);
} kernel_table;

extern const kernel_table kernels_avx2, kernels_avx512;

#endif
