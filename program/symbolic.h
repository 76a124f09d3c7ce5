/* A size as a polynomial in symbols, which stand for lengths that change from run to run and are never negative. */
#ifndef GRAFT_PROGRAM_SYMBOLIC_H
#define GRAFT_PROGRAM_SYMBOLIC_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_SYMBOLS = 16, MOST_TERMS = 4 };

typedef struct symbolic_term {
  int64_t factor;
  uint64_t powers; /* four bits for each symbol */
} symbolic_term;

/* Zeroed, it is 0. The terms are in the order of their powers, so equal polynomials have equal terms. */
typedef struct symbolic {
  int64_t constant;
  int term_count;
  bool is_too_large; /* to be written down; all that is made from it is too */
  symbolic_term terms[MOST_TERMS];
} symbolic;

symbolic symbolic_symbol(int symbol);
/* a + factor * b */
symbolic symbolic_add(const symbolic *a, int64_t factor, const symbolic *b);
symbolic symbolic_multiply(const symbolic *a, const symbolic *b);
/* False unless `b` is one number or one term that divides each of a's. */
bool symbolic_divide(const symbolic *a, const symbolic *b, symbolic *out_quotient);
symbolic symbolic_substitute(const symbolic *self, int symbol, const symbolic *value);
bool symbolic_equal(const symbolic *a, const symbolic *b);
/* A bit for each symbol that it has. */
unsigned symbolic_symbols(const symbolic *self);
/* Whether it never falls as a symbol grows from 2 on. */
bool symbolic_rises(const symbolic *self);
/* No value is below this while each symbol is between its two bounds. With the bounds swapped, none is above. Terms
 * stop at 2^60. */
int64_t symbolic_bound(const symbolic *self, const int64_t *least, const int64_t *most);

static inline int64_t symbolic_value(const symbolic *self, const int64_t *symbols) {
  return symbolic_bound(self, symbols, symbols);
}

#endif
