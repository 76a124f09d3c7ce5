/* A chain is a short list of instructions that is run for each element of a shape. It is what element-wise ops fuse
 * into, alone or before and after a heavier primitive. */
#ifndef GRAFT_SDK_IR_CHAIN_H
#define GRAFT_SDK_IR_CHAIN_H

#include "base/shape.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A view's axes. Index i along axis a stands for index i / block[a] along the source's axis from[a], or for none. */
typedef struct sdk_axes {
  int rank;
  int64_t dims[GRAFT_MAX_RANK], block[GRAFT_MAX_RANK];
  int from[GRAFT_MAX_RANK];
} sdk_axes;

/* A probe is a shape whose strides are axis numbers. Rearranged by shape.h or geometry.h, it tells the view. */
graft_desc sdk_probe(const graft_desc *shape);
sdk_axes sdk_axes_of(const graft_desc *probe);
/* The view `outer` of the view `inner`. */
sdk_axes sdk_axes_compose(const sdk_axes *outer, const sdk_axes *inner);

/* Elements in a buffer: the one with indices i is at offset + the sum of i / block * stride. */
typedef struct sdk_ref {
  struct sdk_buffer *buffer; /* NULL for an index, whose value is that place itself */
  int64_t offset;
  graft_desc desc;
  int64_t block[GRAFT_MAX_RANK];
} sdk_ref;

sdk_ref sdk_ref_to(struct sdk_buffer *buffer, const graft_desc *desc);
void sdk_ref_view(sdk_ref *ref, const sdk_axes *axes);
bool sdk_ref_has_blocks(const sdk_ref *ref);
/* Whether it is one number in memory for all elements. */
bool sdk_ref_is_uniform(const sdk_ref *ref);
/* Whether both are the same elements at the same places. */
bool sdk_ref_same(const sdk_ref *a, const sdk_ref *b);
/* These two are for a ref without blocks. Splitting gives the axes [parts, size / parts]. */
void sdk_ref_slice(sdk_ref *ref, int axis, int64_t first, int64_t step, int64_t count);
void sdk_ref_split(sdk_ref *ref, int axis, int64_t parts);

/* Values are f32, but those of s32 tensors stay integers, and those of s64 are only loaded and selected. A truth is 1
 * or 0. */
typedef enum sdk_opcode {
  SDK_LOAD,   /* the operand; an index gives an integer */
  SDK_SCALAR, /* parameter 0 */
  SDK_ANCHOR, /* the result of the primitive that the chain follows */
  SDK_KEEP,   /* Dropout's choice, from four operands: the element's number, the seed, the offset, the probability */
  /* One argument. */
  SDK_ABS,
  SDK_CLAMP, /* between the parameters */
  SDK_COS,
  SDK_ERF,
  SDK_FLOOR,
  SDK_SIN,
  SDK_ELU, /* parameter 0 is alpha */
  SDK_EXP,
  SDK_GELU_ERF,
  SDK_GELU_TANH,
  SDK_LOG,
  SDK_NARROW, /* to the nearest value of `dtype` */
  SDK_NORMAL_CDF,
  SDK_RINT,
  SDK_SIGMOID,
  SDK_SOFTPLUS,
  SDK_SQRT,
  SDK_TANH,
  SDK_TO_FLOAT,
  SDK_TO_INT,
  /* Two. */
  SDK_ADD,
  SDK_SUBTRACT,
  SDK_MULTIPLY,
  SDK_DIVIDE,
  SDK_POWER,
  SDK_REMAINDER,
  SDK_MAXIMUM,
  SDK_MINIMUM,
  SDK_GREATER,
  SDK_GREATER_EQUAL,
  SDK_INT_ADD, /* these two saturate */
  SDK_INT_SUBTRACT,
  SDK_INT_GREATER_EQUAL,
  /* Three. */
  SDK_MULTIPLY_ADD,
  SDK_SELECT
} sdk_opcode;

static inline int sdk_arity(sdk_opcode opcode) {
  return (opcode >= SDK_ABS) + (opcode >= SDK_ADD) + (opcode >= SDK_MULTIPLY_ADD);
}

typedef struct sdk_instruction {
  sdk_opcode opcode;
  int args[3];         /* earlier instructions; for SDK_LOAD and SDK_KEEP, args[0] is the first operand */
  float parameters[2]; /* for an SDK_SELECT that masks padding, the first is that extent's number */
  graft_dtype dtype;
} sdk_instruction;

/* Fusion leaves some instructions spare, for a backend to add conversions. */
enum { SDK_CHAIN_MAX = 48, SDK_CHAIN_SPARE = 4 };

/* The last instruction gives the result. Each operand has the shape of `target`, which also has the result's type. */
typedef struct sdk_chain {
  int length, operand_count;
  sdk_instruction code[SDK_CHAIN_MAX];
  sdk_ref target; /* has no buffer if the result is not stored */
  sdk_ref operands[SDK_CHAIN_MAX];
  graft_extents extents; /* beyond which the result is not needed */
} sdk_chain;

/* The target is number 0, and the operands follow it. */
static inline sdk_ref *sdk_chain_ref(sdk_chain *chain, int number) {
  return number ? &chain->operands[number - 1] : &chain->target;
}

/* The operand, if the chain only loads it. */
const sdk_ref *sdk_chain_plain(const sdk_chain *chain);
/* Whether it leaves all as it is if its operand's buffer is the target's. */
bool sdk_chain_is_plain_copy(const sdk_chain *chain);
/* Rounds the result to its type, as storing it would. */
void sdk_chain_round(sdk_chain *chain);
void sdk_chain_add_scalar(sdk_chain *chain, float value);
/* Has the chain go on with `after`, whose anchor it stands for. Both have one shape, and they must fit together. */
void sdk_chain_continue(sdk_chain *chain, const sdk_chain *after);
void sdk_chain_view(sdk_chain *chain, const graft_desc *probe);
void sdk_chain_slice(sdk_chain *chain, int axis, int64_t first, int64_t step, int64_t count);
/* Splits an axis into [parts, size / parts], and moves the first of the two to the front. */
void sdk_chain_group(sdk_chain *chain, int axis, int64_t parts);
/* Whether the result is the same all along an axis. */
bool sdk_chain_ignores(const sdk_chain *chain, int axis);
/* The operand that spans the most memory, or else the target. */
const sdk_ref *sdk_chain_largest(const sdk_chain *chain);
void sdk_chain_move_axis(sdk_chain *chain, int from, int to);
/* Makes it the chain that only loads `source`. */
void sdk_chain_load(sdk_chain *chain, const sdk_ref *source);
/* For a reader that goes no further than the chain's extents: turns the masks of padding into those. */
void sdk_chain_unmask(sdk_chain *chain);
/* Makes an instruction give what an earlier one does, and drops all that is then unused. */
void sdk_chain_bypass(sdk_chain *chain, int number, int earlier);
/* For the SDK_SELECT of `limit >= index`, where the index counts along one axis: that axis, or else -1. */
int sdk_chain_limited_axis(const sdk_chain *chain, int number, const sdk_ref **out_limit);
/* For a product: moves the batch axes along which no right operand changes behind the others, where they count as rows,
 * and gives the number of the others. The right operands come first among the chains, and lose those axes. */
int sdk_fold_batch(sdk_chain *const *chains, int count, int right_count);

#ifdef __cplusplus
}
#endif

#endif
