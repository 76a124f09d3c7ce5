#!/bin/sh
# An installation, used from another place than the one that it was made for.
. "$srcdir/tests/support/script.sh"

expect "make install" "${MAKE:-make}" -s install DESTDIR="$work/staged"
mv "$work/staged$prefix" "$work/moved"
cd "$work" || exit 1
graft=$work/moved/bin/graft
example=$source_dir/examples/dense_relu.json
model=${MODELS:-}/minilm.onnx
mkdir -p graft/backends
cp "$build_dir/tests/.libs/mock.so" decoy.so
cp decoy.so graft/backends

expect "the files are there" ls moved/lib/libgraft.so moved/lib/libgraft-dnnl.so moved/include/graft/backend.h \
  moved/lib/pkgconfig/graft-dnnl.pc
expect "its own backends load" prints "$work/moved/lib/graft/backends/reference.so" "$graft" backends
expect "the decoy does not" sh -c "'$graft' backends > listed && ! grep decoy listed"

only_exports() {
  nm -D --defined-only "$1" >symbols && [ -s symbols ] && ! grep -v " $2\| A GRAFT_" symbols
}
expect "libgraft exports graft_* alone" only_exports moved/lib/libgraft.so 'graft_.*@GRAFT_'
expect "the drop-in exports dnnl_* alone" only_exports moved/lib/libgraft-dnnl.so 'dnnl_.*@GRAFT_DNNL_'
for plugin in moved/lib/graft/backends/*.so; do
  expect "${plugin##*/} exports one symbol" only_exports "$plugin" 'graft_backend_query$'
done

export PKG_CONFIG_PATH="$work/moved/lib/pkgconfig"
flags=$(pkg-config --cflags --libs graft)
sed -n '/^```c$/,/^```$/{/^```/!p}' "$source_dir/README.md" >readme.c
expect "the README's program builds" $CC -Wall -Wextra -Werror readme.c $flags -o readme
if [ -f "$model" ]; then
  ln -s "$model" .
  expect "and runs" prints 0.1623 env LD_LIBRARY_PATH="$work/moved/lib" ./readme
else
  echo "SKIP: the tests on a real model need MODELS"
fi
for header in graft.h backend.h $(cd "$build_dir/.libs" && ls gpu_*.so 2>/dev/null | sed 's/gpu_//; s/so$/h/'); do
  echo "#include <graft/$header>" >header.c
  strict="-Wall -Wextra -Wpedantic -Werror -DCL_TARGET_OPENCL_VERSION=120 -fsyntax-only -Imoved/include"
  expect "$header is C99" $CC -std=c99 $strict header.c
  expect "$header is C++" $CXX -x c++ -std=c++11 $strict header.c
done
{
  (cd moved/include/graft && find base sdk -name '*.h' ! -path '*/kernels/*' | sed 's/.*/#include <&>/')
  echo 'void *(*allocate)(sdk_arena *, size_t, size_t) = sdk_arena_allocate;'
  echo 'graft_status lower(ir_graph *ir) { return allocate ? sdk_lower(ir) : sdk_emit(ir, 0, 0); }'
} >sdk.cc
expect "the SDK compiles and links as C++" $CXX -Wall -Wextra -Werror -shared -Wl,--no-undefined sdk.cc \
  $(pkg-config --cflags --libs graft-backend) -o sdk.so

manual=moved/share/doc/graft
is_in_reference() {
  nm -D --defined-only moved/lib/libgraft.so | sed -n 's/.* T \(graft_[a-z_]*\).*/\1/p' >functions && [ -s functions ] &&
    for name in $(cat functions) sdk_accept; do grep -q "[ *]$name(" $manual/docs/reference.md || return 1; done
}
expect "the manual has no dead link" "${PYTHON:-python3}" -B "$source_dir/tests/install/links.py" $manual
expect "and its reference has each function" is_in_reference

documents_all() {
  for command in $("$graft" --help | sed -n 's/^  \([a-z][-a-z]*\) .*/\1/p'); do
    for word in "$command" $("$graft" "$command" --help | sed -n 's/^  \(--[-a-z]*\) .*/\1/p'); do
      sed 's/\\-/-/g' moved/share/man/man1/graft.1 | grep -q -e "^\.B.* $word" || { echo "$word is missing" && return 1; }
    done
  done
}
expect "the man page has each command and option" documents_all
completes() {
  bash -c '. moved/share/bash-completion/completions/graft; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _graft
    echo "${COMPREPLY[*]}"' bash "$graft" "$@"
}
expect "the shell completes a command" prints new-backend completes ne
expect "an option" prints --kernels completes bench --k
expect "and an engine" prints reference completes run --engine re
. "$source_dir/tests/install/backends.sh"
# Without its thread caches, malloc counts exactly what is in use.
expect "200 loads leave no growth" env GLIBC_TUNABLES=glibc.malloc.tcache_count=0 \
  "$build_dir/tests/reload" moved/lib/libgraft.so "$example"

if command -v qemu-x86_64 >/dev/null && [ -f moved/lib/graft/backends/cpu_avx.so ]; then
  expect "without AVX, cpu_avx says why" prints "lacks AVX2" qemu-x86_64 -cpu Nehalem "$graft" backends
  expect "and the next backend runs" qemu-x86_64 -cpu Nehalem "$graft" check "$example"
  expect "likewise if the system saves no AVX state" prints "lacks AVX2" qemu-x86_64 -cpu max,-xsave "$graft" backends
  expect "without AVX-512, AVX2 is chosen" prints "kernels for avx2" qemu-x86_64 -cpu Haswell "$graft" backends
  expect "and runs" qemu-x86_64 -cpu Haswell "$graft" check --engine cpu_avx "$example"
elif [ $cpu = cpu_avx ]; then
  echo "SKIP: the tests on older processors need qemu-user and cpu_avx"
fi
finish
