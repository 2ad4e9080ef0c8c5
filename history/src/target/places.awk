# Copies a manifest to the file `shortened` without its outdated lines, and prints where its contents are.

/\/$/ { at = index($0, SEP); states[substr($0, at + 1)] = substr($0, 1, at - 1) }

END {
  print "" > "shortened"
  for (path in states) {
    if (states[path] != "") print states[path] SEP path > "shortened"
    if (states[path] ~ /^f/) places[rest_of(states[path])]
  }
  for (place in places) print place
  exit close("shortened") != 0
}
