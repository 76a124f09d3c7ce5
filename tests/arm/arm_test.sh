#!/bin/sh
# The tests of a cross build, under qemu: the kernels and the backend's contract on three processors, and a sample of the rest.
# GRAFT_TEST_ALL=1 runs more of the C tests, and CORPUS names a folder of JSON graphs to check.
. "$srcdir/tests/support/script.sh"
export LD_LIBRARY_PATH="$build_dir/lib/.libs" CK_TIMEOUT_MULTIPLIER=50

# on PROCESSOR PROGRAM ARGUMENT...
on() {
  processor=$1
  shift
  qemu-aarch64 -cpu "$processor" "$@"
}

# tries PROCESSOR LEVEL
tries() {
  expect "$1 gets the kernels for $2" prints "kernels for $2," on "$1" .libs/graft backends
  expect "and they are right" on "$1" tests/check_kernels --level "$2"
  expect "and the backend conforms" on "$1" .libs/graft conform .libs/cpu_neon.so --limit 1000
}
tries cortex-a53 neon
tries neoverse-n1 neon_dotprod
tries max neon_bf16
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
