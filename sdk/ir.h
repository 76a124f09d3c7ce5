/* The few primitives to which the ops of a partition are lowered. */
#ifndef GRAFT_SDK_IR_H
#define GRAFT_SDK_IR_H

#include "sdk/chain.h"
#include "sdk/geometry.h"
#include "sdk/integer.h"
#include "sdk/number.h"
#include "sdk/pool.h"

typedef enum sdk_buffer_kind { SDK_INPUT, SDK_OUTPUT, SDK_TABLE, SDK_TEMPORARY } sdk_buffer_kind;

typedef struct sdk_buffer {
  struct sdk_buffer *next;
  uint32_t number; /* from 0 */
  sdk_buffer_kind kind;
  uint32_t port;       /* of an input or output */
  const void *table;   /* host memory that lives as long as the executable */
  graft_lifetime life; /* `bytes` is for a temporary or a table, and `offset` for a temporary */
  bool is_used;
  uint32_t reads;              /* in moment life.last */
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
  IR_POOL,    /* an image; see ir_pool */
  IR_SOFTMAX, /* along the last axis */
  IR_NORM,    /* along the last axis, to mean 0 and variance 1 */
  /* Of data and gradient, with vectors of each row's mean and inverse deviation, and gamma. See `has_norm_gradient`. */
  IR_NORM_GRADIENT,
  IR_REDUCE, /* [kept..., reduced...] to [kept...] */
  IR_CONCAT,
  /* No chain follows these. */
  IR_SPREAD, /* a pool's gradient, of the small image and for the maximum the pool's input */
  IR_GATHER, /* of data and indices */
  IR_LINES,  /* Cumulate, GatherElements, ScatterElements or TopK, as `origin` says */
  IR_INTEGER /* `operation` on one or two arguments of its shape, converted to its type */
} ir_kind;

typedef enum ir_conv { IR_TO_SMALL, IR_TO_LARGE, IR_TO_FILTER } ir_conv; /* the last takes [large, small] */
typedef enum ir_pool { IR_LARGEST, IR_AVERAGE, IR_AVERAGE_INSIDE, IR_RESAMPLE } ir_pool;
typedef enum ir_softmax { IR_PLAIN, IR_ZERO_IF_MASKED, IR_LOGARITHMIC } ir_softmax;
typedef enum ir_fold { IR_SUM, IR_PRODUCT, IR_MAXIMUM, IR_MINIMUM } ir_fold;

/* The nodes that become one chain. */
typedef struct ir_group {
  int size, loads; /* bounds on its instructions and its operands */
  bool takes_anchor;
  struct ir_node *anchor;
} ir_group;

typedef struct ir_node {
  struct ir_node *previous, *next;
  ir_kind kind;
  graft_desc desc; /* the type and the shape */
  uint32_t arg_count;
  struct ir_node **args;
  sdk_instruction instruction;
  sdk_axes axes;
  sdk_ref ref;

  /* Of anchors. */
  graft_desc frame; /* a probe */
  ir_conv conv;
  ir_pool pool;
  ir_softmax softmax;
  ir_fold fold;
  sdk_window window;
  sdk_resampling resampling;
  int64_t groups;
  sdk_integer_op operation;
  const graft_node *origin; /* of IR_SLICE, IR_GATHER and IR_LINES */
  int axis;                 /* of IR_CONCAT, IR_GATHER and IR_LINES */
  float epsilon;            /* of IR_NORM */
  bool is_centred;          /* of IR_NORM */
  bool is_integer;          /* a product of whole numbers within 16 bits, whose sums fit in 32 */

  /* Set by sdk_fuse(). */
  uint32_t use_count;
  uint32_t reader_count;
  const struct ir_node *leader; /* the latest anchor whose result only this node needs */
  uint32_t position;
  bool follows_anchor, is_stored, is_nested, has_strides;
  const struct ir_node *context; /* the stored node or the view under which all its readers see it */
  ir_group *group, own_group;
  sdk_ref wish; /* where it had best be stored: a buffer, strides (`has_strides`), or both */

  /* Used by sdk_chain_of(). */
  uint32_t stamp;
  int number;
} ir_node;

/* Building never fails on the way: after a failure it gives `spare`, and `status` tells. */
typedef struct ir_graph {
  const graft_host *host;
  const graft_view *view;
  sdk_pool *lasting; /* for buffers and tables */
  sdk_pool nodes;
  graft_status status;
  ir_node *first, *last, spare;
  ir_node **values;             /* for each tensor of the view */
  const graft_node **producers; /* likewise */
  sdk_buffer *buffers;          /* the latest first */
  uint32_t buffer_count, moment, stamp;
  int most_operands;      /* of a chain; a backend may lower it before sdk_fuse(), to no less than 4 */
  bool has_norm_gradient; /* a backend sets it before sdk_lower() to get IR_NORM_GRADIENT in place of reductions */
} ir_graph;

graft_status ir_start(ir_graph *ir, const graft_host *host, const graft_view *view, sdk_pool *lasting);
void ir_free(ir_graph *ir);
/* NULL, and a failed status, for lack of memory. */
sdk_buffer *ir_buffer(ir_graph *ir, sdk_buffer_kind kind, uint32_t port);

ir_node *ir_add(ir_graph *ir, ir_kind kind, const graft_desc *desc, uint32_t arg_count, ir_node *const *args);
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

static inline bool ir_is_scalar(const ir_node *node) {
  return node->kind == IR_MAP && node->instruction.opcode == SDK_SCALAR;
}

#endif
