#!/bin/sh
# usage: check.sh FOLDER [GPU-BACKEND...]
# Holds each JSON graph under the folder to the reference, on each instruction set and on the backends that are named.
# It also dumps each, and dumps that dump again. Graphs in a folder called `invalid` are left out.
. "$srcdir/tests/support/script.sh"
find "${1:?name a folder of JSON graphs}" -name '*.json' ! -path '*/invalid/*' | sort >"$work/graphs"
shift

# check_all ENGINE [VARIABLE=VALUE...]
check_all() {
  engine=$1
  shift
  env "$@" xargs -d '\n' ./graft check --engine "$engine" <"$work/graphs"
}

round_trip() {
  rm -rf "$work/first" "$work/second"
  GRAFT_DUMP=$work/first ./graft explain "$1" >"$work/original" &&
    GRAFT_DUMP=$work/second ./graft explain "$work"/first/*.json | cmp - "$work/original" &&
    cmp "$work"/first/*.json "$work"/second/*.json
}

all_round_trips() {
  while read -r graph; do
    round_trip "$graph" || { echo "in $graph" && return 1; }
  done <"$work/graphs"
}

expect "there are graphs" test -s "$work/graphs"
expect "$(wc -l <"$work/graphs") graphs are right on the best instruction set" check_all cpu
if prints "kernels for avx512" ./graft backends >/dev/null; then
  expect "and on AVX2" check_all cpu GRAFT_CPU_ISA=avx2
fi
for backend; do
  expect "and on $backend" check_all gpu GRAFT_BACKENDS="$backend,$cpu,reference"
done
expect "their dumps round-trip" all_round_trips
finish
