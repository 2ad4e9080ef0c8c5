# shellcheck shell=sh disable=SC3043,SC3067
# The private folder that holds the script. Its files are only read, never executed, so a noexec
# mount will do.

# Calls $1 with each place where the folder named $2 may be, until it succeeds.
each_place() {
  local place action
  for place in "${TMPDIR:-}" /tmp /var/tmp /dev/shm "${XDG_RUNTIME_DIR:-}" "${HOME:-}"; do
    # The path is written into command lines, where a plain one is safe in any position.
    case $place in *[!A-Za-z0-9/._-]* | [!/]* | '') continue ;; esac
    folder=${place%/}/$2
    [ "$place" != "${HOME:-}" ] || folder=${place%/}/.$2
    (action=$1 && shift 2 && "$action" "$@") 2>/dev/null && return
  done
  return 1
}

is_ours() {
  [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]
}

has_jobs() {
  local job
  [ -f "$1/jobs" ] || return 1
  while read -r job; do
    kill -0 "$job" 2>/dev/null && return
  done <"$1/jobs"
  return 1
}

# The arguments are pairs of a file name and its text. A long text comes in several pairs.
install_files() {
  local mark
  umask 077
  mkdir "$folder" || is_ours "$folder" || return
  chmod 700 "$folder" || return
  while [ $# -gt 0 ]; do
    if ! { printf '%s' "$2" >>"$folder/new.$$" && { [ "${3-}" = "$1" ] || mv -f "$folder/new.$$" "$folder/$1"; }; }; then
      rm -f "$folder/new.$$"
      [ -s "$folder/guard.sh" ] || rm -rf "$folder"
      return 1
    fi
    shift 2
  done
  rm -f "$folder/abandoned"
  for mark in "${folder%reach-guard-*}"reach-guard-*/abandoned; do
    if [ -f "$mark" ] && is_ours "${mark%/*}" && ! has_jobs "${mark%/*}"; then rm -rf "${mark%/*}"; fi
  done
  cd -P "$folder" || return
  case $PWD in *[!A-Za-z0-9/._-]*) rm -rf "$folder" && return 1 ;; esac
  printf '%s\n' "$PWD"
}

has_lines() {
  local record outer
  for record in "$1"/*.pid; do
    [ -f "$record" ] && read -r _ outer <"$record" && kill -0 "$outer" && return
  done
  return 1
}

# A background job may have guarded commands still to run. Then a later `arm` removes the folder.
remove_unless_needed() {
  if has_jobs "$folder"; then true >"$folder/abandoned"; else [ ! -f "$folder/provided" ] || withdraw "$folder"; rm -rf "$folder"; fi
}

# A line that still runs is either being ended with its link, which takes seconds, or came over a
# newer link, whose own end will remove the folder.
remove_after_lines() {
  for _ in 1 2 3 4 5; do
    sleep 1
    has_lines "$folder" || { remove_unless_needed; return; }
  done
}

remove_folder() {
  is_ours "$folder" || return 1
  if has_lines "$folder"; then (trap '' HUP TERM && remove_after_lines) </dev/null >/dev/null 2>&1 & else remove_unless_needed; fi
  return 1
}

arm() {
  each_place install_files "$@" && return
  echo 'the guard has no writable temp folder: free some space in /tmp, or set TMPDIR' >&2
  return 1
}

disarm() {
  each_place remove_folder "$1"
  return 0
}
