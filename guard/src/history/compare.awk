# Compares the wishes with the last checkpoint. Fills `change` with what has to be done, `conflict`
# with newer work that is in the way, and `beyond` with what cannot be brought back.

BEGIN { ACTION = ENVIRON["reach_action"]; IS_FORCED = ENVIRON["reach_force"] != ""; read_manifests() }

{ mark[$2] = $1; wanted[$2] = $3; left[$2] = $4; is_broken[$2] = $5 }

function read_manifests(    root, file, line, at, path) {
  while ((getline root < "known-roots") > 0) {
    roots[root]; file = "roots" root "/.state/manifest"
    while ((getline line < file) > 0) {
      at = index(line, SEP); path = root substr(line, 2, at - 2)
      if (at < length(line)) present[path] = substr(line, at + 1); else delete present[path]
    }
    close(file)
  }
}

function now_at(path) { return path in present ? present[path] : "" }
function wish_for(path) { return path in wanted ? wanted[path] : "" }
function is_folder(state) { return state ~ /^[dxo]/ }

function is_in_a_root(path,    root) {
  for (root in roots) if (is_under(path, root)) return path !~ /\/\.\.(\/|$)/
  return 0
}

function compare_all(    path) {
  for (path in wanted) if (is_in_a_root(path)) compare(path)
  find_renames()
  for (path in change) if (wanted[path] != "") check_way_to(path)
  for (path in present) check_folders_around(path)
}

function compare(path,    now) {
  now = now_at(path)
  if (is_same(now, wanted[path])) return
  if (type_of(wanted[path]) == "o") { objects[parent(path)]; return }
  if (type_of(wanted[path]) == "x" || is_unheld(wanted[path])) { sought[path]; return }
  if (mark[path] == "aux") {
    if (wanted[path] == "" ? type_of(now) == "x" && ACTION == "rewind" : now == "") change[path]
  } else if (is_folder(now) && is_folder(wanted[path])) {
    if (is_same(now, left[path])) change[path]
  } else if ((is_same(now, left[path]) && !is_broken[path]) || (now == "" && ENVIRON["reach_lenient"] != "") || (is_folder(now) && is_folder(left[path]))) {
    change[path]
  } else if (ACTION == "undo" && !IS_FORCED && mark[path] ~ /^git/ && path ~ /\/(index|refs\/stash)$/) {
    # Newer staged work and newer stashes stay, and dropped stashes go on top of them.
    if (path ~ /\/logs\/refs\/stash$/) restash[path]
  } else {
    conflict[path]; change[path]
  }
}

# What no checkpoint holds can still come back if it was only renamed, or set aside by a rewind.
function find_renames(    path, place, count, asides, at) {
  for (path in change) if (wanted[path] == "" && (is_unheld(now_at(path)) || type_of(now_at(path)) == "x")) place[content_of(now_at(path))] = path
  while ((getline path < "set-aside") > 0) { split(path, asides, SEP); aside[asides[2] SEP asides[3]] = asides[1] }
  close("set-aside")
  for (path in sought) {
    if (content_of(wanted[path]) in place && now_at(path) == "") { source[path] = place[content_of(wanted[path])]; is_source[source[path]] }
    else if ((path SEP wanted[path]) in aside && is_same(now_at(path), left[path])) source[path] = ENVIRON["store"] "/aside/" aside[path SEP wanted[path]] path
    else if (type_of(wanted[path]) == "f") beyond[path]
    if (path in source) change[path]
  }
}

# A file or a link may now stand where a folder is needed.
function check_way_to(path) {
  while ((path = parent(path)) != "" && !(path in is_checked)) {
    is_checked[path]
    if (now_at(path) != "" && !is_folder(now_at(path)) && !(path in change)) obstacle[path]
  }
}

# A folder that has to go may hold newer work. A plain one then stays, for that work's sake.
function check_folders_around(path,    folder) {
  if ((path in change && wanted[path] == "") || path in obstacle) return
  folder = parent(path)
  if (type_of(present[path]) == "r") folder = git_dir_of(path)
  if (!(folder in change) || is_folder(wish_for(folder)) || role_of(path, type_of(present[path])) == "aux") return
  if (wish_for(folder) != "" || git_part(path) != "") { conflict[path]; is_emptied[folder] } else is_shared[folder]
}
