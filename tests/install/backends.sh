# A vendor's afternoon, with only the installed files. This is a part of install_test.sh, and runs in its folder.

expect "new-backend writes a project" "$graft" new-backend acme
expect "and no second one over it" prints "File exists" "$graft" new-backend acme
expect "of under 150 lines of C" test "$(wc -l <acme/backend.c)" -lt 150
expect "that builds" make -C acme CFLAGS="-O2 -Wall -Wextra -Werror"
expect "and conforms" prints " passed, 0 failed" make -C acme check
expect "and installs" make -C acme install
expect "it is listed" prints "moved/lib/graft/backends/acme.so" "$graft" backends
expect "and takes its partition" prints "partition 0: acme, pattern dense" "$graft" explain "$example"
expect "with the right result" "$graft" check "$example"
expect "until it is switched off" prints "partition 0: $cpu" env GRAFT_BACKENDS=-acme "$graft" explain "$example"
if [ -f "$model" ]; then
  expect "in a model, explain shows what it displaces" prints "displaces $cpu's pattern fused" "$graft" explain "$model"
  expect "and the model is right" "$graft" check "$model" --shape sequence_length=5
fi
make -s -C acme uninstall

expect "new-backend writes a device's project" "$graft" new-backend chip --device
expect "that builds" make -C chip CFLAGS="-O2 -std=gnu11 -Wall -Wextra -Werror"
expect "and passes the rules" "$graft" conform chip/chip.so --case rules
if [ -f "$model" ]; then
  expect "and runs a model alone" env GRAFT_BACKEND_PATH=chip GRAFT_CACHE_DIR=cache "$graft" check "$model" --engine npu \
    --no-fallback --shape sequence_length=5
fi

cmake_builds() {
  printf 'add_executable(app ../readme.c)\ntarget_link_libraries(app graft::graft)\n' >>acme/CMakeLists.txt
  cmake -S acme -B acme/build -DCMAKE_PREFIX_PATH="$work/moved" && cmake --build acme/build &&
    "$graft" conform acme/build/acme.so --case rules && { [ ! -f "$model" ] || acme/build/app; }
}
if command -v cmake >/dev/null; then
  expect "CMake builds a backend and an application" cmake_builds
else
  echo "SKIP: the CMake package's test needs cmake"
fi

# build NAME SOURCE [SED-SCRIPT]
build() {
  mkdir -p "plugins/$1" && sed "${3:-}" "$2" >"plugins/$1/source.c" && { [ -z "${3:-}" ] || ! cmp -s "$2" "plugins/$1/source.c"; } &&
    $CC -O1 -shared -pthread -include unistd.h "plugins/$1/source.c" $(pkg-config --cflags --libs graft-backend) -o "plugins/$1/$1.so"
}
accelerator=$manual/examples/accelerator.c
expect "the accelerator builds" build accelerator "$accelerator"
expect "from under 500 lines" test "$(wc -l <"$accelerator")" -lt 500
expect "and conforms" "$graft" conform plugins/accelerator/accelerator.so
expect "the example of own ops builds" build own_ops $manual/examples/own_ops.c
accelerated() {
  GRAFT_BACKEND_PATH=plugins/accelerator GRAFT_BACKENDS=accelerator,$cpu "$@"
}
expect "its option is listed" prints "option latency=7 (GRAFT_ACCELERATOR_LATENCY)" accelerated env GRAFT_ACCELERATOR_LATENCY=7 "$graft" backends
expect "and checked" prints 'LATENCY is "soon": it must be a number' accelerated env GRAFT_ACCELERATOR_LATENCY=soon "$graft" backends
if [ -f "$model" ]; then
  expect "a model is split between it and the CPU" prints "$cpu, pattern fused, 2 ops, ON THE CPU" accelerated "$graft" explain "$model" --engine gpu
  expect "and is right" accelerated "$graft" check "$model" --engine gpu --shape sequence_length=3
fi
if "${PYTHON:-python3}" -c 'import onnx' 2>/dev/null; then
  expect "its own op is reached from JSON and ONNX" accelerated env PYTHONPATH="$source_dir/python" \
    GRAFT_LIBRARY="$work/moved/lib/libgraft.so" "${PYTHON:-python3}" -B "$source_dir/tests/install/custom_op.py"
else
  echo "SKIP: the test of a backend's own op needs a Python with onnx"
fi

# finds FINDING CASE SOURCE SED-SCRIPT
finds() {
  build faulty "$3" "$4" && prints "$1" "$graft" conform plugins/faulty/faulty.so --case "$2" --limit 5 &&
    grep -q '^  repeat: graft conform' "$work/printed"
}
# tests/conform has more of these.
catches() {
  expect "conform finds: $1" finds "$@"
}
dense=acme/backend.c
store='out\[column \* code->result.strides\[last\]\] ='
catches "it is built for ABI 7" rules $dense 's/\.abi_major = GRAFT_ABI_MAJOR/.abi_major = 7/'
catches "it refuses a core with a later minor" rules $dense 's/return abi_major ==/return abi_minor <= GRAFT_ABI_MINOR \&\& abi_major ==/'
catches "it writes outside an output's elements" ops/MatMul $dense "s/$store/out[-1] = &/"
catches "neither compiles nor declines" ops/MatMul $dense 's/^  if (!code)/  if (code)/'
catches "it hangs" rules/events "$accelerator" 's/work->has_ended = true;//'
catches "it ends the process, with code 3" rules/errors $dense 's/^  \*code = made;/  exit(3);/'
catches "a round trip through its opaque layout" ops/MatMul "$accelerator" 's/\[sdk_elements(to) - 1 - i/[to->layout_id ? i : sdk_elements(to) - 1 - i/'

for name in fake reference $cpu; do
  expect "$name conforms" "$graft" conform moved/lib/graft/backends/$name.so
done
