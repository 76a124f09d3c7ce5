#!/bin/sh
. "$srcdir/tests/support/script.sh"

for engine in cpu reference; do
  expect "each allocation fails cleanly on $engine" tests/out_of_memory $engine "$source_dir"/examples/*.json
done
needs_python onnx
"$python" - "$work/model.onnx" <<'END'
import sys, onnx.parser
onnx.save(onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
  model (float[4, 3] a, float[2, 4] b) => (float[6] y) <float[2] c = {1, 2}, int64[1] flat = {-1}> {
    product = Gemm <alpha = 0.25, beta = 0.35, transA = 1, transB = 1> (a, b, c)
    y = Reshape(product, flat)
  }"""), sys.argv[1])
END
expect "and for an ONNX model" tests/out_of_memory cpu "$work/model.onnx"
finish
