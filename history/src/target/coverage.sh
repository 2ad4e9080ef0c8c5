# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# What the checkpoints hold, and what they lack.

# Prints a word and its subject for each thing that the checkpoint of the root $1 has or lacks.
describe_root() {
  local state="$store/roots$1/.state" line count=0 lacking=0 first=''
  if [ -s "$state/uncovered" ]; then
    read -r line <"$state/uncovered" && printf 'gap %s\n' "$1 has no checkpoints, since ${line#* }"
    return
  fi
  if [ -s "$state/unheld" ]; then
    while IFS= read -r line && [ $((count += 1)) -le 200 ]; do
      printf 'unheld %s\n' "${line#* }"
      case $line in busy*) ;; *) first=${first:-${line#* }} lacking=$((lacking + 1)) ;; esac
    done <"$state/unheld"
    [ "$lacking" -lt 2 ] || first="$first and more"
    [ -z "$first" ] || printf 'gap Checkpoints have no copy of what is too large or cannot be read: %s\n' "$first"
  fi
  if is_within "$home" "$1"; then
    for line in $private_names; do printf 'unheld %s\n' "$home/$line"; done
  fi
  [ "$count" -gt 200 ] || printf 'held %s\n' "$1"
}

read_coverage() {
  local line
  for line in $1; do
    case $line in
    held\ *) held=$held$newline${line#* } ;;
    unheld\ *) unheld=$unheld$newline${line#* } ;;
    gap\ *) add_gap "${line#* }" ;;
    slow) gaps="${gaps}A checkpoint takes over 2 s here, so there is one for each turn, and undo takes back a whole turn.$newline" ;;
    outcome\ *) outcomes=$outcomes$newline${line#* } ;;
    esac
  done
}

# What a checkpoint of the roots $1 would hold now, as far as is known without taking one.
survey_coverage() {
  local root
  can_checkpoint || return 0
  for root in $1; do read_coverage "$(describe_root "$root")"; done
}

# Prints what has dropped out of the checkpoints, once.
new_gaps() {
  local line told=''
  [ -s "$store/format" ] && [ -n "$gaps" ] || return 0
  if [ -s "$store/told" ]; then while IFS= read -r line; do told=$told$line$newline; done <"$store/told"; fi
  [ "$gaps" = "$told" ] || printf '%s' "$gaps" | tee "$store/told" | tr '\001-\037' ' '
}
