# Reads the rows that differ between two listings of a root, and works out each path's new state.

BEGIN {
  ROOT = ENVIRON["reach_root"]; STATE = ENVIRON["reach_state"]
  IS_FIRST = (getline line < (STATE "/listing")) <= 0
  IS_SURVEY = (getline line < (STATE "/survey")) >= 0
  NOTABLE = SEP "[rx]|/[.]git" SEP
  srand(); NOW = srand()
  split(ENVIRON["output_names"], names, "\n"); for (at in names) output_name[names[at]]
  split(ENVIRON["certain_outputs"], names, "\n"); for (at in names) certain_output[names[at]]
  while ((getline line < (STATE "/starts")) > 0) starts[line]
  # A file that changed within the clock's last step may have changed again without showing it.
  while ((getline line < (STATE "/recent")) > 0) { split(line, names, SEP); recent[names[2]] = line }
  close(STATE "/listing"); close(STATE "/survey"); close(STATE "/starts"); close(STATE "/recent")
}

$0 == "+e end" { has_end = 1; next }
$0 == "-e end" { has_end = 0; is_cut = 1; next }
NF == 3 && /^-[a-z] / { went[$2] = substr($0, 2) }
NF == 3 && /^\+[a-z] / { came[$2] = substr($0, 2); rows++ }

function absolute(path) { return ROOT substr(path, 2) }

function has_output_name(path) {
  return (name_of(path) in output_name || path ~ /\.egg-info$/) && path != "." && git_part(absolute(path)) == ""
}

# The path that a row stands for, or nothing. A folder with a listing of its own has two rows.
function path_of(listed) {
  if (listed ~ /^\//) return "."
  if (listed ~ /^\.\/.*\/\.(\/|$)/) { sub(/\/\.$/, "", listed); return replace(listed, "/./", "/") }
  return listed in starts ? "" : listed
}

# Fills `row` with each touched path's new row, which is empty if it is gone.
function settle_rows(    listed, path) {
  for (listed in recent) if (!(listed in went) && !(listed in came)) came[listed] = recent[listed]
  for (listed in went) if (!(listed in came) && (path = path_of(listed)) != "") row[path] = ""
  for (listed in came) {
    if ((path = path_of(listed)) == "") continue
    if (listed in went && went[listed] == came[listed] && !(listed in recent) && !has_output_name(path)) continue
    row[path] = came[listed]
  }
}

# Fills `old` for the touched paths, and the sets that decisions about other paths need.
function read_manifest(    line, at, path, state, file) {
  file = STATE "/manifest"
  for (path in row) old[path] = ""
  while ((getline line < file) > 0) {
    at = index(line, SEP); path = substr(line, 1, at - 1)
    if (path in row) old[path] = substr(line, at + 1)
    if (line ~ NOTABLE || path in notable) notable[path] = substr(line, at + 1)
  }
  close(file)
  for (path in row) if (path ~ /\/\.git$/) notable[path] = row[path]
}

function may_read(mode, owner,    who) {
  mode = substr("000" mode, length(mode) + 1); split(owner, who, ":")
  if (MY_USER == "0") return 1
  if (who[1] == MY_USER) return substr(mode, 1, 1) >= 4
  return substr(mode, index(substr(identity, length(MY_USER) + 1) " ", " " who[2] " ") ? 2 : 3, 1) >= 4
}

function is_closed(state) { return type_of(state) == "d" && !may_read(part(state, 2), part(state, 3)) }

# Fills `new`. A file's state lacks its content, and is in `unread`, until it has been hashed.
function derive_state(path,    field, fact, head, role) {
  split(row[path], field, SEP); split(field[1], fact, " ")
  role = role_of(absolute(path), row[path] == "" ? type_of(old[path] "f") : fact[1])
  if (role == "refs" || (role == "git" && name_of(path) == "HEAD" && path !~ /\/worktrees\//)) moved_refs[git_dir_of(absolute(path))]
  if (path ~ /\/(\.gitignore|exclude)$/) has_new_ignore_rules = 1
  if (role == "refs" || role == "lock") return
  head = fact[2] " " fact[3]
  if (fact[1] == "l") {
    new[path] = "l 777 " fact[3] " 0 " (field[3] != "" ? field[3] : read_link(absolute(path)))
  } else if (fact[1] == "f") {
    new[path] = "f " head " " fact[4] " ?" fact[5] "@" fact[6]
    if (fact[4] <= LARGEST_FILE && may_read(fact[2], fact[3])) unread[path] = fact[4] + 0
    if (fact[6] !~ /\.[0-9]*[1-9]/ && fact[6] + 2 >= NOW) still_recent[path]
  } else if (fact[1] != "d") {
    new[path] = ""
  } else if (has_output_name(path) && !(path in starts)) {
    new[path] = "x " head " 0 ?" fact[5]; touched_outputs[path]
  } else if (role == "aux" && path ~ /\/objects\/([0-9a-f][0-9a-f]|pack)$/) {
    new[path] = "o " head " 0 " fact[6]
    mirrored[parent(absolute(path))] = mirrored[parent(absolute(path))] " " name_of(path)
  } else {
    new[path] = "d " head " 0 -"
  }
}

function read_link(path) { return first_line("readlink " for_shell(path) " | tr '\\n' '\\036' | sed 's/.$//'") }

# An index that git has merely refreshed stays as it is in the checkpoint.
function weigh_index(path,    listing) {
  listing = project_git(parent(absolute(path))) "ls-files -s -v 2>/dev/null || cat " for_shell(absolute(path))
  meaning[path] = first_line("{ " listing "; } | " GIT "hash-object --stdin")
  if (substr(old[path], length(old[path]) - 40) == ":" meaning[path]) { delete unread[path]; delete new[path] } else has_new_ignore_rules = 1
}

# Refs get a state each, so that it does not matter whether git keeps them packed.
function read_refs(git_dir,    inside, path, command, line, field) {
  if ((getline line < (git_dir "/reftable/tables.list")) >= 0) return
  inside = "." substr(git_dir, length(ROOT) + 1) "/"
  for (path in notable) if (type_of(notable[path]) == "r" && index(path, inside "refs/") == 1) { old[path] = notable[path]; new[path] = "" }
  command = project_git(git_dir) "for-each-ref --format='%(refname) %(objectname) %(symref)' 2>/dev/null"
  while ((command | getline line) > 0) {
    split(line, field, " ")
    if (field[1] !~ /^refs\/reach\//) new[inside field[1]] = "r - - 0 " (field[3] != "" ? "ref: " field[3] : field[2])
    if (!((inside field[1]) in old)) old[inside field[1]] = ""
  }
  close(command)
}
