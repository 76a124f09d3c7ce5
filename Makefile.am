ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include
AM_CFLAGS = -std=c11 $(GRAFT_FLAGS) $(SANITIZER_FLAGS)
AM_CXXFLAGS = -std=c++17 $(GRAFT_FLAGS) $(SANITIZER_FLAGS)

backenddir = $(libdir)/graft/backends
PLUGIN_LDFLAGS = -module -avoid-version -shared

pkginclude_HEADERS = include/graft/graft.h include/graft/backend.h
lib_LTLIBRARIES =
backend_LTLIBRARIES =
noinst_LTLIBRARIES =
pkgconfig_DATA =
EXTRA_DIST = LICENSE README.md bootstrap

include core/Makefile.inc
include sdk/Makefile.inc
include frontends/Makefile.inc
include plugins/Makefile.inc
include cli/Makefile.inc

# The library finds its backends beside itself, in the build tree too.
all-local: $(backend_LTLIBRARIES)
	$(AM_V_at)$(MKDIR_P) lib/.libs/graft/backends
	$(AM_V_at)for name in $(backend_LTLIBRARIES:.la=.so); do \
	  $(LN_S) -f ../../../../.libs/$$name lib/.libs/graft/backends/$$name; done

# Libtool's .la files hold absolute paths, which would be wrong in a moved installation.
install-data-hook:
	cd '$(DESTDIR)$(backenddir)' && rm -f $(backend_LTLIBRARIES)
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && rm -f libgraft.la libgraft-dnnl.la
uninstall-local:
	cd '$(DESTDIR)$(backenddir)' && rm -f $(backend_LTLIBRARIES:.la=.so)
	cd '$(DESTDIR)$(libdir)' && rm -f libgraft.so* libgraft-dnnl.so*
