#!/bin/sh
# The rule for includes passes the sources, and catches what it is there for.
. "$srcdir/tests/support/script.sh"

(cd "$source_dir" && cp -R base bench cli core examples frontends include lint plugins program sdk "$work")
chmod -R u+w "$work"

# refuses FILE LINE MESSAGE
refuses() {
  mkdir -p "$work/${1%/*}" && echo "$2" >"$work/$1"
  ! "$work/lint/includes.sh" "$work" 2>"$work/said" && rm "$work/$1" && grep -F "$3" "$work/said"
}
expect "the sources keep the rule" "$work/lint/includes.sh" "$work"
expect "the core cannot include the SDK" refuses core/graph/new.c '#include "sdk/ir/ir.h"' "core/graph may not include"
expect "nor in angle brackets" refuses core/plan/new.h '#include <sdk/geometry.h>' "core/plan may not include"
expect "nor by a relative path" refuses core/plan/new.c '#include "../../sdk/geometry.h"' "core/plan may not include"
expect "a layer cannot include a higher one" refuses core/support/new.c '#include "core/plan/plan.h"' "may not include"
expect "the ONNX reader cannot include the core" refuses frontends/onnx/ops/new.c '#include "core/graph/op.h"' "may not"
expect "nor more of a program than its source" refuses frontends/onnx/new.c '#include "program/binding.h"' "may not"
expect "a new folder needs a place" refuses core/new/new.c '#include <stdio.h>' "does not have core/new"
finish
