# shellcheck shell=sh disable=SC2154,SC2034
# Runs in a worker, and sends the output of another one's job, whose channel is lost. Its notices:
#   n  the job never started    l  nothing more can be learnt    f  its output follows
#   oOFFSET,LENGTH  that part of this stream follows

# Sends the next part of stream $1 from $reach_at, or from the oldest byte that is still kept.
reach_send_part() {
  reach_best='' reach_oldest=''
  for reach_file in "$1".[0-9]*; do
    [ -f "$reach_file" ] || continue
    reach_start=${reach_file##*.}
    [ "$reach_start" -gt "${reach_oldest:-$reach_start}" ] || reach_oldest=$reach_start
    [ "$reach_start" -gt "$reach_at" ] || [ "$reach_start" -lt "${reach_best:-0}" ] || reach_best=$reach_start
  done
  reach_start=${reach_best:-${reach_oldest:-0}}
  [ "$reach_at" -ge "$reach_start" ] || reach_at=$reach_start
  reach_size=$(wc -c <"$1.$reach_start") && [ $((reach_start + reach_size)) -gt "$reach_at" ] || return
  echo "$reach_at" >"$1.at"
  reach_notice "o$reach_at,$((reach_start + reach_size - reach_at))"
  # The channel has closed, if the part is there and cannot be sent.
  tail -c "+$((reach_at - reach_start + 1))" "$1.$reach_start" || [ ! -e "$1.$reach_start" ] || exit
  reach_at=$((reach_start + reach_size)) reach_idle=0
}

# reach_send_output RECORD STDOUT-OFFSET STDERR-OFFSET
reach_send_output() {
  reach_idle=0
  # A job that has ended gets three seconds to show its status.
  while [ "$reach_idle" -lt 15 ]; do
    [ -z "$reach_signalled" ] || exit
    if read -r reach_reader <"$1.reader"; then [ "$reach_reader" = "$reach_token" ] || exit; fi
    reach_idle=$((reach_idle + 1))
    reach_at=$2 && reach_send_part "$1.1" >&7
    set -- "$1" "$reach_at" "$3"
    reach_at=$3 && reach_send_part "$1.2" >&8
    set -- "$1" "$2" "$reach_at"
    [ "$reach_idle" -eq 0 ] || sleep 0.2 || sleep 1
    ! reach_is_running "$1" || reach_idle=0
  done
}

# reach_follow TOKEN STDOUT-OFFSET STDERR-OFFSET
reach_follow() {
  reach_watch_input &
  reach_beat
  reach_verdict=l
  if reach_each_place reach_is_ours && reach_settle "$reach_jobs/$1" && [ ! -e "$reach_jobs/$1.stopped" ]; then
    if [ "$reach_state" = runs ]; then
      reach_notice f >&7
      reach_detach "$reach_jobs/$1"
      echo "$reach_token" >"$reach_jobs/$1.reader"
      [ -z "${reach_agent-}" ] || ln -sf "$reach_agent" "$reach_jobs/$1-agent"
      reach_send_output "$reach_jobs/$1" "$2" "$3"
    elif [ "$reach_state" = never ]; then
      reach_verdict=n
    fi
  fi
  reach_notice "$reach_verdict" >&7
  kill -s USR1 $!
  exit 0
}
