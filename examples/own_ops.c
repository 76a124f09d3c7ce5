/* A backend of the host with three ops of its own, in dense f32. Each shows one thing that a vendor may want:
 *
 *   com.example.Extremes  any number of inputs, and two outputs: their minimum and, if wanted, their maximum
 *   ai.onnx.Det           an op of ONNX that graft lacks
 *   ai.onnx.LSTM          one that graft has, taken whole. A node that it declines runs as graft's own ops.
 *
 *   cc -shared own_ops.c $(pkg-config --cflags --libs graft-backend) -o own_ops.so
 *   GRAFT_BACKEND_PATH=$PWD graft explain model.onnx */
#include <graft/backend.h>
#include <sdk/geometry.h>

#include <math.h>

static const graft_host *host;

/* A run of a partition's one op. */
typedef struct call {
  const graft_view *view;
  const graft_node *node;
  const graft_run *run;
} call;

static const graft_desc *shape_of(const graft_view *view, uint32_t input) {
  return &view->tensors[view->nodes[0]->inputs[input]];
}

/* NULL for one that is left out. A tensor that the op reads twice is one port of the partition. */
static const float *input_of(const call *self, uint32_t input) {
  uint32_t port = 0;
  if (input >= self->node->input_count || !sdk_elements(shape_of(self->view, input)))
    return NULL;
  while (self->view->inputs[port] != self->node->inputs[input])
    port++;
  return graft_buffer_pointer(self->run->inputs[port]);
}

static float *output_of(const call *self, uint32_t output) {
  return output < self->node->output_count ? graft_buffer_pointer(self->run->outputs[output]) : NULL;
}

static void set_shape(graft_desc *desc, int rank, const int64_t *dims) {
  desc->rank = rank;
  memcpy(desc->dims, dims, (size_t)rank * sizeof *dims);
}

/* ---- Extremes ---- */

static graft_status infer_extremes(const graft_node *node, const graft_desc *inputs, graft_desc *outputs) {
  for (uint32_t i = 1; i < node->input_count; i++)
    if (!sdk_same_shape(&inputs[i], inputs))
      return host->fail(GRAFT_INVALID_SHAPE, "its inputs must have one shape");
  for (uint32_t i = 0; i < node->output_count; i++)
    set_shape(&outputs[i], inputs->rank, inputs->dims);
  return GRAFT_OK;
}

static void run_extremes(const call *self) {
  for (uint32_t output = 0; output < self->node->output_count; output++)
    for (int64_t at = 0; at < sdk_elements(shape_of(self->view, 0)); at++) {
      float found = input_of(self, 0)[at];
      for (uint32_t i = 1; i < self->node->input_count; i++)
        found = output ? fmaxf(found, input_of(self, i)[at]) : fminf(found, input_of(self, i)[at]);
      output_of(self, output)[at] = found;
    }
}

/* ---- Det ---- */

static graft_status infer_determinant(const graft_node *node, const graft_desc *inputs, graft_desc *outputs) {
  (void)node;
  if (inputs->rank < 2 || inputs->dims[inputs->rank - 1] != inputs->dims[inputs->rank - 2])
    return host->fail(GRAFT_INVALID_SHAPE, "it needs square matrices");
  set_shape(outputs, inputs->rank - 2, inputs->dims);
  return GRAFT_OK;
}

/* By elimination, which spoils the matrix. */
static double determinant_of(double *matrix, int64_t size) {
  double product = 1;
  for (int64_t step = 0; step < size && product != 0; step++) {
    double *top = matrix + step * size, *pivot = top;
    for (double *row = top; row < matrix + size * size; row += size)
      pivot = fabs(row[step]) > fabs(pivot[step]) ? row : pivot;
    for (int64_t i = step; i < size && pivot != top; i++) {
      const double moved = top[i];
      top[i] = pivot[i];
      pivot[i] = -moved;
    }
    product *= top[step];
    for (double *row = top + size; row < matrix + size * size && product != 0; row += size)
      for (int64_t i = size - 1; i >= step; i--)
        row[i] -= top[i] * row[step] / top[step];
  }
  return product;
}

static void run_determinant(const call *self) {
  const graft_desc *shape = shape_of(self->view, 0);
  const int64_t size = shape->dims[shape->rank - 1];
  double *matrix = graft_buffer_pointer(self->run->scratch);
  for (int64_t number = 0; number < sdk_count(shape, 0, shape->rank - 2); number++) {
    for (int64_t i = 0; i < size * size; i++)
      matrix[i] = input_of(self, 0)[number * size * size + i];
    output_of(self, 0)[number] = (float)determinant_of(matrix, size);
  }
}

/* ---- LSTM: forwards, with the usual activations. ONNX names the ports. ---- */

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, LSTM_INPUTS };

static bool has_shape(const graft_desc *desc, int rank, const int64_t *dims) {
  return desc->rank == rank && memcmp(desc->dims, dims, (size_t)rank * sizeof *dims) == 0;
}

static graft_status infer_lstm(const graft_node *node, const graft_desc *inputs, graft_desc *outputs) {
  const int64_t units = graft_node_int(node, "hidden_size"), *x = inputs[X].dims, states[] = {1, x[1], units};
  bool is_valid = inputs[X].rank == 3 && units > 0 && units < INT32_MAX &&
                  has_shape(&inputs[W], 3, (int64_t[]){1, 4 * units, x[2]}) &&
                  has_shape(&inputs[R], 3, (int64_t[]){1, 4 * units, units});
  for (uint32_t i = B; is_valid && i < node->input_count; i++)
    is_valid = !sdk_elements(&inputs[i]) || i == SEQUENCE_LENS ||
               (i == B ? has_shape(&inputs[i], 2, (int64_t[]){1, 8 * units}) : has_shape(&inputs[i], 3, states));
  if (!is_valid)
    return host->fail(GRAFT_INVALID_SHAPE, "its inputs do not fit one direction of hidden_size units");
  set_shape(outputs, 4, (int64_t[]){x[0], 1, x[1], units});
  for (uint32_t i = 1; i < node->output_count; i++)
    set_shape(&outputs[i], 3, states);
  return GRAFT_OK;
}

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

/* `memory` has room for the two states and the four gates. */
static void run_sequence(const call *self, int64_t sequence, double *memory) {
  const int64_t units = graft_node_int(self->node, "hidden_size"), *x = shape_of(self->view, X)->dims;
  const float *w = input_of(self, W), *r = input_of(self, R), *bias = input_of(self, B);
  double *hidden = memory, *cell = memory + units, *gates = memory + 2 * units;
  for (int64_t i = 0; i < 2 * units; i++) {
    const float *initial = input_of(self, i < units ? INITIAL_H : INITIAL_C);
    memory[i] = initial ? initial[sequence * units + i % units] : 0;
  }
  for (int64_t row = sequence; row < x[0] * x[1]; row += x[1]) {
    for (int64_t gate = 0; gate < 4 * units; gate++) {
      gates[gate] = bias ? (double)bias[gate] + bias[4 * units + gate] : 0;
      for (int64_t i = 0; i < x[2]; i++)
        gates[gate] += (double)w[gate * x[2] + i] * input_of(self, X)[row * x[2] + i];
      for (int64_t i = 0; i < units; i++)
        gates[gate] += r[gate * units + i] * hidden[i];
    }
    for (int64_t i = 0; i < units; i++) {
      cell[i] = sigmoid(gates[2 * units + i]) * cell[i] + sigmoid(gates[i]) * tanh(gates[3 * units + i]);
      output_of(self, 0)[row * units + i] = (float)(hidden[i] = sigmoid(gates[units + i]) * tanh(cell[i]));
    }
  }
  for (uint32_t output = 1; output < self->node->output_count; output++)
    for (int64_t i = 0; i < units; i++)
      output_of(self, output)[sequence * units + i] = (float)(output == 1 ? hidden : cell)[i];
}

/* ---- The pass ---- */

static graft_status execute(const void *state, const graft_run *run) {
  const graft_view *view = state;
  const call self = {view, view->nodes[0], run};
  if (sdk_is(self.node, "com.example.Extremes"))
    run_extremes(&self);
  else if (sdk_is(self.node, "ai.onnx.Det"))
    run_determinant(&self);
  else
    for (int64_t sequence = 0; sequence < shape_of(view, X)->dims[1]; sequence++)
      run_sequence(&self, sequence, graft_buffer_pointer(run->scratch));
  return GRAFT_OK;
}

static bool is_dense(const graft_desc *desc) {
  int64_t stride;
  return sdk_elements(desc) <= 1 || (sdk_flattens(desc, 0, desc->rank, &stride) && stride == 1);
}

/* The view outlives the executable, so it can be the state. */
static graft_status compile(void *state, const graft_compile_args *args, graft_executable *out_executable) {
  (void)state;
  const graft_view *view = args->view;
  const graft_desc *first = shape_of(view, 0);
  for (uint32_t t = 0; t < view->tensor_count; t++)
    if (!is_dense(&view->tensors[t]))
      return host->fail(GRAFT_UNSUPPORTED, "it has only dense tensors");
  const int64_t doubles = sdk_is(view->nodes[0], "ai.onnx.Det") ? sdk_count(first, first->rank - 2, first->rank)
                                                                : 6 * graft_node_int(view->nodes[0], "hidden_size");
  out_executable->scratch_bytes = (size_t)doubles * sizeof(double);
  out_executable->state = (void *)view;
  out_executable->execute = execute;
  return GRAFT_OK;
}

/* Here an op of ONNX can still go to graft's own converter. After `compile` has declined it, no one else can run it. */
static graft_status accept(void *state, void *device, const graft_view *match) {
  (void)state;
  (void)device;
  const graft_node *node = match->nodes[0];
  if (shape_of(match, 0)->dtype != GRAFT_F32)
    return host->fail(GRAFT_UNSUPPORTED, "it has only f32");
  if (sdk_is(node, "ai.onnx.LSTM") && node->input_count > SEQUENCE_LENS && shape_of(match, SEQUENCE_LENS)->dims[0] != 0)
    return host->fail(GRAFT_UNSUPPORTED, "its sequences all have one length");
  return GRAFT_OK;
}

static graft_status init(const graft_host *table, graft_registrar *registrar, void **out_state) {
  static const graft_pattern_node own = {.kinds = "com.example.Extremes|ai.onnx.Det|ai.onnx.LSTM"};
  static const char *const directions[] = {"forward", NULL};
  static const graft_attr_schema lstm_attrs[] = {
      {.name = "hidden_size", .type = GRAFT_ATTR_INT, .is_required = true},
      {.name = "direction", .type = GRAFT_ATTR_STRING, .choices = directions}};
  static const graft_dtype lstm_types[LSTM_INPUTS + 3] = {[SEQUENCE_LENS] = GRAFT_S32};
  const graft_op_schema ops[] = {{.size = sizeof *ops,
                                  .kind = "com.example.Extremes",
                                  .input_count = GRAFT_OP_MAX_PORTS,
                                  .optional_inputs = GRAFT_OP_MAX_PORTS - 1,
                                  .output_count = 2,
                                  .optional_outputs = 1,
                                  .infer = infer_extremes},
                                 {.size = sizeof *ops,
                                  .kind = "ai.onnx.Det",
                                  .input_count = 1,
                                  .output_count = 1,
                                  .infer = infer_determinant,
                                  .first_opset = 11},
                                 {.size = sizeof *ops,
                                  .kind = "ai.onnx.LSTM",
                                  .input_count = LSTM_INPUTS,
                                  .optional_inputs = LSTM_INPUTS - B,
                                  .output_count = 3,
                                  .optional_outputs = 2,
                                  .types = lstm_types,
                                  .attr_count = 2,
                                  .attrs = lstm_attrs,
                                  .infer = infer_lstm,
                                  .example = "hidden_size=3 [4,2,5] [1,12,5] [1,12,3] [1,24] [0] [1,2,3]"}};
  const graft_pass pass = {.size = sizeof pass,
                           .name = "own_op",
                           .pattern = &own,
                           .pattern_length = 1,
                           .accept = accept,
                           .compile = compile};
  host = table;
  *out_state = NULL;
  for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
    GRAFT_TRY(host->register_op(registrar, &ops[i]));
  return host->register_pass(registrar, &pass);
}

/* Optional ports came with ABI 1.1. */
const graft_backend *graft_backend_query(uint32_t abi_major, uint32_t abi_minor) {
  static const graft_backend backend = {.size = sizeof backend,
                                        .abi_major = GRAFT_ABI_MAJOR,
                                        .abi_minor = GRAFT_ABI_MINOR,
                                        .name = "own_ops",
                                        .priority = GRAFT_PRIORITY_VENDOR,
                                        .engine_kinds = GRAFT_ENGINE_CPU,
                                        .init = init};
  return abi_major == GRAFT_ABI_MAJOR && abi_minor >= 1 ? &backend : NULL;
}
