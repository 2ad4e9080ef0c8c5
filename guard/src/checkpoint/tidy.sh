# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Holds the store and the trash to their budget and their age.

# The file `use` has the day of the last tidying, the budget, and how much may be added before the
# next one. `growth` has a line for each addition since: its KiB, and its number of files.
read_use() {
  use_day='' use_budget='' use_room=0
  [ ! -s use ] || IFS=' ' read -r use_day use_budget use_room value <use
  [ -z "$use_budget" ] || [ "$value" != "x$budget_kib" ] || return 0
  use_budget=${budget_kib:-$(df -Pk . "$workspace/" 2>/dev/null | awk 'NR > 1 && $2 > 0 && (!least || $2 < least) { least = $2 }
    END { printf "%d", least && least < 20971520 ? least / 10 : 2097152 }')}
  use_room=$((use_budget / 2))
  # A store that is new has nothing to tidy.
  [ -s use ] || echo "${use_day:=${id%%-*}} $use_budget $use_room x$budget_kib" >use
}

tidy_if_due() {
  local kib count all_kib=0 all_count=0
  read_use
  [ ! -d "$entry" ] || { kib=$(du -sk "$entry" 2>/dev/null); echo "${kib%%[!0-9]*} 1" >>growth; }
  if [ -s growth ]; then while IFS=' ' read -r kib count; do all_kib=$((all_kib + ${kib:-0})) all_count=$((all_count + ${count:-0} + 1)); done <growth; fi
  [ "$use_day" = "${id%%-*}" ] && [ "$all_kib" -le "$use_room" ] && [ "$all_kib" -le 262144 ] && [ "$all_count" -le 500 ] || tidy "$use_budget"
  return 0
}

# Without checkpoints, the store only does the trash's accounts.
tidy_trash_alone() {
  ! command -v awk >/dev/null || in_store tidy_if_due >/dev/null
}

# Drops the oldest entries until the rest fit in $1 KiB.
tidy() {
  local dropped
  read_use
  [ ! -d own ] || find own -type f -mtime +"$expiry_days" -exec rm -f {} +
  dropped=$(list_trash sizes | reach_limit=$1 reach_day=${id%%-*} reach_expiry=$expiry_days reach_budget=$use_budget \
    reach_setting=x$budget_kib run_awk evict) || return
  # shellcheck disable=SC2086
  [ -z "$dropped" ] || remove_entries $dropped
}

# Prints the files that describe the transactions in the trash, and on request their sizes. A
# workspace may have been without git earlier.
list_trash() {
  local place="$workspace/.reach-trash"
  [ "$place" != "$trash" ] || place=''
  for place in "$place" "$trash"; do
    is_directory "$place" || continue
    set +f
    printf 'F %s\n' "$place"/[0-9]*-*/format "$place"/[0-9]*-*/undone "$place"/[0-9]*-*/displaced "$place"/[0-9]*-*/*/items
    [ -z "${1-}" ] || printf '%s\0' "$place"/[0-9]*-* | xargs -0 du -sk 2>/dev/null | sed 's/^/S /'
    set -f
  done
}
