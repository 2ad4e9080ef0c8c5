# Chooses the entries for an undo, a rewind or a diff, and writes down what that takes:
#   wishes  for each path: its mark, its wanted state, the one that the entries left, and whether
#           something else changed it in between
#   chosen  the id, its description, and then the transactions in the trash, newest first
#   remarks what the operator should know

END {
  ACTION = ENVIRON["reach_action"]; WANTED = ENVIRON["reach_id"]; REACH = ENVIRON["operator_command"]
  read_timeline()
  printf "" > "remarks"; printf "" > "wishes"
  first = ACTION == "undo" ? choose_entry() : choose_turn()
  for (at = position[first]; at <= entries; at++) if (is_included(order[at])) { included[order[at]]; count++ }
  print first "\n" (ACTION == "undo" || WANTED == first ? first " (" title(first) ")" : "turn " turn[first]) > "chosen"
  for (at = entries; at > 0; at--) if (order[at] in included && order[at] in trash_folder && (ACTION == "diff" || !(order[at] in is_trash_undone))) print trash_folder[order[at]] > "chosen"
  gather_wishes()
  if (ACTION == "undo") remark_on_undo(first)
  if (ACTION == "rewind" && count > 1) remark("That covers " count " entries.")
  for (at = 1; at <= entries; at++) if (order[at] in included) remark_on_entry(order[at])
  if (ACTION == "rewind") remark("Only files and git's state are taken back, and nothing that a command did elsewhere.")
}

function remark(text) { if (!(text in remarked)) print text > "remarks"; remarked[text] }

function is_undoable(id) { return id in has_losses && !(id in status) }

function choose_entry(    at, hint) {
  if (WANTED != "") {
    if (!(WANTED in position)) fail("the trash has no transaction " WANTED "\nhint: `" REACH " trash list` shows the ids")
    if (WANTED in status) fail("transaction " WANTED " is already " status[WANTED])
    if (!(WANTED in has_changes)) fail("entry " WANTED " changed no file")
    return WANTED
  }
  for (at = entries; at > 0; at--) if (is_undoable(order[at]) && is_command(order[at])) return order[at]
  for (at = 1; at <= entries; at++) if (is_undoable(order[at]) && kind[order[at]] == "between") hint = "\nhint: files were changed outside any command, and `" REACH " undo " order[at] "` restores those"
  fail("the trash has nothing to undo" hint)
}

# The first entry of a turn, or the entry that was asked for.
function choose_turn(    at, id, wanted_turn) {
  if (WANTED in position) {
    if (ACTION == "rewind" && status_of(WANTED) == "rewound") fail("entry " WANTED " is already rewound")
    return WANTED
  }
  wanted_turn = WANTED
  for (at = entries; at > 0 && wanted_turn == ""; at--) {
    if (order[at] in has_changes && is_command(order[at]) && status_of(order[at]) != "rewound") wanted_turn = turn[order[at]]
  }
  if (wanted_turn == "") fail("no turn has changed anything, apart from those that are rewound already\nhint: `" REACH " history` lists the turns")
  for (at = 1; at <= entries; at++) {
    if (turn[order[at]] != wanted_turn) continue
    id = order[at]
    if (status_of(id) != "rewound" || (ACTION == "diff" && WANTED != "")) return id
  }
  fail(id != "" ? "turn " WANTED " is already rewound" : "the history has no turn or entry " WANTED "\nhint: `" REACH " history` shows the ids")
}

function is_included(id) {
  if (id == first) return 1
  if (ACTION == "undo" || kind[id] == "between") return 0
  if (ACTION == "diff") return WANTED != first && turn[id] == turn[first] && (WANTED != "" || status_of(id) != "rewound")
  # A rewind and what it took back cancel out.
  if (kind[id] == "rewind" && subject[id] in position && position[subject[id]] >= position[first]) return 0
  return status_of(id) != "rewound"
}

function gather_wishes(    at, path, wanted, left, mark, is_broken, last) {
  for (at = 1; at <= rows; at++) {
    if (!(row_id[at] in included)) continue
    path = row_path[at]
    # Two roots that overlap record a change twice.
    if (path in last && last[path] == row_id[at] SEP row_before[at] SEP row_after[at]) continue
    if (!(path in wanted)) wanted[path] = row_before[at]; else if (!is_same(left[path], row_before[at])) is_broken[path] = 1
    if (!(path in mark) || row_mark[at] != "aux") mark[path] = row_mark[at]
    left[path] = row_after[at]; last[path] = row_id[at] SEP row_before[at] SEP row_after[at]
    if (mark[path] ~ /^git/ && wanted[path] != "" && (path ~ /\/\.git\/HEAD$/ || (mark[path] == "git-lost" && path ~ /\/refs\/heads\// && left[path] != ""))) checked_out[git_dir_of(path)]
  }
  if (ACTION == "undo") for (path in checked_out) list_committed(path)
  for (path in wanted) {
    if (is_same(wanted[path], left[path]) || (ACTION == "undo" && wanted[path] == "" && !came_from_git(path, mark[path]))) continue
    print mark[path] SEP path SEP wanted[path] SEP left[path] SEP (path in is_broken) > "wishes"
  }
}

# What a line created stays after an undo, unless it is git's own: the files of the commit that is
# being left, and the state of a merge or a rebase.
function came_from_git(path, mark) {
  return path in committed || (mark == "git" && git_part(path) ~ /^\/(MERGE_[A-Z]*|[A-Z_]*_HEAD|rebase-.*|sequencer.*)$/)
}

function list_committed(git_dir,    command, line) {
  command = project_git(git_dir) "ls-tree -r -t -z --full-tree --name-only HEAD 2>/dev/null | tr '\\n\\000' '\\036\\n'"
  while ((command | getline line) > 0) committed[parent(git_dir) "/" line]
  close(command)
}

function age_of(id,    seconds) {
  seconds = ENVIRON["now"] - time[id]
  if (seconds < 120) return seconds < 2 ? "a moment" : int(seconds) " seconds"
  return seconds < 7200 ? int(seconds / 60) " minutes" : seconds < 172800 ? int(seconds / 3600) " hours" : int(seconds / 86400) " days"
}

function remark_on_undo(id,    at, newer, count, list) {
  remark("That entry was made " age_of(id) " ago.")
  for (at = position[id] + 1; at <= entries; at++) {
    newer = order[at]
    if (newer in has_changes && !(newer in status) && kind[newer] != "undo" && kind[newer] != "rewind" && ++count <= 10) list = list "\n  " newer "  " title(newer)
  }
  if (count) remark("It passes over " count " newer change(s), which stay:" list (count > 10 ? "\n  …" : ""))
}

function remark_on_entry(id,    count, said, at) {
  if (is_command(id) && subject[id] != "" && ACTION != "diff") remark("Not taken back: what " subject[id] " did outside the workspace, in `" command[id] "`.")
  if (id in trash_folder && ACTION == "rewind" && !(id in in_journal)) remark("No checkpoint covered some entries: what they destroyed comes back, and what they created stays.")
  count = split(notes[id], said, SEP)
  for (at = 2; at <= count; at++) {
    if (said[at] ~ /^pushed / && ACTION != "diff") remark("Not taken back: the push to " substr(said[at], 8) ".")
    if (said[at] == "beside") remark("Entry " id " ran beside another command, and may hold changes of that one's.")
    if (said[at] == "unended") remark("reach did not see entry " id " end, so it holds all changes up to the next checkpoint.")
  }
}

BEGIN { SPEAKER = "reach: " }
