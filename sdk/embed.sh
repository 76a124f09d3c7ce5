#!/bin/sh
# usage: embed.sh [--below FOLDER] FILE...
# Prints C that holds the files, for sdk_file_named(). A name is the path below that folder's name, or else the last part.
set -eu
below=
if [ "${1:-}" = --below ]; then
  below=$2/
  shift 2
fi
echo '#include "sdk/embed.h"'
number=0
for file; do
  echo "static _Alignas(4) const unsigned char file_$((number += 1))[] = {"
  od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
  echo "0};"
done
echo "const sdk_file sdk_files[] = {"
number=0
for file; do
  [ -z "$below" ] && name=${file##*/} || name=${file##*"$below"}
  echo "{\"$name\", file_$((number += 1)), sizeof file_$number - 1},"
done
echo "{0}};"
