# shellcheck shell=sh disable=SC2154
# Notices that reach has gone silent, frees the jobs from their channels, and ends them when their
# time is up. Set before this text, in seconds: reach_longest, reach_grace and reach_detach_after.

unset REACH_JANITOR
trap '' HUP INT TERM
reach_each_place reach_is_ours && echo "$$" >"$reach_jobs/janitor" || exit
reach_silence=0

reach_tend() {
  reach_read "$1" && [ "$reach_state" = runs ] || return 0
  [ "$reach_limit" -le "$reach_longest" ] || reach_longest=$reach_limit
  if [ "$reach_silence" -ge $((reach_limit + reach_grace)) ]; then
    reach_detach "$1"
    reach_stop "$1"
  elif [ "$reach_silence" -ge "$reach_detach_after" ]; then
    reach_detach "$1"
  fi
}

while [ "$reach_silence" -lt $((reach_longest + reach_grace)) ]; do
  sleep 1
  # A folder that was removed and made again has a new janitor.
  read -r reach_owner <"$reach_jobs/janitor" && [ "$reach_owner" = "$$" ] || exit
  if [ -s "$reach_jobs/silent" ]; then reach_silence=$((reach_silence + 1)); else reach_silence=0 && echo >>"$reach_jobs/silent"; fi
  [ "$reach_silence" -gt "$reach_grace" ] || continue
  for reach_file in "$reach_jobs"/*.job; do reach_tend "${reach_file%.job}"; done
done

# On a stalled link, the idle workers are still there too.
for reach_file in "$reach_jobs"/*.job; do
  reach_read "${reach_file%.job}"
  reach_stop "${reach_file%.job}"
done
reach_end_all
eval "$reach_clean_up"
