/* Shape arithmetic, worked out while translating. It is done for each new shape, so it has to cost next to nothing. */
#include "base/geometry.h"
#include "frontends/onnx/translate/translate.h"

static void move_element(const value *from, int64_t index, void *out, int64_t place) {
  size_t bytes = sdk_bits(from->desc.dtype) / 8;
  memcpy((char *)out + (size_t)place * bytes, (const char *)from->data + (size_t)index * bytes, bytes);
}

int64_t broadcast_source(const operation *op, int port, int64_t number) {
  graft_desc spread = op->inputs[port]->desc;
  if (op->inputs[port]->count == 1 || op->inputs[port]->count == op->result->count)
    return op->inputs[port]->count == 1 ? 0 : number;
  sdk_broadcast(&spread, &op->result->desc);
  return sdk_offset(&spread, 0, spread.rank, number);
}

static bool fold_gather(const operation *op, void *out) {
  const value *data = op->inputs[0], *indices = op->inputs[1];
  int axis = graft_node_axis(&op->attributes, "axis", data->desc.rank);
  int64_t inner = sdk_count(&data->desc, axis + 1, data->desc.rank), length = data->desc.dims[axis];
  for (int64_t i = 0; i < op->result->count; i++) {
    int64_t index = integer_at(indices, i / inner % indices->count);
    if (index < -length || index >= length)
      return false; /* running it reports that */
    move_element(data, (i / inner / indices->count * length + index + (index < 0 ? length : 0)) * inner + i % inner,
                 out, i);
  }
  return true;
}

static bool fold_concat(const operation *op, void *out) {
  const graft_desc *whole = &op->result->desc;
  int axis = graft_node_axis(&op->attributes, "axis", whole->rank);
  for (int64_t outer = 0, place = 0; place < op->result->count; outer++)
    for (uint32_t port = 0; port < op->input_count; port++)
      for (int64_t i = 0, length = sdk_count(&op->inputs[port]->desc, axis, whole->rank); i < length; i++)
        move_element(op->inputs[port], outer * length + i, out, place++);
  return true;
}

static bool fold_slice(const operation *op, void *out) {
  graft_desc taken = op->inputs[0]->desc;
  int64_t first = 0;
  for (int i = 0; i < taken.rank && op->result->count; i++) {
    first += graft_node_int_at(&op->attributes, "starts", (size_t)i, 0) * taken.strides[i];
    taken.dims[i] = op->result->desc.dims[i];
    taken.strides[i] *= taken.dims[i] > 1 ? graft_node_int_at(&op->attributes, "steps", (size_t)i, 1) : 0;
  }
  for (int64_t i = 0; i < op->result->count; i++)
    move_element(op->inputs[0], first + sdk_offset(&taken, 0, taken.rank, i), out, i);
  return true;
}

static bool fold_transpose(const operation *op, void *out) {
  graft_desc moved = op->inputs[0]->desc;
  int order[GRAFT_MAX_RANK];
  sdk_transpose_order(&op->attributes, moved.rank, order);
  sdk_permute(&moved, order);
  for (int64_t i = 0; i < op->result->count; i++)
    move_element(op->inputs[0], sdk_offset(&moved, 0, moved.rank, i), out, i);
  return true;
}

/* Expand, and Select. */
static bool fold_choice(const operation *op, void *out) {
  for (int64_t i = 0; i < op->result->count; i++) {
    int port = op->input_count == 1 ? 0 : 2 - (integer_at(op->inputs[0], broadcast_source(op, 0, i)) != 0);
    move_element(op->inputs[port], broadcast_source(op, port, i), out, i);
  }
  return true;
}

static bool fold_cast(const operation *op, void *out) {
  const value *in = op->inputs[0];
  graft_dtype to = op->result->desc.dtype;
  for (int64_t i = 0; i < in->count; i++)
    if (!sdk_is_integer(to))
      sdk_store(to, out, i, real_at(in, i));
    else
      sdk_store_integer(to, out, i,
                        sdk_is_integer(in->desc.dtype) ? integer_at(in, i) : sdk_truncate(to, real_at(in, i)));
  return true;
}

static bool fold_integers(const operation *op, void *out) {
  sdk_integer_op which = sdk_integer_op_named(op->attributes.attrs->data);
  if (!sdk_is_integer(op->inputs[0]->desc.dtype))
    return false;
  for (int64_t i = 0; i < op->result->count; i++)
    sdk_store_integer(op->result->desc.dtype, out, i,
                      sdk_integer_apply_as(op->inputs[0]->desc.dtype, which,
                                           integer_at(op->inputs[0], broadcast_source(op, 0, i)),
                                           integer_at(op->inputs[1], broadcast_source(op, 1, i))));
  return true;
}

static bool fold_reals(const operation *op, double (*formula)(double a, double b), void *out) {
  for (int64_t i = 0; i < op->result->count; i++) {
    double b = op->input_count == 2 ? real_at(op->inputs[1], broadcast_source(op, 1, i))
                                    : graft_node_float(&op->attributes, "beta");
    sdk_store(op->result->desc.dtype, out, i, formula(real_at(op->inputs[0], broadcast_source(op, 0, i)), b));
  }
  return true;
}

static double sum(double a, double b) {
  return a + b;
}

static double difference(double a, double b) {
  return a - b;
}

static double product(double a, double b) {
  return a * b;
}

static double quotient(double a, double b) {
  return a / b;
}

static double whole_below(double a, double unused __attribute__((unused))) {
  return floor(a);
}

static double larger(double a, double b) {
  return a > b || isnan(a) ? a : b;
}

static double smaller(double a, double b) {
  return a < b || isnan(a) ? a : b;
}

static double reciprocal(double a, double unused __attribute__((unused))) {
  return 1 / a;
}

static double root(double a, double unused __attribute__((unused))) {
  return sqrt(a);
}

/* It has one of the two functions. A formula of one input gets the attribute `beta` as its second argument. */
typedef struct folder {
  const char *kind;
  bool (*fold)(const operation *op, void *out);
  double (*formula)(double a, double b);
} folder;

static const folder folders[] = {
    {"Add", .formula = sum},
    {"Cast", .fold = fold_cast},
    {"Compare", .fold = fold_integers},
    {"Concat", .fold = fold_concat},
    {"Divide", .formula = quotient},
    {"Expand", .fold = fold_choice},
    {"Floor", .formula = whole_below},
    {"Gather", .fold = fold_gather},
    {"IntegerArithmetic", .fold = fold_integers},
    {"Maximum", .formula = larger},
    {"Minimum", .formula = smaller},
    {"Multiply", .formula = product},
    {"Pow", .formula = pow},
    {"Reciprocal", .formula = reciprocal},
    {"Select", .fold = fold_choice},
    {"Slice", .fold = fold_slice},
    {"Sqrt", .formula = root},
    {"StaticTranspose", .fold = fold_transpose},
    {"Subtract", .formula = difference},
    {"TypeCast", .fold = fold_cast},
};

void fold_small(translator *t, operation *op) {
  value *result = op->result;
  if (result->count > MOST_FOLDED || result->axes || sdk_bits(result->desc.dtype) < 8)
    return;
  for (uint32_t i = 0; i < op->input_count; i++)
    if (!op->inputs[i]->data)
      return;
  for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
    if (strcmp(folders[i].kind, op->kind) == 0) {
      void *out = allocate(t, (size_t)result->count, sdk_bits(result->desc.dtype) / 8);
      bool is_folded = folders[i].fold ? folders[i].fold(op, out) : fold_reals(op, folders[i].formula, out);
      result->data = is_folded ? out : NULL;
      return;
    }
}
