/* Turns a chain into a loop: merges axes, and gives its values slots. */
#include "plugins/cpu/elementwise/elementwise.h"

static const sdk_ref *ref_of(const sdk_chain *chain, int number) {
  return sdk_chain_ref((sdk_chain *)chain, number);
}

/* Whether an axis continues, for every operand, the one that is being formed in place `at`. */
static bool continues(const sdk_chain *chain, int axis, const operand_map *maps, int at, int64_t size) {
  for (int i = !chain->target.buffer; i <= chain->operand_count; i++) {
    const sdk_ref *ref = ref_of(chain, i);
    if (ref->block[axis] > 1 || maps[i].block[at] > 1 || ref->desc.strides[axis] != maps[i].strides[at] * size)
      return false;
  }
  return true;
}

/* Forms the loop's axes from the last one backwards, and then moves them to the front. */
static void merge_axes(const sdk_chain *chain, int first_column_axis, operand_map *maps, chain_loop *self) {
  const int last = GRAFT_MAX_RANK - 1;
  int at = last;
  int64_t dims[GRAFT_MAX_RANK] = {[GRAFT_MAX_RANK - 1] = 1}, units[GRAFT_MAX_RANK] = {0};
  uint8_t extents[GRAFT_MAX_RANK] = {0};
  for (int i = 0; i <= chain->operand_count; i++)
    maps[i].strides[last] = maps[i].block[last] = 1;
  for (int axis = chain->target.desc.rank - 1; axis >= 0; axis--) {
    int64_t size = chain->target.desc.dims[axis];
    bool may_join = at != last || axis >= first_column_axis;
    if (size == 1)
      continue;
    const bool joins = may_join && dims[at] != 1 && !extents[at] && continues(chain, axis, maps, at, dims[at]);
    at -= !joins && (!may_join || dims[at] != 1);
    units[at] = joins ? dims[at] : 1;
    dims[at] = units[at] * size;
    extents[at] = chain->extents.of_axis[axis];
    for (int i = 0; i <= chain->operand_count && !joins; i++) {
      maps[i].strides[at] = ref_of(chain, i)->desc.strides[axis];
      maps[i].block[at] = ref_of(chain, i)->block[axis];
    }
  }
  self->rank = last - at;
  self->rows = 1;
  self->columns = dims[last];
  for (int axis = 0; axis <= self->rank; axis++) {
    self->dims[axis] = dims[at + axis];
    self->units[axis] = units[at + axis];
    self->has_extents |= (self->extents.of_axis[axis] = extents[at + axis]) != 0;
    self->rows *= axis < self->rank ? self->dims[axis] : 1;
    for (int i = 0; i <= chain->operand_count; i++) {
      maps[i].strides[axis] = maps[i].strides[at + axis];
      maps[i].block[axis] = maps[i].block[at + axis];
    }
  }
}

static bool takes_clamp(const sdk_chain *chain, int i, const int *last_use) {
  const sdk_opcode opcode = chain->code[i].opcode;
  return (opcode == SDK_ADD || opcode == SDK_MULTIPLY || opcode == SDK_MULTIPLY_ADD) && last_use[i] == i + 1 &&
         chain->code[i + 1].opcode == SDK_CLAMP;
}

/* A result never takes the slot of one of its own arguments, which may be a row that is repeated. */
static int assign_slots(const sdk_chain *chain, loop_op *code) {
  int last_use[SDK_CHAIN_MAX] = {0}, busy_until[SDK_CHAIN_MAX], count = 0;
  for (int i = 0; i < chain->length; i++)
    for (int arg = 0; arg < sdk_arity(chain->code[i].opcode); arg++)
      last_use[chain->code[i].args[arg]] = i;
  for (int i = 0; i < chain->length; i++) {
    int slot = 0;
    while (slot < count && busy_until[slot] >= i)
      slot++;
    count += slot == count;
    code[i] = (loop_op){chain->code[i], slot, takes_clamp(chain, i, last_use)};
    busy_until[slot] = last_use[i + code[i].takes_clamp];
  }
  return count;
}

graft_status chain_loop_build(builder *build, const sdk_chain *chain, int first_column_axis, chain_loop *out_loop) {
  loop_op *code = sdk_arena_allocate(&build->code->arena, (size_t)chain->length, sizeof *code);
  operand_map *maps = sdk_arena_allocate(&build->code->arena, (size_t)chain->operand_count + 1, sizeof *maps);
  if (!code || !maps) {
    host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
    return GRAFT_OUT_OF_MEMORY;
  }
  chain_loop self = {.length = chain->length,
                     .operand_count = chain->operand_count,
                     .code = code,
                     .target = maps,
                     .operands = maps + 1};
  merge_axes(chain, first_column_axis, maps, &self);
  for (int i = 0; i <= chain->operand_count; i++) {
    const sdk_ref *ref = ref_of(chain, i);
    maps[i].buffer = ref->buffer ? (int32_t)ref->buffer->number : -1;
    maps[i].dtype = ref->desc.dtype;
    maps[i].offset = ref->offset;
    self.transposes |=
        ref->buffer && self.rank && maps[i].strides[self.rank] > 1 && maps[i].strides[self.rank - 1] == 1;
  }
  build->code->slot_count = (int)sdk_max(build->code->slot_count, assign_slots(chain, code));
  *out_loop = self;
  return GRAFT_OK;
}

void loop_fit(chain_loop *self, const execution *now) {
  if (!self->has_extents)
    return;
  self->rows = 1;
  for (int i = 0; i <= self->rank; i++) {
    if (self->extents.of_axis[i])
      self->dims[i] = extent_in(now, self->extents.of_axis[i]) * self->units[i];
    self->rows *= i < self->rank ? self->dims[i] : 1;
  }
  self->columns = self->dims[self->rank];
}

void shape_fit(graft_desc *shape, const graft_extents *extents, const execution *now) {
  for (int i = 0; i < shape->rank; i++)
    if (extents->of_axis[i] && shape->dims[i] > 1)
      shape->dims[i] = extent_in(now, extents->of_axis[i]);
}

graft_extents extents_within(graft_extents extents, int first, int end) {
  for (int i = 0; i < GRAFT_MAX_RANK; i++)
    extents.of_axis[i] = i >= first && i < end ? extents.of_axis[i] : 0;
  return extents;
}

void *loop_address(const chain_loop *chain, const operand_map *map, const worker *thread, int64_t row, int64_t column) {
  int64_t offset = map->offset + column * map->strides[chain->rank];
  for (int i = chain->rank - 1; i > 0; i--) {
    offset += row % chain->dims[i] * map->strides[i];
    row /= chain->dims[i];
  }
  return thread->buffers[map->buffer] + (offset + row * map->strides[0]) * (sdk_bits(map->dtype) / 8);
}

bool loop_has_rows(const chain_loop *chain, const operand_map *map) {
  for (int i = 0; i <= chain->rank; i++)
    if (map->block[i] > 1)
      return false;
  return map->buffer >= 0 && map->strides[chain->rank] == 1;
}

bool loop_is_plain(const chain_loop *chain) {
  return chain->length == 1 && chain->code->instruction.opcode == SDK_LOAD && chain->operands->dtype == GRAFT_F32 &&
         loop_has_rows(chain, chain->operands);
}

int64_t loop_row_stride(const chain_loop *chain, const operand_map *map) {
  return chain->rank ? map->strides[chain->rank - 1] : 0;
}
