#include "core/plan/placement.h"
#include "core/plan/run.h"
#include "core/plan/stage.h"

const graft_host host_table = {.size = sizeof host_table,
                               .abi_major = GRAFT_ABI_MAJOR,
                               .abi_minor = GRAFT_ABI_MINOR,
                               .fail = graft_fail,
                               .register_pass = registrar_add_pass,
                               .register_allocator = registrar_set_allocator,
                               .register_devices = registrar_set_devices,
                               .register_layouts = registrar_set_layouts,
                               .claim = claims_take,
                               .desc_bytes = desc_strided_bytes,
                               .dtype_name = graft_dtype_name,
                               .plan_buffers = placement_plan,
                               .parallel_for = run_parallel_for,
                               .constant = run_constant,
                               .kernel_done = run_kernel_done,
                               .register_op = custom_op_register,
                               .register_option = option_register,
                               .last_error = graft_last_error,
                               .check_cancelled = run_check_cancelled,
                               .kernel_stores = run_kernel_stores,
                               .save = saver_append};
