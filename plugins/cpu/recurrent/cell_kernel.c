/* A recurrent cell: the products with its state, and all its gates for a vector of units at a time. */
#include "plugins/cpu/recurrent/kernels.h"
#include "plugins/cpu/simd/functions.h"

enum { UNIT_VECTORS = CELL_UNITS / LANES };

#define EACH_SUM                                                                                                       \
  UNROLLED                                                                                                             \
  for (int r = 0; r < rows; r++)                                                                                       \
    UNROLLED                                                                                                           \
  for (int64_t v = 0; v < vectors; v++)

/* The fewer the rows, the wider the tile, so that the sums hide each other's latency. */
SPECIALISED void recall_rows(const recall_args *args, int64_t row, int rows) {
  const int wanted = rows == 1 ? UNIT_VECTORS : rows < TILE_ROWS ? 2 * PANEL_VECTORS : PANEL_VECTORS;
  const int vectors = wanted < UNIT_VECTORS ? wanted : UNIT_VECTORS;
  for (int64_t column = 0; column < CELL_UNITS; column += (int64_t)vectors * LANES) {
    const float *weights = args->weights + column;
    vf sums[TILE_ROWS][UNIT_VECTORS];
    EACH_SUM
      sums[r][v] = v_zero();
    for (int64_t k = 0; k < args->size; k++, weights += CELL_UNITS)
      EACH_SUM
        sums[r][v] = v_fma(v_all(args->states[row + r][k]), v_load(weights + v * LANES), sums[r][v]);
    EACH_SUM
      v_store(args->out + (row + r) * args->out_stride + column + v * LANES, sums[r][v]);
  }
}

void KERNEL(recall)(const recall_args *given) {
  const recall_args args = *given;
  int64_t row = 0;
  for (; row + TILE_ROWS <= args.rows; row += TILE_ROWS)
    recall_rows(&args, row, TILE_ROWS);
  for (; row + 2 <= args.rows; row += 2)
    recall_rows(&args, row, 2);
  if (row < args.rows)
    recall_rows(&args, row, 1);
}

static vf activate_rarely(const sdk_activation *how, vf x) {
  switch (how->kind) {
  case SDK_ACTIVATE_RELU:
    return v_max(v_zero(), x);
  case SDK_ACTIVATE_AFFINE:
    return x * how->alpha + how->beta;
  case SDK_ACTIVATE_LEAKY_RELU:
    return v_select(v_less(x, v_zero()), x * how->alpha, x);
  case SDK_ACTIVATE_THRESHOLDED_RELU:
    return v_select(v_less(v_all(how->alpha), x), x, v_zero());
  case SDK_ACTIVATE_SCALED_TANH:
    return v_tanh(x * how->beta) * how->alpha;
  case SDK_ACTIVATE_HARD_SIGMOID:
    return v_clamp(x * how->alpha + how->beta, 0, 1);
  case SDK_ACTIVATE_ELU:
    return v_select(v_less(x, v_zero()), v_expm1(x) * how->alpha, x);
  case SDK_ACTIVATE_SOFTSIGN:
    return x / (v_abs(x) + 1);
  default:
    return v_softplus(x);
  }
}

INLINE vf activate(const sdk_activation *how, vf x) {
  if (how->kind == SDK_ACTIVATE_SIGMOID)
    return v_sigmoid(x);
  return how->kind == SDK_ACTIVATE_TANH ? v_tanh(x) : activate_rarely(how, x);
}

INLINE vf load_units(const cell_args *args, const float *units, int64_t at) {
  return v_load_up_to(units + at, args->count - at);
}

INLINE vf sum_of(const cell_args *args, int64_t gate, int64_t at) {
  return v_load(args->sums + gate * CELL_UNITS + at);
}

INLINE vf gate_of(const cell_args *args, int function, int64_t gate, int64_t at, vf recalled) {
  const vf x = load_units(args, args->inputs + gate * args->size, at) + recalled;
  return activate(&args->functions[function], v_clamp(x, -args->clip, args->clip));
}

INLINE vf peeping_gate(const cell_args *args, int64_t gate, int64_t at, vf memory) {
  const vf sum = sum_of(args, gate, at);
  return gate_of(args, 0, gate, at,
                 args->extras ? v_fma(load_units(args, args->extras + gate * args->size, at), memory, sum) : sum);
}

INLINE vf lstm_units(const cell_args *args, int64_t at) {
  enum { INPUT, OUTPUT, FORGET, CANDIDATE };
  const vf old = load_units(args, args->memory, at), input = peeping_gate(args, INPUT, at, old);
  const vf forget = args->cell == SDK_COUPLED_LSTM ? 1 - input : peeping_gate(args, FORGET, at, old);
  const vf memory = v_fma(forget, old, input * gate_of(args, 1, CANDIDATE, at, sum_of(args, CANDIDATE, at)));
  v_store_up_to(args->memory + at, memory, args->count - at);
  return peeping_gate(args, OUTPUT, at, memory) * activate(&args->functions[2], memory);
}

INLINE vf gru_units(const cell_args *args, int64_t at) {
  enum { UPDATE, RESET, CANDIDATE };
  const vf state = load_units(args, args->state, at);
  if (args->only_resets)
    return gate_of(args, 0, RESET, at, sum_of(args, RESET, at)) * state;
  vf recalled = sum_of(args, CANDIDATE, at);
  if (args->cell == SDK_LINEAR_GRU)
    recalled = gate_of(args, 0, RESET, at, sum_of(args, RESET, at)) *
               (args->extras ? recalled + load_units(args, args->extras, at) : recalled);
  const vf update = gate_of(args, 0, UPDATE, at, sum_of(args, UPDATE, at));
  return v_fma(update, state, (1 - update) * gate_of(args, 1, CANDIDATE, at, recalled));
}

void KERNEL(cell)(const cell_args *given) {
  const cell_args args = *given;
  for (int64_t at = 0; at < args.count; at += LANES) {
    const vf result = args.cell == SDK_RNN  ? gate_of(&args, 0, 0, at, sum_of(&args, 0, at))
                      : args.cell < SDK_GRU ? lstm_units(&args, at)
                                            : gru_units(&args, at);
    v_store_up_to(args.out + at, result, args.count - at);
  }
}
