#!/bin/sh
# An installation, used from another place than the one that it was made for.
. "$srcdir/tests/support/script.sh"

expect "make install" "${MAKE:-make}" -s install DESTDIR="$work/staged"
mv "$work/staged$prefix" "$work/moved"
cd "$work" || exit 1
graft=$work/moved/bin/graft
example=$source_dir/examples/dense_relu.json
mkdir -p graft/backends
cp "$build_dir/tests/.libs/mock.so" decoy.so
cp decoy.so graft/backends

expect "the files are there" ls moved/lib/libgraft.so moved/lib/libgraft-dnnl.so moved/include/graft/backend.h \
  moved/lib/pkgconfig/graft-dnnl.pc
expect "its own backends load" prints "$work/moved/lib/graft/backends/reference.so" "$graft" backends
expect "the decoy does not" sh -c "'$graft' backends > listed && ! grep decoy listed"

only_exports() {
  nm -D --defined-only "$1" >symbols && [ -s symbols ] && ! grep -v " $2" symbols
}
expect "libgraft exports graft_* alone" only_exports moved/lib/libgraft.so graft_
expect "the drop-in exports dnnl_* alone" only_exports moved/lib/libgraft-dnnl.so dnnl_
for plugin in moved/lib/graft/backends/*.so; do
  expect "${plugin##*/} exports one symbol" only_exports "$plugin" 'graft_backend_query$'
done

flags=$(PKG_CONFIG_PATH=moved/lib/pkgconfig pkg-config --define-variable=prefix="$work/moved" --cflags --libs graft)
sed -n '/^```c$/,/^```$/{/^```/!p}' "$source_dir/README.md" >readme.c
expect "the README's program builds" $CC -Wall -Wextra -Werror readme.c $flags -o readme
expect "and runs" prints "10.5 0" env -C "$source_dir" LD_LIBRARY_PATH="$work/moved/lib" "$work/readme"
expect "the headers are C++ too" $CXX -x c++ -Wall -Werror -fsyntax-only -Imoved/include moved/include/graft/backend.h
# Without its thread caches, malloc counts exactly what is in use.
expect "200 loads leave no growth" env GLIBC_TUNABLES=glibc.malloc.tcache_count=0 \
  "$build_dir/tests/reload" moved/lib/libgraft.so "$example"

if command -v qemu-x86_64 >/dev/null && [ -f moved/lib/graft/backends/cpu_avx.so ]; then
  expect "without AVX, cpu_avx says why" prints "lacks AVX2" qemu-x86_64 -cpu Nehalem "$graft" backends
  expect "and the next backend runs" qemu-x86_64 -cpu Nehalem "$graft" check "$example"
  expect "likewise if the system saves no AVX state" prints "lacks AVX2" qemu-x86_64 -cpu max,-xsave "$graft" backends
  expect "without AVX-512, AVX2 is chosen" prints "kernels for avx2" qemu-x86_64 -cpu Haswell "$graft" backends
  expect "and runs" qemu-x86_64 -cpu Haswell "$graft" check --engine cpu_avx "$example"
else
  echo "SKIP: the tests on older processors need qemu-user and cpu_avx"
fi
finish
