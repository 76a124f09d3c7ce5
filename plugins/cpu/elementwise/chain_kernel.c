/* Runs a chain a block at a time: each instruction passes over a block that stays in the first-level cache. */
#include "plugins/cpu/elementwise/philox_kernel.h"
#include "plugins/cpu/elementwise/transfer_kernel.h"
#include "plugins/cpu/simd/convert.h"
#include "plugins/cpu/simd/functions.h"

INLINE vf v_truth(vmask mask) {
  return v_select(mask, v_all(1), v_zero());
}

/* `overflow` is negative in the lanes in which `result` has wrapped around. */
INLINE vf v_unwrap(vi a, vi result, vi overflow) {
  return (vf)vi_select(vi_greater(vi_all(0), overflow), (a >> 31) ^ INT32_MAX, result);
}

INLINE vf apply(sdk_opcode opcode, const sdk_instruction *instruction, vf a, vf b, vf c) {
  vi sum = (vi)((vu)a + (vu)b), difference = (vi)((vu)a - (vu)b);
  switch (opcode) {
  case SDK_ABS:
    return v_abs(a);
  case SDK_CLAMP:
    return v_clamp(a, instruction->parameters[0], instruction->parameters[1]);
  case SDK_COS:
    return v_sine(a, 1);
  case SDK_SIN:
    return v_sine(a, 0);
  case SDK_ERF:
    return v_erf(a);
  case SDK_FLOOR:
    return v_rint(a) - v_truth(v_less(a, v_rint(a)));
  case SDK_POWER:
    return v_by_lanes(powf, a, b);
  case SDK_REMAINDER:
    return v_by_lanes(fmodf, a, b);
  case SDK_ELU:
    return v_select(v_less(v_zero(), a), a, v_expm1(a) * instruction->parameters[0]);
  case SDK_EXP:
    return v_exp(a);
  case SDK_GELU_ERF:
    return a * v_normal_cdf(a);
  case SDK_GELU_TANH:
    return v_gelu_tanh(a);
  case SDK_LOG:
    return v_log(a);
  case SDK_NARROW:
    return v_round_to(instruction->dtype, a);
  case SDK_NORMAL_CDF:
    return v_normal_cdf(a);
  case SDK_RINT:
    return v_rint(a);
  case SDK_SIGMOID:
    return v_sigmoid(a);
  case SDK_SOFTPLUS:
    return v_softplus(a);
  case SDK_SQRT:
    return v_sqrt(a);
  case SDK_TANH:
    return v_tanh(a);
  case SDK_TO_FLOAT:
    return v_to_float((vi)a);
  case SDK_TO_INT:
    return (vf)v_saturate_s32(a);
  case SDK_ADD:
    return a + b;
  case SDK_SUBTRACT:
    return a - b;
  case SDK_MULTIPLY:
    return a * b;
  case SDK_DIVIDE:
    return a / b;
  case SDK_MAXIMUM:
    return v_largest(a, b);
  case SDK_MINIMUM:
    return v_smallest(a, b);
  case SDK_GREATER:
    return v_truth(v_less(b, a));
  case SDK_GREATER_EQUAL:
    return v_truth(v_less_equal(b, a));
  case SDK_INT_ADD:
    return v_unwrap((vi)a, sum, ((vi)a ^ sum) & ((vi)b ^ sum));
  case SDK_INT_SUBTRACT:
    return v_unwrap((vi)a, difference, ((vi)a ^ (vi)b) & ((vi)a ^ difference));
  case SDK_INT_GREATER_EQUAL:
    return v_select(vi_greater((vi)b, (vi)a), v_zero(), v_all(1));
  case SDK_MULTIPLY_ADD:
    return v_fma(a, b, c);
  default:
    return v_select(v_equal(a, v_zero()), c, b);
  }
}

/* The next block of an operand. Each pass fetches one, or the memory would rest while the passes compute. */
typedef struct upcoming {
  uintptr_t address, stride, step; /* in bytes */
} upcoming;

typedef struct pass {
  sdk_instruction instruction;
  value a, b, c;
  float *out;
  int64_t out_stride, rows, width;
  upcoming next;
  const float *bounds; /* of the result, or NULL */
} pass;

SPECIALISED void sweep(sdk_opcode opcode, bool clamps, const pass *given) {
  const pass p = *given;
  const float low = clamps ? p.bounds[0] : 0, high = clamps ? p.bounds[1] : 0;
  for (int64_t r = 0; r < p.rows; r++) {
    const float *a = p.a.data + r * p.a.stride, *b = p.b.data + r * p.b.stride, *c = p.c.data + r * p.c.stride;
    float *out = p.out + r * p.out_stride;
    uintptr_t next = p.next.address + (uintptr_t)r * p.next.stride;
    for (int64_t at = 0; at < p.width; at += LANES, a += p.a.step, b += p.b.step, c += p.c.step, next += p.next.step) {
      __builtin_prefetch((const void *)next, 0, 2); /* NOLINT(performance-no-int-to-ptr): it may pass the end */
      const vf result = apply(opcode, &p.instruction, v_load(a), v_load(b), v_load(c));
      v_store(out + at, clamps ? v_clamp(result, low, high) : result);
    }
  }
}

#define SWEEP_CASE(name)                                                                                               \
  case SDK_##name:                                                                                                     \
    sweep(SDK_##name, false, p);                                                                                       \
    break

static void compute(const pass *p) {
  switch (p->instruction.opcode) {
    SWEEP_CASE(ABS);
    SWEEP_CASE(CLAMP);
    SWEEP_CASE(COS);
    SWEEP_CASE(SIN);
    SWEEP_CASE(ERF);
    SWEEP_CASE(FLOOR);
    SWEEP_CASE(POWER);
    SWEEP_CASE(REMAINDER);
    SWEEP_CASE(ELU);
    SWEEP_CASE(EXP);
    SWEEP_CASE(GELU_ERF);
    SWEEP_CASE(GELU_TANH);
    SWEEP_CASE(LOG);
    SWEEP_CASE(NARROW);
    SWEEP_CASE(NORMAL_CDF);
    SWEEP_CASE(RINT);
    SWEEP_CASE(SIGMOID);
    SWEEP_CASE(SOFTPLUS);
    SWEEP_CASE(SQRT);
    SWEEP_CASE(TANH);
    SWEEP_CASE(TO_FLOAT);
    SWEEP_CASE(TO_INT);
    SWEEP_CASE(ADD);
    SWEEP_CASE(SUBTRACT);
    SWEEP_CASE(MULTIPLY);
    SWEEP_CASE(DIVIDE);
    SWEEP_CASE(MAXIMUM);
    SWEEP_CASE(MINIMUM);
    SWEEP_CASE(GREATER);
    SWEEP_CASE(GREATER_EQUAL);
    SWEEP_CASE(INT_ADD);
    SWEEP_CASE(INT_SUBTRACT);
    SWEEP_CASE(INT_GREATER_EQUAL);
    SWEEP_CASE(MULTIPLY_ADD);
  default:
    sweep(SDK_SELECT, false, p);
  }
}

static void compute_clamped(const pass *p) {
  if (p->instruction.opcode == SDK_ADD)
    sweep(SDK_ADD, true, p);
  else if (p->instruction.opcode == SDK_MULTIPLY)
    sweep(SDK_MULTIPLY, true, p);
  else
    sweep(SDK_MULTIPLY_ADD, true, p);
}

/* Rows along which every operand has one stride. */
typedef struct block {
  const chain_loop *chain;
  const worker *thread;
  int64_t index[GRAFT_MAX_RANK]; /* of the first row */
  int64_t rows, column, columns;
  bool goes_down; /* the next block is below this one, and not beside it */
} block;

typedef struct fetch_queue {
  int first, end;
  upcoming items[SDK_CHAIN_MAX + 1];
} fetch_queue;

INLINE place place_of(const block *at, const operand_map *map) {
  int rank = at->chain->rank;
  place found = {.base = map->buffer < 0 ? NULL : at->thread->buffers[map->buffer],
                 .dtype = map->dtype,
                 .offset = map->offset,
                 .row_stride = rank && map->block[rank - 1] == 1 ? map->strides[rank - 1] : 0,
                 .column_stride = map->strides[rank],
                 .block = map->block[rank],
                 .rows = at->rows,
                 .columns = at->columns};
  for (int i = 0; i < rank; i++)
    found.offset += (map->block[i] == 1 ? at->index[i] : at->index[i] / map->block[i]) * map->strides[i];
  if (found.block == 1)
    found.offset += at->column * found.column_stride;
  else
    found.phase = at->column;
  return found;
}

INLINE void expect_next(const block *at, const place *current, fetch_queue *queue) {
  uintptr_t bits = (uintptr_t)element_bits(current->dtype);
  uintptr_t ahead = (uintptr_t)(at->goes_down ? at->rows * current->row_stride : at->columns);
  if (current->base && current->column_stride == 1 && current->block == 1 && ahead)
    queue->items[queue->end++] = (upcoming){(uintptr_t)current->base + ((uintptr_t)current->offset + ahead) * bits / 8,
                                            (uintptr_t)current->row_stride * bits / 8, LANES * bits / 8};
}

static const char *scalar_of(const block *at, const operand_map *map, int64_t bytes) {
  return at->thread->buffers[map->buffer] + map->offset * bytes;
}

static value choose_kept(const block *at, const operand_map *maps, float *slot) {
  place numbers = place_of(at, &maps[0]);
  uint64_t seed = *(const uint64_t *)scalar_of(at, &maps[1], 8), offset = *(const uint64_t *)scalar_of(at, &maps[2], 8);
  double chance = fmin(fmax(*(const float *)scalar_of(at, &maps[3], 4), 0), 1);
  vi threshold = vi_all((int32_t)((uint32_t)(chance * UINT32_MAX) ^ 0x80000000)); /* compared as signed */
  float *out = slot;
  for (int64_t r = 0; r < at->rows; r++)
    for (int64_t c = 0; c < at->columns; c += LANES, out += LANES) {
      int64_t first = numbers.offset + r * numbers.row_stride + c * numbers.column_stride;
      vu bits = v_random_bits((uint64_t)first, (uint64_t)numbers.column_stride, seed, offset);
      v_store(out, v_truth(vi_greater((vi)bits ^ INT32_MIN, threshold)));
    }
  return (value){slot, padded_width(at->columns), LANES};
}

/* A result that is the same in each row, or along each, is computed once. It goes to `target` if that is given. */
static value evaluate(const block *at, const loop_op *op, const value *values, float *slot, const place *target,
                      fetch_queue *queue) {
  const sdk_instruction *instruction = &op->instruction;
  int arity = sdk_arity(instruction->opcode);
  pass p = {*instruction,
            values[instruction->args[0]],
            values[instruction->args[arity > 1]],
            values[instruction->args[arity - 1]],
            .out = slot,
            .bounds = op->takes_clamp ? op[1].instruction.parameters : NULL};
  bool has_rows = target || p.a.stride || p.b.stride || p.c.stride,
       has_columns = target || p.a.step || p.b.step || p.c.step;
  p.rows = has_rows ? at->rows : 1;
  p.out_stride = p.width = has_columns ? padded_width(at->columns) : LANES;
  if (target) {
    p.out = (float *)target->base + target->offset;
    p.out_stride = target->row_stride;
  }
  p.next = has_rows && has_columns && queue->first < queue->end ? queue->items[queue->first++]
                                                                : (upcoming){(uintptr_t)slot, 0, 0};
  (p.bounds ? compute_clamped : compute)(&p);
  return (value){p.out, has_rows ? p.out_stride : 0, has_columns ? LANES : 0};
}

static void run_block(const block *at, value anchor, const place *target, bool is_local) {
  const chain_loop *chain = at->chain;
  value values[SDK_CHAIN_MAX], result = anchor;
  fetch_queue queue;
  queue.first = queue.end = 0;
  if (!is_local)
    expect_next(at, target, &queue);
  for (int i = 0; i < chain->length; i++) {
    const sdk_instruction *instruction = &chain->code[i].instruction;
    float *slot = at->thread->slots + (int64_t)chain->code[i].slot * SLOT_FLOATS;
    if (instruction->opcode == SDK_LOAD) {
      place from = place_of(at, &chain->operands[instruction->args[0]]);
      expect_next(at, &from, &queue);
      /* A last load can convert or transpose straight into a target that is laid out like a slot. */
      bool fills_target = i + 1 == chain->length && place_is_lanes(target) && target->row_stride == at->columns &&
                          from.row_stride && from.column_stride && !place_is_lanes(&from);
      result = KERNEL(load)(&from, fills_target ? (float *)target->base + target->offset : slot);
      if (fills_target)
        return;
    } else if (instruction->opcode == SDK_SCALAR) {
      v_store(slot, v_all(instruction->parameters[0]));
      result = (value){slot, 0, 0};
    } else if (instruction->opcode == SDK_ANCHOR) {
      result = anchor;
    } else if (instruction->opcode == SDK_KEEP) {
      result = choose_kept(at, &chain->operands[instruction->args[0]], slot);
    } else if (i + 1 + chain->code[i].takes_clamp == chain->length && place_is_lanes(target)) {
      evaluate(at, &chain->code[i], values, slot, target, &queue);
      return;
    } else {
      result = evaluate(at, &chain->code[i], values, slot, NULL, &queue);
      i += chain->code[i].takes_clamp;
    }
    values[i] = result;
  }
  KERNEL(store)(target, result);
}

/* Sets the block's first row, and limits its rows to those that have one stride. */
static void start_rows(block *at, int64_t row) {
  const chain_loop *chain = at->chain;
  int inner = chain->rank - 1;
  for (int i = inner; i > 0; i--) {
    at->index[i] = row % chain->dims[i];
    row /= chain->dims[i];
  }
  at->index[0] = row;
  if (inner < 0)
    return;
  at->rows = sdk_min(at->rows, chain->dims[inner] - at->index[inner]);
  for (int i = 0; i < chain->operand_count; i++) {
    int64_t size = chain->operands[i].block[inner];
    if (size > 1)
      at->rows = sdk_min(at->rows, size - at->index[inner] % size);
  }
}

void KERNEL(run)(const chain_loop *chain, const worker *thread, const region *part) {
  if (!part->columns)
    return;
  int64_t widest = sdk_min(padded_width(part->columns), chain->transposes ? SLOT_FLOATS / MAX_LANES : SLOT_FLOATS);
  block at = {.chain = chain, .thread = thread};
  for (int64_t r = 0; r < part->rows; r += at.rows) {
    at.rows = sdk_min(part->rows - r, SLOT_FLOATS / widest);
    start_rows(&at, part->row + r);
    for (int64_t c = 0; c < part->columns; c += at.columns) {
      at.column = part->column + c;
      at.columns = sdk_min(part->columns - c, widest);
      if (at.columns > SLOT_FLOATS / 4) /* whole vectors need no copies */
        at.columns -= at.columns % LANES;
      value anchor = {part->anchor ? part->anchor + r * part->anchor_stride + c : NULL, part->anchor_stride, LANES};
      place local = {part->result, part->result_dtype,      r * part->result_stride + c, part->result_stride, 1, 1, 0,
                     at.rows,      padded_width(at.columns)};
      place target = part->result ? local : place_of(&at, chain->target);
      at.goes_down = at.rows > 1 || at.columns == chain->columns || (at.columns == part->columns && part->rows > 1);
      run_block(&at, anchor, &target, part->result);
    }
  }
}
