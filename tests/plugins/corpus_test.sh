#!/bin/sh
# Real graphs from ../shared, on cpu_avx alone, against the reference.
. "$srcdir/tests/support/script.sh"

shared=$source_dir/../shared
if [ ! -d "$shared/corpus" ] || ! ./graft ops --engine cpu_avx >/dev/null 2>&1; then
  echo "SKIP: the corpus tests need ../shared/corpus and cpu_avx"
  exit 77
fi
export GRAFT_BACKENDS=cpu_avx

check_all() {
  find "$shared/corpus" "$shared/workloads" -name '*.json' ! -path '*/invalid/*' -print0 | sort -z |
    GRAFT_CPU_ISA=$1 xargs -0 ./graft check
}
expect "corpus and workloads, on the best instruction set" check_all ""
if ! prints "kernels for avx2" ./graft backends >/dev/null; then
  expect "corpus and workloads, on AVX2" check_all avx2
else
  expect "workloads, on emulated AVX-512" env GRAFT_BACKEND_PATH=tests/emulated/.libs \
    ./graft check --engine emulated "$shared"/workloads/mobilenetv2-f32.json "$shared"/workloads/sdpa-masked-f32.json
fi
expect "a negative padding is named" prints "pads_end has the value -1" \
  ./graft run "$shared/corpus/invalid/avgpool_3d_chain_fusion.json"
expect "a tensor with two shapes is named" prints "tensor 4257 is f32[1,64,1,1] here" \
  ./graft run "$shared/corpus/invalid/int8_maxpool_add_mul_fusion.json"
finish
