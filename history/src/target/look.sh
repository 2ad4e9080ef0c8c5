# shellcheck shell=sh disable=SC2015,SC2016,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Tells reach what is there. A line that starts with $sep names the section that follows.

section() { printf '\n%s\n' "$sep$1"; }

# $1: how long to wait first, so that whoever keeps writing shows.
look() {
  local pointer
  section facts
  printf '%s\n' "store $store" "annex $annex" "git_dir $git_dir" "common_dir $common_dir" "user $(id -u) $(id -g) $(id -G)" "now $(date +%s)"
  printf '%s\n' "top $top" "$(command -v git >/dev/null && echo has-git)"
  can_checkpoint || { printf 'gap %s' "$gaps"; return; }
  [ ! -d "$store/held" ] && [ ! -d "$store/git" ] || in_store read_store "$1" || return
  section observed && run_awk observe </dev/null
  section worktrees
  set +f && set -- "$common_dir" "$common_dir"/worktrees/* && set -f
  [ ! -d "$2" ] || for pointer; do printf '%s\n' "$pointer$sep$(git --git-dir="$pointer" symbolic-ref -q HEAD)"; done
  section transactions
  for pointer in "$workspace/.reach-trash" "$annex"; do ! is_directory "$pointer" || list_transactions "$pointer"; done
}

read_store() {
  local root
  [ ! -d format-2 ] || echo 'format-2'
  default_budget && echo "budget $value"
  advance refresh 0 '' >/dev/null || advance_on_a_full_disk refresh 0 '' >/dev/null || echo 'unrecorded'
  [ "$1" = 0 ] || { true >pause; sleep "$1" 2>/dev/null || sleep 1; printf 'pause %s\n' "$(print_rows "$store/pause" | sed q)"; }
  [ ! -e journal ] || { echo "length $(wc -c <journal)" && section journal && cat journal; } || return
  for root in repositories areas known-roots; do section "$root" && { [ ! -e "$root" ] || cat "$root"; }; done
  section peek
  [ -e known-roots ] || return 0
  while IFS= read -r reach_root; do
    [ -s "roots$reach_root/.state/listing" ] && export reach_root || continue
    list_root "$reach_root" | compare_listings "roots$reach_root/.state/listing" - | run_awk peek || return
  done <known-roots
}

# Prints the small files that describe each transaction in the folder $1, every line after its file's path.
list_transactions() {
  set +f && set -- "$1"/[0-9]*-*/[dfhlpu]* "$1"/[0-9]*-*/[0-9]*/* && set -f
  for value; do
    case $value in */files | */packed | */packing) [ ! -f "$value" ] || printf '%s\n' "$value$sep" ;; *) [ ! -f "$value" ] || { printf '%s\n' "$value$sep" && set -- "$@" "$value"; } ;; esac
    shift
  done
  [ $# -eq 0 ] || printf '%s\0' "$@" | xargs -0 awk '{ print FILENAME "\037" $0 }'
}

list_paths() { print_rows "$@" -prune; }
list_children() { print_rows "$@" -mindepth 1 -maxdepth 1; }

list_committed() {
  git --git-dir="$1" ls-tree -r -t -z --full-tree --name-only HEAD 2>/dev/null | from_nul
}

# Prints each file, then a newline, $1 and whether it could not be read.
print_files() {
  local mark="$1" file
  shift
  for file; do cat "$file"; printf '\n%s%s' "$mark" "$(($? > 0))"; done
}
