# shellcheck shell=sh disable=SC2015,SC2034,SC2094,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Between two lines, a watcher can tell that the workspace has not changed, which saves a scan. The
# scan after a line never asks it.

# The watcher starts first, so that nothing falls between the two. It cannot know of a new folder.
scan_and_watch() {
  local state="roots$workspace/.state" pass
  for pass in a b; do
    ask_watcher
    start_watcher "$state" || { scan_root "$workspace" "$pass"; return; }
    true >"$state/unwatched" && scan_root "$workspace" "$pass" || return
    [ -s "$state/unwatched" ] || { echo >watched; return; }
  done
  ask_watcher || :
}

start_watcher() {
  local system=''
  read -r system <"$1/system"
  # Other machines change a network file system unseen.
  case $system in ext[234]* | xfs | btrfs | overlayfs | zfs | f2fs | tmpfs) ;; *) return 1 ;; esac
  rm -f question answer && mkfifo question answer || return
  set -- "$1/listing" "$1/linked" "$folder"
  { program_text perl && perl -e "$value" "$@"; } || { program_text python && python3 -I -S -c "$value" "$@"; }
} 6>&- >/dev/null 2>&1

# Succeeds if nothing has changed. The watcher ends with its answer, and one that is gone gives none.
ask_watcher() {
  local answer='' was_complete=''
  [ -p question ] || return
  [ ! -s watched ] || { true >watched && was_complete=1; }
  { echo 1<>question && read -r answer; } 5<>answer <answer 5>&-
  [ "$was_complete$answer" = 1unchanged ]
}
