# Turns what a `stat` prints into the rows that GNU's find would have. The path `/` marks the end.

function flush_row(    field, fact, bits, type) {
  if (split(pending, field, SEP) != 3) return
  if (field[3] == "/") { print "e end"; return }
  split(field[2], fact, " ")
  bits = from_hex(fact[1])
  type = substr("?pc?d?b?f?l?s???", int(bits / 4096) + 1, 1)
  printf "%s %o %s %s %s %s%s\n", type, bits % 4096, fact[2], fact[3], fact[4], fact[5], SEP field[3] SEP
}

function from_hex(digits,    at, number) {
  for (at = 1; at <= length(digits); at++) number = number * 16 + index("0123456789abcdef", tolower(substr(digits, at, 1))) - 1
  return number
}

substr($0, 1, 1) == SEP { flush_row(); pending = $0; next }
{ pending = pending NEWLINE_MARK $0 }
END { flush_row() }
