/* Matrix products. */
#include "frontends/onnx/convert.h"

static void multiply(call *c) {
  c->out[0] = matmul(c->t, c->in[0], c->in[1], false);
}

static void gemm(call *c) {
  tracer *t = c->t;
  double alpha = real_attribute(c, "alpha", 1), beta = real_attribute(c, "beta", 1);
  value *a = c->in[0], *bias = c->in[2] && beta != 1 ? TIMES(c->in[2], LIKE(a, beta)) : c->in[2];
  require_rank(t, a, 2, 2, "A");
  require_rank(t, c->in[1], 2, 2, "B");
  if (int_attribute(c, "transA", 0))
    a = transpose(t, a, (const int64_t[]){1, 0});
  value *result = emit(t, "MatMul", a->desc.dtype, IN(a, c->in[1], alpha == 1 ? bias : NULL),
                       ATTRS(INT("transpose_b", int_attribute(c, "transB", 0) != 0)));
  if (alpha != 1)
    result = TIMES(result, LIKE(a, alpha));
  c->out[0] = bias && alpha != 1 ? PLUS(result, bias) : result;
}

/* A tensor with a letter for each axis. Those that "..." stands for are digits, counted from the back. */
typedef struct term {
  value *tensor;
  char letters[GRAFT_MAX_RANK + 1];
} term;

static const char *parse_term(tracer *t, const char *text, int64_t rank, char *letters) {
  size_t length = strcspn(text, ",-"), count = 0;
  int64_t named = 0;
  for (size_t i = 0; i < length; i++)
    named += text[i] != ' ' && text[i] != '.';
  for (size_t i = 0; i < length; i++) {
    int64_t added = strncmp(text + i, "...", 3) == 0 ? sdk_max(rank - named, 0) : text[i] != ' ' && text[i] != '.';
    while (added--) {
      char letter = (char)(text[i] == '.' ? '0' + added : text[i]);
      if (count == GRAFT_MAX_RANK || strchr(letters, letter))
        refuse(t, GRAFT_UNSUPPORTED, "an equation with a diagonal, or with too many axes, is not supported");
      letters[count++] = letter;
    }
  }
  if ((int64_t)count != rank)
    refuse(t, GRAFT_INVALID_SHAPE, "the equation has %zu axes for a tensor with %" PRId64, count, rank);
  return text + length + (text[length] == ',');
}

/* Sums over the letters that are not wanted, and puts the others in that order, with size 1 for those that it lacks. */
static value *arrange(tracer *t, const term *self, const char *wanted) {
  int64_t order[GRAFT_MAX_RANK], dims[2 * GRAFT_MAX_RANK], count = 0;
  unsigned summed = 0;
  for (size_t i = 0; wanted[i]; i++) {
    const char *found = strchr(self->letters, wanted[i]);
    dims[i] = found ? self->tensor->desc.dims[found - self->letters] : 1;
    if (found)
      order[count++] = found - self->letters;
  }
  for (int i = 0; self->letters[i]; i++)
    if (!strchr(wanted, self->letters[i])) {
      summed |= 1U << i;
      order[count++] = i;
    }
  return reshape(t, transpose(t, reduce(t, "ReduceSum", self->tensor, summed), order), (int64_t)strlen(wanted), dims);
}

/* Appends the letters of `from` that are in `other` and in `kept`, or not, as the flags say. */
static int pick(char *out, const char *from, const char *other, bool in_other, const char *kept, bool in_kept) {
  size_t count = strlen(out);
  for (; *from; from++)
    if (!strchr(other, *from) != in_other && !strchr(kept, *from) != in_kept)
      out[count++] = *from;
  return (int)count;
}

/* [batch..., rows, sum] times [batch..., sum, columns], of which the letters in `kept` remain. */
static term contract(tracer *t, const term *a, const term *b, const char *kept) {
  char left[GRAFT_MAX_RANK + 1] = "", right[GRAFT_MAX_RANK + 1] = "", all[2 * GRAFT_MAX_RANK + 1] = "";
  int batch = pick(left, a->letters, b->letters, true, kept, true);
  memcpy(right, left, sizeof right);
  int rows_end = pick(left, a->letters, b->letters, false, kept, true);
  memcpy(all, left, sizeof left);
  pick(left, a->letters, b->letters, true, kept, false);
  int sum_end = pick(right, a->letters, b->letters, true, kept, false);
  pick(right, b->letters, a->letters, false, kept, true);
  int rank = pick(all, b->letters, a->letters, false, kept, true);
  value *sides[] = {arrange(t, a, left), arrange(t, b, right)};
  int64_t dims[2 * GRAFT_MAX_RANK + 2];
  for (int i = 0; i < 2; i++) {
    const graft_desc *side = &sides[i]->desc;
    memcpy(dims, side->dims, (size_t)batch * sizeof *dims);
    dims[batch] = sdk_count(side, batch, i ? sum_end : rows_end);
    dims[batch + 1] = sdk_count(side, i ? sum_end : rows_end, side->rank);
    sides[i] = reshape(t, sides[i], batch + 2, dims);
  }
  term result = {matmul(t, sides[0], sides[1], false), ""};
  for (int i = 0; i < rank; i++) {
    const term *owner = i < rows_end ? a : b;
    dims[i] = i < batch ? result.tensor->desc.dims[i]
                        : owner->tensor->desc.dims[strchr(owner->letters, all[i]) - owner->letters];
  }
  result.tensor = reshape(t, result.tensor, rank, dims);
  memcpy(result.letters, all, (size_t)rank);
  return result;
}

/* Without "->", it is the axes of "...", and then the letters that stand once, in the alphabet's order. */
static void parse_result(tracer *t, const char *rest, const int *uses, char *letters) {
  int64_t dotted = 0, named = 0;
  while (dotted < GRAFT_MAX_RANK && uses['0' + dotted])
    dotted++;
  char implied[132] = "...";
  for (int letter = 'A', at = 3; letter <= 'z'; letter++)
    if (uses[letter] == 1)
      implied[at++] = (char)letter;
  rest = strncmp(rest, "->", 2) == 0 ? rest + 2 : implied;
  for (const char *at = rest; *at; at++)
    named += *at != ' ' && *at != '.';
  parse_term(t, rest, named + (strstr(rest, "...") ? dotted : 0), letters);
}

static void einsum(call *c) {
  tracer *t = c->t;
  const char *text = text_attribute(c, "equation", "");
  term *terms = allocate(t, c->input_count + 1, sizeof *terms), *result = &terms[c->input_count];
  int uses[256] = {0};
  for (size_t i = 0; i < c->input_count; i++) {
    if (!(terms[i].tensor = c->in[i]))
      refuse(t, GRAFT_INVALID_OP, "an input has no name");
    text = parse_term(t, text, c->in[i]->desc.rank, terms[i].letters);
    for (const char *letter = terms[i].letters; *letter; letter++)
      uses[(uint8_t)*letter]++;
  }
  parse_result(t, text, uses, result->letters);
  for (size_t i = 1; i < c->input_count; i++) {
    char *kept = allocate(t, c->input_count, GRAFT_MAX_RANK + 1), *end = kept;
    for (size_t later = i + 1; later <= c->input_count; later++)
      end = stpcpy(end, terms[later].letters);
    terms[0] = contract(t, &terms[0], &terms[i], kept);
  }
  c->out[0] = arrange(t, &terms[0], result->letters);
}

const converter product_converters[] = {{"Einsum", einsum, .least_inputs = 1},
                                        {"Gemm", gemm, .least_inputs = 2},
                                        {"MatMul", multiply, .least_inputs = 2},
                                        {0}};
