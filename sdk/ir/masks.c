/* Finds the masks in a chain, and takes them out. */
#include "sdk/ir/chain.h"

static const sdk_ref *loaded_by(const sdk_chain *chain, int number) {
  return chain->code[number].opcode == SDK_LOAD ? &chain->operands[chain->code[number].args[0]] : NULL;
}

int sdk_chain_limited_axis(const sdk_chain *chain, int number, const sdk_ref **out_limit) {
  const sdk_instruction *select = &chain->code[number];
  if (select->opcode != SDK_SELECT || chain->code[select->args[0]].opcode != SDK_INT_GREATER_EQUAL)
    return -1;
  const sdk_ref *limit = loaded_by(chain, chain->code[select->args[0]].args[0]);
  const sdk_ref *index = loaded_by(chain, chain->code[select->args[0]].args[1]);
  int axis = -1, moving = 0;
  if (!limit || !limit->buffer || !index || index->buffer || index->offset || sdk_ref_has_blocks(index))
    return -1;
  for (int i = 0; i < index->desc.rank; i++)
    if (index->desc.strides[i]) {
      axis = index->desc.strides[i] == 1 && !limit->desc.strides[i] ? i : -1;
      moving++;
    }
  *out_limit = limit;
  return moving == 1 ? axis : -1;
}

static int operands_of(const sdk_instruction *instruction) {
  return instruction->opcode == SDK_KEEP ? 4 : instruction->opcode == SDK_LOAD;
}

void sdk_chain_bypass(sdk_chain *chain, int number, int earlier) {
  bool is_used[SDK_CHAIN_MAX] = {false};
  int places[SDK_CHAIN_MAX] = {0}, length = 0, operand_count = 0;
  is_used[number + 1 == chain->length ? earlier : chain->length - 1] = true;
  for (int i = chain->length - 1; i >= 0; i--)
    for (int arg = 0, *args = chain->code[i].args; is_used[i] && arg < sdk_arity(chain->code[i].opcode); arg++)
      is_used[args[arg] = args[arg] == number ? earlier : args[arg]] = true;
  for (int i = 0; i < chain->length; i++) {
    sdk_instruction instruction = chain->code[i];
    const int count = operands_of(&instruction);
    if (!is_used[i])
      continue;
    for (int arg = 0; arg < sdk_arity(instruction.opcode); arg++)
      instruction.args[arg] = places[instruction.args[arg]];
    if (count) { /* operands are in the order of their instructions */
      memmove(chain->operands + operand_count, chain->operands + instruction.args[0], (size_t)count * sizeof(sdk_ref));
      instruction.args[0] = operand_count;
      operand_count += count;
    }
    chain->code[places[i] = length++] = instruction;
  }
  chain->length = length;
  chain->operand_count = operand_count;
  const sdk_instruction *last = &chain->code[length - 1];
  if (length == 2 && last->opcode == SDK_NARROW && loaded_by(chain, 0) && chain->operands->desc.dtype == last->dtype)
    chain->length = 1;
}

void sdk_chain_unmask(sdk_chain *chain) {
  for (int i = chain->length - 1; i >= 0; i--) {
    const sdk_ref *limit;
    const int axis = sdk_chain_limited_axis(chain, i, &limit);
    if (axis < 0 || chain->code[i].parameters[0] == 0)
      continue;
    chain->extents.of_axis[axis] = (uint8_t)chain->code[i].parameters[0];
    sdk_chain_bypass(chain, i, chain->code[i].args[1]);
    i = chain->length;
  }
}
