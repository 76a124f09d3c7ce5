#!/bin/sh
# Runs this folder's Python tests on the build in the working folder.
. "$srcdir/tests/support/script.sh"
needs_python "ml_dtypes, onnx, onnxruntime, pytest"

PATH=$build_dir:$PATH GRAFT_LIBRARY=$build_dir/lib/.libs/libgraft.so PYTHONDONTWRITEBYTECODE=1 \
  "$python" -m pytest -q -s -p no:cacheprovider "$source_dir/tests/onnx"
