#!/bin/sh
# usage: run.sh SOURCES SECONDS READER...
# Builds graft in ./fuzz with clang, and fuzzes each reader. The corpora and the findings stay there.
set -eu
sources=$1 seconds=$2
shift 2
flags="-O1 -g -fsanitize=fuzzer-no-link -Wno-missing-field-initializers"
mkdir -p fuzz
cd fuzz
# The check of virtual calls needs a C++ runtime, which the C programs do not link.
[ -f Makefile ] || "$sources/configure" --quiet --enable-sanitizers CC=clang CXX=clang++ CFLAGS="$flags" \
  CXXFLAGS="$flags -fno-sanitize=vptr"
make -s -j "$(nproc)"
make -s -j "$(nproc)" tests/fuzz/program tests/fuzz/array

seed_onnx() {
  PYTHONPATH=$sources/python:$sources/tests/onnx "${PYTHON:-python3}" -B -W ignore - <<'END'
from test_random_control import Flow
from onnx.backend.test.case.node import collect_testcases
for case in collect_testcases(None):
    open(f"onnx/{case.name}", "wb").write(case.model.SerializeToString())
for seed in range(300):
    sketch = Flow(seed)
    while len(sketch.shapes) < 3:
        sketch.grow()
    open(f"onnx/random-{seed}", "wb").write(sketch.model(list(sketch.shapes)[-1:]))
END
}
seed_json() {
  cp "$sources"/examples/*.json json
  GRAFT_DUMP=json ./graft conform .libs/reference.so --case ops >/dev/null
}
seed_npy() {
  ./graft run "$sources/examples/dense_relu.json" --output npy
}

# The sizes in a model with control flow are not known ahead, so large allocations fail.
export GRAFT_NUM_THREADS=1 ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=64
for reader; do
  mkdir -p "$reader"
  "seed_$reader"
  [ "$reader" = npy ] && target=array || target=program
  FUZZ_FILE="input.$reader" "tests/fuzz/$target" -max_total_time="$seconds" -max_len=16384 -timeout=30 \
    -rss_limit_mb=8192 -verbosity=0 -print_final_stats=1 -artifact_prefix="$reader-" "$reader"
done
