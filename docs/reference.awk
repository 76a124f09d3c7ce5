# Writes the API reference in Markdown from the headers that are given. A comment at the start of a line becomes prose,
# a divider a heading, and a declaration code, with the comments inside it.
function end_code() {
  if (is_in_code)
    print "```\n"
  is_in_code = 0
}

function print_prose(text) {
  sub(/^(\/\*| \*) ?/, "", text)
  sub(/ ?\*?\/$/, "", text)
  gsub(/</, "\\&lt;", text)
  print text
}

BEGIN {
  print "# API reference\n\nThis page is generated from the [stable headers](backends.md#versions)."
  print "[The C interface](api.md) and [Writing a backend](backends.md) are the tours.\n"
}
FNR == 1 {
  end_code()
  name = FILENAME
  match(name, /(graft|base|sdk)(\/[a-z]+)?\/[a-z]+\.h$/)
  name = substr(name, RSTART)
  sub(/^graft\/include\//, "", name)
  sub(/^graft\/base\//, "base/", name)
  sub(/^graft\/sdk\//, "sdk/", name)
  print "## " name "\n"
}
/^#ifn?def |^#(else|endif|include)|^#define GRAFT_[A-Z_]*_H$|^#define GRAFT_(API|PRINTF)|^extern "C"/ { next }
/^}$/ && !is_in_function { next }
/^\/\* ---- / && /----/ && /---- \*\/$/ {
  end_code()
  gsub(/^\/\* ---- | ---- \*\/$/, "")
  print "### " $0 "\n"
  next
}
/^\/\*/ || is_in_comment {
  end_code()
  is_in_comment = !/\*\/$/
  print_prose($0)
  if (!is_in_comment)
    print ""
  next
}
/^$/ { next }
is_in_function {
  is_in_function = !/^}$/
  next
}
{
  if (!is_in_code)
    print "```c"
  is_in_code = 1
  is_in_signature = is_in_signature || /^static inline /
  if (is_in_signature && sub(/ \{$/, ";")) {
    is_in_signature = 0
    is_in_function = 1
  }
  sub(/^(GRAFT_API|static inline) /, "")
  print
}
END { end_code() }
