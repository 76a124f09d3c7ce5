#!/bin/sh
# What was built for a release still works. The release is the commit that froze the newest headers here.
. "$srcdir/tests/support/script.sh"
here=$source_dir/tests/abi

for version in "$here"/[0-9]*; do
  expect "a backend builds on the headers of ${version##*/}" $CC -shared -fPIC -I"$version" "$here/plugin.c" -o "$work/frozen.so"
  expect "and conforms" ./graft conform "$work/frozen.so"
  expect "and takes its op" prints "frozen, pattern relu" env GRAFT_BACKEND_PATH="$work" ./graft explain "$source_dir/examples/dense_relu.json"
done

release=$(git -C "$source_dir" log -1 --format=%H -- "$version" 2>/dev/null)
if [ -z "$release" ] || ! command -v abidiff >/dev/null; then
  echo "SKIP: the comparison of the libraries needs abidiff (Debian: abigail-tools) and the git history"
  finish
  exit
fi
build_release() {
  mkdir "$work/release" && git -C "$source_dir" archive "$release" | tar -x -C "$work/release" && cd "$work/release" &&
    autoreconf -i && ./configure --quiet --disable-dependency-tracking CFLAGS=-g CXXFLAGS=-g &&
    make frontends/onnx/fields.pb-c.c && make -j "$(nproc)" lib/libgraft-dnnl.la
}
expect "the release builds" build_release
for library in libgraft.so libgraft-dnnl.so; do
  expect "$library has all that it had" abidiff --no-added-syms --suppressions "$here/growth.abignore" \
    --headers-dir1 "$work/release/include" --headers-dir2 "$source_dir/include" \
    --header-file1 "$work/release/frontends/dnnl/abi.h" --header-file2 "$source_dir/frontends/dnnl/abi.h" \
    "$work/release/lib/.libs/$library" "$build_dir/lib/.libs/$library"
done
finish
