/* The specialisation constants of sdk/gpu/kernels/layout.h. Number 0 is the workgroup's size. */

layout(local_size_x_id = 0) in;

#define DECLARE(n) layout(constant_id = n) const int constant_##n = 1;
DECLARE(1) DECLARE(2) DECLARE(3) DECLARE(4) DECLARE(5) DECLARE(6) DECLARE(7)
DECLARE(8) DECLARE(9) DECLARE(10) DECLARE(11) DECLARE(12) DECLARE(13) DECLARE(14)
DECLARE(15) DECLARE(16) DECLARE(17) DECLARE(18) DECLARE(19) DECLARE(20) DECLARE(21)
DECLARE(22) DECLARE(23) DECLARE(24) DECLARE(25) DECLARE(26)

#define JOIN(a, b) a##b
#define EXPAND_AND_JOIN(a, b) JOIN(a, b)
#define constant_0 int(gl_WorkGroupSize.x)
#define CONSTANT(at) EXPAND_AND_JOIN(constant_, at)

/* C_CHAINS and those that follow it. */
const int head_0 = constant_14, head_1 = constant_16, head_2 = constant_18, head_3 = constant_20, head_4 = constant_22;
const int step_0 = constant_15, step_1 = constant_17, step_2 = constant_19, step_3 = constant_21, step_4 = constant_23;
#define HEAD(chain) EXPAND_AND_JOIN(head_, chain)
#define TARGET(chain) EXPAND_AND_JOIN(step_, chain)
