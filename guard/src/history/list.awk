# Prints the timeline: as records for reach to lay out, as the trash's list, or one entry of it.

END {
  read_timeline()
  if (ENVIRON["reach_view"] == "records") print_records()
  else if (ENVIRON["reach_view"] == "list") print_list()
  else print_entry(ENVIRON["reach_id"])
}

function print_records(    at, id, count, kept, item) {
  for (at = 1; at <= entries; at++) {
    id = order[at]
    print "E" SEP id SEP time[id] SEP turn[id] SEP kind[id] SEP status_of(id) SEP subject[id] SEP command[id] notes[id]
    count = read_kept(id, kept)
    for (item = 1; item <= count; item++) print "C" SEP id SEP "kept" SEP kept[item]
  }
  for (at = 1; at <= rows; at++) {
    if (row_mark[at] ~ /^git/ && type_of(row_before[at] row_after[at]) != "r" && row_path[at] !~ /\/(HEAD|index)$/) continue
    if (row_mark[at] != "aux") print "C" SEP row_id[at] SEP (row_before[at] == "" ? "added" : row_after[at] == "" ? "deleted" : "modified") SEP row_path[at]
  }
}

function print_heading() { printf "%-24s  %6s  %-7s  %s\n", "ID", "SIZE", "STATE", "COMMAND" }

function print_line(id) {
  printf "%-24s  %6s  %-7s  %s\n", id, in_units(lost_bytes[id] + trash_kib[id] * 1024), status_of(id), title(id)
}

function print_list(    at, count, id, used) {
  for (at = 1; at <= entries; at++) {
    if (!(order[at] in has_losses) || kind[order[at]] == "between") continue
    if (!count++) print_heading()
    print_line(order[at])
  }
  if (!count) print "The trash is empty."
  if (!count && !entries) return
  used = ENVIRON["reach_used"]
  for (id in trash_kib) used += trash_kib[id]
  print "The trash and the checkpoints use " in_units(used * 1024) " of their budget of " in_units(ENVIRON["reach_budget"] * 1024) "."
}

function print_entry(id,    at, count, kept) {
  if (!(id in position)) fail("the trash has no transaction " id "\nhint: `" ENVIRON["operator_command"] " trash list` shows the ids")
  print_heading(); print_line(id); print ""
  for (at = 1; at <= rows; at++) {
    if (row_id[at] != id || row_mark[at] !~ /lost/) continue
    if (type_of(row_before[at]) == "r") printf "%6s  %s %s\n", "git", shown(row_path[at]), content_of(row_before[at])
    else printf "%6s  %s\n", is_unheld(row_before[at]) ? "absent" : in_units(part(row_before[at], 4)), row_path[at]
  }
  count = read_kept(id, kept)
  for (at = 1; at <= count; at++) printf "%6s  %s\n", "trash", kept[at]
}

BEGIN { SPEAKER = "reach: " }
