/* Matrix products. */
#include "frontends/onnx/ops/ops.h"

static void multiply(call *c) {
  c->out[0] = attention_product(c->t, c->in[0], c->in[1]);
}

static value *scaled(translator *t, value *x, double factor, const char *name) {
  if (!sdk_is_integer(x->desc.dtype))
    return factor == 1 ? x : TIMES(x, LIKE(x, factor));
  if (factor != rint(factor))
    refuse(t, GRAFT_UNSUPPORTED, "for integers, a fraction as %s is not supported", name);
  return cast(t, TIMES(cast(t, x, GRAFT_S64), scalar(t, GRAFT_S64, factor)), x->desc.dtype);
}

void convert_gemm(call *c) {
  translator *t = c->t;
  double alpha = real_attribute(c, "alpha", 1), beta = real_attribute(c, "beta", 1);
  value *a = c->in[0], *b = c->in[1], *bias = beta != 0 ? c->in[2] : NULL, *result;
  graft_dtype dtype = a->desc.dtype;
  bool transposes_b = int_attribute(c, "transB", 0);
  bool is_plain = alpha == 1 && (!bias || beta == 1) && !sdk_is_integer(dtype);
  require_rank(t, a, c->opset < 29 ? 2 : 1, c->opset < 29 ? 2 : GRAFT_MAX_RANK, "A");
  require_rank(t, b, 2, 2, "B");
  if (int_attribute(c, "transA", 0))
    a = swap_last_axes(t, a);
  if (sdk_is_integer(dtype))
    result = matmul(t, a, transposes_b ? swap_last_axes(t, b) : b);
  else
    result = emit(t, "MatMul", is_plain ? dtype : wide_type(a), IN(a, b, is_plain ? bias : NULL),
                  ATTRS(INT("transpose_b", transposes_b)));
  result = scaled(t, result, alpha, "alpha");
  c->out[0] = cast(t, bias && !is_plain ? PLUS(result, scaled(t, widened(t, bias), beta, "beta")) : result, dtype);
}

/* A tensor with a letter for each axis. Those that "..." stands for are digits, counted from the back. */
typedef struct term {
  value *tensor;
  char letters[GRAFT_MAX_RANK + 1];
} term;

static const char *parse_term(translator *t, const char *text, int64_t rank, char *letters) {
  size_t length = strcspn(text, ",-"), count = 0;
  int64_t named = 0;
  for (size_t i = 0; i < length; i++)
    named += text[i] != ' ' && text[i] != '.';
  for (size_t i = 0; i < length; i++) {
    int64_t added = strncmp(text + i, "...", 3) == 0 ? sdk_max(rank - named, 0) : text[i] != ' ' && text[i] != '.';
    while (added--) {
      char letter = (char)(text[i] == '.' ? '0' + added : text[i]);
      if (count == GRAFT_MAX_RANK)
        refuse(t, GRAFT_UNSUPPORTED, "a term of the equation has more than %d axes, which is the limit",
               GRAFT_MAX_RANK);
      letters[count++] = letter;
    }
  }
  if ((int64_t)count != rank)
    refuse(t, GRAFT_INVALID_SHAPE, "the equation has %zu axes for a tensor with %" PRId64, count, rank);
  return text + length + (text[length] == ',');
}

/* Two axes of one letter become their diagonal, as the last axis. */
static void take_diagonal(translator *t, term *self, int first, int second) {
  const graft_desc *old = &self->tensor->desc;
  const term whole = *self;
  int64_t order[GRAFT_MAX_RANK], dims[GRAFT_MAX_RANK], length = old->dims[first];
  int last = 0;
  if (old->dims[second] != length)
    refuse(t, GRAFT_INVALID_SHAPE, "the axes '%c' of %s differ in size", self->letters[first],
           graft_desc_format(old).text);
  for (int i = 0; i < old->rank; i++)
    if (i != first && i != second)
      order[last++] = i;
  order[last] = first;
  order[last + 1] = second;
  for (int i = 0; i <= last; i++) {
    dims[i] = i < last ? old->dims[order[i]] : length * length;
    self->letters[i] = whole.letters[order[i]];
  }
  self->letters[last + 1] = 0;
  self->tensor = slice(t, reshape(t, transpose(t, whole.tensor, order), last + 1, dims), last, 0, length + 1, length);
}

static void take_diagonals(translator *t, term *self) {
  for (int i = 0; self->letters[i];) {
    const char *twin = strchr(self->letters + i + 1, self->letters[i]);
    if (twin)
      take_diagonal(t, self, i, (int)(twin - self->letters));
    else
      i++;
  }
}

/* Sums over the letters that are not wanted, and puts the others in that order, with size 1 for those that it lacks. */
static value *arrange(translator *t, const term *self, const char *wanted) {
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
  value *sums = summed ? reduce(t, "ReduceSum", widened(t, self->tensor), summed) : self->tensor;
  return reshape(t, transpose(t, sums, order), (int64_t)strlen(wanted), dims);
}

/* Appends the letters of `from` that are in `other` and in `kept`, or not, as the flags say. */
static int pick(char *out, const char *from, const char *other, bool in_other, const char *kept, bool in_kept) {
  size_t count = strlen(out);
  for (; *from; from++)
    if (!strchr(other, *from) != in_other && !strchr(kept, *from) != in_kept)
      out[count++] = *from;
  return (int)count;
}

/* An axis of size 1 broadcasts also where it is summed over. */
static void match_sums(translator *t, value **sides, int left_first, int right_first, int count) {
  dim *left = dims_of(t, sides[0]), *right = dims_of(t, sides[1]);
  for (int i = 0; i < count; i++) {
    left[left_first + i] = dim_of(sides[1], right_first + i);
    right[right_first + i] = dim_of(sides[0], left_first + i);
  }
  bool are_mixed = sides[0]->desc.dtype != sides[1]->desc.dtype;
  for (int i = 0; i < 2; i++)
    sides[i] = expand_to(t, are_mixed ? widened(t, sides[i]) : sides[i], sides[i]->desc.rank, i ? right : left);
}

/* [batch..., rows, sum] times [batch..., sum, columns], of which the letters in `kept` remain. */
static term contract(translator *t, const term *a, const term *b, const char *kept) {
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
  match_sums(t, sides, rows_end, batch, sum_end - batch);
  for (int i = 0; i < 2; i++) {
    const graft_desc *side = &sides[i]->desc;
    memcpy(dims, side->dims, (size_t)batch * sizeof *dims);
    dims[batch] = sdk_count(side, batch, i ? sum_end : rows_end);
    dims[batch + 1] = sdk_count(side, i ? sum_end : rows_end, side->rank);
    sides[i] = reshape(t, sides[i], batch + 2, dims);
  }
  term result = {matmul(t, sides[0], sides[1]), ""};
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
static void parse_result(translator *t, const char *rest, const int *uses, char *letters) {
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
  for (const char *letter = letters; *letter; letter++)
    if (!uses[(uint8_t)*letter] || strchr(letter + 1, *letter))
      refuse(t, GRAFT_INVALID_OP, "the result's axis '%c' stands twice, or in no input", *letter);
}

static void einsum(call *c) {
  translator *t = c->t;
  const char *text = text_attribute(c, "equation", "");
  term *terms = allocate(t, c->input_count + 1, sizeof *terms), *result = &terms[c->input_count];
  int uses[256] = {0};
  for (size_t i = 0; i < c->input_count; i++) {
    if (!(terms[i].tensor = c->in[i]))
      refuse(t, GRAFT_INVALID_OP, "an input has no name");
    text = parse_term(t, text, c->in[i]->desc.rank, terms[i].letters);
    for (const char *letter = terms[i].letters; *letter; letter++)
      uses[(uint8_t)*letter]++;
    if (c->input_count > 2) /* one product's result is then the next one's operand */
      terms[i].tensor = widened(t, c->in[i]);
    take_diagonals(t, &terms[i]);
  }
  parse_result(t, text, uses, result->letters);
  for (size_t i = 1; i < c->input_count; i++) {
    char *kept = allocate(t, c->input_count, GRAFT_MAX_RANK + 1), *end = kept;
    for (size_t later = i + 1; later <= c->input_count; later++)
      end = stpcpy(end, terms[later].letters);
    terms[0] = contract(t, &terms[0], &terms[i], kept);
  }
  c->out[0] = cast(t, arrange(t, &terms[0], result->letters), c->in[0]->desc.dtype);
}

const converter product_converters[] = {
    {"Einsum", einsum, .least_inputs = 1, .attributes = "equation:s!", .takes_ranges = true},
    {"Gemm", convert_gemm, .least_inputs = 2, .attributes = GEMM_ATTRIBUTES, .takes_ranges = true},
    {"MatMul", multiply, .least_inputs = 2, .takes_ranges = true},
    {0},
};
