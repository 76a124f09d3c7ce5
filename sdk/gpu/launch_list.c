/* Adds a finished spec to the executable: as one launch, or as several that each stay below a watchdog's notice. */
#include "sdk/gpu/builder.h"

#include <stdlib.h>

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

static int32_t with_slot(int32_t step, const uint32_t *slots) {
  return STEP_OPCODE(step) == SDK_LOAD ? (int32_t)(((uint32_t)step & ~(15U << 11)) | slots[STEP_SLOT(step)] << 11)
                                       : step;
}

/* A source that a descriptor does not reach takes a slot for each piece, which moves the later ones. */
static void split_into_pieces(gpu_launch_spec *self, const gpu_limits *limits) {
  const gpu_launch whole = self->launch;
  int32_t *constants = self->variant.constants;
  uint32_t moved[SLOT_COUNT] = {0}, modes = 0, next = 0;
  for (uint32_t slot = 0; slot < whole.slot_count; slot++) {
    const int64_t reach = self->reaches[slot] + GPU_ALIGNMENT;
    const int64_t pieces = reach > limits->reach_bytes ? sdk_ceil_div(reach, limits->piece_bytes) : 1;
    if (next + pieces > SLOT_COUNT || self->reaches[slot] > limits->range_bytes + 1) {
      self->excess = "the tensors are too large for one kernel of this device";
      return;
    }
    moved[slot] = next;
    modes |= (uint32_t)gpu_slot_mode(&self->variant, (int)slot) << 2 * next;
    constants[C_PIECES + next / 8] |= (int32_t)((uint32_t)(pieces - 1) << 4 * (next % 8));
    if (!slot)
      self->launch.target_pieces = (uint8_t)pieces;
    for (int piece = 0; piece < (slot ? pieces : 1); piece++, next++) {
      self->launch.slots[next] = whole.slots[slot];
      self->launch.pieces[next] = (uint8_t)piece;
    }
  }
  self->launch.slot_count = next;
  constants[C_MODES] = (int32_t)modes;
  constants[C_PIECE_BITS] = __builtin_ctzll((uint64_t)limits->piece_bytes);
  for (int i = 0; i < self->step_count && i < STEP_COUNT; i++)
    constants[C_STEPS + i] = with_slot(constants[C_STEPS + i], moved);
  for (int chain = LEFT; chain < CHAIN_COUNT; chain++)
    constants[C_CHAINS + 2 * chain + 1] = with_slot(constants[C_CHAINS + 2 * chain + 1], moved);
}

/* Makes the runs that are aligned merely adjacent, and gives a bit for each of their slots. */
static uint32_t drop_alignment(gpu_variant *variant) {
  uint32_t slots = 0;
  for (int slot = 0; slot < SLOT_COUNT; slot++)
    if (gpu_slot_mode(variant, slot) == MODE_ALIGNED) {
      variant->constants[C_MODES] ^= (MODE_ALIGNED ^ MODE_ADJACENT) << 2 * slot;
      slots |= 1U << slot;
    }
  return slots;
}

static graft_status add_launch(gpu_builder *build, gpu_launch_spec *self, int64_t first, int64_t end) {
  gpu_variant relaxed = self->variant;
  const uint32_t aligned_slots = drop_alignment(&relaxed);
  gpu_launch *launch = sdk_arena_allocate(&build->code->arena, 1 + (aligned_slots != 0), sizeof *launch);
  gpu_variant *kept = aligned_slots ? sdk_arena_allocate(&build->code->arena, 1, sizeof *kept) : &relaxed;
  if (!launch || !kept)
    return GPU_FAIL_MEMORY();
  *launch = self->launch;
  launch->groups = (uint32_t)(end - first);
  launch->work = sdk_times(end - first, self->work ? self->work : 16 * (int64_t)launch->threads);
  spec_number(self, P_FIRST_GROUP, first);
  spec_number(self, P_GROUPS, end);
  GRAFT_TRY(
      gpu_add_data(build, self->parameters, (size_t)self->parameter_count * sizeof(int32_t), &launch->parameters_at));
  if (aligned_slots) {
    launch[1] = *launch;
    launch[1].kernel = NULL;
    launch[1].variant = memcpy(kept, &relaxed, sizeof relaxed);
    launch->twin = launch + 1;
    launch->aligned_slots = aligned_slots;
  }
  build->code->launch_count++;
  *build->link = launch;
  build->link = &launch->next;
  return GRAFT_OK;
}

graft_status spec_finish(gpu_builder *build, gpu_launch_spec *self, int64_t groups) {
  gpu_launch *launch = &self->launch;
  bool is_new = false;
  spec_number(self, P_GROUPS, sdk_times(groups, launch->threads)); /* only as a check */
  if (build->limits.kind == GPU_CLASS_VECTOR_CPU) /* whose compiler makes wider loads of adjacent ones */
    drop_alignment(&self->variant);
  if (build->limits.piece_bytes)
    split_into_pieces(self, &build->limits);
  if (self->excess)
    return GPU_FAIL(GRAFT_UNSUPPORTED, "in %s, %s", launch->name, self->excess);
  GRAFT_TRY(gpu_kernel(build->code->device, &self->variant, &launch->kernel, &is_new));
  build->has_built |= is_new;
  if (!launch->kernel) {
    build->refused_threads = launch->threads;
    return GPU_FAIL(GRAFT_UNSUPPORTED, "the device cannot run %s with %" PRIu32 " threads", launch->name,
                    launch->threads);
  }
  launch->tuned = build->tuned;
  launch->op = build->ir.op;
  build->code->may_fault |= launch->may_fault;
  const int64_t most = self->work ? sdk_max(build->limits.work / self->work, build->limits.compute_units) : groups;
  int64_t first = 0;
  do
    GRAFT_TRY(add_launch(build, self, first, sdk_min(first + most, groups)));
  while ((first += most) < groups);
  return GRAFT_OK;
}

graft_status gpu_check_loops(const gpu_builder *build, int64_t count, const char *what) {
  if (count <= build->limits.loop_count)
    return GRAFT_OK;
  return GPU_FAIL(GRAFT_UNSUPPORTED, "%s would have a thread loop %" PRId64 " times, and the device allows %" PRId64,
                  what, count, build->limits.loop_count);
}
