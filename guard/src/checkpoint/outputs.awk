# Decides which folders with the name of output are data after all. Those, and repositories inside
# output, are the root's `starts`: they get a listing of their own.

function repository_of(path) {
  do path = parent(path); while (path != "." && !((path "/.git") in notable && notable[path "/.git"] != ""))
  return path
}

# Returns whether the starts have changed, so that the root has to be listed again.
function classify_outputs(    path, asked, top, has_changed) {
  for (path in starts) if (path in row && row[path] == "") { delete starts[path]; has_changed = 1 }
  for (path in touched_outputs) asked[path]
  if (has_new_ignore_rules) {
    for (path in notable) if (type_of(notable[path]) == "x" && !(path in row)) asked[path]
    for (path in starts) if (has_output_name(path)) asked[path]
  }
  for (path in asked) questions[repository_of(path)] = questions[repository_of(path)] path "\n"
  for (top in questions) ask_git(top)
  find_inner_repositories()
  for (path in is_data) {
    if (is_data[path] == (path in starts)) continue
    if (is_data[path]) starts[path]; else delete starts[path]
    has_changed = 1
  }
  if (!has_changed) return 0
  printf "" > (STATE "/starts"); printf "" > (STATE "/survey")
  for (path in starts) print path > (STATE "/starts")
  return 1
}

# A folder with tracked files in it does not count as ignored.
function ask_git(top,    count, paths, at, command, line, ignored, has_answered) {
  count = split(questions[top], paths, "\n") - 1
  for (at = 1; at <= count; at++) print substr(paths[at], length(top) + 2) > "asked"
  close("asked")
  command = "git -C " for_shell(absolute(top)) " -c core.fsmonitor= check-ignore -z --stdin 2>/dev/null; [ $? -gt 1 ] || printf '/\\000'"
  command = "tr '\\036\\n' '\\n\\000' <asked | { " command "; } | tr '\\n\\000' '\\036\\n'"
  while ((command | getline line) > 0) if (line == "/") has_answered = 1; else ignored[top "/" line]
  close(command)
  for (at = 1; at <= count; at++) {
    if ((paths[at] "/.git") in notable && notable[paths[at] "/.git"] != "") is_data[paths[at]] = 1
    else if (has_answered) is_data[paths[at]] = !(paths[at] in ignored)
    # What was output stays so when its repository is destroyed.
    else if (!(paths[at] in notable) && !(paths[at] in starts)) is_data[paths[at]] = !(name_of(paths[at]) in certain_output)
  }
}

function find_inner_repositories(    path, command, count, line) {
  for (path in touched_outputs) if (!(path in is_data) || !is_data[path]) { print path > "asked"; count++ }
  if (!count) return
  close("asked")
  command = "xargs -0 sh -c 'cd \"$0\" && find \"$@\" -name .git -prune -print0' " for_shell(ROOT) " 2>/dev/null"
  command = "tr '\\036\\n' '\\n\\000' <asked | " command " | tr '\\n\\000' '\\036\\n'"
  while ((command | getline line) > 0) is_data[parent(line)] = 1
  close(command)
}
