/* Recurrent layers: one product for the inputs of all steps, and then graft's Recurrent. */
#include "base/recurrence.h"
#include "frontends/onnx/ops/ops.h"

#include <strings.h>

enum {
  X,
  INPUT_WEIGHTS,
  STATE_WEIGHTS,
  BIAS,
  LENGTHS,
  FIRST_STATE,
  PEEPHOLES = FIRST_STATE + 2,
  INPUT_SCALES,
  STATE_SCALES = INPUT_SCALES + 2
};

typedef struct layer {
  const call *c;
  const char *cell;
  int64_t directions, gates, size;
  dim length, batch;
} layer;

static bool is_type(const onnx_node *node, const char *type) {
  return strstr(node->converter->type, type);
}

static const struct {
  const char *name;
  int parameter_count;
  float defaults[2];
} functions[SDK_ACTIVATION_COUNT] = {[SDK_ACTIVATE_SIGMOID] = {"Sigmoid", 0, {0}},
                                     [SDK_ACTIVATE_TANH] = {"Tanh", 0, {0}},
                                     [SDK_ACTIVATE_RELU] = {"Relu", 0, {0}},
                                     [SDK_ACTIVATE_AFFINE] = {"Affine", 2, {1, 0}},
                                     [SDK_ACTIVATE_LEAKY_RELU] = {"LeakyRelu", 1, {0.01F}},
                                     [SDK_ACTIVATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {1}},
                                     [SDK_ACTIVATE_SCALED_TANH] = {"ScaledTanh", 2, {1, 1}},
                                     [SDK_ACTIVATE_HARD_SIGMOID] = {"HardSigmoid", 2, {0.2F, 0.5F}},
                                     [SDK_ACTIVATE_ELU] = {"Elu", 1, {1}},
                                     [SDK_ACTIVATE_SOFTSIGN] = {"Softsign", 0, {0}},
                                     [SDK_ACTIVATE_SOFTPLUS] = {"Softplus", 0, {0}}};

static int64_t function_named(const char *name) {
  int64_t number = SDK_ACTIVATION_COUNT - 1;
  while (number >= 0 && strcasecmp(functions[number].name, name) != 0)
    number--;
  return number;
}

static int64_t directions_of(const onnx_node *node) {
  const Onnx__Attribute *direction = node_attribute(node, "direction");
  return 1 + (direction && is(text_of(direction->text), "bidirectional"));
}

static int64_t function_count(const onnx_node *node) {
  return directions_of(node) * (is_type(node, "LSTM") ? 3 : is_type(node, "GRU") ? 2 : 1);
}

/* An RNN's default has two functions, also for one direction. */
graft_status check_recurrent(const model *owner, const onnx_node *node) {
  (void)owner;
  const Onnx__Attribute *names = node_attribute(node, "activations");
  for (size_t i = 0; names && i < names->n_texts; i++)
    if (function_named(names->texts[i]) < 0)
      return FAIL(GRAFT_UNSUPPORTED, "the activation \"%.60s\" is not supported", names->texts[i]);
  if (names && names->n_texts && (int64_t)names->n_texts < function_count(node))
    return FAIL(GRAFT_INVALID_OP, "it needs %" PRId64 " activations", function_count(node));
  return GRAFT_OK;
}

typedef struct chosen_functions {
  int64_t count, numbers[6];
  float parameters[2][6];
} chosen_functions;

/* Each function that has a parameter takes the next of that list. */
static chosen_functions functions_of(const call *c) {
  const Onnx__Attribute *names = attribute(c, "activations"),
                        *lists[] = {attribute(c, "activation_alpha"), attribute(c, "activation_beta")};
  chosen_functions chosen = {.count = names && names->n_texts ? function_count(c->node) : 0};
  size_t taken[2] = {0};
  for (int64_t i = 0; i < chosen.count; i++) {
    const int64_t number = chosen.numbers[i] = function_named(names->texts[i]);
    for (int p = 0; p < 2 && p < functions[number].parameter_count; p++)
      chosen.parameters[p][i] =
          lists[p] && taken[p] < lists[p]->n_reals ? lists[p]->reals[taken[p]++] : functions[number].defaults[p];
  }
  return chosen;
}

/* The part of the recurrent bias that a GRU's reset gate multiplies. */
static int64_t inner_bias_size(const layer *self) {
  return is(self->cell, "linear_gru") ? self->size : 0;
}

static value *bias_part(const layer *self, int64_t first, int64_t count) {
  translator *t = self->c->t;
  return slice(t, widened(t, SHAPED(t, self->c->in[BIAS], self->directions, 2 * self->gates * self->size)), 1, first, 1,
               count);
}

static value *outer_bias(const layer *self) {
  translator *t = self->c->t;
  const int64_t width = self->gates * self->size, inner = inner_bias_size(self);
  value *second = bias_part(self, width, width - inner);
  value *sum = PLUS(bias_part(self, 0, width), pad(t, second, 1, 0, inner, LIKE(second, 0)));
  return derived_once(self->c, 0, SHAPED(t, sum, sum->count), PORT(BIAS));
}

/* [directions, depth, gates * size] in bytes, with a scale and a zero point for each direction or each column. */
static value *dequantized_weights(const layer *self, int port, int scales, int64_t direction) {
  translator *t = self->c->t;
  value *parts[3];
  for (int i = 0; i < 3; i++) {
    value *whole = self->c->in[i ? scales + i - 1 : port];
    if (!whole || whole->desc.rank < 1 || whole->desc.dims[0] != self->directions)
      refuse(t, GRAFT_INVALID_SHAPE, "its weights, scales and zero points need an axis of the directions");
    parts[i] = gather(t, whole, integers(t, &direction, 0, 1), 0);
    parts[i] = i ? evaluate(t, parts[i]) : parts[i];
  }
  return dequantize(t, parts[0], parts[1], parts[2], (granularity){-1, 0});
}

/* Only the inputs are quantized, and the states stay in f32. */
static value *quantized_gates(const layer *self, value *x, value **out_state_weights) {
  translator *t = self->c->t;
  value *gates[2], *weights[2], *rounded = dynamically_rounded(t, x);
  for (int64_t i = 0; i < self->directions; i++) {
    gates[i] = matmul(t, rounded, dequantized_weights(self, INPUT_WEIGHTS, INPUT_SCALES, i));
    weights[i] = swap_last_axes(t, dequantized_weights(self, STATE_WEIGHTS, STATE_SCALES, i));
  }
  value *joined = SHAPED(t, concat(t, weights, (size_t)self->directions, 0), self->directions, self->gates * self->size,
                         self->size);
  *out_state_weights =
      derived_once(self->c, 1, joined, PORT(STATE_WEIGHTS) | PORT(STATE_SCALES) | PORT(STATE_SCALES + 1));
  return concat(t, gates, (size_t)self->directions, 2);
}

/* [length, batch, directions, gates * size] */
static value *gates_of(const layer *self, value *x, value **out_state_weights) {
  const call *c = self->c;
  translator *t = c->t;
  const int64_t width = self->gates * self->size;
  value *gates;
  *out_state_weights = c->in[STATE_WEIGHTS];
  if (detail_of(c))
    gates = quantized_gates(self, x, out_state_weights);
  else
    gates = emit(t, "MatMul", wide_type(x),
                 IN(x, SHAPED(t, c->in[INPUT_WEIGHTS], self->directions * width, c->in[INPUT_WEIGHTS]->desc.dims[2])),
                 ATTRS(INT("transpose_b", true)));
  return SIZED(t, c->in[BIAS] ? PLUS(gates, outer_bias(self)) : gates, self->length, self->batch,
               FIXED(self->directions), FIXED(width));
}

static value *first_states(const layer *self, graft_dtype dtype, size_t count) {
  translator *t = self->c->t;
  const dim dims[] = {FIXED(1), self->batch, FIXED(self->directions), FIXED(self->size)};
  value *states[2];
  for (size_t i = 0; i < count; i++) {
    value *given = self->c->in[FIRST_STATE + i];
    if (given)
      require_rank(t, given, 3, 3, "an initial state");
    states[i] =
        given
            ? reshape_to(t, cast(t, with_axis_moved(t, given, !int_attribute(self->c, "layout", 0), 0), dtype), 4, dims)
            : expand_to(t, scalar(t, dtype, 0), 4, dims);
  }
  return concat(t, states, count, 0);
}

/* A length beyond the input's is so beyond its capacity too. */
static value *lengths_of(const layer *self) {
  translator *t = self->c->t;
  value *whole = size_value(t, self->length, GRAFT_S32), *given = self->c->in[LENGTHS];
  if (!given)
    return filled(t, expand_to(t, whole, 1, &self->batch), 0, 0);
  given = reshape_to(t, cast(t, given, GRAFT_S32), 1, &self->batch);
  return filled(t, self->length.formula ? choose(t, ABOVE(given, whole), LIKE(given, INT32_MAX), given) : given, 0, 0);
}

static layer layer_of(const call *c, const value *x) {
  layer self = {c,
                "rnn",
                directions_of(c->node),
                1,
                c->in[STATE_WEIGHTS]->desc.dims[detail_of(c) ? 1 : 2],
                dim_of(x, 0),
                dim_of(x, 1)};
  if (is_type(c->node, "LSTM")) {
    self.cell = int_attribute(c, "input_forget", 0) ? "coupled_lstm" : "lstm";
    self.gates = 4;
  } else if (is_type(c->node, "GRU")) {
    self.cell = int_attribute(c, "linear_before_reset", 0) ? "linear_gru" : "gru";
    self.gates = 3;
  }
  if (int_attribute(c, "hidden_size", self.size) != self.size)
    refuse(c->t, GRAFT_INVALID_SHAPE, "hidden_size does not suit R, which is %s",
           graft_desc_format(&c->in[STATE_WEIGHTS]->desc).text);
  return self;
}

void convert_recurrent(call *c) {
  translator *t = c->t;
  for (int i = X; i <= STATE_WEIGHTS; i++)
    require_rank(t, c->in[i], 3, 3, (const char *const[]){"X", "W", "R"}[i]);
  const int layout = (int)int_attribute(c, "layout", 0);
  value *x = with_axis_moved(t, c->in[X], layout, 0), *weights;
  const layer self = layer_of(c, x);
  const chosen_functions chosen = functions_of(c);
  const int64_t state_count = 1 + (self.gates == 4), inner = inner_bias_size(&self);
  value *gates = gates_of(&self, x, &weights);
  value *extra = c->in[BIAS] && inner ? derived_once(c, 2, bias_part(&self, 6 * self.size - inner, inner), PORT(BIAS))
                 : self.gates == 4    ? c->in[PEEPHOLES]
                                      : NULL;
  value *all = emit(
      t, "Recurrent", wide_type(x),
      IN(gates, weights, first_states(&self, wide_type(x), (size_t)state_count), lengths_of(&self), extra),
      ATTRS(TEXT("cell", self.cell), TEXT("direction", text_attribute(c, "direction", "forward")),
            REAL("clip", real_attribute(c, "clip", 0)), INTS("activations", chosen.numbers, chosen.count),
            REALS("alphas", chosen.parameters[0], chosen.count), REALS("betas", chosen.parameters[1], chosen.count)));
  value *steps = cast(t, slice_from(t, all, 0, FIXED(state_count), self.length), x->desc.dtype);
  c->out[0] = layout ? with_axis_moved(t, steps, 1, 0) : with_axis_moved(t, steps, 2, 1);
  for (int64_t i = 0; i < state_count; i++)
    c->out[1 + i] = with_axis_moved(
        t, cast(t, without_axes(t, slice_from(t, all, 0, FIXED(i), FIXED(1)), 1), x->desc.dtype), !layout, 0);
}

const converter recurrent_converters[] = {
    {"GRU", convert_recurrent, 3, .attributes = RECURRENT_ATTRIBUTES " linear_before_reset:i", .check = check_recurrent,
     .takes_ranges = true},
    {"LSTM", convert_recurrent, 3, .attributes = RECURRENT_ATTRIBUTES " input_forget:i", .check = check_recurrent,
     .takes_ranges = true},
    {"RNN", convert_recurrent, 3, .attributes = RECURRENT_ATTRIBUTES, .check = check_recurrent, .takes_ranges = true},
    {0},
};
