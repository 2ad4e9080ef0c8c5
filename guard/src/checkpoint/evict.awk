# Drops the oldest entries until the rest fit, and then whatever only they needed. Prints the folders
# that are to be removed. The last checkpoint and the newest entry always stay.

END {
  read_timeline()
  shorten_manifests()
  retire_objects()
  measure_blobs()
  first = first_to_keep()
  for (at = 1; at < first; at++) {
    if (order[at] in trash_folder) print trash_folder[order[at]]
    if (order[at] in aside_kib) print ENVIRON["store"] "/aside/" order[at]
  }
  if (first > 1) rewrite_journal(first)
  for (at = 1; at <= rows; at++) if (position[row_id[at]] >= first) { need(row_before[at], row_path[at]); need(row_after[at], row_path[at]) }
  remove_blobs()
  room = ENVIRON["reach_budget"] - used
  if (room < ENVIRON["reach_budget"] / 16) room = ENVIRON["reach_budget"] / 16
  printf "%s %d %d %s\n", ENVIRON["reach_day"], ENVIRON["reach_budget"], room, ENVIRON["reach_setting"] > "use"
  printf "" > "growth"
}

function need(state, path) { if (blob_of(state) != "") needed[blob_of(state)] = name_of(path) }

function shorten_manifests(    root, file, line, at, states, path, count, kept) {
  while ((getline root < "known-roots") > 0) {
    file = "roots" root "/.state/manifest"; count = kept = 0; split("", states)
    while ((getline line < file) > 0) { at = index(line, SEP); states[substr(line, 1, at - 1)] = substr(line, at + 1); count++ }
    close(file)
    for (path in states) if (states[path] != "") { need(states[path], path); kept++ }
    if (count < kept * 1.1 + 1000) continue
    printf "" > "shortened"
    for (path in states) if (states[path] != "") print path SEP states[path] > "shortened"
    if (close("shortened") == 0) system("mv -f shortened " for_shell(file))
  }
}

# A mirror's list `gone` has the time at which the project was seen to lack some files, and those
# files. Once no entry is older, they move in with the store's own objects, which are then sifted.
function retire_objects(    objects, mirror, command, line, present, gone, oldest, since) {
  oldest = entries ? time[order[1]] : ENVIRON["now"] + 1
  while ((getline objects < "mirrors") > 0) {
    mirror = "mirror" objects; split("", present); split("", gone)
    command = "cd " for_shell(objects) " 2>/dev/null && find . -type f"
    while ((command | getline line) > 0) present[line]
    close(command)
    if ((getline since < (mirror "/gone")) > 0 && since + 0 >= oldest + 0) { close(mirror "/gone"); continue }
    while ((getline line < (mirror "/gone")) > 0) if (!(line in present)) { gone[parent(line)] = gone[parent(line)] " " for_shell(line); present[line] }
    close(mirror "/gone")
    for (line in gone) system("to=$PWD/git/objects/" line " && mkdir -p \"$to\" && cd " for_shell(mirror) " && mv -f" gone[line] " \"$to/\"")
    command = "cd " for_shell(mirror) " && find . -type f -path './*/*'"; since = 0
    while ((command | getline line) > 0) if (!(line in present)) print (since++ ? "" : ENVIRON["now"] "\n") line > (mirror "/gone")
    close(command)
    if (!since) printf "" > (mirror "/gone")
    close(mirror "/gone")
  }
}

function measure_blobs(    command, line, field) {
  command = GIT "cat-file --batch-all-objects --batch-check='%(objectname) %(objectsize:disk)' 2>/dev/null"
  while ((command | getline line) > 0) { split(line, field, " "); kib[field[1]] = field[2] / 1024 }
  close(command)
  command = "cd git/objects && find . -type f -path './??/*'"
  while ((command | getline line) > 0) loose[substr(line, 3, 2) substr(line, 6)] = "git/objects/" line
  close(command)
  command = "du -sk aside/* 2>/dev/null"
  while ((command | getline line) > 0) aside_kib[name_of(line)] = line + 0
  close(command)
  used = first_line("{ du -sk roots journal; find mirror -type f -links 1 -exec du -k {} +; } 2>/dev/null | awk '{ sum += $1 } END { printf \"%d\", sum }'") + 0
}

# A blob counts against the newest entry that needs it.
function first_to_keep(    blob, at, side, cost, counted, newest, id, total) {
  for (blob in needed) if (blob in kib) { used += kib[blob]; counted[blob] }
  for (at = rows; at > 0; at--) {
    cost[row_id[at]] += 0.2
    for (side = 0; side < 2; side++) {
      blob = blob_of(side ? row_before[at] : row_after[at])
      if (blob in kib && !(blob in counted)) { cost[row_id[at]] += kib[blob]; counted[blob] }
    }
  }
  for (newest = entries; newest > 1 && (kind[order[newest]] == "between" || !(order[newest] in has_changes)); newest--) continue
  for (at = entries; at > 0; at--) {
    id = order[at]
    if (ENVIRON["reach_expiry"] > 0 && ENVIRON["now"] - time[id] > ENVIRON["reach_expiry"] * 86400) break
    total = cost[id] + (id in trash_kib ? trash_kib[id] : 0) + (id in aside_kib ? aside_kib[id] : 0)
    if (at < newest && used + total > ENVIRON["reach_limit"] * 0.9) break
    used += total
  }
  return at + 1
}

function rewrite_journal(first,    line, id) {
  printf "" > "shortened"
  while ((getline line < "journal") > 0) {
    if (line ~ /^E/) id = note_header(line)
    if (id in position && position[id] >= first && line != "") print line > "shortened"
  }
  if (close("shortened") != 0 || system("mv -f shortened journal") != 0) fail("cannot shorten the journal")
}

# Small blobs are packed, where versions of a file share their bytes. Old packs are rewritten only
# once enough of them is waste.
function remove_blobs(    blob, waste, small, is_full, remove, pack) {
  remove = "xargs rm -f"
  for (blob in kib) {
    if (!(blob in needed)) { if (blob in loose) print loose[blob] | remove; else waste += kib[blob] }
    else if (blob in loose && kib[blob] < 4096) small++
  }
  close(remove)
  is_full = waste > ENVIRON["reach_limit"] / 20 || first_line("ls git/objects/pack | wc -l") + 0 > 60
  if (!is_full && small < 100) return
  printf "" > "asked"
  for (blob in kib) if (blob in needed && (blob in loose ? kib[blob] < 4096 : is_full)) print blob, needed[blob] > "asked"
  close("asked")
  pack = first_line(GIT "pack-objects -q --delta-base-offset git/objects/pack/pack <asked")
  if (length(pack) != 40) { system("rm -f git/objects/pack/tmp_*"); return }
  if (is_full) system("find git/objects/pack -type f ! -name 'pack-" pack ".*' -exec rm -f {} +")
  system(GIT "prune-packed -q")
}
