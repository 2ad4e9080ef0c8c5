# Turns what a `stat` prints into the rows that GNU's find would have. Output is listed twice, and the
# path `/.` marks the end.

function flush_row(    fact, bits, row, path) {
  if (split(pending, fact, " ") < 8) return
  bits = from_hex(substr(fact[1], 2))
  row = sprintf("%s %o%s", substr("?pc?d?b?f?l?s???", int(bits / 4096) + 1, 1), bits % 4096, substr(pending, index(pending, " ")))
  path = path_in(row)
  if (path == last_path && last_row ~ /^d/) { last_row = "x" substr(row, 2); return }
  if (last_row != "") print last_row
  last_row = path == "/." ? "e end" : row; last_path = path
}

function from_hex(digits,    at, number) {
  for (at = 1; at <= length(digits); at++) number = number * 16 + index("0123456789abcdef", tolower(substr(digits, at, 1))) - 1
  return number
}

substr($0, 1, 1) == SEP { flush_row(); pending = $0; next }
{ pending = pending NEWLINE_MARK $0 }
END { flush_row(); if (last_row != "") print last_row }
