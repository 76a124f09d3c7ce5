/* The application's own shader in vulkan_interop.c: it writes 0, -1, -2 and so on. */
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) buffer data_block { float data[]; };

void main() {
  data[gl_GlobalInvocationID.x] = -float(gl_GlobalInvocationID.x);
}
