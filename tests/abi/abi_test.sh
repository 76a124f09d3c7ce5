#!/bin/sh
# What was made with the release still works: programs, backends and dumps.
. "$srcdir/tests/support/script.sh"
release=c96c11e
here=$source_dir/tests/abi
example=$source_dir/examples/dense_relu.json

for version in "$here"/[0-9]*; do
  expect "a backend builds on the headers of ${version##*/}" $CC -shared -fPIC -I"$version" "$here/plugin.c" -o "$work/frozen.so"
  expect "and conforms" ./graft conform "$work/frozen.so"
  expect "and takes its op" prints "frozen, pattern relu" env GRAFT_BACKEND_PATH="$work" ./graft explain "$example"
done

if ! git --git-dir="$source_dir/.git" cat-file -e $release 2>/dev/null || ! command -v abidiff >/dev/null; then
  echo "SKIP: the comparison with the release needs abidiff (Debian: abigail-tools) and the git history"
  finish
  exit
fi
sources=$work/release old=$work/installed new=$build_dir/lib/.libs
install_release() (
  unset MAKEFLAGS
  mkdir "$sources" && git --git-dir="$source_dir/.git" archive $release | tar -x -C "$sources" && cd "$sources" &&
    autoreconf -i && ./configure --quiet --prefix="$old" --disable-dependency-tracking --disable-cpu-avx \
    --disable-gpu-ocl --disable-gpu-vulkan CFLAGS=-g CXXFLAGS=-g && make -j "$(nproc)" install
)
expect "the release builds" install_release
export PKG_CONFIG_PATH="$old/lib/pkgconfig"

for library in libgraft.so libgraft-dnnl.so; do
  expect "$library has all that it had" abidiff --no-added-syms --suppressions "$here/growth.abignore" \
    --headers-dir1 "$sources/include" --headers-dir2 "$source_dir/include" \
    --header-file1 "$sources/frontends/dnnl/abi.h" --header-file2 "$source_dir/frontends/dnnl/abi.h" \
    "$old/lib/$library" "$new/$library"
done

sed -n '/^```c$/,/^```$/{/^```/!p}' "$sources/README.md" >"$work/readme.c"
expect "its README's program builds on it" $CC "$work/readme.c" $(pkg-config --cflags --libs graft) -o "$work/readme"
expect "and runs on this library" prints "10.5 0" env -C "$sources" LD_LIBRARY_PATH="$new" "$work/readme"
expect "so does its command" prints cpu_avx env LD_PRELOAD="$new/libgraft.so" "$old/bin/graft" explain "$example"

build_template() (
  cd "$work" && "$old/bin/graft" new-backend acme && make -C acme
)
expect "its template builds on it" build_template
expect "and conforms here" ./graft conform "$work/acme/acme.so"
expect "and takes its partition" prints "acme, pattern dense" env GRAFT_BACKEND_PATH="$work/acme" ./graft explain "$example"
for backend in "$work/acme/backend.c" "$sources/examples/accelerator.c"; do
  expect "its ${backend##*/} builds on this SDK" $CC -shared -fPIC -Wall -Werror -Wl,-z,defs -pthread -I"$source_dir/include" \
    -I"$source_dir" "$backend" .libs/libsdk.a -lm -o "$work/rebuilt.so"
  expect "and conforms" ./graft conform "$work/rebuilt.so"
done

# device_builds FOLDER-OF-SOURCES: as chip.so, on this SDK.
device_builds() {
  mkdir -p "$work/chip" && $CC -O1 -shared -fPIC -Wall -Werror -Wl,-z,defs -pthread -I"$source_dir/include" -I"$source_dir" \
    "$1"/cli/template/device/*.c .libs/libsdk.a -lm -o "$work/chip/chip.so"
}
on_old_core() {
  GRAFT_BACKEND_PATH=$work/chip "$old/bin/graft" "$@"
}
expect "today's device template builds" device_builds "$source_dir"
expect "and sees what the release's core lacks" prints "this core lacks baked weights" on_old_core backends
expect "and is right there, as a GPU" on_old_core check "$example" --engine gpu --no-fallback
expect "and conforms there" on_old_core conform "$work/chip/chip.so"

# The SDK is linked statically, so its stable headers have to keep their names and the types of their functions.
first_sdk=$work/sdk
sdk_names() (
  cd "$1" && printf '#include "%s"\n' $2 | $CC -xc -fsyntax-only -Iinclude -I. -aux-info "$work/types" - || exit
  sed -n 's,^/\* [./]*\(base\|sdk\)/.*\*/ extern,,p' "$work/types"
  cat $2 | $CC -xc -fpreprocessed -dD -E -P -w - | grep -v '^#include' | grep -o '[A-Za-z_][A-Za-z0-9_]*'
)
keeps_sdk() {
  declared=$(git -C "$source_dir" log --format=%H -- cli/template/device | tail -n 1)
  mkdir "$first_sdk" && git -C "$source_dir" archive "$declared" base sdk include cli/template | tar -x -C "$first_sdk" &&
    stable=$(sed -n '/^STABLE_SDK/,/[^\\]$/p' "$first_sdk/sdk/Makefile.inc" | grep -o '[a-z/]*\.h') &&
    sdk_names "$first_sdk" "$stable" | sort -u >"$work/had" && grep -q 'sdk_accept (' "$work/had" &&
    sdk_names "$source_dir" "$STABLE_SDK" | sort -u | comm -23 "$work/had" - >"$work/lost" && ! grep . "$work/lost"
}
expect "the SDK's stable headers have all that they had" keeps_sdk
expect "and the first device template builds on them" device_builds "$first_sdk"
expect "and conforms" ./graft conform "$work/chip/chip.so" --case graphs

# The release dumps each op in each form that its `graft conform` tries.
dump_each_op() {
  GRAFT_DUMP=$work/dumps "$old/bin/graft" conform "$old/lib/graft/backends/reference.so" --case ops && ls "$work"/dumps/graph-*
}
dump_runs_alike() {
  GRAFT_DUMP=$work/dump "$old/bin/graft" run "$example" --engine reference >"$work/results" &&
    ./graft run "$work"/dump/graph-*.json --engine reference | cmp - "$work/results"
}
expect "it dumps each op" dump_each_op
expect "and all of those run here" sh -c "./graft check '$work'/dumps/graph-*"
expect "a dump gives the results that it gave" dump_runs_alike
finish
