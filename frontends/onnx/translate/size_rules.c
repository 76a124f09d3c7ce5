/* How the sizes of an op's result follow from sizes that vary. The op is known to be valid for the present inputs. */
#include "base/geometry.h"
#include "frontends/onnx/translate/convert.h"

static void require_fixed(translator *t, const value *x, int first, int end) {
  for (int i = first; i < end; i++)
    pinned(t, dim_of(x, i));
}

/* They are equal for the present inputs, unless the other is 1. */
static void unify(translator *t, dim *size, dim other) {
  if (dim_is(*size, 1))
    *size = other;
  else if (!dim_is(other, 1))
    is_same(t, *size, other);
}

/* The first `count` axes of x meet the last ones of `dims`. */
static void broadcast_into(translator *t, dim *dims, int rank, const value *x, int count) {
  for (int i = 0; i < count; i++)
    unify(t, &dims[rank - count + i], dim_of(x, i));
}

static void start_as_ones(dim *dims, int rank) {
  for (int i = 0; i < rank; i++)
    dims[i] = FIXED(1);
}

static void broadcast(translator *t, operation *op, int rank, dim *dims) {
  start_as_ones(dims, rank);
  for (uint32_t i = 0; i < op->input_count; i++)
    broadcast_into(t, dims, rank, op->inputs[i], op->inputs[i]->desc.rank);
}

/* The other inputs are parameters. */
static void like_first(translator *t, operation *op, int rank, dim *dims) {
  for (uint32_t i = 1; i < op->input_count; i++)
    require_fixed(t, op->inputs[i], 0, op->inputs[i]->desc.rank);
  memcpy(dims, dims_of(t, op->inputs[0]), (size_t)rank * sizeof *dims);
}

static int axis_of(const operation *op, const char *name) {
  return graft_node_axis(&op->attributes, name, op->inputs[0]->desc.rank);
}

static void quantization(translator *t, operation *op, int rank, dim *dims) {
  if (graft_node_is(&op->attributes, "qtype", "per_channel"))
    pinned(t, dim_of(op->inputs[0], axis_of(op, "axis")));
  if (graft_node_is(&op->attributes, "qtype", "per_group"))
    require_fixed(t, op->inputs[0], 0, rank);
  like_first(t, op, rank, dims);
}

static void norm(translator *t, operation *op, int rank, dim *dims) {
  require_fixed(t, op->inputs[0], axis_of(op, "begin_norm_axis"), rank);
  like_first(t, op, rank, dims);
}

static void permutation(translator *t, operation *op, int rank, dim *dims) {
  (void)t;
  int order[GRAFT_MAX_RANK];
  sdk_transpose_order(&op->attributes, rank, order);
  for (int i = 0; i < rank; i++)
    dims[i] = dim_of(op->inputs[0], order[i]);
}

int summed_axis(const operation *product, int port) {
  const int rank = product->inputs[port]->desc.rank;
  const bool is_transposed = graft_node_int(&product->attributes, port ? "transpose_b" : "transpose_a");
  return rank == 1 ? 0 : rank - 1 - (port != is_transposed);
}

static void product(translator *t, operation *op, int rank, dim *dims) {
  value *const *in = op->inputs;
  is_same(t, dim_of(in[0], summed_axis(op, 0)), dim_of(in[1], summed_axis(op, 1)));
  start_as_ones(dims, rank);
  int batch_rank = rank;
  for (int port = 1; port >= 0; port--)
    if (in[port]->desc.rank > 1)
      dims[--batch_rank] = dim_of(in[port], 2 * in[port]->desc.rank - 3 - summed_axis(op, port));
  for (int port = 0; port < 2; port++)
    broadcast_into(t, dims, batch_rank, in[port], in[port]->desc.rank - 2);
  if (in[2])
    broadcast_into(t, dims, rank, in[2], in[2]->desc.rank);
}

/* For an op that changes the sizes of fixed axes alone. Its builder fills the padding of those that it works along. */
static void keep_varying(translator *t, operation *op, int rank, dim *dims) {
  const graft_attr axes = graft_node_attr(&op->attributes, "axes");
  for (size_t i = 0; i < axes.count; i++)
    pinned(t, dim_of(op->inputs[0], (int)((const int64_t *)axes.data)[i]));
  if (!axes.count)
    pinned(t, dim_of(op->inputs[0], axis_of(op, "axis")));
  for (int i = 0; i < rank; i++)
    dims[i] = dim_of(op->inputs[0], i).formula ? dim_of(op->inputs[0], i) : dims[i];
}

/* Only the last part may have padding along the axis. */
static void concatenation(translator *t, operation *op, int rank, dim *dims) {
  const int axis = axis_of(op, "axis");
  memcpy(dims, dims_of(t, op->inputs[0]), (size_t)rank * sizeof *dims);
  for (uint32_t port = 1; port < op->input_count; port++)
    for (int i = 0; i < rank; i++)
      if (i == axis)
        dims[i] = dim_plus(t, FIXED(pinned(t, dims[i])), dim_of(op->inputs[port], i));
      else
        is_same(t, dims[i], dim_of(op->inputs[port], i));
}

static void check_indices(translator *t, operation *op, dim length) {
  if (length.formula)
    op->inputs[1] = counted_from_front(t, op->inputs[1], length);
}

static void gathering(translator *t, operation *op, int rank, dim *dims) {
  const value *data = op->inputs[0], *indices = op->inputs[1];
  const int axis = axis_of(op, "axis"), end = axis + indices->desc.rank;
  for (int i = 0; i < rank; i++)
    dims[i] = i < axis ? dim_of(data, i) : i < end ? dim_of(indices, i - axis) : dim_of(data, i - end + axis + 1);
  check_indices(t, op, dim_of(data, axis));
}

static void gathering_elements(translator *t, operation *op, int rank, dim *dims) {
  const value *data = op->inputs[0];
  const int axis = axis_of(op, "axis");
  for (int i = 0; i < rank; i++) {
    dims[i] = dim_of(op->inputs[1], i);
    if (i != axis)
      is_at_least(t, dim_of(data, i), dims[i]);
  }
  check_indices(t, op, dim_of(data, axis));
}

/* One line of samples, for which backends skip the padding. Its length follows if the stride divides what varies. */
static void convolution(translator *t, operation *op, int rank, dim *dims) {
  const value *x = op->inputs[0];
  const int64_t stride = graft_node_int_at(&op->attributes, "strides", 0, 1);
  for (uint32_t i = 0; i < op->input_count; i++)
    require_fixed(t, op->inputs[i], 0, op->inputs[i]->desc.rank - (!i && rank == 3 && dim_is(dim_of(x, 0), 1)));
  dim steps = dim_times(t, dim_of(x, 2), FIXED(stride));
  const dim length = dim_of(x, 2);
  const dim varying = length.formula ? dim_minus(t, length, FIXED(length.formula->terms.constant)) : FIXED(0);
  const bool has_bytes = is_made_by(x, "Dequantize") || is_made_by(x, "DynamicDequantize"); /* a mask would hide them */
  if (has_bytes || (is(op->kind, "Convolution") && !dim_divide(t, varying, FIXED(stride), &steps)))
    pinned(t, dim_of(x, 2));
  dims[2] = dim_plus(t, steps, FIXED(dims[2].number - actual(steps)));
}

static void recurrence(translator *t, operation *op, int rank, dim *dims) {
  (void)rank;
  require_fixed(t, op->inputs[1], 0, 3);
  dims[0] = dim_plus(t, dim_of(op->inputs[0], 0), dim_of(op->inputs[2], 0));
  dims[1] = dim_of(op->inputs[0], 1);
}

static void regions(translator *t, operation *op, int rank, dim *dims) {
  require_fixed(t, op->inputs[0], 0, rank);
  require_fixed(t, op->inputs[1], 1, 2);
  is_same(t, dims[0] = dim_of(op->inputs[1], 0), dim_of(op->inputs[2], 0));
}

typedef void size_rule(translator *t, operation *op, int rank, dim *dims);

static size_rule *rule_for(const char *kind) {
  static const struct {
    const char *kinds;
    size_rule *rule;
  } rules[] = {
      {" Abs Add Cast Clamp Compare Cos Divide Elu Erf Exp Floor GELU GreaterEqual HardSigmoid HardSwish "
       "IntegerArithmetic LeakyReLU Log Maximum Minimum Mish Multiply Pow Power PReLU ReLU Reciprocal Remainder Round "
       "Select Sigmoid Sin SoftPlus Sqrt Square Subtract Tanh TypeCast ",
       broadcast},
      {" Cumulate GenIndex LogSoftmax SoftMax ", like_first},
      {" Dequantize DynamicDequantize Quantize ", quantization},
      {" LayerNorm RMSNorm ", norm},
      {" StaticTranspose ", permutation},
      {" MatMul ", product},
      {" ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum TopK ", keep_varying},
      {" Convolution ConvTranspose ", convolution},
      {" Recurrent ", recurrence},
      {" RoiAlign ", regions},
      {" Concat ", concatenation},
      {" Gather ", gathering},
      {" GatherElements ", gathering_elements},
  };
  const size_t length = strlen(kind);
  for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
    for (const char *at = rules[i].kinds; (at = strstr(at, kind)); at++)
      if (at[-1] == ' ' && at[length] == ' ')
        return rules[i].rule;
  return NULL;
}

bool only_broadcasts(const char *kind) {
  return rule_for(kind) == broadcast;
}

void apply_size_rule(translator *t, operation *op, int rank, dim *dims) {
  size_rule *rule = rule_for(op->kind);
  unsigned symbols = 0;
  for (uint32_t i = 0; !rule && i < op->input_count; i++)
    symbols |= symbols_of(op->inputs[i]);
  if (!rule)
    pin(t, symbols);
  rule(t, op, rank, dims);
}
