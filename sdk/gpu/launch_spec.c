/* Encodes a launch: its chains become constants of the kernel, and its sizes and strides parameters. */
#include "sdk/gpu/builder.h"

#include <stdlib.h>

enum { NO_UNIT_GROUP = 3, LONGEST_CHAIN = 63 };

void spec_start(gpu_launch_spec *self, const char *family, int64_t threads, int64_t across) {
  memset(self, 0, sizeof *self);
  self->variant.family = family;
  self->parameter_count = P_OPERANDS;
  self->launch.slot_count = 1;
  self->launch.threads = (uint32_t)threads;
  int32_t *constants = self->variant.constants;
  constants[C_THREADS] = (int32_t)threads;
  constants[C_ACROSS] = (int32_t)across;
  constants[C_SHARED_QUADS] = constants[C_ROWS] = constants[C_VECTORS] = 1;
  constants[C_LANES] = 4;
}

void spec_tile(gpu_launch_spec *self, const gpu_tile *tile, int64_t shared_floats) {
  int32_t *constants = self->variant.constants;
  constants[C_SHARED_QUADS] = (int32_t)sdk_ceil_div(shared_floats, 4);
  constants[C_LANES] = tile->lanes;
  constants[C_ROWS] = tile->rows;
  constants[C_VECTORS] = tile->vectors;
  constants[C_DEPTH] = tile->depth;
}

/* The margin keeps a kernel's sums of an index and a tile's size within 32 bits too. */
void spec_number(gpu_launch_spec *self, int at, int64_t value) {
  if (value > INT32_MAX - (1 << 16) || value < INT32_MIN)
    self->excess = "a size or an offset needs more than 31 bits";
  else
    self->parameters[at] = (int32_t)value;
}

/* n / d is (n + the high half of n * factor) >> shift, for any n below 2^31. */
void spec_divisor(gpu_launch_spec *self, int at, int64_t value) {
  uint64_t divisor = (uint64_t)sdk_min(sdk_max(value, 1), INT32_MAX);
  int shift = 0;
  while (UINT64_C(1) << shift < divisor)
    shift++;
  spec_number(self, at, value);
  self->parameters[at + 1] = (int32_t)(uint32_t)((((UINT64_C(1) << shift) - divisor) << 32) / divisor + 1);
  self->parameters[at + 2] = shift;
}

void spec_window(gpu_launch_spec *self, const sdk_window *window, int64_t channels) {
  int first = 0;
  while (first < 2 && window->large[first] == 1 && window->small[first] == 1 && window->kernel[first] == 1 &&
         !window->padding[first])
    first++;
  self->variant.constants[C_FIRST_AXIS] = first;
  spec_divisor(self, P_CHANNELS, channels);
  for (int i = first; i < 3; i++) {
    int64_t reach = sdk_times(window->small[i], window->stride[i]) + sdk_times(window->kernel[i], window->dilation[i]);
    spec_number(self, P_PADDING(i), reach + window->large[i] + window->padding[i]); /* only as a check */
    spec_divisor(self, P_LARGE(i), window->large[i]);
    spec_divisor(self, P_SMALL(i), window->small[i]);
    spec_divisor(self, P_KERNEL(i), window->kernel[i]);
    spec_divisor(self, P_STRIDE(i), window->stride[i]);
    spec_number(self, P_DILATION(i), window->dilation[i]);
    spec_number(self, P_PADDING(i), window->padding[i]);
  }
}

static int group_start(gpu_operand operand, int group) {
  const int starts[] = {0, operand.rows, operand.columns, operand.chain->target.desc.rank};
  return starts[group];
}

int64_t operand_size(gpu_operand operand, int group) {
  return sdk_count(&operand.chain->target.desc, group_start(operand, group), group_start(operand, group + 1));
}

static int64_t inner_stride(gpu_operand operand, const sdk_ref *ref, int group) {
  for (int axis = group_start(operand, group + 1); axis-- > group_start(operand, group);)
    if (ref->desc.dims[axis] > 1)
      return ref->desc.strides[axis] ? ref->desc.strides[axis] : INT64_MAX;
  return INT64_MAX;
}

bool operand_goes_by_columns(gpu_operand operand) {
  const sdk_ref *largest = sdk_chain_largest(operand.chain);
  return inner_stride(operand, largest, 1) < inner_stride(operand, largest, 2);
}

/* A chain's axes after those of size 1 are dropped, and those that all its refs step through as one are merged. */
typedef struct merged_axes {
  int count, ranks[3];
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
  return SDK_LOAD | moves << 6 | unit << 9 | slot << 11 | has_blocks << 15 | (uint32_t)at << 16 |
         use_type(self, ref->desc.dtype);
}

static void add_step(gpu_launch_spec *self, uint32_t step) {
  uint32_t opcode = STEP_OPCODE(step);
  self->variant.constants[C_OPCODES + opcode / 32] |= (int32_t)(1U << opcode % 32);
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

void spec_chain(gpu_launch_spec *self, int which, gpu_operand operand) {
  const sdk_chain *chain = operand.chain;
  merged_axes axes = merge_axes(operand, which == RESULT);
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
}

int spec_fetch(gpu_launch_spec *self, int which, gpu_operand operand, int fetch) {
  if (fetch == FETCH_ROWS && operand_goes_by_columns(operand))
    fetch = FETCH_COLUMNS;
  bool has_whole_runs = operand_size(operand, fetch == FETCH_COLUMNS ? 1 : 2) % self->variant.constants[C_LANES] == 0;
  spec_number(self, P_GROUPS, operand_size(operand, 1)); /* only as a check */
  spec_chain(self, which, operand);
  self->variant.constants[C_CHAINS + 2 * which] |= fetch << 25 | has_whole_runs << 27;
  return fetch;
}

graft_status gpu_add_data(gpu_builder *build, const void *data, size_t bytes, size_t *out_offset) {
  size_t end = build->data_bytes + (size_t)sdk_round_up((int64_t)bytes, GPU_ALIGNMENT);
  if (end > build->data_capacity) {
    char *grown = realloc(build->data, 2 * end);
    if (!grown)
      return GPU_FAIL_MEMORY();
    build->data = grown;
    build->data_capacity = 2 * end;
  }
  if (bytes)
    memcpy(memset(build->data + build->data_bytes, 0, end - build->data_bytes), data, bytes);
  *out_offset = build->data_bytes;
  build->data_bytes = end;
  return GRAFT_OK;
}

graft_status spec_finish(gpu_builder *build, gpu_launch_spec *self, int64_t groups) {
  spec_number(self, P_GROUPS, sdk_times(groups, self->launch.threads)); /* only as a check */
  spec_number(self, P_GROUPS, groups);
  if (self->excess)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "in %s, %s", self->launch.name, self->excess);
  gpu_launch *launch = sdk_arena_allocate(&build->code->arena, 1, sizeof *launch);
  if (!launch)
    return GPU_FAIL_MEMORY();
  *launch = self->launch;
  launch->groups = (uint32_t)groups;
  launch->tuned = build->tuned;
  launch->op = build->ir.op;
  bool is_new = false;
  GRAFT_TRY(
      gpu_add_data(build, self->parameters, (size_t)self->parameter_count * sizeof(int32_t), &launch->parameters_at));
  GRAFT_TRY(gpu_kernel(build->code->device, &self->variant, &launch->kernel, &is_new));
  build->has_built |= is_new;
  build->code->may_fault |= launch->may_fault;
  build->code->launch_count++;
  *build->link = launch;
  build->link = &launch->next;
  return GRAFT_OK;
}

graft_status gpu_check_loops(const gpu_builder *build, int64_t count, const char *what) {
  if (count <= build->limits.loop_count)
    return GRAFT_OK;
  return GPU_FAIL(GRAFT_UNSUPPORTED, "%s would have a thread loop %" PRId64 " times, and the device allows %" PRId64,
                  what, count, build->limits.loop_count);
}
