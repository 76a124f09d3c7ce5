#!/bin/sh
# The drop-in's SYCL interop, alone and beside a libdnnl.
. "$srcdir/tests/support/script.sh"

libraries=$build_dir/lib/.libs onednn=${ONEDNN_PREFIX:-}
if [ -z "${SYCL_CXX:-}" ] || [ ! -f "$libraries/libgraft-dnnl-sycl.so" ] ||
  [ ! -f "$onednn/include/oneapi/dnnl/dnnl_graph_sycl.hpp" ]; then
  echo "SKIP: the drop-in's SYCL interop needs SYCL_CXX at configure, gpu_ocl, and oneDNN's headers in ONEDNN_PREFIX"
  exit 77
fi
export GRAFT_CACHE_DIR="${GRAFT_CACHE_DIR:-$work/cache}"

client() {
  LD_LIBRARY_PATH=$(dirname "$(dirname "$SYCL_CXX")")/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    timeout 300 "$work/client" "$@"
}

expect "a client builds" "$SYCL_CXX" -fsycl -Wall -Wextra -Werror -I"$source_dir/include" -isystem "$onednn/include" \
  "$source_dir/tests/gpu/sycl_dnnl_client.cc" -L"$libraries" -lgraft-dnnl -lgraft -ldl -Wl,-rpath,"$libraries" \
  -Wl,--allow-shlib-undefined -o "$work/client"
expect "and runs on the drop-in alone" client
expect "and beside a libdnnl" client "$build_dir/tests/gpu/.libs/libdnnl.so.3"
finish
