# Writes a root's changes to the journal and its manifest. Exits 10 to have it listed again.

BEGIN { LARGEST_FILE = 256 * 1048576; MOST_FILES = 500000; MOST_BYTES = 8192 * 1048576; MOST_BYTES_ELSEWHERE = 512 * 1048576 }

END {
  if (has_failed) exit 1
  if (IS_FIRST && rows > MOST_FILES) give_up("it holds more than " MOST_FILES " files")
  if (!has_end && (is_cut || IS_FIRST)) fail("the listing of " ROOT " was cut short")
  settle_rows()
  read_manifest()
  for (path in row) derive_state(path)
  for (path in unread) if (name_of(path) == "index" && role_of(absolute(path), "f") == "git") weigh_index(path)
  if (classify_outputs()) exit 10
  for (git_dir in moved_refs) read_refs(git_dir)
  if ((excess = store_blobs()) != "") give_up(excess)
  for (path in new) if (new[path] == old[path]) delete new[path]
  if (!IS_FIRST || ENVIRON["reach_is_new"]) write_journal()
  write_manifest()
  printf "%d %d\n", written_kib, written_count >> "growth"
}

function give_up(reason) { print ENVIRON["reach_day"], reason > (STATE "/uncovered"); exit 0 }

# What comes into view as a folder stops being closed, or output, was there before.
function was_out_of_sight(path) {
  for (; path != "."; path = parent(path)) if (path in revealed && (path != subject || type_of(old[path]) == "x")) return 1
  return 0
}

# "lost" and "made" are for files, "git-lost" and "git" for a repository's state, and "aux" for
# what follows from those.
function mark_of(path,    before, after, role, inside) {
  before = old[path]; after = new[path]
  role = role_of(absolute(path), type_of(before after))
  if (role == "aux" || (before after) ~ /^[xo]/ || (type_of(before) == "d" && type_of(after) == "x")) return "aux"
  if (before == "") return role == "" ? "made" : "git"
  if (role == "") return "lost"
  if (type_of(before) == "r") return after != "" && is_ancestor(path) ? "git" : "git-lost"
  if (after == "") return path ~ /\/(HEAD|config|index|hooks\/.*)$/ ? "git-lost" : "git"
  return path ~ /\/(hooks\/.*|exclude)$/ ? "lost" : "git"
}

function is_ancestor(path) {
  return system(project_git(git_dir_of(absolute(path))) "merge-base --is-ancestor " for_shell(content_of(old[path])) " " for_shell(content_of(new[path])) " 2>/dev/null") == 0
}

function write_journal(    path, mark, count, has_revealed, header, loss) {
  for (path in new) if (type_of(new[path]) == "d" && (type_of(old[path]) == "x" || is_closed(old[path]))) { revealed[path]; has_revealed = 1 }
  for (path in new) {
    subject = path
    if (has_revealed && was_out_of_sight(path)) continue
    # The empty line keeps a record that was cut short from spoiling this one.
    if (!count++) print "\n" ENVIRON["reach_header"] (ENVIRON["reach_note"] != "" ? "\nN" SEP ENVIRON["reach_note"] : "") >> "journal"
    mark = mark_of(path)
    print "C" SEP mark SEP absolute(path) SEP old[path] SEP new[path] >> "journal"
    if (path ~ /\/logs\/refs\/remotes\// && part(new[path], 4) + 0 > part(old[path], 4) + 0 && ENVIRON["reach_header"] !~ (SEP "(undo|rewind)" SEP)) note_push(path)
    if (mark ~ /lost/) count_loss(mark == "git-lost" ? "git" : is_unheld(old[path]) ? "unheld" : has_grown(path) ? "grown" : "lost", path)
  }
  if (count && close("journal") != 0) fail("cannot write the journal")
  split(ENVIRON["reach_header"], header, SEP)
  for (loss in losses) if (header[6] != "between") print header[2], loss, losses[loss], absolute(first_loss[loss]) >> "outcomes"
}

function has_grown(path) { return type_of(old[path]) == type_of(new[path]) && part(new[path], 4) + 0 >= part(old[path], 4) + (type_of(new[path]) == "f" && content_of(old[path]) != content_of(new[path])) }

function count_loss(loss, path) {
  if (!losses[loss]++ || path < first_loss[loss]) first_loss[loss] = path
}

# Whatever program pushed, git has logged it.
function note_push(path,    line, last, branch) {
  while ((getline line < absolute(path)) > 0) last = line
  close(absolute(path))
  branch = path; sub(/.*\/logs\/refs\/remotes\//, "", branch)
  if (last ~ /update by push$/) print "N" SEP "pushed " branch >> "journal"
}

# The manifest is only added to, and the last state of a path counts. Tidying makes it short again.
function write_manifest(    path, line, unheld, file) {
  file = STATE "/manifest"
  printf "" >> file
  for (path in new) print path SEP new[path] >> file
  if (close(file) != 0) fail("cannot write " file)
  file = STATE "/unheld"
  while ((getline line < file) > 0) unheld[line]
  close(file)
  for (path in new) if (is_unheld(new[path]) || is_closed(new[path])) unheld[absolute(path)]; else delete unheld[absolute(path)]
  printf "" > file
  for (path in unheld) print path > file
  printf "" > (STATE "/recent")
  for (path in still_recent) print row[path] > (STATE "/recent")
  if (IS_FIRST) print ROOT >> "known-roots"
}
