# Turns what a `stat` prints into the rows that GNU's find would have. Output is listed twice, and the
# path `/.` marks the end. busybox's awk is slow, so a file's row takes as few steps as it can.

function type_and_mode(digits,    at, bits) {
  for (at = 1; at <= 4; at++) bits = bits * 16 + index("0123456789abcdef", tolower(substr(digits, at, 1))) - 1
  return sprintf("%s %o", substr("?pc?d?b?f?l?s???", int(bits / 4096) + 1, 1), bits % 4096)
}

# A folder's row is held back until the next shows whether it comes again.
function flush_row(    path) {
  path = pending ~ /^d/ ? path_in(pending) : ""
  if (folder != "") print (path == folder_path ? "x" substr(folder, 2) : folder)
  if (path == "" && pending != "") print pending
  if (path == "/.") print "e end"
  folder = path == "" || path == "/." || (folder != "" && path == folder_path) ? "" : pending; folder_path = path
}

!/^\037[0-9a-fA-F]/ { pending = pending NEWLINE_MARK $0; next }
{
  if (is_plain) print pending; else flush_row()
  if (!((digits = substr($0, 2, 4)) in heads)) heads[digits] = type_and_mode(digits)
  is_plain = folder == "" && digits !~ /^4/; pending = heads[digits] substr($0, 6)
}
END { flush_row(); if (folder != "") print folder }
