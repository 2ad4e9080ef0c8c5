# shellcheck shell=sh disable=SC2154,SC2034,SC3013,SC3067
# The private folder in which jobs outlive their channels. Set before this text: reach_jobs_name.
#
# A job's files start with its record, which is the folder and its worker's token:
#   .job       the worker's process id, then `runs SECONDS` or `never`: whichever is added first holds
#   .ended     its last output has been written      .stopped   it has been told to end
#   .N.OFFSET  a part of stream N, from that byte    .N.sink    the `cat` that sends the stream live
#   .N.at      how far a later channel has sent it   .reader    that channel's token

# Succeeds as soon as $1 does, with $reach_jobs set to one place after another.
reach_each_place() {
  for reach_place in "${TMPDIR-}" /tmp /var/tmp /dev/shm "${XDG_RUNTIME_DIR-}"; do
    reach_jobs=${reach_place%/}/reach-jobs-$reach_jobs_name
    case $reach_place in /*) "$1" && return ;; esac
  done
  return 1
}

reach_is_ours() { [ -d "$reach_jobs" ] && [ ! -L "$reach_jobs" ] && [ -O "$reach_jobs" ]; }

# Sets reach_pid, reach_state and reach_limit.
reach_read() {
  reach_pid='' reach_state='' reach_limit=''
  [ -f "$1.job" ] && { read -r reach_pid && read -r reach_state reach_limit; } <"$1.job"
}

# Like reach_read. A job that has not started by now never will.
reach_settle() { [ -s "$1.job" ] && { reach_read "$1" || { echo never >>"$1.job" && reach_read "$1"; }; }; }

# Whether process $1 has the file $2 open, as far as can be seen. Its id may be another's by now, or
# come from another namespace.
reach_holds() { kill -0 "$1" && { [ ! -e "/proc/$1/fd/0" ] || [ "/proc/$1/fd/6" -ef "$2" ]; }; }

reach_is_running() { [ ! -e "$1.ended" ] && reach_holds "$reach_pid" "$1.job"; }

# Frees a job from its channel, which may be stalled.
reach_detach() {
  for reach_stream in "$1.1" "$1.2"; do
    if read -r reach_sink <"$reach_stream.sink" && reach_holds "$reach_sink" "$reach_stream.sink"; then kill -s KILL "$reach_sink"; fi
    [ ! -s "$reach_stream.at" ] || true >"$reach_stream.at"
  done
}

# Call reach_read first.
reach_stop() {
  [ ! -e "$1.stopped" ] && reach_is_running "$1" || return 0
  true >"$1.stopped"
  # shellcheck disable=SC2046
  if kill -0 "-$reach_pid"; then set -- "-$reach_pid"; else set -- $(reach_descendants "$reach_pid"); fi
  kill -TERM "$@"
  (trap '' HUP TERM && sleep 3 && kill -KILL "$@") </dev/null >/dev/null 2>&1 3<&- 4>&- 7>&- 8>&- &
}

reach_stop_by_name() {
  if reach_each_place reach_is_ours && reach_settle "$reach_jobs/$1" && [ "$reach_state" = runs ]; then
    reach_stop "$reach_jobs/$1"
  fi
}

# The end of the connection. Channels that are still open end their own jobs.
reach_end_all() {
  reach_each_place reach_is_ours || return 0
  for reach_file in "$reach_jobs"/*.job; do
    if reach_read "${reach_file%.job}" && [ "$reach_state" = runs ]; then reach_stop "${reach_file%.job}"; fi
  done
  # A job that is ending may add a file meanwhile.
  rm -rf "$reach_jobs" || rm -rf "$reach_jobs"
}
