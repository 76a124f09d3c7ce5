#include "program/symbolic.h"

#include "base/shape.h"

#include <stdlib.h>

enum { POWER_BITS = 4 };

/* With these limits no sum of terms overflows, and no sum of two powers carries. */
static const int64_t largest_number = INT64_C(1) << 60;
static const uint64_t high_power_bits = UINT64_C(0x8888888888888888);
static const symbolic too_large = {.is_too_large = true};

static int power_of(uint64_t powers, int symbol) {
  return (int)(powers >> symbol * POWER_BITS) & ((1 << POWER_BITS) - 1);
}

static bool is_writable(int64_t number) {
  return number > -largest_number && number < largest_number;
}

/* Adds a * b times the symbols. */
static void add_term(symbolic *self, int64_t a, int64_t b, uint64_t powers) {
  int64_t factor;
  int at = 0;
  while (at < self->term_count && self->terms[at].powers < powers)
    at++;
  const bool is_new = powers && (at == self->term_count || self->terms[at].powers != powers);
  self->is_too_large |= __builtin_mul_overflow(a, b, &factor) || !is_writable(factor) || !is_writable(self->constant) ||
                        (powers & high_power_bits) || (factor && is_new && self->term_count == MOST_TERMS);
  if (self->is_too_large || !factor)
    return;
  symbolic_term *term = &self->terms[at];
  if (is_new) {
    memmove(term + 1, term, (size_t)(self->term_count++ - at) * sizeof *term);
    *term = (symbolic_term){0, powers};
  }
  int64_t *sum = powers ? &term->factor : &self->constant;
  self->is_too_large = !is_writable(*sum += factor);
  if (powers && !*sum)
    memmove(term, term + 1, (size_t)(--self->term_count - at) * sizeof *term);
}

/* Number -1 is the constant. */
static symbolic_term term_of(const symbolic *self, int number) {
  return number < 0 ? (symbolic_term){self->constant, 0} : self->terms[number];
}

symbolic symbolic_symbol(int symbol) {
  return (symbolic){.term_count = 1, .terms = {{1, UINT64_C(1) << symbol * POWER_BITS}}};
}

symbolic symbolic_add(const symbolic *a, int64_t factor, const symbolic *b) {
  symbolic sum = b->is_too_large ? too_large : *a;
  for (int i = -1; i < b->term_count; i++)
    add_term(&sum, factor, term_of(b, i).factor, term_of(b, i).powers);
  return sum;
}

symbolic symbolic_multiply(const symbolic *a, const symbolic *b) {
  symbolic product = {.is_too_large = a->is_too_large || b->is_too_large};
  for (int i = -1; i < a->term_count; i++)
    for (int j = -1; j < b->term_count; j++)
      add_term(&product, term_of(a, i).factor, term_of(b, j).factor, term_of(a, i).powers + term_of(b, j).powers);
  return product;
}

bool symbolic_divide(const symbolic *a, const symbolic *b, symbolic *out_quotient) {
  const symbolic_term divisor = term_of(b, b->term_count - 1);
  if (a->is_too_large || b->is_too_large || b->term_count + (b->constant != 0) != 1 || !is_writable(a->constant))
    return false;
  *out_quotient = (symbolic){0};
  for (int i = a->constant ? -1 : 0; i < a->term_count; i++) {
    const symbolic_term term = term_of(a, i);
    const bool has_symbols = (((term.powers | high_power_bits) - divisor.powers) & high_power_bits) == high_power_bits;
    if (!has_symbols || term.factor % divisor.factor)
      return false;
    add_term(out_quotient, term.factor / divisor.factor, 1, term.powers - divisor.powers);
  }
  return true;
}

symbolic symbolic_substitute(const symbolic *self, int symbol, const symbolic *value) {
  symbolic sum = {.constant = self->constant, .is_too_large = self->is_too_large};
  for (int i = 0; i < self->term_count; i++) {
    const int power = power_of(self->terms[i].powers, symbol);
    symbolic term = {0};
    add_term(&term, self->terms[i].factor, 1, self->terms[i].powers - ((uint64_t)power << symbol * POWER_BITS));
    for (int n = 0; n < power; n++)
      term = symbolic_multiply(&term, value);
    sum = symbolic_add(&sum, 1, &term);
  }
  return sum;
}

bool symbolic_equal(const symbolic *a, const symbolic *b) {
  return a->constant == b->constant && a->term_count == b->term_count &&
         memcmp(a->terms, b->terms, (size_t)a->term_count * sizeof *a->terms) == 0;
}

unsigned symbolic_symbols(const symbolic *self) {
  unsigned found = 0;
  for (int i = 0; i < self->term_count; i++)
    for (int symbol = 0; symbol < MOST_SYMBOLS; symbol++)
      found |= (unsigned)(power_of(self->terms[i].powers, symbol) != 0) << symbol;
  return found;
}

/* A term takes away no more than another one adds, which has one more symbol as a factor. */
static bool is_outweighed(const symbolic *self, const symbolic_term *negative, unsigned *used) {
  for (int i = 0; i < self->term_count; i++)
    for (int symbol = 0; symbol < MOST_SYMBOLS && !(*used >> i & 1); symbol++)
      if (self->terms[i].powers == negative->powers + (UINT64_C(1) << symbol * POWER_BITS) &&
          2 * self->terms[i].factor >= -negative->factor) {
        *used |= 1U << i;
        return true;
      }
  return false;
}

bool symbolic_rises(const symbolic *self) {
  unsigned used = 0;
  for (int i = 0; i < self->term_count; i++)
    if (self->terms[i].factor < 0 && !is_outweighed(self, &self->terms[i], &used))
      return false;
  return true;
}

int64_t symbolic_bound(const symbolic *self, const int64_t *least, const int64_t *most) {
  int64_t sum = self->constant;
  for (int i = 0; i < self->term_count; i++) {
    const symbolic_term *term = &self->terms[i];
    int64_t size = llabs(term->factor);
    for (int symbol = 0; symbol < MOST_SYMBOLS && term->powers >> symbol * POWER_BITS; symbol++)
      for (int n = power_of(term->powers, symbol); n; n--)
        size = sdk_times(size, (term->factor > 0 ? least : most)[symbol]);
    sum += term->factor > 0 ? size : -size;
  }
  return sum;
}
