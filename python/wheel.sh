#!/bin/sh
# usage: wheel.sh SOURCE WORK OUT
# Builds a wheel that runs on any Linux with glibc 2.28, with conda-forge's compilers, which micromamba fetches into WORK.
set -eu
source=$1 work=$2 out=$3
tbb=2022.0.0 # the oldest that the wheel accepts. Its licence lets a wheel depend on it, but not patch it.

if ! command -v micromamba >/dev/null; then
  echo "A wheel needs micromamba, which fetches compilers for an old glibc." >&2
  exit 1
fi
tools=$work/tools
if [ ! -x "$tools/bin/auditwheel" ]; then
  micromamba create -q -y -p "$tools" -c conda-forge gcc_linux-64=12 gxx_linux-64=12 sysroot_linux-64=2.28 jansson \
    protobuf-c libzip xxhash zlib ocl-icd opencl-headers libvulkan-headers libvulkan-loader glslang pkg-config python=3.12 pip
  "$tools/bin/python" -m pip install -q "tbb-devel==$tbb" 'setuptools>=70.1' patchelf auditwheel wheel
fi

rm -rf "$work/source" "$work/plain" "$work/repaired" "$work/unpacked"
mkdir -p "$work/source"
git -C "$source" ls-files -z | tar -C "$source" --null -T - -cf - | tar -C "$work/source" -xf -
export PATH="$tools/bin:$PATH" PKG_CONFIG_LIBDIR="$tools/lib/pkgconfig:$tools/share/pkgconfig"
CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++ CFLAGS=-O2 CXXFLAGS=-O2 CPPFLAGS="-isystem $tools/include" \
  LDFLAGS="-L$tools/lib -Wl,-rpath-link,$tools/lib" GRAFT_WHEEL_REQUIRES="tbb>=$tbb" \
  python -m pip wheel -q --no-deps --no-build-isolation -w "$work/plain" "$work/source"

# A GPU's loader belongs to the system, and its backend is left out where there is none.
LD_LIBRARY_PATH=$tools/lib auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -w "$work/repaired" \
  --exclude libtbb.so.12 --exclude libOpenCL.so.1 --exclude libvulkan.so.1 "$work"/plain/*.whl
python -m wheel unpack -d "$work/unpacked" "$work"/repaired/*.whl
cd "$work"/unpacked/*

# pip puts oneTBB into the environment's lib/, or with --target into the target's.
patchelf --set-rpath '$ORIGIN/../../graft.libs:$ORIGIN/../../../..:$ORIGIN/../../lib' graft/lib/libgraft.so.0
patchelf --set-rpath '$ORIGIN/../lib:$ORIGIN/../../graft.libs' graft/bin/graft
patchelf --set-rpath '$ORIGIN:$ORIGIN/../../graft.libs' graft/lib/libgraft-ort.so
patchelf --remove-rpath graft/lib/graft/backends/*.so
for package in jansson protobuf-c libzip xxhash openssl bzip2; do
  folder=$(python -c 'import json, sys; print(json.load(open(sys.argv[1]))["link"]["source"])' "$tools/conda-meta/$package"-[0-9]*.json)
  cp -r "$folder/info/licenses" "$(echo graft-*.dist-info)/licenses/$package"
done
mkdir -p "$out"
python -m wheel pack -d "$out" .
