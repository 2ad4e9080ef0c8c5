# Reads the journal, and the trash as `list_trash` prints it, into one timeline: `order` has the
# ids, oldest first, and `position` each one's place in it.

/^F / { note_trash_file(substr($0, 3)) }
/^S / { at = index($0, "\t"); trash_kib[name_of(substr($0, at + 1))] = substr($0, 3, at - 3) + 0 }

function note_trash_file(path,    name, folder, id) {
  name = name_of(path); folder = parent(name == "items" ? parent(path) : path); id = name_of(folder)
  if (id ~ /[^0-9a-f-]/) return
  if (name == "format") { if (!(id in trash_folder)) trash_ids[++trash_count] = id; trash_folder[id] = folder }
  else if (name == "items") steps[id] = steps[id] parent(path) "\n"
  else if (name == "undone") is_trash_undone[id]
  else was_displaced[id]
}

function first_line_of(file,    line) { getline line < file; close(file); return line }

function note_header(line,    field) {
  if (split(line, field, SEP) != 8 || field[1] != "E") return ""
  id = field[2]
  if (!(id in kind)) { time[id] = field[3]; turn[id] = field[5]; kind[id] = field[6]; subject[id] = field[7]; command[id] = field[8]; header[id] = line }
  return id
}

# Row n is in row_id, row_mark, row_path, row_before and row_after.
function read_journal(    line, field, id) {
  while ((getline line < "journal") > 0) {
    if (line ~ /^E/) {
      if ((id = note_header(line)) != "" && !(id in in_journal)) { in_journal[id]; journal_ids[++journal_count] = id }
    } else if (id != "" && line ~ /^N/) {
      if (!index(notes[id] SEP, SEP substr(line, 3) SEP)) notes[id] = notes[id] SEP substr(line, 3)
    } else if (id != "" && split(line, field, SEP) == 5) {
      row_id[++rows] = id; row_mark[rows] = field[2]; row_path[rows] = field[3]; row_before[rows] = field[4]; row_after[rows] = field[5]
      if (field[2] != "aux") has_changes[id]
      if (field[2] ~ /lost/) { has_losses[id]; lost_bytes[id] += part(field[4], 4) }
    }
  }
  close("journal")
}

# An id starts with its time, in UTC.
function time_of(id,    year, month) {
  year = substr(id, 1, 4); month = substr(id, 5, 2) + 0
  if (month < 3) { year--; month += 12 }
  year = 365 * year + int(year / 4) - int(year / 100) + int(year / 400) + int((153 * (month - 3) + 2) / 5) + substr(id, 7, 2) - 719469
  return year * 86400 + substr(id, 10, 2) * 3600 + substr(id, 12, 2) * 60 + substr(id, 14, 2)
}

function describe_transaction(id) {
  has_changes[id]; has_losses[id]
  if (id in kind || note_header(first_line_of(trash_folder[id] "/header")) == id) return
  time[id] = sprintf("%.0f", time_of(id)); turn[id] = id; command[id] = first_line_of(trash_folder[id] "/line")
  kind[id] = id in was_displaced ? "undo" : "line"; subject[id] = ""
  gsub("[\001-\037]", " ", command[id])
}

function append(id) { if (!(id in position)) { order[++entries] = id; position[id] = entries } }

function read_timeline(    at, next_trash, id, earlier) {
  read_journal()
  for (at = 1; at <= trash_count; at++) describe_transaction(trash_ids[at])
  next_trash = 1
  for (at = 1; at <= journal_count + 1; at++) {
    for (; next_trash <= trash_count && (at > journal_count || trash_ids[next_trash] < journal_ids[at]); next_trash++) {
      if (!(trash_ids[next_trash] in in_journal)) append(trash_ids[next_trash])
    }
    if (at <= journal_count) append(journal_ids[at])
  }
  # The subject of an undo is its entry. That of a rewind is the first of those that it took back.
  earlier = entries + 1
  for (at = entries; at > 0; at--) {
    id = order[at]
    if (id in is_trash_undone && !(id in status)) status[id] = "undone"
    if (at >= earlier && kind[id] != "between") status[id] = "rewound"
    if (id in status) continue
    if (kind[id] == "undo" && subject[id] != "") status[subject[id]] = "undone"
    if (kind[id] == "rewind") earlier = subject[id] in position ? position[subject[id]] : 1
  }
}

function is_command(id) { return kind[id] != "between" && kind[id] != "undo" && kind[id] != "rewind" }
function status_of(id) { return id in status ? status[id] : "kept" }
function title(id) { return kind[id] == "between" ? "changes outside any command" : command[id] }

# Fills `kept` with the paths in a transaction of the trash, and returns their number.
function read_kept(id, kept,    count, folders, at, line, total) {
  count = split(steps[id], folders, "\n")
  for (at = 1; at < count; at++) {
    while ((getline line < (folders[at] "/items")) > 0) {
      if (line ~ /^g/) line = substr(line, 2) "/.git"
      if (sub(/^[cdekrt]?\//, "/", line)) kept[++total] = replace(line, "//n", NEWLINE_MARK)
    }
    close(folders[at] "/items")
  }
  return total
}

function in_units(bytes,    unit) {
  for (unit = 1; bytes >= 1024 && unit < 5; unit++) bytes /= 1024
  return sprintf(unit > 1 && bytes < 10 ? "%.1f%s" : "%d%s", bytes, substr("BKMGT", unit, 1))
}
