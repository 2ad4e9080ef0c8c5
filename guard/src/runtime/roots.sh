# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What a line's checkpoints are of.

# Sets $roots: the workspace, its git directory, and the other areas that none of those holds.
find_roots() {
  local place
  roots=${workspace:-/}
  # Git changes files anywhere in its work tree, also above the workspace.
  [ -z "$switches_the_work_tree" ] || [ -z "$git_dir" ] || [ "$top" = "$home" ] || is_within "$top" "$roots" || roots=$roots$newline$top
  for place in $common_dir $fixed_areas $loose_areas; do
    place=${place%/}
    case $workspace/ in "$place"/*) continue ;; esac
    is_within "$place" "$roots" && continue
    roots=$roots$newline$place
  done
  for place in $appended_to; do
    ! is_within "$place" "$roots" && follow "$place" && classify && [ "$zone" != free ] && [ -f "$path" ] && [ -w "$path" ] && ! is_within "$path" "$roots" && roots=$roots$newline$path
  done
  return 0
}

# Records what has changed where no line is running. The first one of a workspace is the slow one.
guard_first_checkpoint() {
  prepare && find_roots && can_checkpoint && in_store advance first 0 "$roots" >/dev/null
}

guard_coverage() {
  prepare && find_roots && survey_coverage "$roots"
  [ -n "$workspace" ] || [ -n "$gaps" ] || add_gap 'The root directory is too large for checkpoints'
  [ -z "$is_briefed" ] || new_gaps >/dev/null
  printf '%s' "$gaps"
}

checkpoint_failure() {
  nearest "$store"
  if is_disk_full "$value" 8192; then echo "BLOCK_BACKUP_FAILED:full the workspace"; else echo "BLOCK_BACKUP_FAILED the workspace, in $store"; fi
}

# Takes the checkpoint after a line, or leaves it to the background and succeeds with $outcomes saying so.
end_checkpoint() {
  local size growth=0
  find_roots
  if [ -d "$entry" ] && [ -d "$store" ]; then
    [ ! -s "$store/growth" ] || read -r growth <"$store/growth"
    size=$(du -sk "$entry") && echo $((growth + ${size%%[!0-9]*})) >"$store/growth"
  elif defer_checkpoint "$1" "$roots"; then
    outcomes='deferred 0 -' && return
  fi
  finish_checkpoint "$1" "$roots"
} 2>/dev/null
