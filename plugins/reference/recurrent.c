/* Recurrent layers. */
#include "base/recurrence.h"
#include "plugins/reference/reference.h"

#include <inttypes.h>

static double activate(sdk_activation how, double x) {
  switch (how.kind) {
  case SDK_ACTIVATE_SIGMOID:
    return 1 / (1 + exp(-x));
  case SDK_ACTIVATE_TANH:
    return tanh(x);
  case SDK_ACTIVATE_RELU:
    return x < 0 ? 0 : x;
  case SDK_ACTIVATE_AFFINE:
    return how.alpha * x + how.beta;
  case SDK_ACTIVATE_LEAKY_RELU:
    return x < 0 ? how.alpha * x : x;
  case SDK_ACTIVATE_THRESHOLDED_RELU:
    return x > how.alpha ? x : 0;
  case SDK_ACTIVATE_SCALED_TANH:
    return how.alpha * tanh(how.beta * x);
  case SDK_ACTIVATE_HARD_SIGMOID:
    return isnan(x) ? x : fmin(fmax(how.alpha * x + how.beta, 0), 1);
  case SDK_ACTIVATE_ELU:
    return x < 0 ? how.alpha * expm1(x) : x;
  case SDK_ACTIVATE_SOFTSIGN:
    return x / (1 + fabs(x));
  default:
    return fmax(x, 0) + log1p(exp(-fabs(x)));
  }
}

/* One step of one sequence in one direction. */
typedef struct cell {
  const sdk_recurrence *layer;
  const sdk_activation *functions;
  const double *inputs, *weights, *extras; /* the last may be NULL */
  double *state, *memory, *reset;
} cell;

static double product(const cell *self, int64_t gate, int64_t unit, const double *state) {
  const int64_t size = self->layer->size;
  double sum = 0;
  for (int64_t k = 0; k < size; k++)
    sum += self->weights[(gate * size + unit) * size + k] * state[k];
  return sum;
}

static double gate_of(const cell *self, int function, int64_t gate, int64_t unit, double more) {
  const double x = self->inputs[gate * self->layer->size + unit] + more, clip = self->layer->clip;
  return activate(self->functions[function], x < -clip ? -clip : x > clip ? clip : x);
}

static double peephole(const cell *self, int64_t gate, int64_t unit) {
  return self->extras ? self->extras[gate * self->layer->size + unit] * self->memory[unit] : 0;
}

static double lstm_unit(const cell *self, int64_t unit) {
  enum { INPUT, OUTPUT, FORGET, CANDIDATE };
  const double input =
      gate_of(self, 0, INPUT, unit, product(self, INPUT, unit, self->state) + peephole(self, INPUT, unit));
  const double forget =
      self->layer->cell == SDK_COUPLED_LSTM
          ? 1 - input
          : gate_of(self, 0, FORGET, unit, product(self, FORGET, unit, self->state) + peephole(self, FORGET, unit));
  self->memory[unit] = forget * self->memory[unit] +
                       input * gate_of(self, 1, CANDIDATE, unit, product(self, CANDIDATE, unit, self->state));
  return gate_of(self, 0, OUTPUT, unit, product(self, OUTPUT, unit, self->state) + peephole(self, OUTPUT, unit)) *
         activate(self->functions[2], self->memory[unit]);
}

static double gru_unit(const cell *self, int64_t unit) {
  enum { UPDATE, RESET, CANDIDATE };
  const double update = gate_of(self, 0, UPDATE, unit, product(self, UPDATE, unit, self->state));
  const double recalled =
      self->layer->cell == SDK_GRU
          ? product(self, CANDIDATE, unit, self->reset)
          : gate_of(self, 0, RESET, unit, product(self, RESET, unit, self->state)) *
                (product(self, CANDIDATE, unit, self->state) + (self->extras ? self->extras[unit] : 0));
  return (1 - update) * gate_of(self, 1, CANDIDATE, unit, recalled) + update * self->state[unit];
}

static void run_step(const cell *self, double *out) {
  const sdk_recurrence *layer = self->layer;
  for (int64_t unit = 0; unit < layer->size && layer->cell == SDK_GRU; unit++)
    self->reset[unit] = gate_of(self, 0, 1, unit, product(self, 1, unit, self->state)) * self->state[unit];
  for (int64_t unit = 0; unit < layer->size; unit++)
    out[unit] = layer->gates == 4   ? lstm_unit(self, unit)
                : layer->gates == 3 ? gru_unit(self, unit)
                                    : gate_of(self, 0, 0, unit, product(self, 0, unit, self->state));
  memcpy(self->state, out, (size_t)layer->size * sizeof *out);
}

/* The states change in the front of the result, and their first values' place then holds a GRU's reset state. */
static void run_sequence(const ref_call *call, int64_t number) {
  const sdk_recurrence layer = sdk_recurrence_of(call->op->node, call->op->in);
  const int64_t direction = number % layer.directions, length = (int64_t)call->in[3][number / layer.directions];
  const int64_t size = layer.size, plane = layer.batch * layer.directions * size;
  double *out = call->out[0] + number * size, *first = call->in[2] + number * size;
  cell self = {&layer,
               layer.activations[direction],
               NULL,
               call->in[1] + direction * layer.gates * size * size,
               call->in[4] ? call->in[4] + direction * layer.extras * size : NULL,
               out,
               out + (layer.states - 1) * plane,
               first};
  for (int64_t i = 0; i < layer.states && length; i++)
    memcpy(out + i * plane, first + i * plane, (size_t)size * sizeof *out);
  for (int64_t i = 0; i < length; i++) {
    const int64_t time = layer.reverses[direction] ? length - 1 - i : i;
    self.inputs = call->in[0] + (time * plane + number * size) * layer.gates;
    run_step(&self, out + (layer.states + time) * plane);
  }
}

static graft_status recur(ref_call *call) {
  const graft_desc *inputs = call->op->in;
  const graft_node *node = call->op->node;
  for (int64_t i = 0; i < inputs->dims[1]; i++)
    if (call->in[3][i] < 0 || call->in[3][i] > (double)inputs->dims[0])
      return host->fail(GRAFT_INVALID_ARGUMENT,
                        "op %" PRIu64 " (%s \"%.200s\"): length %.0f is out of range for %" PRId64 " steps", node->id,
                        node->kind, node->name, call->in[3][i], inputs->dims[0]);
  ref_each(call, inputs->dims[1] * inputs->dims[2], run_sequence);
  return GRAFT_OK;
}

const ref_kind recurrent_kinds[] = {{"Recurrent", .compute = recur}, {0}};
