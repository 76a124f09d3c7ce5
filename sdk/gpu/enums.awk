# Turns the enumerations of C headers into macros, so that the kernels use the host's names and numbers.
{ gsub(/\/\*[^*]*\*\//, "") }
/^typedef enum (graft_dtype|sdk_opcode|sdk_integer_op|ir_fold|ir_softmax) / { is_inside = 1; value = 0 }
is_inside {
  line = $0
  while (match(line, /[A-Z][A-Z0-9_]+( = [0-9]+)?/)) {
    if (split(substr(line, RSTART, RLENGTH), parts, " = ") > 1)
      value = parts[2]
    print "#define", parts[1], value++
    line = substr(line, RSTART + RLENGTH)
  }
  if ($0 ~ /}/)
    is_inside = 0
}
