/* The chip, in plain C. A step goes through its target row by row, and through a row in pieces of LANES elements: first
 * the primitive, and then each instruction of the chain. It is written to be read, as the meaning of each, not to be
 * fast.
 */
#include "chip.h"

#include <math.h>

enum { LANES = 256 };

/* Elements of s32 and s64 are whole, and all others real. */
typedef union lane {
  float real;
  int64_t whole;
} lane;

typedef struct machine {
  const chip_step *step;
  const chip_tensor *target, *arguments, *operands;
  char *const *buffers;
  int64_t index[GRAFT_MAX_RANK]; /* of the piece's first element */
  int last, count;               /* the axis of a row, and the piece's length */
  double centre, sum;            /* of a softmax's or a norm's row */
  bool has_fault;
  int64_t faulty_index;
  lane values[SDK_CHAIN_MAX][LANES];
} machine;

/* ---- Memory ---- */

static bool is_whole(const chip_tensor *tensor) {
  return tensor->desc.dtype == GRAFT_S32 || tensor->desc.dtype == GRAFT_S64;
}

static int64_t place_of(const chip_tensor *tensor, const int64_t *index) {
  int64_t place = tensor->offset;
  for (int axis = 0; axis < tensor->desc.rank; axis++)
    place += (tensor->block[axis] > 1 ? index[axis] / tensor->block[axis] : index[axis]) * tensor->desc.strides[axis];
  return place;
}

static lane load(const machine *self, const chip_tensor *tensor, int64_t place) {
  const void *data = tensor->buffer == NO_BUFFER ? NULL : self->buffers[tensor->buffer];
  if (!data || is_whole(tensor))
    return (lane){.whole = data ? sdk_load_integer(tensor->desc.dtype, data, place) : place};
  return (lane){tensor->desc.dtype == GRAFT_F32 ? ((const float *)data)[place]
                                                : (float)sdk_load(tensor->desc.dtype, data, place)};
}

static int64_t load_integer(const machine *self, const chip_tensor *tensor, const int64_t *index) {
  return sdk_load_integer(tensor->desc.dtype, self->buffers[tensor->buffer], place_of(tensor, index));
}

static void store(const machine *self, int64_t place, lane value) {
  void *data = self->buffers[self->target->buffer];
  if (is_whole(self->target))
    sdk_store_integer(self->target->desc.dtype, data, place, value.whole);
  else if (self->target->desc.dtype == GRAFT_F32)
    ((float *)data)[place] = value.real;
  else
    sdk_store(self->target->desc.dtype, data, place, value.real);
}

static int64_t stride_of(const chip_tensor *tensor, int axis) {
  return axis < tensor->desc.rank ? tensor->desc.strides[axis] : 0;
}

static void load_piece(const machine *self, const chip_tensor *tensor, lane *out) {
  const int64_t first = self->index[self->last], block = tensor->block[self->last],
                stride = stride_of(tensor, self->last);
  const int64_t start = place_of(tensor, self->index);
  for (int i = 0; i < self->count; i++)
    out[i] = load(self, tensor, start + (block > 1 ? (first + i) / block - first / block : i) * stride);
}

/* ---- Opcodes ---- */

static lane narrowed(graft_dtype dtype, double value) {
  int64_t element = 0;
  sdk_store(dtype, &element, 0, value);
  return dtype == GRAFT_S32 ? (lane){.whole = sdk_load_integer(dtype, &element, 0)}
                            : (lane){(float)sdk_load(dtype, &element, 0)};
}

static float larger(float a, float b) {
  return a > b || isnan(a) ? a : b;
}

static float smaller(float a, float b) {
  return a < b || isnan(a) ? a : b;
}

static double real_result(const sdk_instruction *code, float a, float b, float c) {
  const double x = a;
  switch (code->opcode) {
  case SDK_SCALAR:
    return code->parameters[0];
  case SDK_ABS:
    return fabs(x);
  case SDK_CLAMP:
    return smaller(larger(a, code->parameters[0]), code->parameters[1]);
  case SDK_COS:
    return cos(x);
  case SDK_ERF:
    return erf(x);
  case SDK_FLOOR:
    return floor(x);
  case SDK_SIN:
    return sin(x);
  case SDK_ELU:
    return x > 0 ? x : expm1(x) * code->parameters[0];
  case SDK_EXP:
    return exp(x);
  case SDK_GELU_ERF:
    return x * erfc(-x * sqrt(0.5)) / 2;
  case SDK_GELU_TANH:
    return x / (1 + exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)));
  case SDK_LOG:
    return log(x);
  case SDK_NORMAL_CDF:
    return erfc(-x * sqrt(0.5)) / 2;
  case SDK_RINT:
    return rint(x);
  case SDK_SIGMOID:
    return 1 / (1 + exp(-x));
  case SDK_SOFTPLUS:
    return larger(a, 0) + log1p(exp(-fabs(x)));
  case SDK_SQRT:
    return sqrt(x);
  case SDK_TANH:
    return tanh(x);
  case SDK_ADD:
    return a + b;
  case SDK_SUBTRACT:
    return a - b;
  case SDK_MULTIPLY:
    return a * b;
  case SDK_DIVIDE:
    return a / b;
  case SDK_POWER:
    return pow(x, b);
  case SDK_REMAINDER:
    return fmod(x, b);
  case SDK_MAXIMUM:
    return larger(a, b);
  case SDK_MINIMUM:
    return smaller(a, b);
  case SDK_GREATER:
    return a > b;
  case SDK_GREATER_EQUAL:
    return a >= b;
  default:
    return x * b + c;
  }
}

static lane result_of(const sdk_instruction *code, lane a, lane b, lane c) {
  switch (code->opcode) {
  case SDK_NARROW:
  case SDK_TO_INT:
    return narrowed(code->opcode == SDK_NARROW ? code->dtype : GRAFT_S32, a.real);
  case SDK_TO_FLOAT:
    return (lane){(float)a.whole};
  case SDK_INT_ADD:
    return narrowed(GRAFT_S32, (double)a.whole + (double)b.whole);
  case SDK_INT_SUBTRACT:
    return narrowed(GRAFT_S32, (double)a.whole - (double)b.whole);
  case SDK_INT_GREATER_EQUAL:
    return (lane){(float)(a.whole >= b.whole)};
  case SDK_SELECT:
    return a.real != 0 ? b : c;
  default:
    return (lane){(float)real_result(code, a.real, b.real, c.real)};
  }
}

/* ---- Primitives ---- */

/* Doubles keep the sums of a product of integers exact. */
static void multiply(const machine *self, lane *out) {
  const chip_tensor *left = &self->arguments[0], *right = &self->arguments[1];
  const int last = self->last;
  const int64_t depth = left->desc.dims[last], across = right->desc.strides[last];
  int64_t index[GRAFT_MAX_RANK];
  double sums[LANES] = {0};
  memcpy(index, self->index, sizeof index);
  index[last - 1] = 0;
  const int64_t columns = place_of(right, index),
                row = place_of(left, self->index) - index[last] * left->desc.strides[last];
  for (int64_t k = 0; k < depth; k++) {
    const double a = ((const float *)self->buffers[left->buffer])[row + k * left->desc.strides[last]];
    const float *b = (const float *)self->buffers[right->buffer] + columns + k * right->desc.strides[last - 1];
    const int in_vectors = across == 1 ? self->count & ~3 : 0; /* as compilers can tell */
    for (int i = 0; i < in_vectors; i++)
      sums[i] += a * b[i];
    for (int i = in_vectors; i < self->count; i++)
      sums[i] += a * b[i * across];
  }
  for (int i = 0; i < self->count; i++)
    out[i].real = (float)sums[i];
}

/* Before a row's first piece: a softmax's maximum and its sum, or a norm's mean and its sum of squares. */
static void measure_row(machine *self) {
  const chip_tensor *row = self->arguments;
  const bool is_softmax = self->step->primitive == IR_SOFTMAX;
  const int64_t start = place_of(row, self->index), length = row->desc.dims[self->last],
                stride = stride_of(row, self->last);
  self->centre = is_softmax ? -INFINITY : 0;
  self->sum = 0;
  for (int64_t i = 0; i < length && (is_softmax || self->step->form); i++) {
    const float value = load(self, row, start + i * stride).real;
    self->centre = is_softmax ? larger((float)self->centre, value) : self->centre + value;
  }
  self->centre /= is_softmax ? 1 : (double)length;
  for (int64_t i = 0; i < length; i++) {
    const double distance = load(self, row, start + i * stride).real - self->centre;
    self->sum += is_softmax ? exp(distance) : distance * distance / (double)length;
  }
}

static void normalise(machine *self, lane *out) {
  if (!self->index[self->last])
    measure_row(self);
  load_piece(self, self->arguments, out);
  for (int i = 0; i < self->count; i++) {
    const double distance = out[i].real - self->centre;
    if (self->step->primitive == IR_NORM)
      out[i].real = (float)(distance / sqrt(self->sum + self->step->epsilon));
    else if (self->step->form == IR_ZERO_IF_MASKED && self->centre == -INFINITY)
      out[i].real = 0;
    else
      out[i].real = (float)(self->step->form == IR_LOGARITHMIC ? distance - log(self->sum) : exp(distance) / self->sum);
  }
}

/* The argument has the target's axes, and then those that are folded. */
static lane fold(const machine *self, const int64_t *index) {
  const chip_tensor *terms = self->arguments;
  const int kept = self->target->desc.rank, how = self->step->form;
  const int64_t start = place_of(terms, index), count = sdk_count(&terms->desc, kept, terms->desc.rank);
  double result = how == IR_SUM ? 0 : how == IR_PRODUCT ? 1 : how == IR_MAXIMUM ? -INFINITY : INFINITY;
  for (int64_t i = 0; i < count; i++) {
    const float term = load(self, terms, start + sdk_offset(&terms->desc, kept, terms->desc.rank, i)).real;
    result = how == IR_SUM       ? result + term
             : how == IR_PRODUCT ? result * term
                                 : (how == IR_MAXIMUM ? larger : smaller)((float)result, term);
  }
  return (lane){(float)result};
}

/* An integer, as an element of the target. One that is too large wraps around. */
static lane wrapped(const chip_tensor *target, int64_t value) {
  const graft_dtype dtype = target->desc.dtype;
  int64_t element = 0;
  if (is_whole(target) || !sdk_is_integer(dtype))
    return is_whole(target) ? (lane){.whole = value} : (lane){(float)value};
  sdk_store_integer(dtype, &element, 0, value);
  return (lane){(float)sdk_load(dtype, &element, 0)};
}

static lane calculate(const machine *self, const int64_t *index) {
  const chip_tensor *a = self->arguments;
  int64_t value = sdk_is_integer(a->desc.dtype)
                      ? load_integer(self, a, index)
                      : sdk_truncate(self->target->desc.dtype, load(self, a, place_of(a, index)).real);
  if (self->step->argument_count > 1)
    value = sdk_integer_apply((sdk_integer_op)self->step->form, value, load_integer(self, a + 1, index));
  return wrapped(self->target, value);
}

/* One that is out of range is noted, and gives -1. */
static int64_t checked_index(machine *self, const chip_tensor *indices, const int64_t *index, int64_t length) {
  const int64_t given = load_integer(self, indices, index);
  if (given >= -length && given < length)
    return given < 0 ? given + length : given;
  self->has_fault = true;
  self->faulty_index = given;
  return -1;
}

static lane gather(machine *self, const int64_t *index) {
  const chip_tensor *data = &self->arguments[0], *indices = &self->arguments[1];
  const int axis = self->step->form;
  int64_t source[GRAFT_MAX_RANK] = {0};
  for (int i = 0; i < data->desc.rank; i++)
    source[i] = i < axis ? index[i] : i > axis ? index[i - 1 + indices->desc.rank] : 0;
  source[axis] = checked_index(self, indices, index + axis, data->desc.dims[axis]);
  return source[axis] < 0 ? (lane){0} : load(self, data, place_of(data, source));
}

static lane running_sum(const machine *self, const int64_t *index) {
  const chip_tensor *terms = self->arguments;
  const graft_dtype dtype = terms->desc.dtype;
  const int64_t last = place_of(terms, index), stride = terms->desc.strides[self->step->form];
  const void *data = self->buffers[terms->buffer];
  int64_t whole = 0;
  double real = 0;
  for (int64_t back = index[self->step->form]; back >= 0; back--)
    if (sdk_is_integer(dtype))
      whole = sdk_integer_apply(SDK_WHOLE_ADD, whole, sdk_load_integer(dtype, data, last - back * stride));
    else
      real += sdk_load(dtype, data, last - back * stride);
  return sdk_is_integer(dtype) ? wrapped(self->target, whole) : (lane){(float)real};
}

static void run_primitive(machine *self, lane *out) {
  const ir_kind primitive = self->step->primitive;
  int64_t index[GRAFT_MAX_RANK];
  memcpy(index, self->index, sizeof index);
  if (primitive == IR_MATMUL)
    multiply(self, out);
  else if (primitive == IR_SOFTMAX || primitive == IR_NORM)
    normalise(self, out);
  else
    for (int i = 0; i < self->count; i++, index[self->last]++)
      out[i] = primitive == IR_REDUCE   ? fold(self, index)
               : primitive == IR_GATHER ? gather(self, index)
               : primitive == IR_LINES  ? running_sum(self, index)
                                        : calculate(self, index);
}

/* ---- Steps ---- */

static void run_piece(machine *self, const sdk_instruction *code) {
  const uint32_t length = self->step->instruction_count;
  for (uint32_t n = 0; n < length; n++) {
    const int *args = code[n].args;
    lane *out = self->values[n];
    if (code[n].opcode == SDK_LOAD)
      load_piece(self, &self->operands[args[0]], out);
    else if (code[n].opcode == SDK_ANCHOR)
      run_primitive(self, out);
    else
      for (int i = 0; i < self->count; i++)
        out[i] = result_of(&code[n], self->values[args[0]][i], self->values[args[1]][i], self->values[args[2]][i]);
  }
  const int64_t start = place_of(self->target, self->index), stride = stride_of(self->target, self->last);
  for (int i = 0; i < self->count; i++)
    store(self, start + i * stride, self->values[length - 1][i]);
}

/* The updates of a ScatterElements, whose data is in the target already. */
static void place_piece(machine *self) {
  const int axis = self->step->form;
  int64_t index[GRAFT_MAX_RANK], moved[GRAFT_MAX_RANK];
  memcpy(index, self->index, sizeof index);
  for (int i = 0; i < self->count; i++, index[self->last]++) {
    memcpy(moved, index, sizeof moved);
    moved[axis] = checked_index(self, &self->arguments[0], index, self->target->desc.dims[axis]);
    if (moved[axis] >= 0)
      store(self, place_of(self->target, moved), load(self, &self->arguments[1], place_of(&self->arguments[1], index)));
  }
}

/* Padding is skipped: an axis with an extent ends there. */
static void run_step(machine *self, const sdk_instruction *code, const int64_t *extents) {
  const bool is_placement = self->step->primitive == IR_LINES && self->step->argument_count == 2;
  graft_desc shape = is_placement ? self->arguments->desc : self->target->desc;
  for (int axis = 0; axis < shape.rank && !is_placement; axis++)
    if (self->step->extents.of_axis[axis])
      shape.dims[axis] = sdk_min(shape.dims[axis], extents[self->step->extents.of_axis[axis] - 1]);
  self->last = shape.rank ? shape.rank - 1 : 0;
  const int64_t length = shape.rank ? shape.dims[self->last] : 1, rows = sdk_count(&shape, 0, self->last);
  for (int64_t row = 0; row < rows; row++) {
    memset(self->index, 0, sizeof self->index);
    for (int64_t axis = self->last - 1, rest = row; axis >= 0; rest /= shape.dims[axis--])
      self->index[axis] = rest % shape.dims[axis];
    for (int64_t first = 0; first < length; first += LANES) {
      self->index[self->last] = first;
      self->count = (int)sdk_min(LANES, length - first);
      is_placement ? place_piece(self) : run_piece(self, code);
    }
  }
}

bool chip_run(const chip_program *program, char *const *buffers, const int64_t *extents, int64_t *out_index) {
  const array *sections = program->sections;
  machine self = {.buffers = buffers};
  for (size_t i = 0; i < sections[STEPS].bytes / sizeof(chip_step) && !self.has_fault; i++) {
    self.step = (const chip_step *)sections[STEPS].items + i;
    self.target = (const chip_tensor *)sections[TENSORS].items + self.step->first_tensor;
    self.arguments = self.target + 1;
    self.operands = self.arguments + self.step->argument_count;
    run_step(&self, (const sdk_instruction *)sections[INSTRUCTIONS].items + self.step->first_instruction, extents);
  }
  *out_index = self.faulty_index;
  return !self.has_fault;
}
