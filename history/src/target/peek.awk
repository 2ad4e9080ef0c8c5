# Prints what a checkpoint would record now, without reading a file or keeping anything.

function has_any(set,    member) { for (member in set) return 1 }

END {
  settle_rows()
  if (has_any(row)) read_manifest()
  for (path in row) {
    state = !split(row[path], fact, " ") ? "" : fact[1] == "f" ? head_of(fact) " - -" : plain_state(fact, path)
    if (state != old[path] && !(state ~ /^f/ && index(old[path], head_of(fact) " ") == 1)) print "C" SEP old[path] SEP state SEP path
  }
}
