# shellcheck shell=sh disable=SC2154
# Runs in the first shell of a channel, before any launcher.
# Dropbear 2022.83 drops the whole connection if one channel's process exits while another channel
# is being opened. Under it, reach chooses the moment for that process to exit.
reach_server=
{ read -r reach_server <"/proc/$PPID/comm"; } 2>/dev/null
[ "$reach_server" != dropbear ] || reach_notice d
