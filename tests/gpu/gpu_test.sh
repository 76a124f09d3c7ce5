#!/bin/sh
# Both GPU backends, side by side, on whatever devices are there. Kernels are slow to build, so unless GRAFT_TEST_ALL is
# set it takes a sample of the CPU's tests.
. "$srcdir/tests/support/script.sh"

for backend in gpu_ocl gpu_vulkan; do
  if ! ./graft backends | grep -q " $backend:0 "; then
    echo "SKIP: the GPU tests need $backend and a device (Debian: pocl-opencl-icd, mesa-vulkan-drivers)"
    exit 77
  fi
done
needs_python numpy
workloads=$work/workloads lavapipe=${VULKAN_PREFIX:-$build_dir/test-env/vulkan} spirv_val=spirv-val
[ ! -d "$lavapipe" ] || spirv_val=$lavapipe/bin/spirv-val
"$python" -B "$source_dir/bench/race/workloads.py" "$workloads"
export GRAFT_CACHE_DIR="${GRAFT_CACHE_DIR:-$work/cache}" POCL_WORK_GROUP_SPECIALIZATION=0
export VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
export VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
if [ -n "${GRAFT_TEST_ALL:-}" ]; then sample=1 graphs=100 cases=; else sample=120 graphs=3 cases=--case=rules; fi

# The validation layers and Oclgrind only print what they find.
quietly() {
  "$@" >"$work/said" 2>&1
  status=$?
  cat "$work/said"
  [ $status = 0 ] && ! grep -q 'Validation \(Error\|Warning\|Performance\)' "$work/said"
}
suite() {
  quietly env GRAFT_TEST_ENGINE="$backend" GRAFT_TEST_SAMPLE=$sample GRAFT_RANDOM_GRAPHS=$graphs CK_RUN_SUITE="$1" tests/unit
}
# Oclgrind lacks an intrinsic that inlining leaves where a function returns a struct.
race_free() {
  oclgrind --build-options -Dalways_inline=noinline --data-races --uniform-writes --log "$work/races" \
    env GRAFT_CACHE_DIR=/dev/null GRAFT_TEST_ENGINE=gpu_ocl CK_RUN_SUITE=small CK_RUN_CASE="$1" tests/gpu_unit &&
    ! grep -s . "$work/races"
}
sycl_client() {
  libraries="$build_dir/lib/.libs" sycl=$(dirname "$(dirname "$SYCL_CXX")")
  "$SYCL_CXX" -fsycl -I"$source_dir/include" "$source_dir/tests/gpu/sycl_client.cc" -L"$libraries" -lgraft -lOpenCL \
    -Wl,-rpath,"$libraries" -o "$work/sycl" && LD_LIBRARY_PATH=$sycl/lib "$work/sycl"
}

small() {
  quietly env "$@" GRAFT_TEST_ENGINE=gpu_vulkan CK_RUN_SUITE=small tests/gpu_unit
}
on_lavapipe() {
  small -u VK_LAYER_ENABLES VK_LAYER_VALIDATE_SYNC=1 LD_LIBRARY_PATH="$lavapipe/lib" VK_LAYER_PATH="$lavapipe/share/vulkan/explicit_layer.d" \
    VK_ICD_FILENAMES="$lavapipe/share/vulkan/icd.d/lvp_icd.$(uname -m).json" "$@"
}

test_matrices() {
  if [ -f plugins/gpu_vulkan/halves-extended.spv ] && [ -d "$lavapipe" ]; then
    expect "Vulkan: each kernel with cooperative matrices" on_lavapipe GRAFT_TEST_HALVES=/halves GRAFT_TEST_BYTES=/bytes
    expect "Vulkan: bytes by dot products" on_lavapipe GRAFT_GPU_VULKAN_MATRICES=0 GRAFT_TEST_BYTES=/dots \
      CK_RUN_CASE=products_of_bytes
  else
    echo "SKIP: cooperative matrices need the glslang and the lavapipe that ./bootstrap check fetches"
  fi
}

test_gpu_ocl() {
  expect "OpenCL: interop, the cache and failures" env CK_RUN_SUITE=ocl tests/gpu_unit
  if command -v oclgrind >/dev/null; then
    for name in each_family attention_skips_masked_keys few_rows_read_runs_of_weights winograd_keeps_infinities; do
      expect "OpenCL: $name under Oclgrind" race_free $name
    done
  else
    echo "SKIP: the race checks need Oclgrind (Debian: oclgrind)"
  fi
  [ -z "${SYCL_CXX:-}" ] || expect "SYCL: a client" sycl_client
}

test_gpu_vulkan() {
  test_matrices
  expect "both: the runtime" quietly env CK_RUN_SUITE=runtime tests/gpu_unit
  expect "Vulkan: the validation layers are there" prints VK_LAYER_KHRONOS_validation env VK_LOADER_DEBUG=layer ./graft backends
  expect "Vulkan: recordings and a lost device" quietly env CK_RUN_SUITE=vulkan tests/gpu_unit
  expect "Vulkan: the example shares a buffer" quietly examples/vulkan_interop examples/ramp.spv
  for shader in plugins/gpu_vulkan/*.spv; do
    expect "Vulkan: ${shader##*/} is valid" "$spirv_val" --target-env vulkan1.1 "$shader"
  done
  for width in 128 512; do
    expect "Vulkan: each family at $((width / 32)) lanes" small LP_NATIVE_VECTOR_WIDTH=$width CK_RUN_CASE=each_family
  done
  expect "Vulkan: each family without optional features" small GRAFT_GPU_VULKAN_EXTENSIONS=0 CK_RUN_CASE=each_family
}

test_backend() {
  backend=$1 work=$work/$1
  mkdir "$work"
  "test_$backend"
  # Synchronisation validation keeps a record of each submission, which rules/balance would count as a leak.
  expect "$backend: conforms" quietly env -u VK_LAYER_ENABLES ./graft conform ".libs/$backend.so" $cases
  for name in values kernels random_graph; do
    expect "$backend: the suite $name" suite $name
  done
  expect "$backend: a whole network and attention" quietly ./graft check --no-fallback --engine "$backend" \
    "$workloads/mobilenetv2-f32.json" "$workloads/sdpa-masked-f32.json"
  finish
}

(test_backend gpu_ocl) &
(test_backend gpu_vulkan)
status=$?
wait $! && [ $status = 0 ]
