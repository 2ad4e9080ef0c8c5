# shellcheck shell=sh disable=SC2015,SC2030,SC2031,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Takes checkpoints, and files the changes between two of them under the line that ran.
#
# The store's file `running` has a record for each root of each line that has started: its process,
# the root, and its header. Changes go to the line that ends, else to the last one that ran there,
# else to nobody's command.

# $1: the line's process, or 0 if nothing will tell of its end. $2: a list of roots.
start_checkpoint() {
  local answer
  can_checkpoint || return 0
  answer=$(in_store advance start "$1" "$2") || answer=$(in_store advance_on_a_full_disk start "$1" "$2") || return
  read_coverage "$answer"
}

finish_checkpoint() {
  local answer
  outcomes=''
  [ -s "$store/format" ] && can_checkpoint || return 0
  answer=$(in_store advance finish "$1" "$2") || answer=$(in_store advance_on_a_full_disk finish "$1" "$2") || return
  read_coverage "$answer"
}

# Like finish_checkpoint, in the background. Fails where a checkpoint is too quick to be worth that.
defer_checkpoint() {
  [ -n "$may_defer" ] && [ -s "$store/roots$workspace/.state/large" ] && echo >"$store/ended-$id" || return
  (trap '' HUP INT TERM && is_deferred=1 && finish_checkpoint "$@") </dev/null >/dev/null 2>&1 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&- &
}

# Links take no space. They protect from a removal, and from nothing else.
advance_on_a_full_disk() {
  rm -f reserve
  scans=1000
  advance "$@" && return
  case $1:$kind in start:removal | finish:* | refresh:*) budget_kib=0 && advance "$@" ;; *) return 1 ;; esac
}

# $1: start, finish, first, or refresh for the lines that have ended. $2: the process. $3: roots.
advance() {
  local root record due=''
  identify "$2"
  phase=$1 process=$value running='' staying=''
  if [ -s running ]; then while IFS= read -r record; do is_left_behind "$record" || running=$running$record$newline; done <running; fi
  for record in $running; do
    case $phase:$record in
    start:turn"$sep"*"$sep$launch$sep$turn$sep"*) for root in $3; do describe_root "$root"; done && echo slow && return ;;
    finish:turn"$sep"*"$sep$launch$sep$turn$sep"*) return 0 ;;
    esac
    root=${record#*"$sep"} && root=${root%%"$sep"*}
    if has_ended "$record"; then due=$due$newline$root; else staying=$staying$record$newline; fi
  done
  for root in $3; do
    case $phase:$staying in
    finish:*) [ -s "roots$root/.state/manifest" ] || ! is_within "$root" "$made_here" || due=$due$newline$root ;;
    first:*"$sep$root$sep"*) ;;
    *) due=$due$newline$root ;;
    esac
  done
  [ -n "$due" ] || [ "$phase" != refresh ] || return 0
  scan_roots "$due" || return
  if [ "$phase" = start ]; then
    for root in $3; do describe_root "$root" && link_files "$root" && staying=$staying$process$sep$root$sep$header$newline; done
    [ -z "$effects" ] || printf '\nE%s\n.\n' "$sep$(date +%s)$sep$header" >>journal || return
  fi
  # On ext4, a file that was emptied and filled in one go is flushed when it is closed.
  true >running && printf '%s' "$staying" >>running || return
  [ -n "$staying" ] || release_links
  [ "$phase" != finish ] || collect_outcomes
}

# A line of an earlier turn that still runs is a background job, whose changes are nobody's.
is_left_behind() {
  case $phase:$1 in finish:* | refresh:* | *"$sep$launch$sep$turn$sep"*) return 1 ;; esac
  [ -n "$launch" ] && is_running "$1" && case $1 in *"$sep$launch$sep"*) ;; *) false ;; esac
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

# Whether the line of the record $1 still runs.
is_running() {
  set -- "${1%%"$sep"*}" "${1#*"$sep"*"$sep"}"
  [ ! -e "ended-${2%%"$sep"*}" ] && is_alive "${1%@*}" && identify "${1%@*}" && [ "$value" = "$1" ]
}

scan_roots() {
  local root seen="$newline" started is_timed
  for root in $1; do
    case $seen in *"$newline$root$newline"*) continue ;; esac
    seen=$seen$root$newline is_timed='' scans=$((scans + 1))
    if [ "$phase:$root" = "start:$workspace" ] && [ -s "roots$root/.state/manifest" ]; then
      ask_watcher && [ -z "$running$names_a_database" ] && continue
      read_clock && started=$ticks is_timed=1
    fi
    (choose_owner "$root" && if [ "$is_deferred$root" = "1$workspace" ]; then scan_and_watch; else scan_root "$root"; fi) || return
    [ -z "$is_timed" ] || { read_clock && [ $((ticks - started)) -le 200 ]; } || [ -z "$launch" ] || { process=turn && echo slow; }
  done
}

# Sets $ticks to a time in hundredths of a second.
read_clock() {
  if IFS=' ' read -r ticks _ </proc/uptime; then ticks=${ticks%.*}${ticks#*.}; else ticks=$(date +%s)00; fi
} 2>/dev/null

# Exports the header under which the changes in the root $1 go, and a note on how sure that is.
choose_owner() {
  local record chosen='' count=0 ended
  for record in $running; do
    case ${record#*"$sep"} in "$1$sep"*) count=$((count + 1)) ;; *) continue ;; esac
    case $chosen in *"$sep$id$sep"*) ;; *) chosen=$record ;; esac
  done
  reach_note='' reach_is_new='' reach_header=${chosen#*"$sep"*"$sep"} && ended=ended-${reach_header%%"$sep"*}
  case $chosen in
  '') reach_header=${id%???}000$sep$sep${sep}between ;;
  *"$sep$id$sep"*) [ "$count" -eq 1 ] || reach_note=beside ;;
  *) if is_running "$chosen" || [ "$count" -gt 1 ]; then reach_note=beside; elif [ ! -e "$ended" ]; then reach_note=unended; fi ;;
  esac
  [ "$count" -ne 1 ] || [ ! -e "$ended" ] || reach_note="ended $(print_rows "$store/$ended" | sed q)"
  if [ ! -s "roots$1/.state/manifest" ] && is_within "$1" "$made_here"; then reach_is_new=1 reach_header=$header reach_note=''; fi
  export reach_header reach_note reach_is_new
}

# Another line's checkpoint may have seen this one's changes first.
collect_outcomes() {
  local line rest=''
  [ ! -e "ended-$id" ] || rm -f "ended-$id"
  [ -s outcomes ] || return 0
  while IFS= read -r line; do
    case $line in "$id "*) printf 'outcome %s\n' "${line#* }" ;; *) case $staying in *"$sep${line%% *}$sep"*) rest=$rest$line$newline ;; esac ;; esac
  done <outcomes
  true >outcomes && printf '%s' "$rest" >>outcomes
}
