# shellcheck shell=sh disable=SC2154
# The first code on every channel. It starts one worker, and says how that ended even if the
# command killed its whole process group. Set before this text: reach_token and reach_worker.

# From here on 4 is the channel's stderr, so that this shell's own remarks ("Killed") are lost.
exec 4>&2 2>/dev/null
trap : HUP INT QUIT TERM

# Launchers such as nsenter hand down the environment of the operator's machine.
for reach_name in ${REACH_LOCAL_VARIABLES-}; do unset "$reach_name"; done
unset REACH_LOCAL_VARIABLES

# Dropbear 2022.83 drops the whole connection if one channel's process exits while another channel
# is being opened. Under it, reach chooses the moment for this shell to exit.
read -r reach_server <"/proc/$PPID/comm"
[ "$reach_server" != dropbear ] || printf '\376%sd\n' "$reach_token"

reach_setsid=
if command -v setsid >/dev/null; then reach_setsid=setsid; fi
# shellcheck disable=SC2016
{ reach_group=$(REACH_WORKER=$reach_worker $reach_setsid sh -c 'echo $$; exec >&5 5>&-; eval "$REACH_WORKER"'); } 5>&1
reach_status=$?

# shellcheck disable=SC3013
reach_is_written_to() {
  kill -0 "-$reach_group" || return
  for reach_stream in /proc/[0-9]*/fd/[12]; do
    case $reach_stream in "/proc/$$/"*) continue ;; esac
    if [ "$reach_stream" -ef "/proc/$$/fd/1" ] || [ "$reach_stream" -ef "/proc/$$/fd/4" ]; then return 0; fi
  done
  return 1
}

# The `tee` of `exec > >(tee log)` ends just after its shell, and its output belongs to the result.
for _ in 1 2 3 4 5; do
  reach_is_written_to || break
  sleep 0.02 >/dev/null
done

reach_trailer() {
  # The command may have left a full pipe in non-blocking mode.
  reach_tries=0
  until printf '\376%sx%s\n' "$reach_token" "$reach_status" || [ "$reach_tries" -ge 600 ]; do
    reach_tries=$((reach_tries + 1))
    sleep 1
  done
}
reach_trailer
reach_trailer >&4
[ "$reach_server" != dropbear ] || read -r _ || sleep 1

# Dropbear and container engines close the channel when this shell exits, and `server &` would die
# of its next write. The empty line ends this shell instead, once reach has closed the channel.
while reach_is_written_to && echo; do sleep 2 >/dev/null; done
exit 0
