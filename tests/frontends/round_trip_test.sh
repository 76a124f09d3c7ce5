#!/bin/sh
# Each graph of the corpus is dumped, and that dump is dumped again.
. "$srcdir/tests/support/script.sh"

shared=$source_dir/../shared
if [ ! -d "$shared/corpus" ]; then
  echo "SKIP: the round trip needs ../shared/corpus"
  exit 77
fi

round_trip() {
  rm -rf "$work/first" "$work/second"
  GRAFT_DUMP=$work/first ./graft explain "$1" >"$work/original" &&
    GRAFT_DUMP=$work/second ./graft explain "$work"/first/*.json | cmp - "$work/original" &&
    cmp "$work"/first/*.json "$work"/second/*.json
}

all_round_trips() {
  find "$shared/corpus" "$shared/workloads" -name '*.json' ! -path '*/invalid/*' | while read -r graph; do
    round_trip "$graph" || { echo "in $graph" && exit 1; }
  done
}

same_results() {
  round_trip "$1" && ./graft run "$1" >"$work/results" && ./graft run "$work"/first/*.json | cmp - "$work/results"
}

expect "the corpus and the workloads round-trip" all_round_trips
for graph in resnet50-int8 mobilenetv2-f32 sdpa-masked-f32; do
  expect "a dump of $graph gives the same results" same_results "$shared/workloads/$graph.json"
done
finish
