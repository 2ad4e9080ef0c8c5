# shellcheck shell=sh disable=SC2154
# The first code on every channel. It starts one worker, and says how that ended even if the
# command killed its whole process group. Set before this text: reach_token and reach_worker.

# From here on 4 is the channel's stderr, so that this shell's own remarks ("Killed") are lost.
exec 4>&2 2>/dev/null
trap : HUP INT QUIT TERM

# Launchers such as nsenter hand down the environment of the operator's machine.
for reach_name in ${REACH_LOCAL_VARIABLES-}; do unset "$reach_name"; done
unset REACH_LOCAL_VARIABLES

reach_setsid=
if command -v setsid >/dev/null; then reach_setsid=setsid; fi
# shellcheck disable=SC2016
REACH_WORKER=$reach_worker $reach_setsid sh -c 'eval "$REACH_WORKER"'
reach_status=$?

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
exit 0
