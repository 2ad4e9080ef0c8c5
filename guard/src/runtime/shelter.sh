# shellcheck shell=sh disable=SC2034,SC3013,SC3043
# What the installed script shares with the short ones that put it in place and remove it.

# Removes what `provide` has noted in the armed folder $1 and no command has used, or only the path $2.
withdraw() {
  local made
  sort -r "$1/provided" | while IFS= read -r made; do
    case $made/ in "${2-}"/*) ;; *) continue ;; esac
    if [ -d "$made" ]; then rmdir "$made"; elif [ ! -s "$made" ] && [ "$1/guard.sh" -nt "$made" ]; then rm -f "$made"; fi
  done
} 2>/dev/null
