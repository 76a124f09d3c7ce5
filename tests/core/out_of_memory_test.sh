#!/bin/sh
. "$srcdir/tests/support/script.sh"

for engine in cpu reference; do
  expect "each allocation fails cleanly on $engine" tests/out_of_memory $engine "$source_dir"/examples/*.json
done
model=/usr/share/libonnx-testdata/data/node/test_gemm_all_attributes/model.onnx
if [ -f $model ]; then
  expect "and for an ONNX model" tests/out_of_memory cpu $model
else
  echo "SKIP: the allocations of an ONNX model need libonnx-testdata"
fi
finish
