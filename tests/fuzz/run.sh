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
  "${PYTHON:-python3}" -W ignore - <<'END'
from onnx.backend.test.case.node import collect_testcases
for case in collect_testcases(None):
    open(f"onnx/{case.name}", "wb").write(case.model.SerializeToString())
END
}
seed_json() {
  cp "$sources"/examples/*.json json
  GRAFT_DUMP=json ./graft conform .libs/reference.so --case ops >/dev/null
}
seed_npy() {
  ./graft run "$sources/examples/dense_relu.json" --output npy
}

export GRAFT_NUM_THREADS=1 ASAN_OPTIONS=allocator_may_return_null=1
for reader; do
  mkdir -p "$reader"
  "seed_$reader"
  [ "$reader" = npy ] && target=array || target=program
  FUZZ_FILE="input.$reader" "tests/fuzz/$target" -max_total_time="$seconds" -max_len=16384 -timeout=30 \
    -rss_limit_mb=8192 -verbosity=0 -print_final_stats=1 -artifact_prefix="$reader-" "$reader"
done
