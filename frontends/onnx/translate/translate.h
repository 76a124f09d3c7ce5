/* Translation turns a model, for given inputs, into one graph with known shapes. Each node's converter makes values, by
 * emitting graft's ops. What follows from shapes and constants is worked out on the way.
 *
 * A length that is to vary is a symbol, and the graph is made for its capacity; dims.h tells how.
 *
 * A failure leaves through longjmp(), so all that a translation allocates is in its arena. */
#ifndef GRAFT_FRONTENDS_ONNX_TRANSLATE_TRANSLATE_H
#define GRAFT_FRONTENDS_ONNX_TRANSLATE_TRANSLATE_H

#include "base/integer.h"
#include "base/number.h"
#include "base/shape.h"
#include "frontends/onnx/load/model.h"

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdatomic.h>

enum { MOST_INPUTS = 64 };

/* A size: a number, unless it has a formula. */
typedef struct dim {
  int64_t number;
  struct formula *formula;
} dim;

typedef struct value {
  graft_desc desc; /* dense, at capacity; the ids below the number of inputs are theirs */
  int64_t count;
  struct formula **axes; /* NULL if its shape is fixed; or else for each axis its size, if that varies */
  const void *data;      /* if it is known; its shape is then fixed */
  const dim *sizes;      /* in place of `data` or a producer: integers of which some vary with the lengths */
  weight *base;          /* unless NULL, `data` is that weight's */
  struct operation *producer;
  struct value *known;     /* its twin with data, once that was needed; or for `sizes`, that with a producer */
  struct value *as_float;  /* unless NULL, the same whole numbers in f32, before they were made exact */
  struct value *as_sizes;  /* unless NULL, it is those, cast to a float */
  struct value *of_signed; /* unless NULL, the same, dequantized from s8 where this is from u8 */
  struct value *reshaped;  /* unless NULL, the same elements in another shape, from which it was made */
  struct value *grouped;   /* grouping.c's */
  unsigned symbols;        /* of a host scalar that gets a size */
  bool is_fixed;           /* it is the same for all inputs */
} value;

typedef struct operation {
  const char *kind, *name;
  graft_node attributes; /* has only those that were given, and then one without a name */
  value **inputs, *result;
  value **more_results; /* of a backend's own op */
  uint32_t input_count, more_count;
  unsigned whole_axes; /* a bit for each axis of the result whose padding is read */
  uint64_t number, stamp;
  const struct operation *masked; /* unless NULL, it masks or picks an input of that, and comes just before it */
} operation;

typedef struct translator {
  model *owner;
  const region *region;
  const source_request *request;
  const source_input *inputs;
  uint32_t input_count;   /* up to the last one that is bound */
  bool overrides_default; /* of some input, so that what follows from it is not fixed after all */
  bool *needs_value;
  struct symbol_table *symbols; /* outlives this attempt */
  struct formula *formulas;
  unsigned read_symbols;          /* those of the inputs that some node or output has read */
  value *inputs_now, *given;      /* the inputs, and the same as they were before any node */
  graft_extents *element_extents; /* as in the range */
  source_range range;
  struct cache_write *cache_writes;
  struct memo *memos;
  sdk_arena memory;
  value **slots;
  const onnx_node *node;   /* the one that is being converted */
  const operation *masked; /* the op that is getting its masks */
  uint64_t next_id, op_count, stamp;
  graft_status status;
  jmp_buf failure;
} translator;

/* translate.c */
graft_status region_specialize(graph_source *source, const source_request *request, source_graph *out);
_Noreturn void refuse(translator *t, graft_status status, const char *format, ...) GRAFT_PRINTF(3, 4);
/* Leaves with the present message unless all is well. */
void check(translator *t, graft_status status);
void *allocate(translator *t, size_t count, size_t item_bytes);
/* Converts a graph's nodes, and gives its outputs. */
value **translate_graph(translator *t, const onnx_graph *graph);

typedef struct memo_key {
  const char *what;
  const value *values[2];
  dim sizes[2];
} memo_key;
/* A place for what each layer would work out alike. It starts as NULL. */
value **remembered(translator *t, memo_key key);

static inline bool is_input(const translator *t, const value *x) {
  return x->desc.id < t->region->source.input_count;
}

/* values.c */
value *value_of_dims(translator *t, graft_dtype dtype, int64_t rank, const dim *dims);
value *value_create(translator *t, graft_dtype dtype, int64_t rank, const int64_t *dims);
value *value_of_weight(translator *t, weight *source);
/* A known value, whose zeroed data the caller fills. */
value *value_to_fill(translator *t, graft_dtype dtype, int64_t rank, const int64_t *dims, void *out_pointer);
value *integers(translator *t, const int64_t *list, int64_t rank, int64_t count); /* of rank 0 or 1 */
value *scalar(translator *t, graft_dtype dtype, double number);
/* These two are for a known value. */
double real_at(const value *known, int64_t index);
int64_t integer_at(const value *known, int64_t index);

#define IN(...) ((value *const[]){__VA_ARGS__, NULL})
#define ATTRS(...) ((const graft_attr[]){__VA_ARGS__, {0}})
#define INT(name, number)                                                                                              \
  {                                                                                                                    \
    name, GRAFT_ATTR_INT, 1, &(int64_t) {                                                                              \
      number                                                                                                           \
    }                                                                                                                  \
  }
#define INTS(name, list, count)                                                                                        \
  { name, GRAFT_ATTR_INTS, (size_t)(count), list }
#define REAL(name, number)                                                                                             \
  {                                                                                                                    \
    name, GRAFT_ATTR_FLOAT, 1, &(float) {                                                                              \
      (float)(number)                                                                                                  \
    }                                                                                                                  \
  }
#define REALS(name, list, count)                                                                                       \
  { name, GRAFT_ATTR_FLOATS, (size_t)(count), list }
#define TEXT(name, text)                                                                                               \
  { name, GRAFT_ATTR_STRING, 1, text }
/* `inputs` ends with NULL, and `attrs` may be NULL. */
__attribute__((returns_nonnull)) value *emit(translator *t, const char *kind, graft_dtype dtype, value *const *inputs,
                                             const graft_attr *attrs);
/* For an op whose result's sizes do not follow from its inputs'. Its attributes have the capacities. */
value *emit_sized(translator *t, const char *kind, graft_dtype dtype, value *const *inputs, const graft_attr *attrs,
                  const dim *dims);
/* An op of a backend's own, with a type for each result. */
typedef struct own_op_call {
  const char *kind;
  value *const *inputs;
  const graft_attr *attrs;
  const graft_dtype *dtypes;
  uint32_t result_count;
} own_op_call;
/* Whether it is valid, and the model's engine would run it. */
bool engine_takes(translator *t, const own_op_call *own);
/* It pins the inputs' sizes, since the op knows nothing of padding. */
void emit_several(translator *t, const own_op_call *own, value **out_results);
/* A copy that is a graph's output of this id. */
operation *emit_output(translator *t, value *result, uint64_t id);
graft_status operation_add_to(const operation *self, graft_graph *graph);

/* fold.c */
/* Makes the result known if the op is small, has known inputs, and is of a kind that shape arithmetic uses. */
void fold_small(translator *t, operation *op);
enum { MOST_FOLDED = 1024 };
/* The element of an input that an element of the result meets. */
int64_t broadcast_source(const operation *op, int port, int64_t number);

/* assemble.c */
/* Sees that the model has its `host`. */
graft_status open_host(model *owner);
/* The ops that these need, in order. */
operation **needed_ops(translator *t, operation *const *outputs, size_t *count);
/* Fills the graph, the constants and the range for the ops that these need. */
void assemble(translator *t, operation *const *outputs, size_t count, source_graph *out);
/* A known twin of any value, from running the ops that give it. The translation then holds only for the inputs' present
 * values. */
value *evaluate(translator *t, value *wanted);

/* picking.c */
/* Changes the ops of a finished translation, which are all that it needs, in order. */
void pick_early(translator *t, operation *const *ops, size_t count);

/* recognise.c */
/* The fused op that a product, a quotient or a sum completes, or else that value itself. */
value *recognise(translator *t, value *result);

#endif
