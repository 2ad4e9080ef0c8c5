# shellcheck shell=sh disable=SC2154,SC2034,SC2317
# Waits for one job, runs it, and ends its process group if the channel closes first.
# Set before this text: reach_token, reach_nl, and reach_clean_up, which runs if no job ever comes.
# Descriptors: 1 and 4 are the channel's stdout and stderr, and 3 is its stdin.

unset REACH_WORKER
exec 3<&0 </dev/null
reach_signalled=
trap reach_signalled=1 HUP INT QUIT TERM

reach_notice() { printf '\376%s%s\n' "$reach_token" "$1"; }

reach_descendants() {
  for reach_stat in /proc/[0-9]*/stat; do
    read -r reach_line <"$reach_stat" || continue
    case ${reach_line##*) } in
      ?" $1 "*)
        echo "${reach_line%% *}"
        reach_descendants "${reach_line%% *}"
        ;;
    esac
  done
}

reach_end_job() {
  # The command may die of TERM and leave children that do not, so refuse to be dismissed.
  trap '' USR1
  exec >/dev/null 3<&- 4>&-
  if kill -0 "-$$" || { [ "$PPID" -gt 1 ] && kill -0 "-$PPID"; }; then
    set -- 0
  else
    # Without setsid, the group may hold processes that are not ours.
    # shellcheck disable=SC2046
    set -- $(reach_descendants "$$")
  fi
  kill -s TERM "$@"
  sleep 3
  # The list includes this process, which has to come last.
  read -r reach_self _ </proc/self/stat
  for reach_pid; do [ "$reach_pid" = "$reach_self" ] || kill -s KILL "$reach_pid"; done
}

# For a job without input: each line on the channel is a ping, and its end cancels the job.
reach_watch_input() {
  trap '' HUP TERM PIPE
  while read -r _ <&3; do reach_notice b; done
  reach_end_job
}

# A job with input owns the channel's stdin, so only a failed write shows that the channel closed.
reach_watch_output() {
  trap '' HUP TERM
  reach_closed=
  trap reach_closed=1 PIPE
  trap 'kill -s KILL $!; wait; exit' USR1
  until [ -n "$reach_closed" ]; do
    sleep 1 >/dev/null 3<&- 4>&- &
    wait $!
    reach_notice b
  done
  reach_end_job
}

reach_exec() {
  [ "$reach_watcher" = input ] || exec <&3
  [ -z "$reach_signalled" ] || exit 143
  # A second attempt lets the user's shell give the reason, in the words that it would use locally.
  # shellcheck disable=SC2016
  cd "$reach_dir" || set -- "${reach_shell:-sh}" -c 'cd "$1"; exit 1' "${reach_shell##*/}" "$reach_dir"
  command -v "$1" >/dev/null || [ -e "$1" ] || { printf 'reach: %s: command not found\n' "$1" >&4; exit 127; }
  exec "$@" 2>&4 3<&- 4>&- 5>&-
}

# reach_run input|output plain|report DIR PROGRAM [ARGUMENTS...]
reach_run() {
  reach_watcher=$1 reach_kind=$2 reach_dir=$3
  shift 3
  "reach_watch_$reach_watcher" &
  if [ "$reach_kind" = report ]; then
    { reach_report=$(exec 9>&1 >&5 && reach_exec "$@"); } 5>&1
  else
    (reach_exec "$@")
  fi
  reach_status=$?
  kill -s USR1 $!
  [ -z "${reach_report-}" ] || reach_notice "g${reach_report%%"$reach_nl"*}"
  # The supervisor repeats these, but later: it waits for this shell, and for a process substitution.
  case $reach_job in
    *'>('*) ;;
    *) reach_notice "x$reach_status" && reach_notice "x$reach_status" >&4 ;;
  esac
  # A container may have no init to reap the watcher.
  [ -n "$reach_signalled" ] || wait $!
  exit "$reach_status"
}

reach_notice "r$$"
reach_notice r >&4
# In a UTF-8 locale, bash lets a broken character swallow the newline.
if LC_ALL=C IFS='' read -r reach_job <&3; then eval "$reach_job"; else eval "$reach_clean_up"; fi
