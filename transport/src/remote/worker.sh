# shellcheck shell=sh disable=SC2154,SC2034,SC2153,SC2317
# Waits for one job, runs it, and ends its process group when told to.
# Set before this text: reach_token, reach_nl, and reach_clean_up, which runs if no job ever comes.
# Descriptors: 1 and 4 are the job's stdout and stderr, 7 and 8 the channel's, and 3 is its stdin.
# 6 is open on the job's record, if it has one (records.sh).

reach_record=$REACH_RECORD reach_signalled='' reach_outlives='' reach_unless=false reach_may_linger=''
unset REACH_WORKER REACH_RECORD
exec 3<&0 </dev/null
trap reach_signalled=1 HUP INT QUIT TERM

reach_job_notice() { printf '\376j%s%s\n' "$reach_token" "$1"; }

# Tells the janitor that reach is there. Emptying a file works on a full disk too.
reach_beat() { [ -z "$reach_record" ] || true >"${reach_record%/*}/silent"; }

# Removes the records and the output of jobs whose results have arrived.
reach_forget() {
  for reach_name; do
    shift
    set -- "$@" "${reach_record%/*}/$reach_name".*
  done
  [ -z "$reach_record" ] || rm -f "$@"
}

# From here on the job outlives its channel, for $1 seconds. It must not run if reach has asked
# about it already, or if nothing could show later that it did.
reach_claim() {
  if echo "runs $1" >&6 && { read -r _ && read -r reach_outlives _; } <"$reach_record.job" && [ "$reach_outlives" = runs ]; then
    return
  fi
  reach_notice n >&7
  exit 0
}

reach_end_job() {
  # The command may die of TERM and leave children that do not, so refuse to be dismissed.
  trap '' USR1
  exec >/dev/null 3<&- 4>&- 7>&- 8>&-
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

# For a job without input, each line on the channel is an order, and an empty one is a ping.
reach_watch_input() {
  trap '' HUP TERM PIPE
  while read -r reach_order <&3 && [ "$reach_order" != stop ]; do
    reach_beat
    [ -n "$reach_order" ] || reach_notice b >&7
  done
  if [ -z "$reach_outlives" ]; then
    reach_end_job
  elif [ "$reach_order" = stop ] && [ ! -e "$reach_record.stopped" ]; then
    true >"$reach_record.stopped"
    reach_end_job
  else
    # The worker signals this process at its end, so its id must not pass to another.
    exec >/dev/null 3<&- 4>&- 7>&- 8>&-
    while kill -0 "$$"; do sleep 1; done
  fi
}

# A job with input owns the channel's stdin, so only a failed write shows that the channel closed.
reach_watch_output() {
  trap '' HUP TERM
  reach_closed=
  trap reach_closed=1 PIPE
  trap 'kill -s KILL $!; wait; exit' USR1
  until [ -n "$reach_closed" ]; do
    sleep 1 >/dev/null 3<&- 4>&- 7>&- 8>&- &
    wait $!
    reach_notice b >&7
  done
  reach_end_job
}

reach_exec() {
  [ "$reach_watcher" = input ] || exec <&3
  [ -z "$reach_signalled" ] || exit 143
  ! eval "$reach_unless" || exit 0
  # A second attempt lets the user's shell give the reason, in the words that it would use locally.
  # shellcheck disable=SC2016
  cd "$reach_dir" || set -- "${reach_shell:-sh}" -c 'cd "$1"; exit 1' "${reach_shell##*/}" "$reach_dir"
  command -v "$1" >/dev/null || [ -e "$1" ] || { printf 'reach: %s: command not found\n' "$1" >&4; exit 127; }
  [ "$reach_kind" = plain ] || exec "$@" 2>&4 3<&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&9
  exec "$@" 2>&4 3<&- 4>&- 5>&- 6>&- 7>&- 8>&-
}

# Runs the next line. `read` takes a system call for each byte, and `head` may swallow what follows.
reach_run_long_line() {
  if command -v head >/dev/null; then reach_request=$(head -n 1 <&3); else IFS='' read -r reach_request <&3; fi
  eval "$reach_request"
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
  [ -z "${reach_report-}" ] || reach_job_notice "g${reach_report%%"$reach_nl"*}"
  # The supervisor repeats these, but later: it waits for this shell, and for a process substitution.
  [ -n "$reach_may_linger" ] || { reach_job_notice "x$reach_status" && reach_job_notice "x$reach_status" >&4; }
  # A container may have no init to reap the watcher.
  [ -n "$reach_signalled" ] || wait $!
  exit "$reach_status"
}

if [ -n "$reach_record" ] && echo "$$" >"$reach_record.job"; then
  exec 6>>"$reach_record.job"
  # The forwarded agent's socket goes with its link, and follow.sh leads this name to the next one.
  if [ -n "$reach_has_agent" ] && [ -S "${SSH_AUTH_SOCK-}" ] && ln -s "$SSH_AUTH_SOCK" "$reach_record-agent"; then
    reach_agent=$SSH_AUTH_SOCK SSH_AUTH_SOCK=$reach_record-agent
  fi
  reach_notice k >&7
else
  reach_record=''
fi
reach_notice "r$$" >&7
reach_notice r >&8
# A job's line ends this shell. In a UTF-8 locale, bash lets a broken character swallow the newline.
while LC_ALL=C IFS='' read -r reach_request <&3; do eval "$reach_request"; done
# Mostly the channel has closed, and nobody hears this. But yash also fails to read what is not ASCII.
(echo "reach: the target's sh cannot read this command's characters, so it did not run" >&4)
[ -n "$reach_record" ] || eval "$reach_clean_up"
exit 125
