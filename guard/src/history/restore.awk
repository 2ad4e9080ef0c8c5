# Acts on the comparison. `plan` lists it, `check` says what is still not as wished, and `apply`
# writes the script `restore`, and the list `staged` of the blobs that it moves into place.

END {
  STEP = ENVIRON["reach_step"]
  compare_all()
  for (path in obstacle) { conflict[path]; change[path]; mark[path] = "made"; wanted[path] = "d 755 " MY_OWNER " 0 -" }
  if (STEP == "check") exit report_remainder()
  if (STEP == "conflicts") { for (path in conflict) print "  " shown(path) | "sort"; exit 0 }
  if (!IS_FORCED) for (path in conflict) { delete change[path]; if (path in obstacle) drop_changes_under(path) }
  if (STEP == "plan") print_plan(); else write_script()
}

function drop_changes_under(folder,    path) { for (path in change) if (is_under(path, folder)) delete change[path] }
function is_counted(path) { return mark[path] != "aux" && (git_part(path) == "" || type_of(wanted[path] now_at(path)) == "r" || path ~ /\/(HEAD|index)$/) }

function print_plan(    path) {
  for (path in change) if (is_counted(path)) print (wanted[path] == "" ? "remove   " : "restore  ") shown(path) | "sort -k 2"
  for (path in beyond) print "not held " shown(path) | "sort -k 2"
}

function report_remainder(    path, folder, status, gone) {
  for (path in change) {
    if (mark[path] == "aux" || (wanted[path] == "" && is_folder(now_at(path)))) continue
    for (folder = path; folder != "" && type_of(now_at(folder)) != "x"; folder = parent(folder)) continue
    if (folder != "") continue
    if (content_of(wanted[path]) == content_of(now_at(path)) && part(wanted[path], 2) == part(now_at(path), 2)) print shown(path) " is back, but only root could give it its owner again"
    else { print shown(path) " is not as it was"; status = 1 }
  }
  for (path in beyond) if (ENVIRON["reach_has_trash"] == "") { print shown(path) " is not back, since it was too large or could not be read"; status = 1 }
  return status
}

function say(line) { flush_batch(); print line > "restore" }

# Calls with the same start and end are run as one.
function batch(start, word, end) {
  if (start != batch_start || end != batch_end || batch_size >= 200) flush_batch()
  batch_start = start; batch_end = end; batch_words = batch_words " " for_shell(word); batch_size++
}

function flush_batch() {
  if (batch_size) print batch_start batch_words " " batch_end > "restore"
  batch_size = 0; batch_words = ""
}

# Fills `sorted` with the changed paths, outermost first.
function sort_changes(    path, count, command) {
  printf "" > "asked"
  for (path in change) print path > "asked"
  close("asked"); command = "sort asked"
  while ((command | getline path) > 0) sorted[++count] = path
  close(command)
  return count
}

function may_write(state) { return state == "" || MY_USER == "0" || index(part(state, 3), MY_USER ":") == 1 }

function write_script(    total, at, path, count, folder) {
  total = sort_changes()
  printf "" > "staged"
  say("umask 022; move='mv -f'; [ ! -d /sys/fs/selinux ] || ! mv -Z --help >/dev/null 2>&1 || move='mv -fZ'")
  for (at = 1; at <= total; at++) open_folders_for(sorted[at])
  for (at = 1; at <= total; at++) if (sorted[at] in is_source) { set_aside(sorted[at]); moved_to[sorted[at]] }
  for (at = total; at > 0; at--) clear_away(sorted[at])
  for (at = 1; at <= total; at++) if (type_of(wanted[sorted[at]]) == "d") batch("umask 077; mkdir -p", sorted[at], "; umask 022")
  for (at = 1; at <= total; at++) put_back(sorted[at])
  move_staged_files()
  for (path in change) if (mark[path] ~ /^git/ && wanted[path] != "" && path ~ /\/(HEAD|index|refs\/.*)$/) objects[git_dir_of(replace(path, "/logs/refs/", "/refs/")) "/objects"]
  for (folder in objects) print folder > "to-mirror"
  for (path in restash) store_stashes(path)
  for (at = total; at > 0; at--) if (type_of(wanted[sorted[at]]) == "d") { set_owner(sorted[at], sorted[at]); delete opened[sorted[at]] }
  for (path in opened) say("chmod " part(present[path], 2) " " for_shell(path) " 2>/dev/null")
  say("rm -rf stage")
  for (path in change) if (is_counted(path)) count++
  for (path in restash) count++
  print count + 0, needs_root + 0
}

function open_folders_for(path,    folder, mode) {
  if (!may_write(now_at(parent(path))) || (type_of(wanted[path]) != "r" && !may_write(wanted[path])) || (path in roots && !may_write(now_at(path)))) needs_root = 1
  for (folder = type_of(now_at(path)) == "d" ? path : parent(path); folder != "" && !(folder in is_open); folder = parent(folder)) {
    is_open[folder]; mode = "00" part(now_at(folder), 2)
    if (type_of(now_at(folder)) == "d" && substr(mode, length(mode) - 2, 1) != 7) { say("chmod u+rwx " for_shell(folder) " 2>/dev/null"); opened[folder] }
  }
}

# What is not held is moved into the store rather than deleted, so that this can be taken back too.
function set_aside(path,    place) {
  place = ENVIRON["store"] "/aside/" ENVIRON["reach_own_id"] path
  say("mkdir -p " for_shell(parent(place)) " && mv -f " for_shell(path) " " for_shell(place))
  print ENVIRON["reach_own_id"] SEP path SEP now_at(path) >> "set-aside"
}

function clear_away(path,    now, is_replaced) {
  now = now_at(path)
  is_replaced = wanted[path] != "" && !(path in source) && (type_of(now) == type_of(wanted[path]) || is_folder(now) && is_folder(wanted[path]))
  if (now == "" || path in moved_to) return
  if (is_unheld(now) ? content_of(now) !~ /^\?/ || part(now, 4) > 0 : type_of(now) == "x" && !is_replaced) set_aside(path)
  else if (is_replaced && type_of(now) != "l") return
  else if (type_of(now) == "r") say(project_git(git_dir_of(path)) "update-ref -d --no-deref " for_shell(substr(path, length(git_dir_of(path)) + 2)) " 2>/dev/null")
  else if (!is_folder(now)) batch("rm -f", path, "")
  else if (wanted[path] != "" || git_part(path "/") != "" || path in is_emptied) { if (IS_FORCED || !(path in is_emptied)) batch("rm -rf", path, "") }
  else batch("rmdir", path, "2>/dev/null")
}

function make_parent(path) {
  path = parent(path)
  if (!is_folder(now_at(path)) && type_of(wish_for(path)) != "d" && !(path in is_made)) { say("mkdir -p " for_shell(path "/")); is_made[path] }
}

function put_back(path,    state, folder, name) {
  state = wanted[path]
  if (state == "" || type_of(state) == "d") return
  make_parent(path)
  if (path in source) {
    say("mv -f " for_shell(source[path] in moved_to ? ENVIRON["store"] "/aside/" ENVIRON["reach_own_id"] source[path] : source[path]) " " for_shell(path))
  } else if (type_of(state) == "r") {
    say("mkdir -p " for_shell(parent(path)) "; echo " for_shell(content_of(state)) " >" for_shell(path ".lock") " && mv -f " for_shell(path ".lock") " " for_shell(path))
  } else if (type_of(state) == "l") {
    say("ln -s -- " for_shell(content_of(state)) " " for_shell(path))
    if (part(state, 3) != MY_OWNER) say("chown -h " part(state, 3) " " for_shell(path) " 2>/dev/null")
  } else {
    # Git checks out no file that is named like its own directory.
    name = tolower(name_of(path)) == ".git" ? "dot-git" : name_of(path)
    folder = name == name_of(path) ? parent(path) "/" : path
    if (!(folder in shelf)) { shelf[folder] = ++shelves; shelf_folder[shelves] = folder }
    print "100644 " blob_of(state) "\t" for_git(shelf[folder] "/" name) > "staged"
    shelf_file[shelf[folder], ++shelf_size[shelf[folder]]] = "stage/" shelf[folder] "/" name
    set_owner("stage/" shelf[folder] "/" name, path); files++
  }
}

function set_owner(place, path) {
  if (part(wanted[path], 3) != MY_OWNER) say("chown " part(wanted[path], 3) " " for_shell(place) " 2>/dev/null")
  # GNU's chmod leaves a folder's setgid bit alone unless the mode has five digits.
  batch("chmod " (type_of(wanted[path]) == "d" ? substr("0000" part(wanted[path], 2), length(part(wanted[path], 2))) : part(wanted[path], 2)), place, "")
}

# A file that is a mount, or whose folder cannot be written, is written in place.
function move_staged_files(    number, at, done, told) {
  say("place() { to=$1; shift; $move \"$@\" \"$to\" 2>/dev/null </dev/null || for file; do [ ! -e \"$file\" ] || cat \"$file\" >\"$to${file##*/}\"; done; }")
  for (number = 1; number <= shelves; number++) {
    for (at = 1; at <= shelf_size[number]; at++) {
      batch("place " for_shell(shelf_folder[number]), shelf_file[number, at], "")
      if (files >= 500 && ++done >= told + files / 5) { told = done; say("echo 'restored " done " of " files " files' >&2") }
    }
  }
}

function store_stashes(path,    command, line, field, known, side) {
  for (side = 0; side < 3; side++) {
    if (blob_of(line = side == 0 ? left[path] : side == 1 ? now_at(path) : wanted[path]) == "") continue
    command = SEEDED_GIT "cat-file blob " blob_of(line)
    while ((command | getline line) > 0) {
      split(line, field, " ")
      if (side < 2) known[field[2]]
      else if (!(field[2] in known)) print project_git(git_dir_of(replace(path, "/logs/refs/", "/refs/"))) "update-ref --create-reflog -m " for_shell(substr(line, index(line, "\t") + 1)) " refs/stash " for_shell(field[2]) > "restash"
    }
    close(command)
  }
  print git_dir_of(replace(path, "/logs/refs/", "/refs/")) "/objects" > "to-mirror"
}
