#!/bin/sh
# `graft conform` itself: it has to pass three sound backends, and to name each fault that is switched on in them.
. "$srcdir/tests/support/script.sh"
faulty=$build_dir/tests/conform/.libs/faulty.so
cd "$work" || exit 1
export PATH="$build_dir/.libs:$PATH" LD_LIBRARY_PATH="$build_dir/lib/.libs" GRAFT_CACHE_DIR="$work/cache"

for base in device plain own; do
  expect "the sound backend $base conforms" env FAULT=$base/ graft conform "$faulty"
done

# finds FAULT CASES FINDING. The small graph has to fail by the command that is printed, and without the fault to pass or be declined.
finds() {
  rm -f faulty-failure-*.json
  FAULT=$1 graft conform "$faulty" --case "$2" --limit 10 >report
  status=$?
  cat report
  [ $status = 1 ] && grep '^FAIL' report | head -n 3 | grep -q -- "$3" || return 1
  check=$(sed -n '/^  shrunk: /{s///p;q}' report)
  [ -z "$check" ] || { ! FAULT=$1 sh -c "$check" && FAULT=${1%/*}/ sh -c "$check" | grep '^ok\|has only f32'; }
}
catches() {
  expect "$1: $3" finds "$@"
}
is_small() {
  grep -q '^  shrunk: ' report && ! grep -q -e --guard report && [ "$(grep -c '"kind"' faulty-failure-1.json)" -le "$1" ]
}

catches device/one-offset graphs/1 "a wrong result"
expect "which plain graft check repeats on a few ops" is_small 4
catches device/short-lives graphs/1 "a wrong result"
catches device/swapped-epilogue graphs/14 "MatMul, Subtract. Each op alone is right: look at the fusion"
expect "on those two ops" is_small 2
catches device/small-scratch ops/SoftMax "it writes outside its scratch memory"
catches device/no-tail ops/Abs "it is left unwritten"
catches device/whole-vectors ops/Abs "it writes outside an output's elements"
catches device/fixed-epsilon ops/LayerNorm "It takes only LayerNorm"
catches device/rough-gelu ops/GELU "a lower precision or an approximation). It takes only GELU"
catches device/dense-only ops/Elu "strides that are not dense"
catches device/no-offsets graphs/0 "whose partitions share one buffer at different offsets"
catches device/stale-scalars ops/Multiply "after the inputs have changed"
catches device/wrong-pair ops/MatMul "in-place pair"
catches device/no-bake ops/MatMul "a pass that bakes gets no buffer for constants"
catches device/late-bake ops/MatMul "whose memory is spoiled after the compilation"
catches device/bake-by-address ops/MatMul "with other constants to bake in, at the same addresses"
catches device/unsaved-tables ops/Quantize "saved and loaded again"
catches device/saved-pointer rules/saving "that another process has saved"
catches device/short-extent rules/extents "where the extent is 5 of 13 rows"
catches device/first-extent rules/extents "after a run with 5"
catches device/no-waits rules/events "before the event that it has to wait for"
catches device/early-event rules/events "an event is set before its work has ended"
catches device/early-wait rules/events "waiting for a stream returns before its work has ended"
catches device/early-free rules/lifetimes "destroyed while their work is still queued"
catches device/leak rules/balance "it leaks"
catches device/unchecked-malloc rules/allocations "it crashes.*malloc() or its like gives it NULL"
catches device/wrong-status rules/errors "has to give GRAFT_OUT_OF_MEMORY"
catches device/silent-index rules/indices "it reports no failure, where a Gather has an index that is out of range"
catches device/unknown-kind rules "its engine kind, 8, is unknown"
catches plain/few-threads graphs/0 "outside its scratch memory.*on 13 threads"
catches plain/overread ops/MatMul "on tensors that end at an unmapped page"
catches plain/static-buffer rules/concurrency "concurrent runs"
catches plain/packs-for-ever ops/MatMul "after the inputs have changed"
catches plain/scribbles ops/MatMul "it writes to an input"
catches plain/needs-shapes rules/unknown-shapes "an op of unknown shapes"
catches plain/any-type ops/MatMul "ops/MatMul/.*f16"
catches own/abort rules/own-ops "in its own op .*: it crashes: Aborted"
catches own/lost-output rules/own-ops "in its own op .*left unwritten"
finish
