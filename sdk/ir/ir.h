/* The few primitives to which the ops of a partition are lowered. */
#ifndef GRAFT_SDK_IR_IR_H
#define GRAFT_SDK_IR_IR_H

#include "base/arena.h"
#include "base/geometry.h"
#include "base/integer.h"
#include "base/number.h"
#include "base/traits.h"
#include "sdk/ir/chain.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum sdk_buffer_kind { SDK_INPUT, SDK_OUTPUT, SDK_TABLE, SDK_TEMPORARY } sdk_buffer_kind;

typedef struct sdk_buffer {
  struct sdk_buffer *next;
  uint32_t number; /* from 0 */
  sdk_buffer_kind kind;
  uint32_t port;       /* of an input or output */
  const void *table;   /* host memory that lives as long as the executable */
  graft_lifetime life; /* `bytes` is for a temporary or a table, and `offset` for a temporary */
  bool is_used;
  uint32_t reads;              /* in step life.last */
  struct sdk_buffer *replaces; /* one that is read only where this one is then written */
} sdk_buffer;

typedef enum ir_kind {
  IR_MEMORY,  /* `ref`: an input, a table or an index */
  IR_MAP,     /* `instruction` on each element; the arguments have the node's shape, or rank 0 */
  IR_VIEW,    /* `axes` of its argument */
  IR_RESHAPE, /* the same elements in row-major order */
  IR_SLICE,   /* a part of its argument, as `origin` says */
  IR_OUTPUT,  /* writes its argument to `ref` */
  /* Anchors: the heavy primitives. Their arguments, and their results seen through `frame`, have these axes. */
  IR_MATMUL,  /* [batch..., m, k] and [batch..., k, n] */
  IR_CONV,    /* images and filters as in geometry.h; see ir_conv */
  IR_POOLING, /* an image; see ir_pooling */
  IR_SOFTMAX, /* along the last axis */
  IR_NORM,    /* along the last axis, to mean 0 and variance 1 */
  /* Of data and gradient, with vectors of each row's mean and inverse deviation, and gamma. See `has_norm_gradient`. */
  IR_NORM_GRADIENT,
  IR_REDUCE, /* [kept..., reduced...] to [kept...] */
  IR_CONCAT,
  /* No chain follows these. */
  IR_SPREAD,    /* a pooling's gradient, of the small image and for the maximum the pooling's input */
  IR_GATHER,    /* of data and indices */
  IR_LINES,     /* Cumulate, GatherElements, ScatterElements or TopK, as `origin` says */
  IR_RECURRENT, /* with the inputs of its `origin` */
  IR_ALIGN,     /* RoiAlign, of an image, regions in f32 and the images' numbers */
  IR_INTEGER    /* `operation` on one or two arguments of its shape, converted to its type */
} ir_kind;

typedef enum ir_conv { IR_TO_SMALL, IR_TO_LARGE, IR_TO_FILTER } ir_conv; /* the last takes [large, small] */
typedef enum ir_pooling_kind { IR_LARGEST, IR_AVERAGE, IR_AVERAGE_INSIDE, IR_RESAMPLE } ir_pooling_kind;
typedef enum ir_softmax { IR_PLAIN, IR_ZERO_IF_MASKED, IR_LOGARITHMIC } ir_softmax;
typedef enum ir_fold { IR_SUM, IR_PRODUCT, IR_MAXIMUM, IR_MINIMUM } ir_fold;

/* The nodes that become one chain. */
typedef struct ir_group {
  int size, loads; /* bounds on its instructions and its operands */
  bool takes_anchor;
  struct ir_node *anchor;
} ir_group;

/* IR_MATMUL, which has only the first, and IR_CONV. */
typedef struct ir_product {
  bool is_integer;   /* its operands are whole numbers within 16 bits, and its sums fit in 32 */
  bool may_quantize; /* beside quantized weights, the left operand may become s8, with a scale for each block */
  ir_conv direction;
  int64_t groups;
  sdk_window window;
  uint8_t image_extent; /* unless 0, the image ends there along its width, and no mask has seen to that */
} ir_product;

/* IR_POOLING and IR_SPREAD. */
typedef struct ir_pooling {
  ir_pooling_kind kind;
  sdk_resampling resampling;
  sdk_window window;
} ir_pooling;

/* IR_SOFTMAX has the first, and IR_NORM the others. */
typedef struct ir_rows {
  ir_softmax softmax;
  float epsilon;
  bool is_centred;
} ir_rows;

typedef struct ir_indexing {
  const graft_node *origin; /* of IR_SLICE, and of the kinds from IR_GATHER to IR_ALIGN */
  int axis;                 /* of IR_CONCAT, IR_GATHER and IR_LINES */
  sdk_integer_op operation; /* of IR_INTEGER */
} ir_indexing;

/* What sdk_fuse() finds out about a node. */
typedef struct ir_fusion {
  uint32_t position, reader_count;
  uint32_t use_count;           /* of the readers that are not dropped */
  const struct ir_node *leader; /* the latest anchor whose result only this node needs */
  bool follows_anchor, is_stored, is_nested, only_passes;
  const struct ir_node *context; /* the stored node or the view under which all its readers see it */
  ir_group *group, own_group;
  sdk_ref hint; /* where it had best be stored: a buffer, strides, or both. An output has one from the start. */
  bool has_strides;
} ir_fusion;

/* The instruction that has a node's value in the chain that is being built, if that has this stamp. */
typedef struct ir_visit {
  uint32_t stamp;
  int number;
} ir_visit;

typedef struct ir_node {
  struct ir_node *previous, *next;
  ir_kind kind;
  uint32_t arg_count;
  uint32_t op; /* 1 more than the index of the op that it is lowered from, or 0 */
  struct ir_node **args;
  graft_desc desc;  /* the type and the shape */
  graft_desc frame; /* of an anchor: a probe */
  sdk_ref ref;      /* where its value is, once that is in memory */
  union {           /* by its kind */
    sdk_instruction instruction;
    sdk_axes axes;
    ir_product product;
    ir_pooling pooling;
    ir_rows rows;
    ir_fold fold;
    ir_indexing indexing;
  };
  graft_extents extents; /* beyond which its value is not needed */
  ir_fusion fusion;
  ir_visit visit;
} ir_node;

/* Building never fails on the way: after a failure it gives `spare`, and `status` tells. */
typedef struct ir_graph {
  const graft_host *host;
  const graft_view *view;
  sdk_arena *lasting; /* for buffers and tables */
  sdk_arena nodes;
  graft_status status;
  ir_node *first, *last, spare;
  ir_node **values;             /* for each tensor of the view */
  const graft_node **producers; /* likewise */
  sdk_buffer *buffers;          /* the latest first */
  uint32_t buffer_count, step, stamp;
  uint32_t op;            /* of the nodes that are being made, or of the one that is being emitted */
  int most_operands;      /* of a chain; a backend may lower it before sdk_fuse(), to no less than 4 */
  bool has_norm_gradient; /* a backend sets it before sdk_lower() to get IR_NORM_GRADIENT in place of reductions */
  const graft_extents *extents; /* likewise, to those of its compilation, if it skips padding */
} ir_graph;

graft_status ir_start(ir_graph *ir, const graft_host *host, const graft_view *view, sdk_arena *lasting);
void ir_free(ir_graph *ir);
/* NULL, and a failed status, for lack of memory. */
sdk_buffer *ir_buffer(ir_graph *ir, sdk_buffer_kind kind, uint32_t port);

ir_node *ir_add(ir_graph *ir, ir_kind kind, const graft_desc *desc, uint32_t arg_count, ir_node *const *args);
void ir_move_last_after(ir_graph *ir, ir_node *earlier);
ir_node *ir_memory(ir_graph *ir, sdk_buffer *buffer, const graft_desc *desc);
ir_node *ir_scalar(ir_graph *ir, float value);
/* A list attribute times a factor, as a vector of f32, or as a scalar if its values are all the same. */
ir_node *ir_table(ir_graph *ir, graft_attr attr, float factor);
/* Arguments that the opcode does not take are NULL. */
ir_node *ir_map(ir_graph *ir, sdk_opcode opcode, ir_node *a, ir_node *b, ir_node *c);
ir_node *ir_unary(ir_graph *ir, sdk_opcode opcode, ir_node *a, float first, float second);
/* The value as a tensor of that type holds it. */
ir_node *ir_cast(ir_graph *ir, ir_node *a, graft_dtype dtype);
ir_node *ir_view_axes(ir_graph *ir, ir_node *a, const sdk_axes *axes);
ir_node *ir_view(ir_graph *ir, ir_node *a, graft_desc probe);
ir_node *ir_broadcast(ir_graph *ir, ir_node *a, const graft_desc *to);
ir_node *ir_broadcast_along(ir_graph *ir, ir_node *vector, const graft_desc *to, int axis);
ir_node *ir_reshape(ir_graph *ir, ir_node *a, const graft_desc *to);
/* An f32 anchor of this shape, whose frame starts as the shape itself. */
ir_node *ir_anchor(ir_graph *ir, ir_kind kind, const graft_desc *shape, ir_node *a, ir_node *b);
/* Folds the axes that have a bit in `axes`, and leaves them with size 1. */
ir_node *ir_reduce(ir_graph *ir, ir_fold fold, ir_node *a, unsigned axes);
ir_node *ir_mean(ir_graph *ir, ir_node *a, unsigned axes);

/* Of a convolution or a pooling. */
static inline const sdk_window *ir_window(const ir_node *anchor) {
  return anchor->kind == IR_CONV ? &anchor->product.window : &anchor->pooling.window;
}

/* A scatter that replaces elements. It is a copy, which is needless in place, and then the updates. */
static inline bool ir_is_placement(const ir_node *node) {
  return node->kind == IR_LINES && node->arg_count == 3 && graft_node_is(node->indexing.origin, "operation", "replace");
}

static inline bool ir_is_scalar(const ir_node *node) {
  return node->kind == IR_MAP && node->instruction.opcode == SDK_SCALAR;
}

#ifdef __cplusplus
}
#endif

#endif
