/* Adding steps to an executable. */
#include "plugins/cpu/runtime/executable.h"

const graft_host *host;
processor cpu;

graft_status keep_step(builder *build, const step *kept, size_t bytes, int64_t scratch_bytes, step **out_copy) {
  *out_copy = sdk_arena_allocate(&build->code->arena, 1, bytes);
  if (!*out_copy) {
    host->fail(GRAFT_OUT_OF_MEMORY, "out of memory");
    return GRAFT_OUT_OF_MEMORY;
  }
  memcpy(*out_copy, kept, bytes);
  build->scratch_bytes = sdk_max(build->scratch_bytes, scratch_bytes);
  return GRAFT_OK;
}

graft_status add_step(builder *build, const step *added, size_t bytes, int64_t scratch_bytes) {
  GRAFT_TRY(keep_step(build, added, bytes, scratch_bytes, build->link));
  credit_step(build, *build->link);
  build->link = &(*build->link)->next;
  return GRAFT_OK;
}

void credit_step(const builder *build, step *self) {
  int count = 0;
  while (count < STEP_OPS - 1 && self->ops[count])
    count++;
  self->ops[count] = build->ir.op;
}

int64_t carve(int64_t *total, int64_t count, int64_t item_bytes) {
  int64_t offset = *total;
  *total = sdk_times(offset + sdk_round_up(sdk_times(count, item_bytes), 64), 1);
  return offset;
}
