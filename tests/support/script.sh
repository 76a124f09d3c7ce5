# What the script tests share. They run in the build folder, with $srcdir set.
set -u
unset GRAFT_BACKENDS GRAFT_BACKEND_PATH GRAFT_CPU_ISA
source_dir=$(cd "$srcdir" && pwd)
build_dir=$(pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
passed=0 failed=0
[ "$(uname -m)" = aarch64 ] && cpu=cpu_neon || cpu=cpu_avx

# expect NAME COMMAND...
expect() {
  name=$1
  shift
  if "$@" >"$work/log" 2>&1; then
    passed=$((passed + 1))
    echo "ok   $name"
  else
    failed=$((failed + 1))
    echo "FAIL $name"
    grep -v '^ok ' "$work/log" | tail -n 30
  fi
}

# prints TEXT COMMAND...
prints() {
  text=$1
  shift
  "$@" >"$work/printed" 2>&1
  cat "$work/printed"
  grep -qF -- "$text" "$work/printed"
}

finish() {
  echo "$passed passed, $failed failed"
  [ "$failed" = 0 ]
}

# needs_python MODULES, with commas between them. It sets $python, or skips the rest of the script.
needs_python() {
  python=${PYTHON:-python3}
  "$python" -c "import $1" 2>/dev/null && return
  echo "SKIP: ${0##*/} needs a Python, named by PYTHON, with the packages of tests/requirements.txt"
  finish && exit 77
  exit 1
}
