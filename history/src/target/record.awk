# Gives each changed path its `new` state, and writes that to the journal and the manifest.

BEGIN { MOST_FILES = 500000; LARGE_ROOT = 500; MOST_LINKS = 2000; split(ENVIRON["reach_header"], HEADER, SEP) }

END {
  if (IS_FIRST && (listed ? listed : rows) > MOST_FILES) give_up("it holds more than " MOST_FILES " files")
  settle_rows()
  read_lists()
  read_manifest()
  for (path in row) derive_state(path)
  hold_files()
  for (path in row) note_repository(path)
  for (path in moved_refs) compare_refs(path)
  if (manifest_lines || ENVIRON["reach_is_new"] || ENVIRON["reach_note"] == "blind") write_journal()
  write_manifest()
  write_lists()
  end_part()
}

function give_up(reason) { print substr(ENVIRON["reach_name"], 1, 8), reason > (STATE "uncovered"); exit 0 }

# `recent` has the rows of the files that may change, or need a copy, without a new row.
function read_lists(    line, path, lines) {
  read_set(STATE "recent", lines)
  for (line in lines) if (!((path = path_in(line)) in row)) { row[path] = line; is_recheck[path] }
  split("", lines); read_set(STATE "unheld", lines)
  for (line in lines) unheld[substr(line, index(line, " ") + 1)] = word(line, 1)
  read_set(STATE "linked", linked); read_set(STATE "hot", was_hot); read_set("repositories", repositories)
  # There, a write through mmap leaves the times alone.
  HIDES_WRITES = first_line_of(STATE "system") == "tmpfs"
}

function derive_state(path,    fact) {
  if (!split(row[path], fact, " ")) new[path] = ""
  else if (fact[1] != "f") new[path] = plain_state(fact, path)
  else if (is_built(path, fact)) new[path] = "x" substr(head_of(fact), 2) " - -"
  else consider_file(path, fact)
  if (fact[1] == "d" && (path in went ? word(went[path], 6) != fact[6] : 1)) needs_a_watch = 1
  if (fact[1] != "f") { delete unheld[path]; if (new[path] ~ /^d .* closed -$/) unheld[path] = "closed" }
}

# A large program or library in a folder that cargo or CMake has marked as its own.
function is_built(path, fact) {
  if (fact[5] <= LARGEST_PACKED || (fact[2] !~ /7..$/ && path !~ /\.(a|o|so|rlib|dylib)$/)) return 0
  while (length(path = parent(path)) > length(ROOT)) if (is_readable(path "/.cargo-lock") || is_readable(path "/CMakeCache.txt")) return 1
  return 0
}

function repository_of(path) {
  while (path != "" && !(path in repositories)) path = parent(path)
  return path
}

function note_repository(path) {
  if (path ~ /\/HEAD$/ && new[path] ~ /^f/ && !(parent(path) in repositories) && is_git_dir(parent(path))) {
    repositories[parent(path)]; print parent(path) >> "repositories"; moved_refs[parent(path)]
  }
  if (path ~ /\/(HEAD|packed-refs|objects|commondir)$|\/(refs|reftable)\// && differs(old[path], new[path]) && (path = repository_of(path)) != "") moved_refs[path]
}

# A ref's path is its git directory, two slashes and its name.
function compare_refs(git_dir,    file, lines, line, name, refs, path, how) {
  file = "roots" git_dir "/.refs"
  read_set(file, lines); read_refs(git_dir, refs)
  for (line in lines) { path = git_dir "//" word(line, 1); old[path] = "r 0 0:0 0 0 0 - " substr(line, index(line, " ") + 1); new[path] = "" }
  for (name in refs) {
    path = git_dir "//" name; listed_refs[file] = listed_refs[file] name " " refs[name] "\n"
    if (!(path in old)) old[path] = ""
    how = "-"
    if (!manifest_lines || rest_of(old[path]) == refs[name] || name !~ /^refs\// || name == "refs/stash") how = "-"
    else if (name ~ /^refs\/remotes\//) how = first_line("tail -n 1 " for_shell(git_dir "/logs/" name) " 2>/dev/null") ~ /update by push$/ ? "pushed" : "-"
    else if (old[path] != "" && !system(git_in(git_dir) "merge-base --is-ancestor " for_shell(rest_of(old[path])) " " for_shell(refs[name]) " 2>/dev/null")) how = "forward"
    new[path] = "r 0 0:0 0 0 0 " how " " refs[name]
  }
  listed_refs[file] = listed_refs[file] ""
}

function differs(before, after,    one, other) {
  if (before !~ /^f/ || after !~ /^f/) return before != after
  split(before, one, " "); split(after, other, " ")
  if (one[2] " " one[3] != other[2] " " other[3]) return 1
  if (one[7] != "-" && other[7] != "-") return one[7] "" != other[7] ""
  return one[4] " " one[5] " " one[6] != other[4] " " other[5] " " other[6]
}

# The empty line keeps a block that was cut short from spoiling this one, and the dot says that it is whole.
function write_journal(    path, count, link) {
  if (ENVIRON["reach_note"] == "blind") count = start_block()
  else for (path in new) {
    if (!differs(old[path], new[path])) continue
    if (!count++) start_block()
    print "C" SEP old[path] SEP new[path] SEP path >> "journal"
    if (path in writers || (path " (deleted)") in writers) print "O" >> "journal"
    if ((link = keep_link(path)) != "") print "L" SEP link >> "journal"
    if (old[path] != "" && HEADER[4] != "between") count_loss(path, link)
  }
  if (!count) return
  print "." >> "journal"
  if (close("journal") != 0) fail("cannot write the journal")
  growth += count / 4
  for (count = 1; count <= 5; count++) if (count in losses) print HEADER[1], word("unheld git lost lost grown", count), losses[count], first_loss[count] >> "outcomes"
}

function start_block() {
  print "\nE" SEP NOW SEP ENVIRON["reach_header"] (ENVIRON["reach_note"] != "" ? "\nN" SEP ENVIRON["reach_note"] : "") >> "journal"
  return 1
}

# For the line's notice, which names what is gone before what has changed.
function count_loss(path, link,    before, after, rank) {
  before = old[path]; after = new[path]
  if (before ~ /^r/) rank = path ~ /\/\/refs\/remotes\// || word(after, 7) == "forward" || (after != "" && (path ~ /HEAD$/ || index(after, rest_of(before)))) ? 0 : 2
  else if (before ~ /^x/ || after ~ /^x/ || (path !~ /\/(hooks\/[^\/]*|exclude)$/ && repository_of(path) != "")) rank = 0
  else if (after != "" && (path in writers || path in busy) && word(after, 4) + 0 >= word(before, 4) + 0) rank = 0
  else if (before ~ /^f.* -$/ && link == "") rank = 1
  else rank = after == "" ? 3 : word(after, 4) + 0 > word(before, 4) + 0 ? 5 : 4
  if (rank && (!losses[rank]++ || path < first_loss[rank])) first_loss[rank] = path
}

function write_manifest(    path, file) {
  file = manifest_to_write()
  print "" >> file
  for (path in row) if (new[path] != old[path]) { print new[path] SEP path "/" >> file; manifest_lines++ }
  if (close(file) != 0) fail("cannot write " file)
  for (file in listed_refs) {
    if (!is_readable(file)) system("mkdir -p " for_shell(parent(file)))
    printf "%s", listed_refs[file] > file
    if (close(file) != 0) fail("cannot write " file)
  }
}

function write_lists(    path, count, names) {
  if (listed) manifest_lines = listed
  for (count = split("unheld linked recent large", names, " "); count; count--) printf "" > (STATE names[count])
  for (path in unheld) print unheld[path], path > (STATE "unheld")
  for (path in unheld) if (unheld[path] != "closed") to_link[path]
  for (path in writers) if (is_under(path, ROOT) && path !~ / \(deleted\)$|\/\.reach-(store|trash)\//) to_link[path]
  if (!HAS_LOOKED_FOR_WRITERS) for (path in linked) if (!(path in row) || row[path] != "") to_link[path]
  for (path in to_link) if (++count <= MOST_LINKS) { print path | ("sort >" for_shell(STATE "linked")); if (!(path in linked)) needs_a_watch = 1 }
  if (count) close("sort >" for_shell(STATE "linked"))
  if (HEADER[4] == "between") { printf "" > (STATE "hot"); for (path in is_hot) print path > (STATE "hot") }
  for (path in recent) if (recent[path] || manifest_lines < 10 * LARGE_ROOT) print row[path] > (STATE "recent")
  if (manifest_lines > LARGE_ROOT) print "" > (STATE "large")
  if (needs_a_watch || !ENVIRON["reach_budget"]) print "" > (STATE "unwatched")
  if (!IS_FIRST) { growth += first_line_of("growth"); printf "%d\n", growth > "growth" }
}
