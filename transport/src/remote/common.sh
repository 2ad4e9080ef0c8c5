# shellcheck shell=sh disable=SC2154
# What every script on a channel has. Set before this text: reach_token.

# Tells reach something about the channel. What belongs to the job has a `j` before the token.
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
