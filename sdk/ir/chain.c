#include "sdk/ir/chain.h"

graft_desc sdk_probe(const graft_desc *shape) {
  graft_desc probe = *shape;
  for (int i = 0; i < probe.rank; i++)
    probe.strides[i] = i + 1;
  return probe;
}

sdk_axes sdk_axes_of(const graft_desc *probe) {
  sdk_axes axes = {.rank = probe->rank};
  for (int i = 0; i < probe->rank; i++) {
    axes.dims[i] = probe->dims[i];
    axes.from[i] = (int)probe->strides[i] - 1;
    axes.block[i] = 1;
  }
  return axes;
}

sdk_axes sdk_axes_compose(const sdk_axes *outer, const sdk_axes *inner) {
  sdk_axes axes = *outer;
  for (int i = 0; i < axes.rank; i++)
    if (outer->from[i] >= 0) {
      axes.from[i] = inner->from[outer->from[i]];
      axes.block[i] *= inner->block[outer->from[i]];
    }
  return axes;
}

sdk_ref sdk_ref_to(struct sdk_buffer *buffer, const graft_desc *desc) {
  sdk_ref ref = {.buffer = buffer, .desc = *desc};
  for (int i = 0; i < GRAFT_MAX_RANK; i++)
    ref.block[i] = 1;
  for (int i = 0; i < desc->rank; i++)
    if (desc->dims[i] <= 1) /* such a stride is unchecked, and may be anything */
      ref.desc.strides[i] = 0;
  return ref;
}

void sdk_ref_view(sdk_ref *ref, const sdk_axes *axes) {
  const sdk_ref source = *ref;
  ref->desc.rank = axes->rank;
  for (int i = 0; i < axes->rank; i++) {
    int from = axes->from[i];
    int64_t block = from < 0 ? 1 : axes->block[i] * source.block[from];
    bool moves = from >= 0 && axes->dims[i] > block && source.desc.strides[from];
    ref->desc.dims[i] = axes->dims[i];
    ref->desc.strides[i] = moves ? source.desc.strides[from] : 0;
    ref->block[i] = moves ? block : 1;
  }
}

bool sdk_ref_is_uniform(const sdk_ref *ref) {
  for (int i = 0; i < ref->desc.rank; i++)
    if (ref->desc.strides[i] && ref->desc.dims[i] > 1)
      return false;
  return ref->buffer;
}

bool sdk_ref_has_blocks(const sdk_ref *ref) {
  for (int i = 0; i < ref->desc.rank; i++)
    if (ref->block[i] > 1)
      return true;
  return false;
}

bool sdk_ref_same(const sdk_ref *a, const sdk_ref *b) {
  if (a->buffer != b->buffer || a->offset != b->offset || a->desc.dtype != b->desc.dtype ||
      !sdk_same_shape(&a->desc, &b->desc))
    return false;
  for (int i = 0; i < a->desc.rank; i++)
    if (a->desc.dims[i] > 1 && (a->desc.strides[i] != b->desc.strides[i] || a->block[i] != b->block[i]))
      return false;
  return true;
}

void sdk_ref_slice(sdk_ref *ref, int axis, int64_t first, int64_t step, int64_t count) {
  ref->offset += count ? first * ref->desc.strides[axis] : 0;
  ref->desc.strides[axis] *= count > 1 ? step : 0;
  ref->desc.dims[axis] = count;
}

void sdk_ref_split(sdk_ref *ref, int axis, int64_t parts) {
  graft_desc *desc = &ref->desc;
  sdk_insert_axis(desc, axis);
  desc->dims[axis] = parts;
  desc->dims[axis + 1] /= parts;
  desc->strides[axis] = desc->strides[axis + 1] * desc->dims[axis + 1];
  ref->block[desc->rank - 1] = 1;
}

const sdk_ref *sdk_chain_plain(const sdk_chain *chain) {
  const sdk_ref *ref = chain->operands;
  return chain->length == 1 && chain->code->opcode == SDK_LOAD && ref->buffer && !sdk_ref_has_blocks(ref) &&
                 ref->desc.dtype == chain->target.desc.dtype
             ? ref
             : NULL;
}

bool sdk_chain_is_plain_copy(const sdk_chain *chain) {
  if (!sdk_chain_plain(chain))
    return false;
  sdk_ref moved = chain->operands[0];
  moved.buffer = chain->target.buffer;
  return sdk_ref_same(&moved, &chain->target);
}

void sdk_chain_add_scalar(sdk_chain *chain, float value) {
  int last = chain->length - 1;
  chain->code[last + 1] = (sdk_instruction){.opcode = SDK_SCALAR, .parameters = {value}};
  chain->code[last + 2] = (sdk_instruction){.opcode = SDK_ADD, .args = {last, last + 1}};
  chain->length += 2;
}

void sdk_chain_round(sdk_chain *chain) {
  if (chain->target.desc.dtype == GRAFT_F32)
    return;
  chain->code[chain->length] =
      (sdk_instruction){.opcode = SDK_NARROW, .args = {chain->length - 1}, .dtype = chain->target.desc.dtype};
  chain->length++;
}

void sdk_chain_continue(sdk_chain *chain, const sdk_chain *after) {
  int numbers[SDK_CHAIN_MAX] = {0}, anchor = chain->length - 1;
  for (int i = 0; i < after->length; i++) {
    sdk_instruction instruction = after->code[i];
    numbers[i] = instruction.opcode == SDK_ANCHOR ? anchor : chain->length;
    for (int arg = 0; arg < sdk_arity(instruction.opcode); arg++)
      instruction.args[arg] = numbers[instruction.args[arg]];
    if (instruction.opcode == SDK_LOAD || instruction.opcode == SDK_KEEP)
      instruction.args[0] += chain->operand_count;
    if (instruction.opcode != SDK_ANCHOR)
      chain->code[chain->length++] = instruction;
  }
  for (int i = 0; i < after->operand_count; i++)
    chain->operands[chain->operand_count++] = after->operands[i];
  chain->target = after->target;
  chain->extents = after->extents;
}

void sdk_chain_view(sdk_chain *chain, const graft_desc *probe) {
  const sdk_axes axes = sdk_axes_of(probe);
  const graft_extents old = chain->extents;
  for (int i = 0; i < GRAFT_MAX_RANK; i++) {
    const bool is_whole = i < axes.rank && axes.from[i] >= 0 && axes.dims[i] == chain->target.desc.dims[axes.from[i]];
    chain->extents.of_axis[i] = is_whole ? old.of_axis[axes.from[i]] : 0;
  }
  for (int i = 0; i <= chain->operand_count; i++)
    sdk_ref_view(sdk_chain_ref(chain, i), &axes);
}

void sdk_chain_slice(sdk_chain *chain, int axis, int64_t first, int64_t step, int64_t count) {
  chain->extents.of_axis[axis] = 0;
  for (int i = 0; i <= chain->operand_count; i++)
    sdk_ref_slice(sdk_chain_ref(chain, i), axis, first, step, count);
}

void sdk_chain_group(sdk_chain *chain, int axis, int64_t parts) {
  chain->extents = (graft_extents){{0}};
  for (int i = 0; i <= chain->operand_count; i++) {
    sdk_ref_split(sdk_chain_ref(chain, i), axis, parts);
    sdk_move_axis(&sdk_chain_ref(chain, i)->desc, axis, 0);
  }
}

bool sdk_chain_ignores(const sdk_chain *chain, int axis) {
  for (int i = 0; i < chain->operand_count; i++)
    if (chain->operands[i].desc.strides[axis] && chain->target.desc.dims[axis] > 1)
      return false;
  return true;
}

const sdk_ref *sdk_chain_largest(const sdk_chain *chain) {
  const sdk_ref *largest = &chain->target;
  int64_t most = 0;
  for (int i = 0; i < chain->operand_count; i++) {
    const sdk_ref *ref = &chain->operands[i];
    int64_t count = ref->buffer != NULL;
    for (int axis = 0; axis < ref->desc.rank; axis++)
      count *= ref->desc.strides[axis] ? ref->desc.dims[axis] / ref->block[axis] : 1;
    if (count > most) {
      most = count;
      largest = ref;
    }
  }
  return largest;
}

int sdk_fold_batch(sdk_chain *const *chains, int count, int right_count) {
  int rank = chains[0]->target.desc.rank, order[GRAFT_MAX_RANK], batch_rank = 0, placed = 0;
  bool is_shared[GRAFT_MAX_RANK] = {false};
  for (int axis = 0; axis < rank - 2; axis++) {
    is_shared[axis] = true;
    for (int i = 0; i < right_count; i++)
      is_shared[axis] &= sdk_chain_ignores(chains[i], axis);
    if (!is_shared[axis])
      order[batch_rank++] = axis;
  }
  for (int axis = 0; axis < rank; axis++)
    if (is_shared[axis] || axis >= rank - 2)
      order[batch_rank + placed++] = axis;
  for (int i = 0; i < count; i++) {
    graft_desc probe = sdk_probe(&chains[i]->target.desc);
    sdk_permute(&probe, order);
    for (int axis = batch_rank; axis < rank - 2 && i < right_count; axis++)
      probe.dims[axis] = 1;
    sdk_chain_view(chains[i], &probe);
  }
  return batch_rank;
}

void sdk_chain_move_axis(sdk_chain *chain, int from, int to) {
  graft_desc probe = sdk_probe(&chain->target.desc);
  sdk_move_axis(&probe, from, to);
  sdk_chain_view(chain, &probe);
}

void sdk_chain_load(sdk_chain *chain, const sdk_ref *source) {
  chain->operands[0] = *source;
  chain->length = chain->operand_count = 1;
  chain->code[0] = (sdk_instruction){.opcode = SDK_LOAD};
  chain->target = sdk_ref_to(NULL, &chain->operands->desc);
  chain->extents = (graft_extents){{0}};
}
