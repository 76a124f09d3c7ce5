#!/bin/sh
# Runs the tests of torch.compile on the build in the working folder.
. "$srcdir/tests/support/script.sh"
if ! "${TORCH_PYTHON:-false}" -c "import pytest, torch" 2>/dev/null; then
  echo "SKIP: the tests of torch.compile need TORCH_PYTHON, an interpreter with PyTorch and pytest"
  exit 77
fi

GRAFT_LIBRARY=$build_dir/lib/.libs/libgraft.so PYTHONDONTWRITEBYTECODE=1 \
  "$TORCH_PYTHON" -m pytest -q -p no:cacheprovider "$source_dir/tests/torch"
