/* Dropout, with the Philox4x32-10 generator. docs/ops.md gives the counter and the key. */
#include "plugins/reference/reference.h"

static uint32_t random_bits(uint64_t number, uint64_t seed, uint64_t offset) {
  uint64_t block = number & ~UINT64_C(3);
  uint32_t counter[4] = {(uint32_t)offset, (uint32_t)(offset >> 32), (uint32_t)block, (uint32_t)(block >> 32)};
  uint32_t key[2] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
  for (int round = 0; round < 10; round++) {
    uint64_t low = counter[0] * UINT64_C(0xd2511f53), high = counter[2] * UINT64_C(0xcd9e8d57);
    counter[0] = (uint32_t)(high >> 32) ^ counter[1] ^ key[0];
    counter[1] = (uint32_t)high;
    counter[2] = (uint32_t)(low >> 32) ^ counter[3] ^ key[1];
    counter[3] = (uint32_t)low;
    key[0] += 0x9e3779b9;
    key[1] += 0xbb67ae85;
  }
  return counter[number % 4];
}

/* A double cannot hold every seed, so these come straight from the tensors. */
static uint64_t raw_input(const ref_call *call, int port) {
  return *(const uint64_t *)call->in_data[port];
}

static void drop_element(const ref_call *call, int64_t i) {
  double chance = fmin(fmax(call->in[3][0], 0), 1);
  bool is_kept = random_bits((uint64_t)i, raw_input(call, 1), raw_input(call, 2)) > chance * UINT32_MAX;
  call->out[0][i] = is_kept ? call->in[0][i] / (1 - chance) : 0;
  if (call->out[1])
    call->out[1][i] = is_kept;
}

static graft_status dropout(ref_call *call) {
  ref_each(call, sdk_elements(call->op->in), drop_element);
  return GRAFT_OK;
}

const ref_kind dropout_kinds[] = {{"Dropout", .compute = dropout}, {0}};
