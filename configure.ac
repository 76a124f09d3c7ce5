AC_PREREQ([2.69])
AC_INIT([graft], [0.1.0])
# Autoconf removes core dumps after each check, and would complain each time of the folder named core.
rm() {
  for graft_arg; do
    shift
    test "$graft_arg" = core || set -- "$@" "$graft_arg"
  done
  command rm "$@"
}
AC_CONFIG_SRCDIR([core/graph/graph.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects no-define serial-tests tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}" "${CXXFLAGS=-O2 -g}" "${AR_FLAGS=cr}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_PROG_LN_S
LT_INIT([disable-static pic-only dlopen])
PKG_PROG_PKG_CONFIG
AC_SUBST([pkgconfigdir], ['${libdir}/pkgconfig'])

PKG_CHECK_MODULES([TBB], [tbb >= 2021], [], [AC_MSG_ERROR([oneTBB 2021 or later is needed (Debian: libtbb-dev)])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13], [], [AC_MSG_ERROR([Jansson 2.13 or later is needed (Debian: libjansson-dev)])])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3], [], [AC_MSG_ERROR([protobuf-c is needed (Debian: libprotobuf-c-dev)])])
PKG_CHECK_MODULES([LIBZIP], [libzip >= 1.5], [], [AC_MSG_ERROR([libzip is needed (Debian: libzip-dev)])])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8], [], [AC_MSG_ERROR([xxHash 0.8 or later is needed (Debian: libxxhash-dev)])])
AC_CHECK_PROGS([PROTOC_C], [protoc-c protoc])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protobuf-c's compiler is needed (Debian: protobuf-c-compiler)])])
PKG_CHECK_MODULES([CHECK], [check >= 0.13], [tests=yes], [tests="no: Check is missing (Debian: check)"])
AM_CONDITIONAL([HAVE_CHECK], [test "$tests" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan, or with =thread TSan])])
GRAFT_FLAGS="-Wall -Wextra -fvisibility=hidden -pthread"
AS_IF([test "$enable_werror" = yes], [GRAFT_FLAGS="$GRAFT_FLAGS -Werror"])
dnl GCC defines the macro by itself, but Clang does not.
AS_IF([test "$enable_sanitizers" = yes],
  [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -D__SANITIZE_ADDRESS__"])
AS_IF([test "$enable_sanitizers" = thread], [SANITIZER_FLAGS=-fsanitize=thread])
AC_SUBST([GRAFT_FLAGS])
AC_SUBST([SANITIZER_FLAGS])

GRAFT_PLUGIN([cpu_avx], [
  AS_CASE([$host_cpu], [x86_64], [GRAFT_CHECK_CFLAGS([-mavx2 -mfma -mf16c -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512vnni -mavx512bf16],
                                    [], [missing="the compiler lacks AVX-512 with VNNI and BF16"])],
          [missing="it needs an x86-64 processor"])])
GRAFT_PLUGIN([cpu_neon], [
  AS_CASE([$host_cpu], [aarch64], [GRAFT_CHECK_CFLAGS([-march=armv8.6-a+bf16+i8mm], [], [missing="the compiler lacks Armv8.6"])],
          [missing="it needs a 64-bit Arm processor"])])
AS_IF([test "$plugin_cpu_neon" = yes], [
  GRAFT_CHECK_CFLAGS([-fno-schedule-insns], [AC_SUBST([NO_EARLY_SCHEDULE], [-fno-schedule-insns])])])
AM_CONDITIONAL([BUILD_CPU], [test "$plugin_cpu_avx" = yes || test "$plugin_cpu_neon" = yes])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
GRAFT_PLUGIN([gpu_ocl], [
  PKG_CHECK_MODULES([OPENCL], [OpenCL], [], [missing="the OpenCL loader is missing (Debian: ocl-icd-opencl-dev)"])])
GRAFT_PLUGIN([gpu_vulkan], [
  AC_CHECK_PROGS([GLSLANG], [glslangValidator glslang])
  AS_IF([test -z "$GLSLANG"], [missing="glslang is missing (Debian: glslang-tools)"])
  PKG_CHECK_MODULES([VULKAN], [vulkan >= 1.2], [], [missing="the Vulkan loader is missing (Debian: libvulkan-dev)"])])
AC_ARG_VAR([GLSLANG], [the compiler of Vulkan's shaders; those for cooperative matrices need version 13 or later])
printf '#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n' >conftest.comp
AS_IF([test -n "$GLSLANG" && $GLSLANG --target-env vulkan1.1 -o conftest.spv conftest.comp >&AS_MESSAGE_LOG_FD 2>&1],
  [matrix_shaders=yes], [matrix_shaders="no: it needs glslang 13 or later"])
rm -f conftest.comp conftest.spv
AM_CONDITIONAL([HAVE_MATRIX_SHADERS], [test "$matrix_shaders" = yes])
AC_ARG_VAR([SYCL_CXX], [a SYCL compiler, for the drop-in's SYCL interop and the test of graft/sycl.hpp])
AC_PATH_PROGS([SYCL_CXX], [icpx])
AC_MSG_CHECKING([whether the drop-in's SYCL interop can be built])
AS_IF([test -z "$SYCL_CXX"], [sycl="no: SYCL_CXX names no SYCL compiler"],
      [test "$plugin_gpu_ocl" != yes], [sycl="no: it needs gpu_ocl"],
      [echo '#include <sycl/sycl.hpp>' >conftest.cc &&
       $SYCL_CXX -fsycl -fPIC -shared conftest.cc $OPENCL_LIBS -o conftest.so >&AS_MESSAGE_LOG_FD 2>&1], [sycl=yes],
      [sycl="no: $SYCL_CXX does not work, see config.log"])
rm -f conftest.cc conftest.so
AC_MSG_RESULT([$sycl])
AM_CONDITIONAL([BUILD_SYCL], [test "$sycl" = yes])
AC_CHECK_HEADER([simde/x86/avx512.h], [simde=yes], [simde="no: SIMDe is missing (Debian: libsimde-dev)"])
AM_CONDITIONAL([HAVE_SIMDE], [test "$simde" = yes])

# Installed files name each other by relative paths, so that the prefix can be moved.
GRAFT_RELATIVE_PATH([LIB_TO_INCLUDE], [$libdir], [$includedir])
GRAFT_RELATIVE_PATH([LIB_TO_BIN], [$libdir], [$bindir])
GRAFT_RELATIVE_PATH([BIN_TO_LIB], [$bindir], [$libdir])

AC_CONFIG_FILES([Makefile frontends/graft.pc frontends/dnnl/graft-dnnl.pc sdk/graft-backend.pc sdk/graft-config.cmake
                 sdk/graft-config-version.cmake])
AC_OUTPUT

cat <<SUMMARY

graft $PACKAGE_VERSION
  prefix:             $prefix
  backend fake:       yes
  backend reference:  yes
  backend cpu_avx:    $plugin_cpu_avx
  backend cpu_neon:   $plugin_cpu_neon
  backend gpu_ocl:    $plugin_gpu_ocl
  backend gpu_vulkan: $plugin_gpu_vulkan
  drop-in with SYCL:  $sycl
  tests:              $tests
  Vulkan matrices:    $matrix_shaders
  emulated AVX-512:   $simde
  sanitizers:         ${enable_sanitizers:-no}
SUMMARY
