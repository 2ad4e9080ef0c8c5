# Turns the wishes of a diff into two commits for `git fast-import`, and what has no place in a patch
# into remarks. Paths outside the workspace go into two more.

{
  path = $2; side = is_under(path, WORKSPACE) ? "in" : "out"
  if ($1 == "aux") next
  if ($1 ~ /^git/ || git_part(path "/") != "") {
    if (type_of($3 $4) == "r" || path ~ /\/(HEAD|index)$/) print shown(path) ": " change() >> "remarks"
  } else if (is_unheld($3) || is_unheld($4)) {
    print shown(path) ": " change() ", and too large or unreadable to show" >> "remarks"
  } else {
    name = for_git(side == "in" ? substr(path, length(WORKSPACE) + 2) : substr(path, 2))
    lines[side "-before", ++count[side]] = entry($3, name); lines[side "-after", count[side]] = entry($4, name)
  }
}

function change() {
  if (type_of($3) == "r" && type_of($4) == "r") return substr(content_of($3), 1, 12) " -> " substr(content_of($4), 1, 12)
  return $3 == "" ? "added" : $4 == "" ? "deleted" : "modified"
}

function entry(state, name,    target, mode) {
  mode = "00" part(state, 2)
  if (type_of(state) == "f") return "M " (substr(mode, length(mode) - 2, 1) % 2 ? "755 " : "644 ") blob_of(state) " " name "\n"
  if (type_of(state) != "l") return ""
  target = replace(content_of(state), NEWLINE_MARK, "\n")
  return "M 120000 inline " name "\ndata " length(target) "\n" target "\n"
}

function commit(side, moment,    at) {
  printf "commit refs/%s-%s\ncommitter reach <reach@localhost> 0 +0000\ndata 0\n", side, moment
  for (at = 1; at <= count[side]; at++) printf "%s", lines[side "-" moment, at]
  print ""
}

END { commit("in", "before"); commit("in", "after"); commit("out", "before"); commit("out", "after") }
