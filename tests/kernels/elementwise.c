#include "tests/kernels/check.h"

enum { MOST_OPERANDS = 3 };

/* A chain that loads matrices, applies at most one opcode, and stores a matrix with gaps between its rows. */
typedef struct trial_chain {
  loop_op code[MOST_OPERANDS + 1];
  operand_map maps[MOST_OPERANDS + 1];
  char *buffers[MOST_OPERANDS + 1];
  chain_loop loop;
  output *out;
} trial_chain;

static void start_chain(trial_chain *self, graft_dtype dtype) {
  const int64_t rows = choose(16, 1, 20), columns = choose(256, 1, 70), stride = columns + choose(0, 0, 3);
  *self = (trial_chain){.out = new_output(dtype, (rows - 1) * stride + columns)};
  self->maps[0] = (operand_map){0, dtype, 0, {stride, 1}, {1, 1}};
  self->buffers[0] = self->out->data;
  self->loop = (chain_loop){.rank = 1,
                            .code = self->code,
                            .target = self->maps,
                            .operands = self->maps + 1,
                            .dims = {rows, columns},
                            .rows = rows,
                            .columns = columns};
}

static void add_load(trial_chain *self, graft_dtype dtype, void *data, bool is_transposed) {
  const int number = self->loop.operand_count++;
  self->maps[number + 1] = (operand_map){number + 1, dtype, 0, {self->loop.columns, 1}, {1, 1}};
  if (is_transposed)
    self->maps[number + 1] = (operand_map){number + 1, dtype, 0, {1, self->loop.rows}, {1, 1}};
  self->buffers[number + 1] = data;
  self->code[self->loop.length++] = (loop_op){{.opcode = SDK_LOAD, .args = {number}}, number, false};
  self->loop.transposes |= is_transposed && self->loop.rows > 1;
}

static void run_chain(const trial_chain *self) {
  const worker thread = {.buffers = self->buffers, .slots = room(COUNT(self->code) * SLOT_FLOATS, sizeof(float))};
  TIMED(cpu.elementwise->run(&self->loop, &thread, &(region){.rows = self->loop.rows, .columns = self->loop.columns}));
}

static double operand_at(const trial_chain *self, int number, int64_t row, int64_t column) {
  const operand_map *map = &self->maps[1 + (number < self->loop.operand_count ? number : 0)];
  return sdk_load(map->dtype, self->buffers[map->buffer], row * map->strides[0] + column * map->strides[1]);
}

static bool check_conversion(int is_transposed) {
  static const graft_dtype types[] = {GRAFT_F32,     GRAFT_BF16,    GRAFT_F16, GRAFT_S8, GRAFT_U8,
                                      GRAFT_F8_E5M2, GRAFT_F8_E4M3, GRAFT_S4,  GRAFT_U4};
  enum { STORED_TYPES = 7 };
  const graft_dtype from = types[choose(0, 0, COUNT(types) - 1)];
  trial_chain chain;
  start_chain(&chain, types[choose(0, 0, STORED_TYPES - 1)]);
  const int64_t count = chain.loop.rows * chain.loop.columns;
  add_load(&chain, from, from == GRAFT_F32 ? real_numbers(count, -300, 300) : whole_numbers(from, count, -300, 300),
           is_transposed);
  run_chain(&chain);
  for (int64_t i = 0; i < count; i++) {
    const int64_t row = i / chain.loop.columns, column = i % chain.loop.columns;
    expect(chain.out, row * chain.maps->strides[0] + column, operand_at(&chain, 0, row, column), 0);
  }
  return true;
}

/* With the parameters 0.5 and 2. */
static double formula(sdk_opcode opcode, double a, double b, double c) {
  const double results[] = {[SDK_ABS] = fabs(a),
                            [SDK_CLAMP] = fmin(fmax(a, 0.5), 2),
                            [SDK_COS] = cos(a),
                            [SDK_ERF] = erf(a),
                            [SDK_FLOOR] = floor(a),
                            [SDK_SIN] = sin(a),
                            [SDK_ELU] = a > 0 ? a : 0.5 * expm1(a),
                            [SDK_EXP] = exp(a),
                            [SDK_GELU_ERF] = a * erfc(-a / sqrt(2)) / 2,
                            [SDK_GELU_TANH] = a * (1 + tanh(sqrt(2 / M_PI) * (a + 0.044715 * a * a * a))) / 2,
                            [SDK_LOG] = log(a),
                            [SDK_NORMAL_CDF] = erfc(-a / sqrt(2)) / 2,
                            [SDK_RINT] = rint(a),
                            [SDK_SIGMOID] = 1 / (1 + exp(-a)),
                            [SDK_SOFTPLUS] = log1p(exp(a)),
                            [SDK_SQRT] = sqrt(a),
                            [SDK_TANH] = tanh(a),
                            [SDK_ADD] = a + b,
                            [SDK_SUBTRACT] = a - b,
                            [SDK_MULTIPLY] = a * b,
                            [SDK_DIVIDE] = a / b,
                            [SDK_POWER] = pow(a, b),
                            [SDK_REMAINDER] = fmod(a, b),
                            [SDK_MAXIMUM] = fmax(a, b),
                            [SDK_MINIMUM] = fmin(a, b),
                            [SDK_GREATER] = a > b,
                            [SDK_GREATER_EQUAL] = a >= b,
                            [SDK_MULTIPLY_ADD] = a * b + c,
                            [SDK_SELECT] = a != 0 ? b : c};
  return results[opcode];
}

/* A function may be off by a few spacings of its result, or of 1 where that is nearly 0. */
static bool check_opcode(int opcode) {
  trial_chain chain;
  start_chain(&chain, GRAFT_F32);
  const int64_t count = chain.loop.rows * chain.loop.columns;
  for (int i = 0; i < sdk_arity(opcode); i++) {
    const bool is_whole = opcode == SDK_SELECT || opcode == SDK_GREATER || opcode == SDK_GREATER_EQUAL;
    add_load(&chain, GRAFT_F32, is_whole ? whole_numbers(GRAFT_F32, count, 0, 1) : real_numbers(count, -5, 5), false);
  }
  chain.code[chain.loop.length++] = (loop_op){{opcode, {0, 1, 2}, {0.5F, 2}, GRAFT_F32}, MOST_OPERANDS, false};
  run_chain(&chain);
  for (int64_t i = 0; i < count; i++) {
    const int64_t row = i / chain.loop.columns, column = i % chain.loop.columns;
    const double right = formula(opcode, operand_at(&chain, 0, row, column), operand_at(&chain, 1, row, column),
                                 operand_at(&chain, 2, row, column));
    expect(chain.out, row * chain.maps->strides[0] + column, right, sum_error(0, fmax(fabs(right), 1)));
  }
  return true;
}

static bool check_finish(int unused) {
  (void)unused;
  sums_tile tile = {.row = choose(0, 0, 2), .rows = choose(48, 1, 13), .column = cpu.lanes * choose(0, 0, 1)};
  tile.columns = tile.stride = cpu.lanes * choose(64 / cpu.lanes, 1, 4);
  tile.sums = whole_numbers(GRAFT_F32, tile.rows * tile.stride, -9999, 9999);
  const any_post_ops end = random_typed_post_ops(tile.row + tile.rows, tile.column + tile.columns);
  TIMED(cpu.elementwise->finish(&end.typed, &tile));
  for (int64_t i = 0; i < tile.rows * tile.stride; i++)
    expect_after(&end, tile.row + i / tile.stride, tile.column + i % tile.stride, tile.sums[i], 0);
  return true;
}

static bool check_shuffle(int unused) {
  (void)unused;
  shuffle_args args = {.rows = choose(16, 1, 5), .count = choose(147, 1, 70)};
  args.in_stride = args.count;
  args.out_stride = args.count + choose(0, 0, 3);
  output *out = new_output(GRAFT_F32, (args.rows - 1) * args.out_stride + args.count);
  args.in = real_numbers(args.rows * args.count, -1, 1);
  args.offsets = whole_numbers(GRAFT_S32, sdk_round_up(args.count, cpu.lanes), 0, (int)args.count - 1);
  args.out = out->data;
  TIMED(cpu.elementwise->shuffle(&args));
  for (int64_t row = 0; row < args.rows; row++)
    for (int64_t c = 0; c < args.count; c++)
      expect(out, row * args.out_stride + c, args.in[row * args.in_stride + args.offsets[c]], 0);
  return true;
}

/* The results have the inputs' type, or s32 where 64 bits could hold more than a double does. */
static bool check_integers(int unused) {
  (void)unused;
  static const graft_dtype types[] = {GRAFT_S64, GRAFT_S32, GRAFT_S8, GRAFT_U8};
  integer_args args = {.op = choose(SDK_WHOLE_ADD, SDK_WHOLE_ADD, SDK_WHOLE_SAME),
                       .in_dtype = types[choose(0, 0, COUNT(types) - 1)],
                       .count = choose(1024, 1, 600)};
  args.out_dtype = args.in_dtype == GRAFT_S64 && args.op != SDK_WHOLE_MULTIPLY ? GRAFT_S32 : args.in_dtype;
  output *out = new_output(args.out_dtype, args.count);
  args.a = whole_numbers(args.in_dtype, args.count, -99999, 99999);
  args.b = args.op == SDK_WHOLE_SAME ? NULL : whole_numbers(args.in_dtype, args.count, -70, 70);
  args.out = out->data;
  TIMED(cpu.elementwise->integers(&args));
  for (int64_t i = 0; i < args.count; i++) {
    int64_t wrapped = 0, b = args.b ? sdk_load_integer(args.in_dtype, args.b, i) : 0;
    sdk_store_integer(args.out_dtype, &wrapped, 0,
                      sdk_integer_apply(args.op, sdk_load_integer(args.in_dtype, args.a, i), b));
    expect(out, i, sdk_load(args.out_dtype, &wrapped, 0), 0);
  }
  return true;
}

#define OPCODE(name)                                                                                                   \
  { "chain " #name, check_opcode, SDK_##name }

const kernel_check elementwise_checks[] = {
    {"chain converting", check_conversion, false},
    {"chain transposing", check_conversion, true},
    OPCODE(ABS),
    OPCODE(CLAMP),
    OPCODE(COS),
    OPCODE(ERF),
    OPCODE(FLOOR),
    OPCODE(SIN),
    OPCODE(ELU),
    OPCODE(EXP),
    OPCODE(GELU_ERF),
    OPCODE(GELU_TANH),
    OPCODE(LOG),
    OPCODE(NORMAL_CDF),
    OPCODE(RINT),
    OPCODE(SIGMOID),
    OPCODE(SOFTPLUS),
    OPCODE(SQRT),
    OPCODE(TANH),
    OPCODE(ADD),
    OPCODE(SUBTRACT),
    OPCODE(MULTIPLY),
    OPCODE(DIVIDE),
    OPCODE(POWER),
    OPCODE(REMAINDER),
    OPCODE(MAXIMUM),
    OPCODE(MINIMUM),
    OPCODE(GREATER),
    OPCODE(GREATER_EQUAL),
    OPCODE(MULTIPLY_ADD),
    OPCODE(SELECT),
    {"finish", check_finish, 0},
    {"shuffle", check_shuffle, 0},
    {"integers", check_integers, 0},
    {0},
};
