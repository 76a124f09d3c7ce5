/* What the converters of ONNX's ops share: their call, its attributes, and builders for common values. */
#ifndef GRAFT_FRONTENDS_ONNX_TRANSLATE_CONVERT_H
#define GRAFT_FRONTENDS_ONNX_TRANSLATE_CONVERT_H

#include "frontends/onnx/translate/dims.h"

/* Ports that the node lacks are NULL, also some past the last. */
typedef struct call {
  translator *t;
  const onnx_node *node;
  int64_t opset;
  value **in, **out;
  size_t input_count, output_count;
  bool stays_in_graph; /* for the converter to set: also on constants, as backends gain from seeing it */
} call;

#define PORT(number) (1U << (number))
struct host_call;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the tables leave out fields from the end */
typedef struct converter {
  const char *type;
  void (*convert)(call *c);
  int least_inputs;
  const char *detail; /* for the function, if it serves several types */
  /* All that the node may have, separated by spaces. One is NAME:TYPE, with the type f, i, s, t (a tensor), g (a
   * graph), p (a type), F, I or S (lists); or NAME=CHOICE|CHOICE for strings, or NAME#CHOICE|CHOICE for integers. Then
   * "!" if it is required, and "<N" if it is gone from opset N on. */
  const char *attributes;
  /* The type of each output, and of any further ones, separated by spaces; by default that of the first input. One has
   * alternatives, such as 2|dtype|float, of which the first that the node has counts: an input's number, an attribute,
   * or a type. "[" in front makes a sequence of that, "?" an optional, "*" takes what an optional holds, and "=" any
   * kind of value as it is. "-" is an output that graft lacks. */
  const char *gives;
  unsigned deciding_inputs; /* a PORT() for each whose values the translation needs */
  unsigned lacking_inputs;  /* likewise, for those that graft lacks */
  /* Unless NULL, sees at load to all that these lists cannot say. */
  graft_status (*check)(const model *owner, const onnx_node *node);
  graft_status (*interpret)(struct host_call *c); /* in place of `convert`, or where that cannot do */
  bool computes_wide;    /* it has several steps, so it gets f16 and bf16 as f32, and only its results are rounded */
  bool is_view;          /* it costs backends nothing, so a large constant result is not stored */
  bool takes_ranges;     /* it is right for sizes that vary; any other has them pinned first */
  bool reads_only_shape; /* of its input */
  bool computes_sizes;   /* on integers it works with sizes that vary, and its result is no smaller than an input */
} converter;

static inline bool is_made_by(const value *x, const char *kind) {
  return !x->data && x->producer && is(x->producer->kind, kind);
}

static inline const char *detail_of(const call *c) {
  return c->node->converter->detail;
}

/* translate.c */
/* A value that follows from some inputs, with a PORT() for each. If those are weights, it becomes one too, under this
 * number within the node. */
value *derived_once(const call *c, int number, value *x, unsigned sources);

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
list list_of(translator *t, value *source);
/* Input `port` from opset `since` on, and before that an attribute. */
list list_argument(const call *c, const char *name, int port, int64_t since);
/* The same for numbers that may vary with the lengths. */
typedef struct size_list {
  const dim *at;
  int64_t count;
} size_list;
size_list sizes_of(translator *t, value *source);
size_list size_argument(const call *c, const char *name, int port, int64_t since);
dim single_size(translator *t, value *source, const char *role);
/* A value of one element. */
const value *single(translator *t, value *source, const char *role);
/* Checks an axis that may count from the back, and turns it to count from the front. */
int axis_in(translator *t, int64_t axis, int64_t rank);
/* A bit for each axis. None may be given twice. */
unsigned axes_in(translator *t, list axes, int64_t rank);
void require_rank(translator *t, const value *x, int least, int most, const char *role);

/* A builder that takes plain numbers pins the sizes of the axes that it changes. */

/* reshape.c */
value *reshape_to(translator *t, value *x, int64_t rank, const dim *dims);
value *reshape(translator *t, value *x, int64_t rank, const int64_t *dims);
#define SHAPED(t, x, ...)                                                                                              \
  reshape(t, x, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (const int64_t[]){__VA_ARGS__})
#define SIZED(t, x, ...) reshape_to(t, x, sizeof((dim[]){__VA_ARGS__}) / sizeof(dim), (const dim[]){__VA_ARGS__})
/* A vector that broadcasts along one axis of a tensor of this rank. */
value *along(translator *t, value *vector, int axis, int rank);
value *without_axes(translator *t, value *x, unsigned axes);
/* Replaces sizes that both lists have with 1. */
void cancel_factors(dim *a, int64_t a_count, dim *b, int64_t b_count);

/* movement.c */
value *transpose(translator *t, value *x, const int64_t *order);
value *swap_last_axes(translator *t, value *x);
value *with_axis_moved(translator *t, value *x, int from, int to);
value *expand_to(translator *t, value *x, int64_t rank, const dim *dims);
value *expand(translator *t, value *x, int64_t rank, const int64_t *dims);
value *expand_like(translator *t, value *x, const value *model);
/* The part is within the axis. */
value *slice_from(translator *t, value *x, int axis, dim start, dim count);
/* The step may be negative. */
value *slice(translator *t, value *x, int axis, int64_t start, int64_t step, int64_t count);
value *concat(translator *t, value *const *parts, size_t count, int64_t axis);
value *gather(translator *t, value *x, value *indices, int64_t axis);
/* The indices are a vector, and are known to be in range. */
value *gather_within(translator *t, value *x, value *indices, int axis);
value *pad_by(translator *t, value *x, int axis, dim before, dim after, value *filler);
value *pad(translator *t, value *x, int axis, int64_t before, int64_t after, value *filler);
/* These four are in s32, whose sums saturate. Each element's index along an axis: */
value *positions(translator *t, int64_t rank, const dim *dims, int axis);
value *shifted(translator *t, value *places, value *distance);
value *counting_from(translator *t, value *start, dim count);
/* For each row of a matrix, the column of the diagonal that is `shift` to the right. */
value *diagonal_of(translator *t, dim rows, value *shift);

/* cache.c. `starts` has an s32 for each of the batch, or one for all. */
/* These two are for an axis whose size varies. */
value *append_rows(translator *t, value *x, value *rows, int axis);
/* It grows likewise, by zeros, and the rows go where each sequence ends. */
value *append_rows_at(translator *t, value *x, value *rows, value *starts, int axis);
value *overwrite_rows(translator *t, value *x, value *rows, value *starts, int axis, bool wraps);
/* Enters the caches among the model's results in the range. Gives what its `first_row_id` is to have, or NULL. */
value *list_caches(translator *t, value *const *results);

/* grouping.c */
/* [batch, heads, rows, columns] as [batch, groups, heads of a group, rows, columns], where any axis may broadcast. */
value *by_groups(translator *t, value *x, int64_t groups);
value *ungrouped(translator *t, value *x);
/* matmul(), in a better form where it is one of attention's. */
value *attention_product(translator *t, value *a, value *b);

/* formulas.c */
__attribute__((returns_nonnull)) value *cast(translator *t, value *x, graft_dtype dtype);
/* The type in which the inner steps of an op on x are done. */
static inline graft_dtype wide_type(const value *x) {
  return x->desc.dtype == GRAFT_F64 ? GRAFT_F64 : GRAFT_F32;
}
/* As f32 if it is f16 or bf16. `x` may be NULL. */
value *widened(translator *t, value *x);
value *apply(translator *t, const char *kind, value *x);
/* `operation` is one of IntegerArithmetic's, and also serves floats where they have it. */
value *combine(translator *t, const char *operation, value *a, value *b);
value *raised(translator *t, value *x, double exponent);
value *negated(translator *t, value *x);
value *absolute(translator *t, value *x);
value *compare(translator *t, const char *relation, value *a, value *b);
value *choose(translator *t, value *condition, value *a, value *b);
value *clamp(translator *t, value *x, double low, double high);
/* Within the range of `dtype` if that is an f8, beyond which a cast gives infinity or NaN. */
value *saturated(translator *t, value *x, graft_dtype dtype);
/* `kind` is a Reduce op, for any type. The axes stay, with size 1. */
value *reduce(translator *t, const char *kind, value *x, unsigned axes);
/* For integers too, whose sums wrap around. */
value *matmul(translator *t, value *a, value *b);
/* Over the axes from `axis` on. `gamma` and `beta` broadcast, and may be NULL. */
value *normalise(translator *t, value *x, int axis, double epsilon, bool is_centred, value *gamma, value *beta);

/* exact.c */
/* f32 holds a sum of so many products of centred bytes exactly. */
enum { EXACT_TERMS = 256, MOST_EXACT_PARTS = 1 << 15 };
/* The operands are whole numbers in f32, within ±255. The result has `dtype`, which is s32 or s64. */
value *exact_byte_product(translator *t, value *a, value *b, graft_dtype dtype);
value *exact_product(translator *t, value *a, value *b);
/* Rounded towards zero. The axes stay, with size 1. */
value *exact_mean(translator *t, value *x, unsigned axes);
/* No backend has more than f32 for a root, a logarithm or a fractional power, so those of integers are worked out while
 * translating, in long double. The graph then holds only for the present values. */
value *exact_power(translator *t, value *base, value *exponent);
typedef enum irrational_fold { ROOT_OF_SQUARES, LOG_SUM, LOG_SUM_EXP } irrational_fold;
value *precise_reduction(translator *t, irrational_fold fold, value *x, unsigned axes);
long double precise_at(const value *known, int64_t index);
/* Towards zero, within the range of an integer type. */
void store_precise(graft_dtype dtype, void *data, int64_t index, long double number);

/* In a function that has `t`. */
#define LIKE(x, number) scalar(t, (x)->desc.dtype, number)
#define PLUS(a, b) combine(t, "add", a, b)
#define MINUS(a, b) combine(t, "subtract", a, b)
#define TIMES(a, b) combine(t, "multiply", a, b)
#define OVER(a, b) combine(t, "divide", a, b)
#define ABOVE(a, b) compare(t, "greater", a, b)
#define NOT(x) compare(t, "equal", x, scalar(t, GRAFT_BOOLEAN, 0))

#endif
