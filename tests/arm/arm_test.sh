#!/bin/sh
# The tests of a cross build, under qemu: the kernels and the backend's contract on three processors, and a sample of the rest.
# GRAFT_TEST_ALL=1 runs all of the kit and more of the C tests, and CORPUS names a folder of JSON graphs to check.
. "$srcdir/tests/support/script.sh"
export LD_LIBRARY_PATH="$build_dir/lib/.libs" CK_TIMEOUT_MULTIPLIER=50

# on PROCESSOR PROGRAM ARGUMENT...
on() {
  processor=$1
  shift
  qemu-aarch64 -cpu "$processor" "$@"
}

conforms() {
  processor=$1
  shift
  on "$processor" .libs/graft conform .libs/cpu_neon.so --limit 1000 "$@"
}

# tries PROCESSOR LEVEL CASES
tries() {
  expect "$1 gets the kernels for $2" prints "kernels for $2," on "$1" .libs/graft backends
  expect "and they are right" on "$1" tests/check_kernels --level "$2"
  for cases in $3; do
    [ -n "${GRAFT_TEST_ALL:-}" ] || expect "and the backend conforms in $cases" conforms "$1" --case "$cases"
  done
  [ -z "${GRAFT_TEST_ALL:-}" ] || expect "and the backend conforms" conforms "$1"
}
tries cortex-a53 neon "rules ops/MatMul ops/Convolution"
tries neoverse-n1 neon_dotprod "graphs ops/MatMul ops/Convolution"
tries max neon_bf16 ops
expect "GRAFT_CPU_ISA caps them" prints "kernels for neon_i8mm," env GRAFT_CPU_ISA=neon_i8mm qemu-aarch64 .libs/graft backends

suites="graph values winograd"
[ -z "${GRAFT_TEST_ALL:-}" ] || suites="$suites concurrency execute fusion gradient kernels layout pool program random_graph"
for suite in $suites; do
  expect "the C tests of $suite" env CK_RUN_SUITE=$suite qemu-aarch64 -cpu max tests/unit
done
if [ -n "${CORPUS:-}" ]; then
  find "$CORPUS" -name '*.json' ! -path '*/invalid/*' | sort >"$work/graphs"
  expect "the corpus is right on cpu_neon alone" xargs -d '\n' -a "$work/graphs" qemu-aarch64 -cpu max .libs/graft check --engine cpu_neon
fi
finish
