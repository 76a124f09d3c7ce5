/* Finds the parts of attention's scores that need no chain: those that a mask of indices sets to one value, which shows
 * when the chain runs on intervals, and those that are only scaled and shifted. */
#include "plugins/cpu/attention/attention.h"

#include <math.h>

typedef struct interval {
  double low, high;
} interval;

static const interval anything = {-INFINITY, INFINITY};

/* Over any rows from `first` to `last`, an axis's index stays between theirs unless an earlier axis has moved. */
static interval range_of_index(const chain_loop *chain, const operand_map *map, const region *part) {
  int64_t step = map->strides[chain->rank], first = part->row, last = part->row + part->rows - 1;
  int64_t low = map->offset + part->column * step, high = low + (part->columns - 1) * step;
  for (int i = chain->rank - 1; i >= 0; first /= chain->dims[i], last /= chain->dims[i], i--) {
    bool wraps = first / chain->dims[i] != last / chain->dims[i];
    low += (wraps ? 0 : first % chain->dims[i]) * map->strides[i];
    high += (wraps ? chain->dims[i] - 1 : last % chain->dims[i]) * map->strides[i];
  }
  return high <= INT32_MAX ? (interval){(double)low, (double)high} : anything;
}

/* One in memory has to be the same element all over the region. */
static interval range_of_operand(const chain_loop *chain, const operand_map *map, const worker *thread,
                                 const region *part) {
  for (int i = 0; i <= chain->rank; i++)
    if (map->block[i] > 1)
      return anything;
  const interval places = range_of_index(chain, map, part);
  if (map->buffer < 0)
    return places;
  if (places.low != places.high)
    return anything;
  const double value = sdk_load(map->dtype, thread->buffers[map->buffer], (int64_t)places.low);
  return isnan(value) ? anything : (interval){value, value};
}

static interval within_s32(double low, double high) {
  return low >= INT32_MIN && high <= INT32_MAX ? (interval){low, high} : anything;
}

static interval rounded(graft_dtype dtype, double value) {
  uint32_t element = 0;
  sdk_store(dtype, &element, 0, value);
  return (interval){sdk_load(dtype, &element, 0), sdk_load(dtype, &element, 0)};
}

static interval range_of(const sdk_instruction *instruction, const interval *ranges) {
  int arity = sdk_arity(instruction->opcode);
  if (!arity)
    return anything;
  interval a = ranges[instruction->args[0]], b = ranges[instruction->args[arity > 1]];
  switch (instruction->opcode) {
  case SDK_INT_ADD:
    return within_s32(a.low + b.low, a.high + b.high);
  case SDK_INT_SUBTRACT:
    return within_s32(a.low - b.high, a.high - b.low);
  case SDK_INT_GREATER_EQUAL:
    return (interval){a.low >= b.high, a.high >= b.low};
  case SDK_SELECT:
    if (a.low == 0 && a.high == 0)
      return ranges[instruction->args[2]];
    return a.low > 0 ? b : anything;
  case SDK_NARROW:
    return a.low == a.high ? rounded(instruction->dtype, a.low) : anything;
  default:
    return anything;
  }
}

float masked_value(const chain_loop *chain, const worker *thread, const region *part) {
  interval ranges[SDK_CHAIN_MAX], result = anything;
  for (int i = 0; i < chain->length; i++) {
    const sdk_instruction *instruction = &chain->code[i].instruction;
    result = ranges[i] = instruction->opcode == SDK_LOAD
                             ? range_of_operand(chain, &chain->operands[instruction->args[0]], thread, part)
                             : range_of(instruction, ranges);
  }
  return result.low == result.high ? (float)result.low : NAN;
}

static bool is_uniform(const chain_loop *chain, const sdk_instruction *value) {
  const operand_map *map = value->opcode == SDK_LOAD ? &chain->operands[value->args[0]] : NULL;
  for (int i = 0; map && i <= chain->rank; i++)
    if (map->strides[i] || map->buffer < 0)
      return false;
  return map || value->opcode == SDK_SCALAR;
}

simple_scores simple_scores_of(const chain_loop *chain) {
  simple_scores form = {.condition = -1};
  const sdk_instruction *at = &chain->code[chain->length - 1].instruction;
#define ARGUMENT(number) (&chain->code[at->args[number]].instruction)
  if (at->opcode == SDK_SELECT) {
    form.condition = at->args[0];
    at = ARGUMENT(1);
  }
  if (at->opcode == SDK_ADD) {
    int side = ARGUMENT(1)->opcode == SDK_LOAD;
    form.addend = ARGUMENT(side)->opcode == SDK_LOAD ? &chain->operands[ARGUMENT(side)->args[0]] : NULL;
    if (!form.addend || form.addend->dtype != GRAFT_F32 || !loop_has_rows(chain, form.addend))
      return form;
    at = ARGUMENT(!side);
  }
  if ((at->opcode == SDK_MULTIPLY || at->opcode == SDK_DIVIDE) && is_uniform(chain, ARGUMENT(1))) {
    form.divides = at->opcode == SDK_DIVIDE;
    form.factor = ARGUMENT(1);
    at = ARGUMENT(0);
  }
  form.is_simple = at->opcode == SDK_ANCHOR;
  return form;
}

float simple_factor(const simple_scores *form, const chain_loop *chain, const worker *thread) {
  float factor = form->factor ? form->factor->parameters[0] : 1;
  if (form->factor && form->factor->opcode == SDK_LOAD) {
    const operand_map *map = &chain->operands[form->factor->args[0]];
    factor = (float)sdk_load(map->dtype, thread->buffers[map->buffer], map->offset);
  }
  factor = form->divides ? 1 / factor : factor;
  return form->is_simple && isnormal(factor) ? factor : 0;
}

int64_t simple_columns(const simple_scores *form, const chain_loop *chain, const worker *thread, region part) {
  chain_loop condition = *chain;
  condition.length = form->condition + 1;
  while (form->condition >= 0 && part.columns && masked_value(&condition, thread, &part) != 1)
    part.columns = (part.columns - 1) / cpu.tile.strip * cpu.tile.strip;
  return part.columns;
}
