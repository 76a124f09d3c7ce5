noinst_LTLIBRARIES += libsdk.la
libsdk_la_SOURCES = sdk/ir/chain.c sdk/ir/dequantization.c sdk/ir/ir.c sdk/ir/masks.c sdk/lower/gradient.c \
  sdk/lower/integer.c sdk/lower/lower.c sdk/lower/movement.c sdk/lower/norm.c sdk/lower/pointwise.c \
  sdk/lower/product.c sdk/lower/quantize.c sdk/lower/reduction.c sdk/lower/rules.h sdk/lower/support.c \
  sdk/schedule/emit.c sdk/schedule/fuse.c sdk/schedule/memory.c
libsdk_la_LIBADD = libbase.la

# docs/backends.md promises that sources which use these keep building, and tests/abi holds them to it.
STABLE_SDK = base/arena.h base/geometry.h base/integer.h base/number.h base/shape.h base/traits.h \
  sdk/geometry.h sdk/ir/chain.h sdk/ir/ir.h sdk/lower/lower.h sdk/lower/support.h sdk/schedule/schedule.h
nobase_pkginclude_HEADERS = $(STABLE_SDK) base/precision.h sdk/embed.h sdk/gpu/chains.h sdk/gpu/driver.h \
  sdk/gpu/kernels/layout.h sdk/ir/dequantization.h
pkgconfig_DATA += sdk/graft-backend.pc
cmakedir = $(libdir)/cmake/graft
cmake_DATA = sdk/graft-config.cmake sdk/graft-config-version.cmake
# What a GPU backend of a vendor's embeds.
nobase_dist_pkgdata_DATA = sdk/embed.sh $(GPU_KERNELS)
nobase_nodist_pkgdata_DATA = $(GPU_ENUMS)

# Libtool does not install the archives that it makes for shared objects.
install-exec-local: libsdk.la libgpu.la
	$(MKDIR_P) '$(DESTDIR)$(libdir)'
	$(INSTALL_DATA) .libs/libsdk.a '$(DESTDIR)$(libdir)/libgraft-sdk.a'
	$(INSTALL_DATA) .libs/libgpu.a '$(DESTDIR)$(libdir)/libgraft-gpu.a'
