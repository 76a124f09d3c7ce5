/* Lengths that vary, so that one graph serves a range of inputs.
 *
 * An axis whose size has a formula is as long in the graph as that can get, and a run uses its leading part. Whatever a
 * translation decides about such a size, it decides for the present inputs, and leaves a guard by which the program
 * knows the other inputs for which that holds. Code that cannot work with a formula pins its symbols to their present
 * values, and the translation starts again. A size that varies is at least 2, so it never broadcasts. */
#ifndef GRAFT_FRONTENDS_ONNX_TRANSLATE_DIMS_H
#define GRAFT_FRONTENDS_ONNX_TRANSLATE_DIMS_H

#include "frontends/onnx/translate/translate.h"

/* There is one of each, so they are compared by address. */
typedef struct formula {
  struct formula *next;
  symbolic terms;
  int64_t actual; /* for the present inputs */
  uint8_t extent; /* its number in the range, once it needs one */
  value *scalar;  /* gets it in each run, once that is needed */
} formula;

/* ---- symbols.c ---- */

typedef struct symbol {
  source_symbol place;
  const char *name;
  symbolic meaning; /* itself, or what it has turned out to be */
  bool is_cache_length;
  const onnx_node *pinned_by;
} symbol;

/* What the attempts at a translation have learnt. */
typedef struct symbol_table {
  int count;
  symbol symbols[MOST_SYMBOLS];
  int64_t actuals[MOST_SYMBOLS], capacities[MOST_SYMBOLS];
  int64_t least[MOST_SYMBOLS], most[MOST_SYMBOLS]; /* as far as this attempt has narrowed them */
  bool has_changed;
} symbol_table;

void symbols_find(symbol_table *self, const region *where, const source_request *request);
/* A bit for each that still varies. */
unsigned symbols_free(const symbol_table *self);
void symbols_start_attempt(symbol_table *self);
void symbols_pin(symbol_table *self, unsigned symbols, const onnx_node *node);
/* The symbol of an input's size, or -1. */
int symbol_at(const translator *t, uint32_t input, int number);
/* These three start the translation again. */
_Noreturn void pin(translator *t, unsigned symbols);
/* From now on the difference is 0, as it is for the present inputs. */
_Noreturn void equate(translator *t, const symbolic *difference);
/* Returns if the capacity of a cache with these rows is settled already. */
void settle_cache_capacity(translator *t, dim rows, dim added);
void symbols_export(const translator *t, source_range *range);

/* ---- dims.c ---- */

#define FIXED(size) ((dim){size, NULL})
dim dim_of_terms(translator *t, const symbolic *terms);
dim *dims_of(translator *t, const value *x);
dim *fixed_dims(translator *t, const int64_t *numbers, int64_t count);
static inline dim dim_of(const value *x, int axis) {
  return x->axes && x->axes[axis] ? (dim){0, x->axes[axis]} : FIXED(x->desc.dims[axis]);
}
static inline int64_t actual(dim size) {
  return size.formula ? size.formula->actual : size.number;
}
/* Whether they are equal for all inputs. */
static inline bool is_identical(dim a, dim b) {
  return a.formula == b.formula && a.number == b.number;
}
static inline bool dim_is(dim size, int64_t number) {
  return is_identical(size, FIXED(number));
}
bool have_same_dims(const value *a, const value *b);
/* For the size of an axis. */
int64_t capacity_of(translator *t, dim size);
int64_t pinned(translator *t, dim size);
unsigned symbols_of(const value *x);

dim dim_plus(translator *t, dim a, dim b);
dim dim_minus(translator *t, dim a, dim b);
dim dim_times(translator *t, dim a, dim b);
dim dim_product(translator *t, const dim *dims, int64_t first, int64_t end);
/* False unless it leaves no remainder for any inputs. */
bool dim_divide(translator *t, dim a, dim b, dim *out_quotient);
/* These four leave guards. */
bool is_at_least(translator *t, dim a, dim b);
bool is_same(translator *t, dim a, dim b);
dim dim_min(translator *t, dim a, dim b);
dim dim_max(translator *t, dim a, dim b);
uint8_t extent_number(translator *t, formula *size);

/* ---- sizes.c: integer tensors of sizes, as Shape gives ---- */

value *value_of_sizes(translator *t, graft_dtype dtype, int64_t rank, const int64_t *dims, const dim *sizes);
/* A scalar. */
value *size_value(translator *t, dim size, graft_dtype dtype);
/* The elements of a value that is known or has sizes. */
const dim *sizes_in(translator *t, const value *x);
/* The sizes that a value is, also as floats; or NULL. */
value *exact_sizes(translator *t, value *x);
/* The op's result, if that is sizes or known, or else NULL. */
value *fold_sizes(translator *t, operation *op);
/* The value, or for one that has sizes, the ops that give those in a run. */
value *at_run_time(translator *t, value *x);

/* ---- size_rules.c ---- */

/* Turns the result's present sizes into formulas, for an op with an input whose shape varies. */
void apply_size_rule(translator *t, operation *op, int rank, dim *dims);
/* Whether each element of its result follows from those that it meets in its inputs. */
bool only_broadcasts(const char *kind);
/* Of an operand of a MatMul. */
int summed_axis(const operation *product, int port);

/* ---- padding.c ---- */

/* With this number in an axis's padding, so that the axis counts as fixed. */
value *filled(translator *t, value *x, int axis, double number);
/* Indices into an axis that count from the front. Those out of range are so at its capacity too. */
value *counted_from_front(translator *t, value *indices, dim length);
/* Keeps the padding of the op's inputs from its result. */
void mask_padding(translator *t, operation *op);

#endif
