/* Tensors and ops as text, for `graft conform` and the tests. The text is the project's own, and is not checked.
 *
 * A tensor is "f32[2,3]", then optionally strides "{1,2}", "c" (constant) or "h" (host scalar), and values "=1,2,3",
 * which repeat as needed. "?" is an unknown dimension, and "f32" alone an unknown rank.
 * An op is "Kind attr=value list=1,2 > TENSOR TENSOR". Without ">", it has one result of its first input's type. */
#ifndef GRAFT_CLI_CONFORM_NOTATION_H
#define GRAFT_CLI_CONFORM_NOTATION_H

#include <graft/graft.h>

graft_desc desc_of(uint64_t id, const char *text);
/* The op alone, with its results numbered from `id`. Nothing is checked. */
graft_status op_of(uint64_t id, const char *text, const graft_desc *inputs, int input_count, graft_op **out_op);
const char *next_word(const char *text);
/* `values` follows the "=". */
void fill_with_values(const graft_desc *desc, void *data, const char *values);
/* Replaces each T. */
void with_type(const char *text, const char *type, char *out, size_t capacity);

/* The axes in reverse order in memory, or with gaps along each. */
enum { STYLE_REVERSED = 1, STYLE_GAPS = 2 };
void restride(graft_desc *desc, int style);

/* forms.c: pairs of an op and its new inputs, in which T stands for each float type. An op after the first also takes
 * the result before it, as its first input. The single ops come first. */
enum { FORM_OPS = 3 };
extern const char *const forms[][2 * FORM_OPS];
extern const int form_count, single_form_count;

#endif
