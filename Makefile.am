ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include
AM_CFLAGS = -std=c11 $(GRAFT_FLAGS) $(SANITIZER_FLAGS)
AM_CXXFLAGS = -std=c++17 $(GRAFT_FLAGS) $(SANITIZER_FLAGS)

backenddir = $(libdir)/graft/backends
PLUGIN_LDFLAGS = -module -avoid-version -shared

pkginclude_HEADERS = include/graft/graft.h include/graft/backend.h include/graft/ocl.h include/graft/sycl.hpp include/graft/vulkan.h
lib_LTLIBRARIES =
backend_LTLIBRARIES =
noinst_LTLIBRARIES =
pkgconfig_DATA =
EXTRA_DIST = .clang-format .clang-tidy bootstrap debian lint/includes.sh lint/layers pyproject.toml python/graft \
  python/wheel.sh setup.py

# What `./bootstrap check` installs for the tests, unless the environment names other places.
TEST_ENV = $(abs_top_builddir)/test-env
export PYTHON ?= $(firstword $(wildcard $(TEST_ENV)/python/bin/python) python3)
export TORCH_PYTHON ?= $(TEST_ENV)/torch/bin/python
export ONEDNN_PREFIX ?= $(TEST_ENV)/onednn
export MODELS ?= $(TEST_ENV)/models

include base/Makefile.inc
include core/Makefile.inc
include program/Makefile.inc
include sdk/Makefile.inc
include frontends/Makefile.inc
include sdk/gpu/Makefile.inc
include plugins/Makefile.inc
include cli/Makefile.inc
include examples/Makefile.inc
include docs/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc

# The library finds its backends beside itself, in the build tree too.
all-local: $(backend_LTLIBRARIES)
	$(AM_V_at)$(MKDIR_P) lib/.libs/graft/backends
	$(AM_V_at)for name in $(backend_LTLIBRARIES:.la=.so); do \
	  $(LN_S) -f ../../../../.libs/$$name lib/.libs/graft/backends/$$name; done

clean-local:
	rm -rf lib/.libs/graft fuzz wheel
dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +

# Libtool's .la files hold absolute paths, which would be wrong in a moved installation.
install-data-hook:
	cd '$(DESTDIR)$(backenddir)' && rm -f $(backend_LTLIBRARIES)
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && rm -f libgraft.la libgraft-dnnl.la libgraft-ort.la
uninstall-local:
	cd '$(DESTDIR)$(backenddir)' && rm -f $(backend_LTLIBRARIES:.la=.so)
	cd '$(DESTDIR)$(libdir)' && rm -f libgraft.so* libgraft-dnnl.so* libgraft-ort.so libgraft-sdk.a libgraft-gpu.a

CODE = $$(find base bench cli core examples frontends include plugins program sdk tests -path tests/abi/1.0 -prune -o \
  '(' -name '*.[ch]' -o -name '*.c[cl]' -o -name '*.[ch]pp' ')' ! -name '*.pb-c.*' ! -name embedded.c ! -name enums.h \
  -print | sort)
TIDY = xargs -n 1 -P "$$(nproc)" sh -c 'clang-tidy --quiet "$$@" -- $$TIDY_FLAGS' tidy
TIDY_CPPFLAGS = -D_GNU_SOURCE -I$(abs_top_srcdir) -I$(abs_top_srcdir)/include -isystem $(abs_top_builddir) \
  -isystem $(ONEDNN_PREFIX)/include -DHAS_OPENCL -DPACKAGE_VERSION="" -DBUILD_DIR="" -DSOURCE_DIR="" $(JANSSON_CFLAGS) \
  $(CHECK_CFLAGS) $(TBB_CFLAGS) $(PROTOBUF_C_CFLAGS) $(LIBZIP_CFLAGS) $(OPENCL_CFLAGS) $(VULKAN_CFLAGS) \
  -Wall -Wextra -fno-caret-diagnostics

.PHONY: format lint lint-arm wheel
wheel:
	$(top_srcdir)/python/wheel.sh '$(abs_top_srcdir)' '$(abs_top_builddir)/wheel' '$(abs_top_builddir)/dist'
format:
	cd $(top_srcdir) && clang-format -i $(CODE) && $(PYTHON) -m ruff format
lint: $(BUILT_SOURCES)
	$(top_srcdir)/lint/includes.sh $(top_srcdir)
	cd $(top_srcdir) && $(PYTHON) -m ruff check && $(PYTHON) -m ruff format --check && $(PYTHON) -m mypy
	$(PYTHON) -B $(top_srcdir)/bench/chart.py --check
	cd $(top_srcdir) && clang-format --dry-run -Werror $(CODE)
	cd $(top_srcdir) && echo $(CODE) | tr ' ' '\n' | grep '\.c$$' | grep -v cpu_neon/ | \
	  TIDY_FLAGS='$(TIDY_CPPFLAGS) -std=c11 $(AVX2_CFLAGS)' $(TIDY)
	cd $(top_srcdir) && find plugins/cpu -name '*_kernel.c' | TIDY_FLAGS='$(TIDY_CPPFLAGS) -std=c11 $(AVX512_CFLAGS)' $(TIDY)
	cd $(top_srcdir) && echo $(CODE) | tr ' ' '\n' | grep '\.cpp$$' | TIDY_FLAGS='$(TIDY_CPPFLAGS) -std=c++17' $(TIDY)
# This needs the headers that `./bootstrap arm` installs.
lint-arm:
	cd $(top_srcdir) && echo plugins/cpu_neon/*.c plugins/cpu/gemm/blocks_kernel.c | \
	  TIDY_FLAGS='$(TIDY_CPPFLAGS) -std=c11 --target=aarch64-linux-gnu $(NEON_CFLAGS)' $(TIDY)
