#!/bin/sh
# A corpus of our own: the benchmark's graphs, and each op in the forms that `graft conform` tries.
. "$srcdir/tests/support/script.sh"
needs_python numpy
workloads=$work/corpus/workloads

dump_each_op() {
  GRAFT_DUMP=$work/dumps ./graft conform .libs/reference.so --case ops && mv "$work"/dumps/graph-* "$work/corpus"
}

dump_runs_alike() {
  GRAFT_DUMP=$work/$1 ./graft run "$workloads/$1.json" >"$work/results" &&
    ./graft run "$work/$1"/graph-*.json | cmp - "$work/results"
}

expect "the workloads are written" "$python" -B "$source_dir/bench/race/workloads.py" "$workloads"
expect "and so is each op" dump_each_op
expect "they are right, and round-trip" "$source_dir/tests/corpus/check.sh" "$work/corpus"
for graph in resnet50-int8 mobilenetv2-f32 sdpa-masked-f32; do
  expect "a dump of $graph gives the same results" dump_runs_alike $graph
done
if prints "kernels for avx2" ./graft backends >/dev/null; then
  expect "workloads are right on emulated AVX-512" env GRAFT_BACKEND_PATH=tests/emulated/.libs \
    ./graft check --engine emulated "$workloads/mobilenetv2-f32.json" "$workloads/sdpa-masked-f32.json"
fi
sed 's/"pads_end": {"value": \[1/"pads_end": {"value": [-1/' "$workloads/conv3x3-f32.json" >"$work/padding.json"
expect "a negative padding is named" prints "pads_end has the value -1" ./graft run "$work/padding.json"
finish
