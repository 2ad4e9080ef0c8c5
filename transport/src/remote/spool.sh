# shellcheck shell=sh disable=SC2154
# Keeps a job's latest output on its way to the channel. Everything starts before the job arrives.
# Set before this text: reach_janitor, and reach_most_kept, in bytes for each stream.

reach_make_folder() {
  mkdir -m 700 "$reach_jobs" || { reach_is_ours; return; }
  # shellcheck disable=SC2016
  (cd / && REACH_JANITOR=$reach_janitor $reach_setsid sh -c 'eval "$REACH_JANITOR"' &) </dev/null >/dev/null 2>&1 4>&- 7>&- 8>&-
}

reach_open_spool() {
  for reach_tool in cat dd tee tail wc; do command -v "$reach_tool" >/dev/null || return; done
  reach_each_place reach_is_ours || reach_each_place reach_make_folder || return
  mkfifo "$reach_jobs/$reach_token.1.pipe" "$reach_jobs/$reach_token.2.pipe" || return
  reach_record=$reach_jobs/$reach_token
  reach_spool "$reach_record.1" | reach_sink "$reach_record.1" &
  reach_first_sink=$!
  reach_spool "$reach_record.2" | reach_sink "$reach_record.2" >&8 &
  reach_second_sink=$!
  exec >"$reach_record.1.pipe" 4>"$reach_record.2.pipe"
}

# Waits for the job's last writer, which may be a server in the background.
reach_close_spool() {
  [ ! -e "$reach_record.job" ] || true >"$reach_record.ended"
  exec >&7 4>&8
  wait "$reach_first_sink" "$reach_second_sink"
}

# `dd` passes each read on at once, and stops after 64, so that the size can be looked at. The
# arguments become the offsets of the older parts. Without a record, or without space, nothing is kept.
reach_spool() {
  trap '' HUP INT QUIT TERM
  exec <"$1.pipe" 4>&- 7>&- 8>&-
  reach_stream=$1 reach_start=0 reach_is_last=''
  shift
  while LC_ALL=C dd bs=65536 count=64 2>"$reach_stream.dd" | tee -a "$reach_stream.$reach_start"; do
    reach_count_reads <"$reach_stream.dd" || break
    [ "$reach_reads" -eq 64 ] || exit 0
    { [ -z "$reach_is_last" ] && reach_read "$reach_record"; } || break
    reach_size=$(wc -c <"$reach_stream.$reach_start") || break
    # One more pass takes in the exit status. Later output belongs to no result.
    [ ! -e "$reach_record.ended" ] || reach_is_last=1
    [ $((reach_size)) -ge 1048576 ] || continue
    [ $# -gt 0 ] || reach_fit_the_disk
    set -- "$@" "$reach_start"
    reach_start=$((reach_start + reach_size))
    while reach_is_far_ahead; do sleep 0.05; done
    while [ $# -gt 1 ] && [ $((reach_start - $1)) -gt "$reach_most_kept" ]; do rm -f "$reach_stream.$1" && shift; done
  done
  exec cat
}

# Finds "3+1 records in", which a warning may precede.
reach_count_reads() {
  while IFS='+ ' read -r reach_whole reach_partial _; do
    case $reach_whole$reach_partial in '' | *[!0-9]*) ;; *) reach_reads=$((reach_whole + reach_partial)) && return ;; esac
  done
  return 1
}

reach_fit_the_disk() {
  # shellcheck disable=SC2046
  set -- $(df -Pk "$reach_jobs" | tail -n 1)
  if [ "${4-}" -lt $((reach_most_kept / 256)) ]; then reach_most_kept=$(($4 * 256)); fi
}

# While a later channel sends the output, the job waits for it as it would for the first. The other
# half of what is kept may be on its way, and is needed again if that channel breaks too.
reach_is_far_ahead() {
  read -r reach_at <"$reach_stream.at" && [ $((reach_start - reach_at)) -gt $((reach_most_kept / 2)) ]
}

# Sends the stream while its channel lasts, and then discards it for as long as reach may come back.
reach_sink() {
  trap '' HUP INT QUIT TERM
  exec 3<&0 4>&- 7>&- 8>&-
  cat <&3 6>>"$1.sink" &
  echo $! >>"$1.sink"
  wait $!
  reach_status=$?
  [ ! -e "$1.sink" ] || true >"$1.sink"
  [ "$reach_status" -ne 0 ] || exit 0
  reach_notice c </dev/null 3<&- &
  exec >/dev/null
  while [ -d "$reach_jobs" ]; do
    case $(LC_ALL=C dd bs=65536 count=16 2>&1 >/dev/null) in 0+0\ *) break ;; esac
  done
}
