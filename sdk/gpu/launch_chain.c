/* Encodes a launch's chains: their steps become constants of the kernel, and their strides parameters. */
#include "sdk/gpu/builder.h"

enum { NO_UNIT_GROUP = 3, NO_RUNS = 3, LONGEST_CHAIN = 63 };

static int group_start(gpu_operand operand, int group) {
  const int starts[] = {0, operand.rows, operand.columns, operand.chain->target.desc.rank};
  return starts[group];
}

int64_t operand_size(gpu_operand operand, int group) {
  return sdk_count(&operand.chain->target.desc, group_start(operand, group), group_start(operand, group + 1));
}

int64_t operand_stride(gpu_operand operand, const sdk_ref *ref, int group) {
  for (int axis = group_start(operand, group + 1); axis-- > group_start(operand, group);)
    if (ref->desc.dims[axis] > 1)
      return ref->desc.strides[axis] ? ref->desc.strides[axis] : INT64_MAX;
  return INT64_MAX;
}

bool operand_goes_by_columns(gpu_operand operand) {
  const sdk_ref *largest = sdk_chain_largest(operand.chain);
  return operand_stride(operand, largest, 1) < operand_stride(operand, largest, 2);
}

/* A chain's axes after those of size 1 are dropped, and those that all its refs step through as one are merged. */
typedef struct merged_axes {
  int count, ranks[3], run_group;
  int inner[GRAFT_MAX_RANK], group[GRAFT_MAX_RANK]; /* the chain's axis that has the stride */
  int64_t dims[GRAFT_MAX_RANK];
} merged_axes;

static bool continues(sdk_chain *chain, bool has_target, int outer, int inner) {
  for (int i = !has_target; i <= chain->operand_count; i++) {
    const sdk_ref *ref = sdk_chain_ref(chain, i);
    if (ref->block[outer] > 1 || ref->block[inner] > 1 ||
        ref->desc.strides[outer] != sdk_times(ref->desc.strides[inner], chain->target.desc.dims[inner]))
      return false;
  }
  return true;
}

static merged_axes merge_axes(gpu_operand operand, bool has_target) {
  merged_axes axes = {0};
  for (int group = 0; group < 3; group++)
    for (int axis = group_start(operand, group); axis < group_start(operand, group + 1); axis++) {
      int64_t size = operand.chain->target.desc.dims[axis];
      if (size == 1)
        continue;
      if (!axes.ranks[group] || !continues(operand.chain, has_target, axes.inner[axes.count - 1], axis)) {
        axes.dims[axes.count] = 1;
        axes.group[axes.count++] = group;
        axes.ranks[group]++;
      }
      axes.dims[axes.count - 1] *= size;
      axes.inner[axes.count - 1] = axis;
    }
  return axes;
}

static int reserve(gpu_launch_spec *self, int count) {
  if (self->parameter_count + count > PARAMETER_COUNT) {
    self->excess = "a kernel has too many parameters";
    return P_OPERANDS;
  }
  self->parameter_count += count;
  return self->parameter_count - count;
}

static uint32_t slot_of(gpu_launch_spec *self, const sdk_buffer *buffer) {
  gpu_launch *launch = &self->launch;
  if (!buffer)
    return SLOT_OF_INDEX;
  if (launch->slot_count == SLOT_COUNT) {
    self->excess = "a kernel reads too many tensors";
    return 1;
  }
  launch->slots[launch->slot_count] = buffer->number;
  return launch->slot_count++;
}

static uint32_t type_field(graft_dtype dtype) {
  return (uint32_t)dtype << 27;
}

static uint32_t use_type(gpu_launch_spec *self, graft_dtype dtype) {
  self->variant.constants[C_TYPES] |= (int32_t)(1U << dtype);
  return type_field(dtype);
}

static int mode_of(const merged_axes *axes, const sdk_ref *ref, int64_t lanes) {
  int last = -1;
  bool moves = false, is_aligned = ref->offset % lanes == 0;
  for (int i = 0; i < axes->count; i++) {
    last = axes->group[i] == axes->run_group ? i : last;
    moves |= last == i && ref->desc.strides[axes->inner[i]];
  }
  if (!moves || axes->dims[last] % lanes)
    return moves ? MODE_SCATTERED : MODE_SAME;
  const int64_t stride = ref->desc.strides[axes->inner[last]], block = ref->block[axes->inner[last]];
  if (!stride || block % lanes == 0)
    return MODE_SAME;
  if (stride != 1 || block != 1 || ref->desc.dtype == GRAFT_S64)
    return MODE_SCATTERED;
  for (int i = 0; i < axes->count; i++)
    is_aligned &= i == last || ref->desc.strides[axes->inner[i]] % lanes == 0;
  return is_aligned ? MODE_ALIGNED : MODE_ADJACENT;
}

static uint32_t access_step(gpu_launch_spec *self, const merged_axes *axes, const sdk_ref *ref, uint32_t slot) {
  uint32_t has_blocks = sdk_ref_has_blocks(ref), moves = 0, unit = NO_UNIT_GROUP;
  int at = reserve(self, 1 + axes->count * (has_blocks ? 4 : 1));
  int64_t last = ref->offset;
  for (int i = 0; i < axes->count; i++) {
    int64_t stride = ref->desc.strides[axes->inner[i]];
    last = sdk_times(last + sdk_times(sdk_max(axes->dims[i] - 1, 0) / ref->block[axes->inner[i]], stride), 1);
    spec_number(self, at + 1 + i, stride);
    if (has_blocks)
      spec_divisor(self, at + 1 + axes->count + 3 * i, ref->block[axes->inner[i]]);
    moves |= (uint32_t)(stride != 0) << axes->group[i];
    if (stride == 1 && (i + 1 == axes->count || axes->group[i + 1] != axes->group[i]))
      unit = (uint32_t)axes->group[i];
  }
  spec_number(self, at, ref->desc.dtype == GRAFT_S64 ? 2 * last : last); /* only as a check */
  spec_number(self, at, ref->offset);
  if (ref->buffer)
    self->reaches[slot] = sdk_max(self->reaches[slot], sdk_times(last + 1, (int64_t)sdk_bits(ref->desc.dtype)) / 8 + 1);
  if (ref->buffer && axes->run_group != NO_RUNS)
    self->variant.constants[C_MODES] |=
        (int32_t)((uint32_t)mode_of(axes, ref, self->variant.constants[C_LANES]) << 2 * slot);
  return SDK_LOAD | moves << 6 | unit << 9 | slot << 11 | has_blocks << 15 | (uint32_t)at << 16 |
         use_type(self, ref->desc.dtype);
}

static void add_step(gpu_launch_spec *self, uint32_t step) {
  if (self->step_count < STEP_COUNT)
    self->variant.constants[C_STEPS + self->step_count] = (int32_t)step;
  else
    self->excess = "a kernel's chains are too long";
  self->step_count++;
}

static void add_load(gpu_launch_spec *self, const merged_axes *axes, const sdk_ref *ref) {
  add_step(self, access_step(self, axes, ref, slot_of(self, ref->buffer)));
}

/* Dropout's choice follows six loads: the number, both halves of the seed and of the offset, and the probability. */
static void add_dropout_loads(gpu_launch_spec *self, const merged_axes *axes, const sdk_ref *operands) {
  add_load(self, axes, &operands[0]);
  for (int i = 1; i <= 2; i++) {
    sdk_ref half = operands[i];
    uint32_t slot = slot_of(self, half.buffer);
    half.desc.dtype = GRAFT_S32;
    for (half.offset *= 2; half.offset < 2 * operands[i].offset + 2; half.offset++)
      add_step(self, access_step(self, axes, &half, slot));
  }
  add_load(self, axes, &operands[3]);
}

static uint32_t computing_step(gpu_launch_spec *self, const sdk_instruction *instruction, const int *numbers) {
  uint32_t step = instruction->opcode;
  for (int i = 0; i < sdk_arity(instruction->opcode); i++)
    step |= (uint32_t)numbers[instruction->args[i]] << (6 + 6 * i);
  if (instruction->opcode == SDK_NARROW) {
    step |= use_type(self, instruction->dtype);
  } else if (instruction->opcode == SDK_SCALAR || instruction->opcode == SDK_CLAMP || instruction->opcode == SDK_ELU) {
    int at = reserve(self, 2);
    memcpy(&self->parameters[at], instruction->parameters, sizeof instruction->parameters);
    step |= (uint32_t)at << 16;
  }
  return step;
}

static void add_chain(gpu_launch_spec *self, int which, gpu_operand operand, int run_group) {
  const sdk_chain *chain = operand.chain;
  merged_axes axes = merge_axes(operand, which == RESULT);
  axes.run_group = run_group;
  int first = self->step_count, numbers[SDK_CHAIN_MAX] = {0};
  for (int i = 0; i < axes.count; i++)
    spec_divisor(self, P_AXES(which) + 3 * i, axes.dims[i]);
  for (int i = 0; i < chain->length; i++) {
    const sdk_instruction *instruction = &chain->code[i];
    if (instruction->opcode == SDK_KEEP)
      add_dropout_loads(self, &axes, &chain->operands[instruction->args[0]]);
    numbers[i] = (self->step_count - first) & LONGEST_CHAIN;
    if (instruction->opcode == SDK_LOAD)
      add_load(self, &axes, &chain->operands[instruction->args[0]]);
    else
      add_step(self, computing_step(self, instruction, numbers));
  }
  if (self->step_count - first > LONGEST_CHAIN)
    self->excess = "a chain is too long";
  int32_t *words = &self->variant.constants[C_CHAINS + 2 * which];
  words[0] = first | (self->step_count - first) << 7 | axes.ranks[0] << 13 | axes.ranks[1] << 17 | axes.ranks[2] << 21;
  words[1] =
      (int32_t)(which == RESULT ? access_step(self, &axes, &chain->target, 0) : type_field(chain->target.desc.dtype));
  if (which == RESULT)
    self->launch.slots[0] = chain->target.buffer->number;
  else if (run_group != NO_RUNS && sdk_chain_plain(chain) && first < STEP_COUNT)
    words[1] = self->variant.constants[C_STEPS + first];
}

void spec_chain(gpu_launch_spec *self, int which, gpu_operand operand) {
  add_chain(self, which, operand, NO_RUNS);
}

void spec_patches(gpu_launch_spec *self, int which, gpu_operand operand, int fetch) {
  spec_number(self, P_GROUPS, operand_size(operand, 1)); /* only as a check */
  spec_chain(self, which, operand);
  self->variant.constants[C_CHAINS + 2 * which] |= fetch << 25;
}

void spec_runs(gpu_launch_spec *self, int which, gpu_operand operand, int fetch) {
  const int group = fetch == FETCH_COLUMNS ? 1 : 2;
  const bool is_whole = operand_size(operand, group) % self->variant.constants[C_LANES] == 0 &&
                        operand.chain->target.desc.dtype != GRAFT_S64;
  spec_number(self, P_GROUPS, operand_size(operand, 1)); /* only as a check */
  add_chain(self, which, operand, is_whole ? group : NO_RUNS);
  self->variant.constants[C_CHAINS + 2 * which] |= fetch << 25 | is_whole << 27;
}

void spec_fetch(gpu_launch_spec *self, int which, gpu_operand operand, int fetch) {
  spec_runs(self, which, operand, fetch == FETCH_ROWS && operand_goes_by_columns(operand) ? FETCH_COLUMNS : fetch);
}

bool spec_is_adjacent(const gpu_launch_spec *self, int which) {
  const int slot = STEP_SLOT(self->variant.constants[C_CHAINS + 2 * which + 1]);
  return slot && gpu_slot_mode(&self->variant, slot) >= MODE_ADJACENT;
}
