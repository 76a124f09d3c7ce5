/* What the converters of ONNX's ops share: their call, its attributes, and builders for common values. */
#ifndef GRAFT_FRONTENDS_ONNX_CONVERT_H
#define GRAFT_FRONTENDS_ONNX_CONVERT_H

#include "frontends/onnx/trace.h"

/* Ports that the node lacks are NULL, also a dozen past the last. */
typedef struct call {
  tracer *t;
  const onnx_node *node;
  int64_t opset;
  value **in, **out;
  size_t input_count, output_count;
} call;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the tables leave out fields from the end */
typedef struct converter {
  const char *type;
  void (*convert)(call *c);
  int least_inputs;
  const char *detail;  /* for the function, if it serves several types */
  bool is_view;        /* it costs backends nothing, so a large constant result is not stored */
  bool stays_in_graph; /* also on constants, as backends gain from seeing it */
} converter;

/* Each ends with an entry without a type. */
extern const converter shape_converters[], pointwise_converters[], arithmetic_converters[], product_converters[],
    index_converters[], reduction_converters[], norm_converters[], window_converters[], resize_converters[],
    quantize_converters[], attention_converters[], microsoft_converters[];
/* NULL unless a backend has registered the node's op. */
const converter *custom_converter(const Onnx__Node *node);

static inline bool is(const char *text, const char *other) {
  return strcmp(text, other) == 0;
}

static inline const char *detail_of(const call *c) {
  return c->node->converter->detail;
}

/* arguments.c */
typedef struct list {
  const int64_t *at;
  int64_t count;
  bool is_given;
} list;

const Onnx__Attribute *attribute(const call *c, const char *name);
int64_t int_attribute(const call *c, const char *name, int64_t otherwise);
double real_attribute(const call *c, const char *name, double otherwise);
const char *text_attribute(const call *c, const char *name, const char *otherwise);
list list_attribute(const call *c, const char *name);
graft_dtype dtype_attribute(const call *c, const char *name, graft_dtype otherwise);
/* The numbers in a value, which may be NULL. */
list list_of(tracer *t, value *source);
/* Input `port` from opset `since` on, and before that an attribute. */
list list_argument(const call *c, const char *name, int port, int64_t since);
/* A value of one element. */
const value *single(tracer *t, value *source, const char *role);
/* Checks an axis that may count from the back, and turns it to count from the front. */
int axis_in(tracer *t, int64_t axis, int64_t rank);
/* A bit for each axis. None may be given twice. */
unsigned axes_in(tracer *t, list axes, int64_t rank);
void require_rank(tracer *t, const value *x, int least, int most, const char *role);

/* movement.c */
value *reshape(tracer *t, value *x, int64_t rank, const int64_t *dims);
#define SHAPED(t, x, ...)                                                                                              \
  reshape(t, x, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (const int64_t[]){__VA_ARGS__})
/* A vector that broadcasts along one axis of a tensor of this rank. */
value *along(tracer *t, value *vector, int axis, int rank);
value *without_axes(tracer *t, value *x, unsigned axes);
value *transpose(tracer *t, value *x, const int64_t *order);
value *expand(tracer *t, value *x, int64_t rank, const int64_t *dims);
/* The step may be negative. */
value *slice(tracer *t, value *x, int axis, int64_t start, int64_t step, int64_t count);
value *concat(tracer *t, value *const *parts, size_t count, int64_t axis);
value *gather(tracer *t, value *x, value *indices, int64_t axis);
value *pad(tracer *t, value *x, int axis, int64_t before, int64_t after, value *filler);
/* Each element's index along an axis, as s32. */
value *positions(tracer *t, int64_t rank, const int64_t *dims, int axis);

/* For each row of a matrix of these sizes, the column of the diagonal that is `shift` to the right. */
value *diagonal_of(tracer *t, const int64_t *dims, int64_t shift);

/* formulas.c */
value *cast(tracer *t, value *x, graft_dtype dtype);
value *apply(tracer *t, const char *kind, value *x);
/* `operation` is one of IntegerArithmetic's, and also serves floats where they have it. */
value *combine(tracer *t, const char *operation, value *a, value *b);
value *compare(tracer *t, const char *relation, value *a, value *b);
value *choose(tracer *t, value *condition, value *a, value *b);
value *clamp(tracer *t, value *x, double low, double high);
/* Within the range of `dtype` if that is an f8, beyond which a cast gives infinity or NaN. */
value *saturated(tracer *t, value *x, graft_dtype dtype);
/* `kind` is a Reduce op, for any type. The axes stay, with size 1. */
value *reduce(tracer *t, const char *kind, value *x, unsigned axes);
value *matmul(tracer *t, value *a, value *b, bool transposes_b);
/* Over the axes from `axis` on. `gamma` and `beta` broadcast, and may be NULL. */
value *normalise(tracer *t, value *x, int axis, double epsilon, bool is_centred, value *gamma, value *beta);

/* ops/window.c: with the call's attributes. `bias` may be NULL. */
value *convolve(const call *c, value *x, value *filter, value *bias);
/* ops/quantize.c: the blocks divide the axis. `zero` may be NULL. */
value *dequantize_blocks(tracer *t, value *x, value *scale, value *zero, int axis, int64_t block);

/* In a function that has `t`. */
#define LIKE(x, number) scalar(t, (x)->desc.dtype, number)
#define PLUS(a, b) combine(t, "add", a, b)
#define MINUS(a, b) combine(t, "subtract", a, b)
#define TIMES(a, b) combine(t, "multiply", a, b)
#define OVER(a, b) combine(t, "divide", a, b)
#define ABOVE(a, b) compare(t, "greater", a, b)
#define NOT(x) compare(t, "equal", x, scalar(t, GRAFT_BOOLEAN, 0))

#endif
