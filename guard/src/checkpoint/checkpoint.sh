# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Takes checkpoints, and decides whose the changes between two of them are.
#
# The store's file `running` has a record for each root of each line that has started: its process,
# the root, and its header. Changes go to the line that ends, else to the last one that ran there,
# else to nobody's command.

# $1: the line's process, or 0 if nothing will tell of its end. $2: a list of roots.
start_checkpoint() {
  local answer
  can_checkpoint || return 0
  answer=$(in_store advance start "$1" "$2") || answer=$(in_store make_room_and_start "$1" "$2") || return
  read_coverage "$answer"
}

make_room_and_start() {
  ! is_disk_full "$store" 0 || tidy 0
  advance start "$@"
}

finish_checkpoint() {
  local answer
  outcomes=''
  [ -s "$store/format" ] && can_checkpoint || { [ ! -d "$entry" ] || tidy_trash_alone; return 0; }
  find_roots
  answer=$(in_store advance finish "$1" "$roots") && read_coverage "$answer"
}

# Records what has changed where no line is running. The first one of a workspace is the slow one.
guard_first_checkpoint() {
  prepare && find_roots && can_checkpoint && in_store advance first 0 "$roots" >/dev/null
}

checkpoint_failure() {
  local place="$store"
  until [ -e "$place/" ]; do place=${place%/*}; done
  if is_disk_full "$place" 8192; then echo "BLOCK_BACKUP_FAILED:full the workspace"; else echo "BLOCK_BACKUP_FAILED the workspace, in $store"; fi
}

# $1: start, finish, refresh or first. $2: the process. $3: roots.
advance() {
  local root record due=''
  identify "$2"
  phase=$1 process=$value running='' staying=''
  if [ -s running ]; then while IFS= read -r record; do is_left_behind "$record" || running=$running$record$newline; done <running; fi
  for record in $running; do
    case $phase:$record in
    start:turn"$sep"*"$sep$launch$sep$turn$sep"*) join_turn "$3"; return ;;
    finish:turn"$sep"*"$sep$launch$sep$turn$sep"*) return 0 ;;
    esac
    root=${record#*"$sep"} && root=${root%%"$sep"*}
    if has_ended "$record"; then due=$due$newline$root; else staying=$staying$record$newline; fi
  done
  for root in $3; do
    case $phase:$staying in
    finish:*) [ -f "roots$root/.state/listing" ] || ! was_made_by_this_line "$root" || due=$due$newline$root ;;
    refresh:*"$sep$root$sep"* | first:*"$sep$root$sep"*) ;;
    *) due=$due$newline$root ;;
    esac
  done
  scan_roots "$due" || return
  if [ "$phase" = start ]; then
    for root in $3; do describe_root "$root" && staying=$staying$process$sep$root$sep$(header)$newline; done
    [ -z "$effects" ] || { echo && header; } >>journal || return
  fi
  true >running && printf '%s' "$staying" >>running || return
  [ "$phase" != finish ] || collect_outcomes
  [ "$phase" = start ] || tidy_if_due
}

# A line of an earlier turn that still runs is a background job, whose changes are nobody's.
is_left_behind() {
  case $1 in *"$sep$launch$sep$turn$sep"*) return 1 ;; esac
  [ "$phase" != finish ] && [ -n "$launch" ] && is_running "$1" && case $1 in *"$sep$launch$sep"*) ;; *) false ;; esac
}

has_ended() {
  case $phase:$1 in
  finish:"$process$sep"*"$sep$id$sep"*) return 0 ;;
  start:*"$sep$id$sep"*) return 1 ;;
  esac
  ! is_running "$1"
}

# Sets $value to the process id $1, and where the system tells it its start time, since ids are reused.
identify() {
  local IFS=' '
  value=$1
  [ -r "/proc/$1/stat" ] && read -r value <"/proc/$1/stat" || return 0
  # shellcheck disable=SC2086
  set -- "$1" ${value##*) }
  value=$1@${21-}
}

# Whether the process of the record $1 is still there.
is_running() {
  set -- "${1%%"$sep"*}"
  is_alive "${1%@*}" && identify "${1%@*}" && [ "$value" = "$1" ]
}

join_turn() {
  local root
  for root in $1; do describe_root "$root"; done
  echo slow
}

scan_roots() {
  local root seen="$newline" started is_timed
  for root in $1; do
    case $seen in *"$newline$root$newline"*) continue ;; esac
    seen=$seen$root$newline is_timed=''
    [ "$phase:$root" != "start:$workspace" ] || [ ! -f "roots$root/.state/listing" ] || { read_clock && started=$ticks is_timed=1; }
    (choose_owner "$root" && scan_root "$root") || return
    case $is_timed:$kind in 1:line | 1:removal | 1:write) read_clock && [ $((ticks - started)) -le 200 ] || { process=turn && echo slow; } ;; esac
  done
}

# Sets $ticks to a time in hundredths of a second.
read_clock() {
  if IFS=' ' read -r ticks _ </proc/uptime; then ticks=${ticks%.*}${ticks#*.}; else ticks=$(date +%s)00; fi
} 2>/dev/null

# Exports the header under which the changes in the root $1 go, and a note on how sure that is.
choose_owner() {
  local record chosen='' count=0
  for record in $running; do
    case ${record#*"$sep"} in "$1$sep"*) count=$((count + 1)) ;; *) continue ;; esac
    case $chosen in *"$sep$id$sep"*) continue ;; esac
    # For the operator, what a line that still runs has done so far is not yet that line's.
    case $phase:$kind in start:undo | start:rewind) has_ended "$record" || continue ;; esac
    chosen=$record
  done
  reach_note='' reach_header=${chosen#*"$sep"*"$sep"}
  case $chosen in
  '') reach_header=$(header_between_lines) ;;
  *"$sep$id$sep"*) [ "$count" -eq 1 ] || reach_note=beside ;;
  *) if has_ended "$chosen"; then reach_note=unended; else reach_note=beside; fi ;;
  esac
  reach_is_new=''
  if [ ! -f "roots$1/.state/listing" ] && was_made_by_this_line "$1"; then reach_is_new=1 reach_header=$(header) reach_note=''; fi
  export reach_header reach_note reach_is_new
}

header_between_lines() {
  local id="${id%???}000" launch='' turn='' kind=between effects='' summary=''
  header
}

# Another line's checkpoint may have seen this one's changes first.
collect_outcomes() {
  local line rest=''
  [ -s outcomes ] || return 0
  while IFS= read -r line; do
    case $line in "$id "*) echo "outcome ${line#* }" ;; *) case $staying in *"$sep${line%% *}$sep"*) rest=$rest$line$newline ;; esac ;; esac
  done <outcomes
  true >outcomes && printf '%s' "$rest" >>outcomes
}
