#include "plugins/cpu/recurrent/kernels.h"
#include "tests/kernels/check.h"

/* With affine functions, all is exact. */
static double gate_at(const cell_args *args, int function, int64_t gate, int64_t unit, double recalled) {
  const double x = fmin(fmax(args->inputs[gate * args->size + unit] + recalled, -args->clip), args->clip);
  return args->functions[function].alpha * x + args->functions[function].beta;
}

static double plain_gate(const cell_args *args, int function, int64_t gate, int64_t unit, double memory) {
  const double peephole = args->extras && memory != 0 ? args->extras[gate * args->size + unit] * memory : 0;
  return gate_at(args, function, gate, unit, args->sums[gate * CELL_UNITS + unit] + peephole);
}

static double lstm_at(const cell_args *args, int64_t unit, output *memory) {
  const double old = sdk_load(GRAFT_F32, memory->before, unit), input = plain_gate(args, 0, 0, unit, old);
  const double forget = args->cell == SDK_LSTM ? plain_gate(args, 0, 2, unit, old) : 1 - input;
  const double next = forget * old + input * plain_gate(args, 1, 3, unit, 0);
  expect(memory, unit, next, 0);
  return plain_gate(args, 0, 1, unit, next) * (args->functions[2].alpha * next + args->functions[2].beta);
}

static double gru_at(const cell_args *args, int64_t unit) {
  const double update = plain_gate(args, 0, 0, unit, 0), reset = plain_gate(args, 0, 1, unit, 0);
  const double sum = args->sums[(int64_t)2 * CELL_UNITS + unit];
  const double recalled = args->cell == SDK_GRU ? sum : reset * (sum + (args->extras ? args->extras[unit] : 0));
  return args->only_resets ? reset * args->state[unit]
                           : update * args->state[unit] + (1 - update) * gate_at(args, 1, 2, unit, recalled);
}

static bool check_cell(int cell) {
  static const sdk_activation functions[] = {
      {SDK_ACTIVATE_AFFINE, 2, 1}, {SDK_ACTIVATE_AFFINE, -1, 2}, {SDK_ACTIVATE_AFFINE, 3, -1}};
  cell_args args = {cell, cell == SDK_GRU && choose(0, 0, 1), functions, 7, .count = choose(CELL_UNITS, 1, CELL_UNITS)};
  args.size = args.count + choose(0, 0, 3);
  args.inputs = whole_numbers(GRAFT_F32, 3 * args.size + args.count, -5, 5);
  args.extras = choose(0, 0, 1) ? whole_numbers(GRAFT_F32, 2 * args.size + args.count, -2, 2) : NULL;
  args.sums = whole_numbers(GRAFT_F32, (int64_t)4 * CELL_UNITS, -5, 5);
  args.state = whole_numbers(GRAFT_F32, args.count, -5, 5);
  output *memory = filled_output(args.count), *out = new_output(GRAFT_F32, args.count);
  args.memory = memory->data;
  args.out = out->data;
  TIMED(cpu.recurrent->cell(&args));
  for (int64_t i = 0; i < args.count; i++)
    expect(out, i,
           cell == SDK_RNN  ? plain_gate(&args, 0, 0, i, 0)
           : cell < SDK_GRU ? lstm_at(&args, i, memory)
                            : gru_at(&args, i),
           0);
  return true;
}

static bool check_recall(int unused) {
  enum { MOST_ROWS = 12 };
  (void)unused;
  const float *states[MOST_ROWS];
  recall_args args = {states, .rows = choose(1, 1, MOST_ROWS), .size = choose(256, 1, 20),
                      .out_stride = CELL_UNITS + 3};
  args.weights = whole_numbers(GRAFT_F32, args.size * CELL_UNITS, -9, 9);
  for (int64_t row = 0; row < MOST_ROWS; row++)
    states[row] = whole_numbers(GRAFT_F32, args.size, -9, 9);
  output *out = new_output(GRAFT_F32, args.rows * args.out_stride);
  args.out = out->data;
  TIMED(cpu.recurrent->recall(&args));
  for (int64_t i = 0; i < args.rows * CELL_UNITS; i++) {
    double sum = 0;
    for (int64_t k = 0; k < args.size; k++)
      sum += states[i / CELL_UNITS][k] * args.weights[k * CELL_UNITS + i % CELL_UNITS];
    expect(out, i / CELL_UNITS * args.out_stride + i % CELL_UNITS, sum, 0);
  }
  return true;
}

const kernel_check recurrent_checks[] = {
    {"recall", check_recall, 0},
    {"cell rnn", check_cell, SDK_RNN},
    {"cell lstm", check_cell, SDK_LSTM},
    {"cell coupled lstm", check_cell, SDK_COUPLED_LSTM},
    {"cell gru", check_cell, SDK_GRU},
    {"cell linear gru", check_cell, SDK_LINEAR_GRU},
    {0},
};
