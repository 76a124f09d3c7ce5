#!/bin/sh
# usage: includes.sh FOLDER
# Holds the includes of the sources in FOLDER to lint/layers. The tests may include anything.
set -eu
cd "$1"
find base bench cli core examples frontends include plugins program sdk -name '*.[ch]' -o -name '*.[ch]pp' |
  grep -v '\.pb-c\.\|/embedded\.c$' | xargs awk '
  function folder_of(path) { return sub(/\/[^\/]*$/, "", path) ? path : "" }
  function complain(text) { print FILENAME ":" FNR ": " text >"/dev/stderr"; failed = 1 }

  FILENAME == "lint/layers" {
    if (/^#/ || !NF)
      next
    allowed[$1] = " " $1 " "
    tops[substr($1, 1, index($1 "/", "/"))] = 1
    for (i = 2; i <= NF; i++) {
      is_deep = sub(/\+$/, "", $i)
      if (!($i in allowed) && !(folder_of($i) in allowed))
        complain($i " does not stand above " $1)
      else
        allowed[$1] = allowed[$1] (is_deep ? allowed[$i] : $i " ")
    }
    next
  }
  FNR == 1 && !((own = folder_of(FILENAME)) in allowed) { complain("lint/layers does not have " own) }
  /^ *# *include *["<]/ && own in allowed {
    split($0, parts, /["<>]/)
    is_ours = /include *"/ || substr(parts[2], 1, index(parts[2], "/")) in tops
    if (is_ours && !index(allowed[own], " " folder_of(parts[2]) " ") && !index(allowed[own], " " parts[2] " "))
      complain(own " may not include " parts[2] "; see lint/layers")
  }
  END { exit failed }' lint/layers
