# shellcheck shell=sh disable=SC2015,SC2154
# The first code on every channel. It starts one worker, and says how that ended even if the
# command killed its whole process group.
# Set before this text: reach_token, reach_worker, reach_server, reach_reuses and reach_clean_up.
# With reach_jobs_name, records.sh and spool.sh come before it too.

# 7 and 8 are the channel's stdout and stderr, and 1 and 4 the job's. This shell's own remarks
# ("Killed") are lost.
exec 7>&1 8>&2 4>&2 2>/dev/null
trap : HUP INT QUIT TERM

# Launchers such as nsenter hand down the environment of the operator's machine.
for reach_name in ${REACH_LOCAL_VARIABLES-}; do unset "$reach_name"; done
unset REACH_LOCAL_VARIABLES

reach_setsid=
# busybox's shell has it built in.
reach_name=$(command -v setsid)
if [ -x "$reach_name" ] || [ "$reach_name" = setsid ]; then reach_setsid=setsid; fi

# shellcheck disable=SC3013
reach_is_written_to() {
  kill -0 "-$reach_group" || return
  for reach_stream in /proc/[0-9]*/fd/[12]; do
    case $reach_stream in "/proc/$$/"*) continue ;; esac
    if [ "$reach_stream" -ef "/proc/$$/fd/1" ] || [ "$reach_stream" -ef "/proc/$$/fd/4" ]; then return 0; fi
  done
  return 1
}

# Whether a process of the job still reads a pipe and writes to the job's output, as the `tee` of
# `>(tee log)` does. With `alone`, only if nothing writes to that pipe any more, so that it will end.
# With `new`, also one that may not have got round to opening its pipe.
# shellcheck disable=SC3013
reach_has_late_reader() {
  kill -0 "-$reach_group" || return
  [ -d /proc/self/fd ] || { [ "$1" != alone ]; return; }
  for reach_process in /proc/[0-9]*; do
    # This comes first, since a shell reads a file byte by byte, and a server has many processes.
    [ "$reach_process/fd/1" -ef /proc/self/fd/1 ] || [ "$reach_process/fd/2" -ef /proc/self/fd/4 ] || continue
    { [ "$1" = new ] || [ -p "$reach_process/fd/0" ]; } && read -r reach_line <"$reach_process/stat" || continue
    reach_line=${reach_line##*) ? } && reach_line=${reach_line#* }
    [ "${reach_line%% *}" = "$reach_group" ] || continue
    [ "$1" = alone ] || return 0
    for reach_stream in /proc/[0-9]*/fd/[12]; do
      [ ! "$reach_stream" -ef "$reach_process/fd/0" ] || continue 2
    done
    return 0
  done
  return 1
}

reach_trailer() {
  # The command may have left a full pipe in non-blocking mode.
  reach_tries=0
  until printf '\376j%sx%s\n' "$reach_token" "$reach_status" || [ $? -gt 128 ] || [ "$reach_tries" -ge 600 ]; do
    reach_tries=$((reach_tries + 1))
    sleep 1
  done
}

reach_supervise() {
  trap : HUP INT QUIT TERM
  # ksh passes on only the descriptors that a command names.
  # Without setsid, job control gives the worker a group of its own, in a shell that has it.
  # shellcheck disable=SC2016
  { reach_group=$([ -n "$reach_setsid" ] || set -m
    export REACH_WORKER="$reach_worker" REACH_RECORD="${reach_record-}"
    ${reach_setsid:+exec} $reach_setsid \
      sh -c 'echo $$; exec >&5 5>&-; eval "$REACH_WORKER"' 4>&4 5>&5 7>&7 8>&8
    exit); } 5>&1
  reach_status=$? reach_tries=0
  while [ $((reach_tries += 1)) -le 150 ]; do
    case $reach_tries in 1) reach_has_late_reader new ;; [2-5]) reach_has_late_reader any ;; *) reach_has_late_reader alone ;; esac || break
    sleep 0.02 >/dev/null
  done
  reach_trailer
  reach_trailer >&4
}

command -v cat >/dev/null || reach_reuses=

reach_pass_on() {
  trap '' HUP INT QUIT TERM
  exec cat
}

if [ -n "${reach_jobs_name-}" ] && reach_open_spool; then
  reach_supervise
  reach_close_spool
elif [ -n "$reach_reuses" ]; then
  # These end with the job's last writer, so that none of its output can reach the next job.
  { reach_supervise 4>&1 >&6 6>&- | reach_pass_on >&8; } 6>&1 | reach_pass_on
else
  reach_supervise
fi

if [ -n "$reach_reuses" ]; then
  (reach_notice a)
  while read -r reach_order; do
    [ "$reach_order" != "$reach_token" ] || exec sh 2>&8 4>&- 7>&- 8>&-
  done
  eval "$reach_clean_up"
  exit 0
fi

# An empty line lets this shell exit; see server.sh.
reach_order=beat
while [ "$reach_server" = dropbear ] && [ -n "$reach_order" ]; do read -r reach_order || sleep 1; done

# Dropbear and container engines close the channel when this shell exits, and `server &` would die
# of its next write. The empty line ends this shell instead, once reach has closed the channel.
while [ -z "${reach_record-}" ] && reach_is_written_to && echo; do sleep 2 >/dev/null; done
exit 0
