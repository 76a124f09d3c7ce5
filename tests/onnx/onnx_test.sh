#!/bin/sh
# Runs this folder's Python tests on the build in the working folder.
. "$srcdir/tests/support/script.sh"
python=${PYTHON:-python3}

if ! "$python" -c 'import ml_dtypes, onnx, onnxruntime, pytest' 2>/dev/null; then
  echo "SKIP: the ONNX tests need a Python, named by PYTHON, with the packages of tests/requirements.txt"
  exit 77
fi
PATH=$build_dir:$PATH GRAFT_LIBRARY=$build_dir/lib/.libs/libgraft.so PYTHONDONTWRITEBYTECODE=1 \
  "$python" -m pytest -q -s -p no:cacheprovider "$source_dir/tests/onnx"
