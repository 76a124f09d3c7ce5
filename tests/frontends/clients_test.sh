#!/bin/sh
# Clients on oneDNN's real headers print the same on oneDNN, linked to the drop-in, and with the drop-in preloaded.
. "$srcdir/tests/support/script.sh"

onednn=${ONEDNN_PREFIX:-}
if [ ! -f "$onednn/include/oneapi/dnnl/dnnl_graph.h" ]; then
  echo "SKIP: the drop-in's clients need ONEDNN_PREFIX, an installation of oneDNN 3.13"
  exit 77
fi
libraries=$build_dir/lib/.libs
clients=$source_dir/tests/frontends/clients
ours="-L$libraries -Wl,-rpath,$libraries -lgraft-dnnl"
theirs="-L$onednn/lib -Wl,-rpath,$onednn/lib -Wl,--allow-shlib-undefined -ldnnl"
cd "$work" || exit 1

# prints_the_same COMMAND...
prints_the_same() {
  GRAFT_VERBOSE=1 "$@" >found 2>trace && diff expected found && grep -q '^graft,execute' trace
}

exports_all() {
  cat "$onednn/include/oneapi/dnnl/dnnl_graph.h" "$onednn/include/oneapi/dnnl/dnnl_graph_sycl.h" |
    grep -o 'dnnl_graph_[a-z0-9_]*(' | tr -d '(' | sort -u >declared &&
    nm -D --defined-only "$libraries/libgraft-dnnl.so" | sed 's/.* //; s/@.*//' | sort >exported &&
    [ -s declared ] && ! comm -23 declared exported | grep .
}

# A copy of the drop-in has no SYCL module beside it.
refuses_sycl() {
  cat >refused.c <<EOF
#include <oneapi/dnnl/dnnl_graph_sycl.h>
int main(void) {
  return dnnl_graph_sycl_interop_allocator_create(0, 0, 0) != dnnl_unimplemented ||
         dnnl_graph_sycl_interop_make_engine_with_allocator(0, 0, 0, 0) != dnnl_unimplemented ||
         dnnl_graph_sycl_interop_compiled_partition_execute(0, 0, 0, 0, 0, 0, 0, 0) != dnnl_unimplemented ||
         dnnl_graph_sycl_interop_compiled_partition_execute_v2(0, 0, 0, 0, 0, 0, 0, 0, 0) != dnnl_unimplemented;
}
EOF
  cp "$libraries/libgraft-dnnl.so" alone.so && $CC -isystem "$onednn/include" refused.c $ours -o refused &&
    LD_PRELOAD=$work/alone.so LD_LIBRARY_PATH=$libraries ./refused && ! ldd refused | grep libsycl
}

expect "every Graph function is exported" exports_all
expect "SYCL's are unimplemented without their module" refuses_sycl
for client in "$CC client.c" "$CXX client.cpp"; do
  compiler=${client% *} file=${client##* }
  expect "$file builds" $compiler -Wall -Wextra -Werror -isystem "$onednn/include" -c "$clients/$file" -o client.o
  expect "and runs on oneDNN" sh -c "$compiler client.o $theirs -o theirs && ./theirs >expected"
  expect "and links to the drop-in" $compiler client.o $ours -o ours
  expect "and prints the same there" prints_the_same ./ours
  expect "and with the drop-in preloaded" prints_the_same env LD_PRELOAD="$libraries/libgraft-dnnl.so" ./theirs
done
expect "a client with a thread pool builds" $CXX -DWITH_POOL -isystem "$onednn/include" "$clients/client.cpp" $ours -o pooled
expect "and prints the same" prints_the_same ./pooled

expect "a client that also uses primitives builds" \
  $CXX -Wall -Wextra -Werror -isystem "$onednn/include" -c "$clients/mixed.cpp"
expect "and runs on oneDNN" sh -c "$CXX mixed.o $theirs -o theirs && ./theirs >expected"
expect "and links to both" $CXX mixed.o $ours $theirs -o both
expect "and prints the same there" prints_the_same ./both
expect "and with the drop-in preloaded" prints_the_same env LD_PRELOAD="$libraries/libgraft-dnnl.so" ./theirs
finish
