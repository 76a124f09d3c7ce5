/* Every libdnnl exports these. They answer as oneDNN's build for CPUs does, and so keep graft's handles from reaching
 * it. */
#include "frontends/dnnl/bridge.h"

static dnnl_status refuse_sycl(void) {
  graft_fail(GRAFT_UNSUPPORTED, "this library has no SYCL interop; use graft/sycl.hpp");
  return DNNL_UNIMPLEMENTED;
}

dnnl_status dnnl_graph_sycl_interop_allocator_create(void) {
  return refuse_sycl();
}

dnnl_status dnnl_graph_sycl_interop_make_engine_with_allocator(void) {
  return refuse_sycl();
}

dnnl_status dnnl_graph_sycl_interop_compiled_partition_execute(void) {
  return refuse_sycl();
}

dnnl_status dnnl_graph_sycl_interop_compiled_partition_execute_v2(void) {
  return refuse_sycl();
}
