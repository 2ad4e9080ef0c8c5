# Reads the rows that differ between two listings of a root, and finds each path's `old` state.

/^[-+]e (end|gone)$/ { marks[$0] }
/^-[a-z] [0-7]/ { went[path_in($0)] = substr($0, 2) }
/^\+[a-z] [0-7]/ { came[path_in($0)] = substr($0, 2); rows++ }

function read_set(file, set,    line) { while ((getline line < file) > 0) set[line]; close(file) }

# Fills `row` with each touched path's new row, which is empty if it is gone.
function settle_rows(    path) {
  # An earlier listing that was damaged may have had a second end.
  if (!("+e end" in marks) && (IS_FIRST || "-e end" in marks) && first_line("tail -n 1 " for_shell(STATE "next")) != "e end") fail("the listing of " ROOT " was cut short")
  if ((IS_FIRST || ROOT in went) && !(ROOT in came) && !("+e gone" in marks)) fail("find cannot list " ROOT)
  for (path in went) if (!(path in came)) row[path] = ""
  for (path in came) if (!(path in went) || went[path] != came[path]) row[path] = came[path]
}

# The manifest is only added to, and the last state of a path counts. A slash ends each whole line.
function read_manifest(    line, at, path, file) {
  file = STATE "manifest"
  for (path in row) old[path] = ""
  while ((getline line < file) > 0) {
    at = index(line, SEP); path = substr(line, at + 1, length(line) - at - 1); manifest_lines++
    # Without its last listing, the root is compared with all that the manifest knows.
    if (IS_FIRST && at && !(path in row) && line ~ /\/$/) row[path] = ""
    if (path in row && line ~ /\/$/) old[path] = substr(line, 1, at - 1)
  }
  close(file)
}
