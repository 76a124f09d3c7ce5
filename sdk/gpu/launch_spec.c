/* Encodes a launch's tile as constants of the kernel, and its sizes as parameters. */
#include "sdk/gpu/builder.h"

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

void spec_tile(gpu_launch_spec *self, const gpu_limits *limits, const gpu_tile *tile, int64_t shared_floats) {
  int32_t *constants = self->variant.constants;
  constants[C_SHARED_QUADS] = (int32_t)sdk_ceil_div(shared_floats, 4);
  constants[C_LANES] = tile->lanes;
  constants[C_ROWS] = tile->rows;
  constants[C_VECTORS] = tile->vectors;
  constants[C_DEPTH] = tile->depth;
  constants[C_FLAGS] |= limits->kind == GPU_CLASS_GPU ? FLAG_IN_REGISTERS : 0;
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
