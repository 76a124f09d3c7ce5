# GRAFT_CHECK_CFLAGS(FLAGS, IF-ACCEPTED, IF-NOT)
AC_DEFUN([GRAFT_CHECK_CFLAGS], [
  AC_MSG_CHECKING([whether $CC accepts $1])
  graft_saved_cflags=$CFLAGS
  CFLAGS="$CFLAGS -Werror $1"
  AC_COMPILE_IFELSE([AC_LANG_SOURCE([int graft_probe;])], [graft_accepted=yes], [graft_accepted=no])
  CFLAGS=$graft_saved_cflags
  AC_MSG_RESULT([$graft_accepted])
  AS_IF([test "$graft_accepted" = yes], [$2], [$3])
])

# GRAFT_PLUGIN(NAME, CHECKS)
# An optional backend. CHECKS sets $missing to the reason if it cannot be built. Defines the conditional BUILD_NAME,
# and $plugin_NAME for the summary.
AC_DEFUN([GRAFT_PLUGIN], [
  AC_ARG_ENABLE(m4_translit([$1], [_], [-]),
    [AS_HELP_STRING([--disable-]m4_translit([$1], [_], [-]), [leave out the $1 backend])])
  missing=
  AS_IF([test "$enable_$1" = no], [missing="it is disabled"], [$2])
  AS_IF([test -n "$missing" && test "$enable_$1" = yes], [AC_MSG_ERROR([cannot build $1: $missing])])
  AS_IF([test -z "$missing"], [plugin_$1=yes], [plugin_$1="no: $missing"])
  AM_CONDITIONAL([BUILD_]m4_toupper([$1]), [test -z "$missing"])
])

# GRAFT_RELATIVE_PATH(VARIABLE, FROM, TO)
# Substitutes the path between two installation folders.
AC_DEFUN([GRAFT_RELATIVE_PATH], [
  $1=$(
    test "$prefix" != NONE || prefix=$ac_default_prefix
    test "$exec_prefix" != NONE || exec_prefix=$prefix
    eval "from=\"$2\" to=\"$3\""
    eval "from=\"$from\" to=\"$to\""
    realpath -m -s --relative-to="$from" "$to"
  )
  AC_SUBST([$1])
])
