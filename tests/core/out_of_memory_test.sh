#!/bin/sh
. "$srcdir/tests/support/script.sh"

for engine in cpu reference; do
  expect "each allocation fails cleanly on $engine" tests/out_of_memory $engine "$source_dir"/examples/*.json
done
finish
