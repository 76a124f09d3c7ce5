/* Arithmetic and decisions on sizes. */
#include "frontends/onnx/translate/dims.h"

enum { MOST_FORMULAS = 256 };

static symbolic terms_of(dim size) {
  return size.formula ? size.formula->terms : (symbolic){.constant = size.number};
}

static unsigned symbols_in(dim size) {
  return size.formula ? symbolic_symbols(&size.formula->terms) : 0;
}

/* A run gets a size as an s32. */
static bool fits_s32(const translator *t, const symbolic *terms) {
  const symbol_table *table = t->symbols;
  return symbolic_bound(terms, table->least, table->capacities) > INT32_MIN &&
         symbolic_bound(terms, table->capacities, table->least) < INT32_MAX;
}

dim dim_of_terms(translator *t, const symbolic *terms) {
  int count = 0;
  if (!terms->term_count && !terms->is_too_large)
    return FIXED(terms->constant);
  for (formula *each = t->formulas; each && !terms->is_too_large; each = each->next, count++)
    if (symbolic_equal(&each->terms, terms))
      return (dim){0, each};
  if (terms->is_too_large || count == MOST_FORMULAS || !fits_s32(t, terms))
    pin(t, symbols_free(t->symbols));
  formula *added = allocate(t, 1, sizeof *added);
  *added = (formula){t->formulas, *terms, symbolic_value(terms, t->symbols->actuals), 0, NULL};
  return (dim){0, t->formulas = added};
}

dim *dims_of(translator *t, const value *x) {
  dim *dims = allocate(t, (size_t)x->desc.rank + 1, sizeof *dims);
  for (int i = 0; i < x->desc.rank; i++)
    dims[i] = dim_of(x, i);
  return dims;
}

dim *fixed_dims(translator *t, const int64_t *numbers, int64_t count) {
  dim *dims = allocate(t, (size_t)count + 1, sizeof *dims);
  for (int64_t i = 0; i < count; i++)
    dims[i].number = numbers[i];
  return dims;
}

bool have_same_dims(const value *a, const value *b) {
  for (int i = 0; i < a->desc.rank && a->desc.rank == b->desc.rank; i++)
    if (!is_identical(dim_of(a, i), dim_of(b, i)))
      return false;
  return a->desc.rank == b->desc.rank;
}

int64_t capacity_of(translator *t, dim size) {
  if (!size.formula)
    return size.number;
  if (!symbolic_rises(&size.formula->terms) || !is_at_least(t, size, FIXED(2)))
    pin(t, symbols_in(size));
  return symbolic_value(&size.formula->terms, t->symbols->capacities);
}

int64_t pinned(translator *t, dim size) {
  if (size.formula)
    pin(t, symbols_in(size));
  return size.number;
}

unsigned symbols_of(const value *x) {
  unsigned found = x->symbols;
  for (int i = 0; x->axes && i < x->desc.rank; i++)
    found |= symbols_in(dim_of(x, i));
  for (int64_t i = 0; x->sizes && i < x->count; i++)
    found |= symbols_in(x->sizes[i]);
  return found;
}

static dim add(translator *t, dim a, int64_t factor, dim b) {
  if (!a.formula && !b.formula)
    return FIXED(sdk_integer_apply(factor > 0 ? SDK_WHOLE_ADD : SDK_WHOLE_SUBTRACT, a.number, b.number));
  const symbolic left = terms_of(a), right = terms_of(b), sum = symbolic_add(&left, factor, &right);
  return dim_of_terms(t, &sum);
}

dim dim_plus(translator *t, dim a, dim b) {
  return add(t, a, 1, b);
}

dim dim_minus(translator *t, dim a, dim b) {
  return add(t, a, -1, b);
}

dim dim_times(translator *t, dim a, dim b) {
  if (!a.formula && !b.formula)
    return FIXED(sdk_times(a.number, b.number));
  const symbolic left = terms_of(a), right = terms_of(b), product = symbolic_multiply(&left, &right);
  return dim_of_terms(t, &product);
}

dim dim_product(translator *t, const dim *dims, int64_t first, int64_t end) {
  dim product = FIXED(1);
  for (int64_t i = first; i < end; i++)
    product = dim_times(t, product, dims[i]);
  return product;
}

bool dim_divide(translator *t, dim a, dim b, dim *out_quotient) {
  const symbolic left = terms_of(a), right = terms_of(b);
  symbolic quotient = {.constant = 1};
  if (!(a.formula && is_identical(a, b)) && !symbolic_divide(&left, &right, &quotient))
    return false;
  *out_quotient = dim_of_terms(t, &quotient);
  return true;
}

/* A guard on one symbol is a bound of its range. */
static bool narrow_range(symbol_table *table, const symbolic *guard) {
  const int number = __builtin_ctz(symbolic_symbols(guard));
  const int64_t factor = guard->terms->factor;
  if (guard->term_count > 1 || guard->terms->powers != symbolic_symbol(number).terms->powers)
    return false;
  if (factor > 0)
    table->least[number] = sdk_ceil_div(-guard->constant, factor);
  else
    table->most[number] = guard->constant / -factor;
  return true;
}

/* It is not negative for the present inputs. */
static void require(translator *t, const symbolic *guard) {
  source_range *range = &t->range;
  if (symbolic_bound(guard, t->symbols->least, t->symbols->most) >= 0 || narrow_range(t->symbols, guard))
    return;
  for (uint32_t i = 0; i < range->guard_count; i++)
    if (symbolic_equal(&range->guards[i], guard))
      return;
  if (range->guard_count == MOST_GUARDS)
    pin(t, symbolic_symbols(guard));
  range->guards[range->guard_count++] = *guard;
}

/* No formula reaches beyond s32, so a larger number compares like the first one there. */
static symbolic difference_of(translator *t, dim a, dim b) {
  a.number = sdk_min(sdk_max(a.number, INT32_MIN), INT32_MAX);
  b.number = sdk_min(sdk_max(b.number, INT32_MIN), INT32_MAX);
  const symbolic left = terms_of(a), right = terms_of(b), difference = symbolic_add(&left, -1, &right);
  if (difference.is_too_large)
    pin(t, symbols_in(a) | symbols_in(b));
  return difference;
}

bool is_at_least(translator *t, dim a, dim b) {
  if (a.formula == b.formula)
    return a.number >= b.number;
  const symbolic difference = difference_of(t, a, b);
  const bool holds = actual(a) >= actual(b);
  if (actual(a) == actual(b) && __builtin_popcount(symbolic_symbols(&difference)) > 1)
    equate(t, &difference);
  const symbolic guard = holds ? difference : symbolic_add(&(symbolic){.constant = -1}, -1, &difference);
  require(t, &guard);
  return holds;
}

bool is_same(translator *t, dim a, dim b) {
  if (a.formula == b.formula)
    return a.number == b.number;
  const symbolic difference = difference_of(t, a, b);
  if (actual(a) == actual(b))
    equate(t, &difference);
  return actual(a) > actual(b) ? is_at_least(t, b, a) : is_at_least(t, a, b);
}

dim dim_min(translator *t, dim a, dim b) {
  return is_at_least(t, b, a) ? a : b;
}

dim dim_max(translator *t, dim a, dim b) {
  return is_at_least(t, a, b) ? a : b;
}

uint8_t extent_number(translator *t, formula *size) {
  source_range *range = &t->range;
  if (!size->extent && range->size_count == MOST_SIZES)
    pin(t, symbolic_symbols(&size->terms));
  if (!size->extent) {
    range->sizes[range->size_count++] = size->terms;
    size->extent = (uint8_t)range->size_count;
  }
  return size->extent;
}
