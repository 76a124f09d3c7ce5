#include "sdk/gpu/chains.h"

#include "sdk/ir/chain.h"

#include <stdio.h>

gpu_call gpu_chain_call(const gpu_variant *variant, int chain, int number, bool is_run) {
  const int32_t head = variant->constants[C_CHAINS + 2 * chain];
  const int32_t step = variant->constants[C_STEPS + HEAD_FIRST(head) + number];
  const sdk_opcode opcode = (sdk_opcode)STEP_OPCODE(step);
  const gpu_call_argument anchor = {GPU_PARAMETER, GPU_ANCHOR};
  gpu_call call = {"", 5, {{GPU_NUMBER, step}, anchor, anchor, anchor, anchor}};
  for (int i = 0; i < sdk_arity(opcode); i++)
    call.args[2 + i] = (gpu_call_argument){GPU_EARLIER_STEP, STEP_ARGUMENT(step, i)};
  if (opcode == SDK_LOAD) {
    call = (gpu_call){"", 3, {{GPU_NUMBER, head}, {GPU_NUMBER, P_AXES(chain)}, {GPU_NUMBER, step}}};
    for (int i = GPU_BATCH; i <= GPU_PART; i++)
      call.args[call.count++] = (gpu_call_argument){GPU_PARAMETER, i};
  } else if (opcode == SDK_KEEP) {
    call = (gpu_call){.count = 6};
    for (int i = 0; i < call.count; i++)
      call.args[i] = (gpu_call_argument){GPU_EARLIER_STEP, number - call.count + i};
  }
  const int slot = STEP_SLOT(step), mode = slot == SLOT_OF_INDEX ? MODE_SCATTERED : gpu_slot_mode(variant, slot);
  if (opcode == SDK_LOAD)
    snprintf(call.name, sizeof call.name, is_run ? "load_run_%d" : "load", mode);
  else
    snprintf(call.name, sizeof call.name, opcode == SDK_KEEP ? "keep%s" : "compute%s_%d", is_run ? "_run" : "", opcode);
  return call;
}
