# awk needs 2 kB for each path, so a root's first listing is recorded in parts, with one run for each.
# Their manifest is put in place by the last. A run that is not the last exits with 3.

BEGIN {
  PART_ROWS = 25000; PART = ENVIRON["reach_part"] + 0; serial = PART * 1000000
  MAY_HAVE_PARTS = IS_FIRST && !ENVIRON["reach_is_new"] && ENVIRON["reach_note"] != "blind" && (getline < (STATE "manifest")) <= 0
  close(STATE "manifest")
}

# Every part has the root's own row, which is the first. The other parts' files count for the budget.
MAY_HAVE_PARTS && /^\+[a-z] [0-7]/ && listed++ && int((listed - 1) / PART_ROWS) != PART {
  if ($1 == "+f" && $5 <= LARGEST_PACKED) small_elsewhere += $5
  else if ($1 == "+f" && !is_git_pack($0)) large_elsewhere[listed] = $5 + 0
  next
}

function bytes_in_other_parts(limit,    at, bytes) {
  for (at in large_elsewhere) if (large_elsewhere[at] <= limit) bytes += large_elsewhere[at]
  return bytes + small_elsewhere / 3
}

function manifest_to_write() {
  if (listed <= PART_ROWS) return STATE "manifest"
  if (!PART) printf "" > (STATE "parts")
  return STATE "parts"
}

function end_part() {
  if (listed > (PART + 1) * PART_ROWS) exit 3
  if (PART && system("mv -f " for_shell(STATE "parts") " " for_shell(STATE "manifest"))) fail("cannot write in " STORE)
}
