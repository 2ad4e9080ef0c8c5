# Keeps the contents of changed files. Many small ones go into packs, and any other is copied.

BEGIN { LARGEST_PACKED = 256 * 1024; LARGEST_BUSY_COPY = 1048576; LARGEST_PACK = 4 * 1048576; NAME = ENVIRON["reach_name"]; STORE = ENVIRON["PWD"] "/" }

function is_held(state) { return state ~ /^f/ && state !~ / -$/ }
function is_git_pack(path) { return path ~ /\/objects\/pack\/pack-[0-9a-f]*\.[a-z]*$/ }

function consider_file(path, fact,    is_as_before) {
  head[path] = head_of(fact); new[path] = head[path] " - -"
  is_as_before = index(old[path], head[path] " ") == 1
  # Making a link gives a file a new row.
  if (is_as_before && (path in linked || is_git_pack(path)) && !(path in is_recheck) && (is_held(old[path]) || fact[5] > LARGEST_COPY)) new[path] = old[path]
  else if (!may_read(fact)) unheld[path] = "closed"
  else if (path in is_recheck && is_held(old[path])) rechecked[path]
  else wanted[path] = fact[5] + 0
  # A time in whole seconds does not show a second change in the same second.
  if (fact[8] !~ /\.[0-9]*[1-9]/ && fact[8] + 2 >= NOW && fact[5] <= LARGEST_COPY) recent[path] = 1
  else if (HIDES_WRITES && fact[5] <= LARGEST_BUSY_COPY) recent[path] = 0
}

function hold_files(    path, count, sums, has_lost_one) {
  sum_files(rechecked, sums)
  for (path in rechecked) if (path in sums && sums[path] "" == word(old[path], 7)) new[path] = old[path]; else wanted[path] = word(row[path], 5) + 0
  for (path in wanted) count++
  for (path in linked) if (path in row && row[path] == "") has_lost_one = 1
  if (!count && !has_lost_one) return
  find_writers(writers); HAS_LOOKED_FOR_WRITERS = 1
  for (path in wanted) if (is_busy(path)) busy[path]
  for (path in busy) { unheld[path] = "busy"; recent[path] = 1; delete wanted[path] }
  drop_what_does_not_fit()
  if (count > 16 && !system("command -v tar >/dev/null && command -v gzip >/dev/null")) pack_files()
  copy_files()
}

function is_fresh(path) { return path in head && word(head[path], 6) + 3 >= NOW }

# Somebody else keeps writing it, so a copy would be outdated at once.
function is_busy(path,    database) {
  database = path; sub(/-wal$/, "", database)
  if (wanted[path] <= LARGEST_BUSY_COPY || !(is_fresh(path) || is_fresh(path "-wal"))) return 0
  if (index(ENVIRON["reach_databases"], substr(database, length(parent(database)) + 2))) return 0
  if (path in writers) return 1
  if (word(old[path], 5) != word(head[path], 5)) return 0
  # A person's edit comes once, and an app's before every line.
  if (HEADER[4] == "between") is_hot[path]
  return path in unheld || (path in was_hot && HEADER[4] == "between")
}

# One checkpoint may use half of the budget, or of the free space. The largest files go without.
function drop_what_does_not_fit(    fields, room, free, limit, path, bytes) {
  room = ENVIRON["reach_budget"] * (is_readable("crowded") ? 64 : 512)
  for (limit = LARGEST_COPY; ; limit /= 2) {
    bytes = bytes_in_other_parts(limit)
    for (path in wanted) if (wanted[path] <= limit && !is_git_pack(path)) bytes += wanted[path] > LARGEST_PACKED ? wanted[path] : wanted[path] / 3
    if (bytes > LARGEST_PACKED && !free) free = fields[split(first_line("df -Pk . | sed 1d"), fields, " ") - 2] * 512 + 1
    if ((bytes <= room && (!free || bytes <= free)) || limit <= LARGEST_PACKED) break
  }
  if (!manifest_lines && !PART && free && (bytes > 2 * room || bytes > free)) give_up("it is too large for the budget or the free space")
  for (path in wanted) if (!room || (wanted[path] > limit && !is_git_pack(path))) too_dear[path]
  for (path in too_dear) if (!clone(path)) { unheld[path] = "large"; if (wanted[path] <= LARGEST_COPY) recent[path] = 1 }
  for (path in too_dear) delete wanted[path]
}

# Where one reflink fails, the others would too.
function clone(path,    place) {
  place = "held/" NAME "-" ++serial
  if (CANNOT_CLONE || (CANNOT_CLONE = system("cp -a --reflink=always " for_shell(path) " " place " 2>/dev/null || { rm -f " place "; exit 1; }"))) return 0
  complete(path, "-", place)
  return 1
}

function complete(path, sum, place) {
  new[path] = head[path] " " sum " " place; growth += wanted[path] / 1024 + 1
  delete unheld[path]
}

function is_database(path) { return path ~ /(\.(db|sqlite3?)|-wal)$/ || (path "-wal") in head || (path "-journal") in head }

# tar reads some names as patterns, and keeps a file's second name without its content.
function pack_files(    path, words, bytes, place, packed, sums) {
  TAR = "tar" (system("tar --acls --xattrs -cf /dev/null /dev/null 2>/dev/null") ? "" : " --acls --xattrs")
  for (path in row) {
    if (!(path in wanted) || wanted[path] > LARGEST_PACKED || path ~ /[[\\*?\036\r]| $/ || word(row[path], 4) > 1 || path in writers || is_database(path)) continue
    if (words == "") place = "held/" NAME "-" ++serial ".tgz"
    words = words " " for_shell(substr(path, 2)); packed[path] = place
    if ((bytes += wanted[path]) > LARGEST_PACK || length(words) > LONGEST_COMMAND) { write_pack(place, words); words = ""; bytes = 0 }
  }
  if (words != "") write_pack(place, words)
  sum_files(packed, sums)
  for (path in packed) { if (path in sums) complete(path, sums[path], packed[path]); else recent[path] = 1; delete wanted[path] }
}

function write_pack(place, words) {
  if (system("(cd / && exec " TAR " -cf -" words ") 2>/dev/null | gzip -1 >" place " || { rm -f " place "; exit 1; }")) fail("cannot write " STORE place)
}

# The sum is the copy's, since the file may change meanwhile. Git never changes a pack, so that is linked.
function copy_files(    path, place, script, summed, sums) {
  for (path in wanted) {
    place[path] = "held/" NAME "-" ++serial
    script = script (is_git_pack(path) && wanted[path] > LARGEST_PACKED ? "share " : "copy ") for_shell(path) " " place[path] "\n"
    if (length(script) > LONGEST_COMMAND) { run_copies(script); script = "" }
  }
  if (script != "") run_copies(script)
  for (path in wanted) if (is_database(path) && !is_consistent(path, place)) torn[path]
  for (path in wanted) if (!is_git_pack(path) || wanted[path] <= LARGEST_PACKED) summed[source[path] = path ~ /\/index$/ && is_git_dir(parent(path)) ? path : STORE place[path]]
  sum_files(summed, sums)
  for (path in wanted) {
    if (!(path in source)) complete(path, "-", place[path])
    else if (source[path] in sums && !(path in torn)) complete(path, sums[source[path]], place[path])
    else recent[path] = 1
  }
}

# A file that has vanished is no failure.
function run_copies(script) {
  if (system("exec 2>/dev/null; copy() { cp -a \"$1\" \"$2\" || { rm -f \"$2\"; [ ! -r \"$1\" ] || exit 1; }; }; share() { ln \"$1\" \"$2\" || copy \"$@\"; }\n" script)) fail("cannot write in " STORE)
}

# A database's copy is sound if no transaction reached the file while it and its log were copied.
function is_consistent(path, place,    database, log_file, again) {
  database = path; sub(/-wal$/, "", database); log_file = database "-wal"
  if (!(database in place)) return first_line("find " for_shell(database) " -newer " for_shell(STATE "stamp") " 2>/dev/null") == ""
  again = "cp -a " for_shell(database) " " place[database] (log_file in place ? "; cp -a " for_shell(log_file) " " place[log_file] : "")
  if (!(database in verdict)) verdict[database] = !system("exec 2>/dev/null; for try in 1 2 3 4 5 6; do { [ ! -s " for_shell(database "-journal") " ] || [ $try = 6 ]; } && [ \"$($reach_sum <" for_shell(database) ")\" = \"$($reach_sum <" place[database] ")\" ] && exit; " again "; done; exit 1")
  return verdict[database]
}

# The second name of a file that has lost its first one stays for good.
function keep_link(path,    folder, at, name) {
  if (!(path in linked) || old[path] !~ /^f/ || word(old[path], 5) == word(new[path], 5)) return ""
  name = "held/" NAME "-" ++serial
  for (at = 0; at < 2; at++) {
    folder = at ? ENVIRON["reach_annex"] "/" : ""
    if (system("exec 2>/dev/null; [ -f " for_shell(folder "links" path) " ] && mkdir -p " for_shell(folder "held") " && mv " for_shell(folder "links" path) " " for_shell(folder name))) continue
    growth += word(old[path], 4) / 1024
    return folder name
  }
  return ""
}
