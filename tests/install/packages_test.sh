#!/bin/sh
# Each way to install graft, from the committed sources, used from another folder and again after its prefix has moved.
# It builds graft five times, so it is no part of `make check`. It needs debhelper, micromamba and MODELS.
. "$srcdir/tests/support/script.sh"
model=${MODELS:?run export_models.py, and set MODELS}/minilm.onnx
export MAKEFLAGS="-j$(nproc)"
cd "$work" || exit 1

# runs_and_moves PREFIX
runs_and_moves() {
  prints last_hidden_state "$1/bin/graft" run "$model" && mv "$1" "$1 moved" &&
    prints "partition 0: $cpu" "$1 moved/bin/graft" explain "$model" && "$1 moved/bin/graft" run "$model"
}
from_clone() {
  git clone -q "file://$source_dir" clone && (cd clone && autoreconf -i && ./configure --prefix="$work/a" && make install dist) &&
    runs_and_moves "$work/a"
}
from_tarball() {
  tar -xzf clone/graft-*.tar.gz && (cd graft-*/ && ./configure --prefix="$work/b" && make install && make distclean) &&
    runs_and_moves "$work/b"
}
from_packages() {
  (cd graft-*/ && env -u MAKEFLAGS dpkg-buildpackage -b -us -uc) || return
  for package in libgraft0 graft graft-backend-reference; do
    dpkg -x "$package"_*.deb root || return
  done
  prints "partition 0: reference" root/usr/bin/graft explain "$model" && dpkg -x graft-backend-cpu-*_*.deb root &&
    runs_and_moves "$work/root/usr"
}
from_pip() {
  "${PYTHON:-python3}" -m venv --clear venv && venv/bin/pip install onnxruntime "$1" &&
    prints "partition 0: $cpu" venv/bin/graft explain "$model" &&
    env -u GRAFT_LIBRARY -u PYTHONPATH venv/bin/python -c "
import graft.ort, numpy, onnxruntime
ids = numpy.ones((1, 5), numpy.int64)
outputs = graft.load('$model').run({'input_ids': ids, 'attention_mask': ids, 'token_type_ids': ids})
assert outputs['last_hidden_state'].shape == (1, 5, 384)
graft.ort.register()
assert onnxruntime.InferenceSession('$model', providers=graft.ort.get_ep_names()).get_providers()[0] == graft.ort.get_ep_name()"
}
from_wheel() {
  make -C clone wheel && from_pip clone/dist/*-py3-none-manylinux_2_28_x86_64.whl
}
expect "from a clone" from_clone
expect "from the tarball" from_tarball
expect "from the Debian packages" from_packages
expect "with pip" from_pip "git+file://$source_dir"
expect "from the wheel" from_wheel
finish
