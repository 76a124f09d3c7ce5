noinst_LTLIBRARIES += libsdk.la
libsdk_la_SOURCES = sdk/chain.c sdk/emit.c sdk/fuse.c sdk/geometry.c sdk/integer.c sdk/ir.c sdk/lower/gradient.c \
  sdk/lower/integer.c sdk/lower/lower.c sdk/lower/movement.c sdk/lower/norm.c sdk/lower/pointwise.c \
  sdk/lower/product.c sdk/lower/quantize.c sdk/lower/reduction.c sdk/lower/rules.h sdk/memory.c sdk/number.c \
  sdk/pool.c sdk/precision.c sdk/shape.c
libsdk_la_LIBADD = -lm

nobase_pkginclude_HEADERS = sdk/chain.h sdk/embed.h sdk/geometry.h sdk/gpu/driver.h sdk/gpu/kernels/layout.h \
  sdk/integer.h sdk/ir.h sdk/lower.h sdk/number.h sdk/pool.h sdk/precision.h sdk/schedule.h sdk/shape.h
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
