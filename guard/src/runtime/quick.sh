# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Loaded into the shell that runs a line. With builtins alone, these settle the common call, whose
# operands the checkpoint holds. Any other goes to the script, $reach_entry. They must work under
# any IFS and any option, and leave the shell as they found it.

reach_holds() {
  case $1 in /*) ;; *) [ "${PWD-}" -ef . ] && set -- "$PWD/${1#./}" || return 1 ;; esac
  set -- "${1%/}"
  case $1/ in */../* | */./* | *//* | */.git/* | */.reach-trash/*) return 1 ;; "${reach_root:-//}"/?*) ;; *) return 1 ;; esac
  case $reach_unheld in *"$1"*) return 1 ;; esac
  # Regenerable output may hide a repository.
  if [ -d "$1" ] && reach_in_output "${1#"$reach_root"}/"; then return 1; fi
  while [ "$1" != "$reach_root" ]; do
    [ ! -L "$1" ] || return 1
    set -- "${1%/*}"
  done
}

reach_holds_all() {
  local reach_operand
  shift
  for reach_operand; do reach_holds "$reach_operand" || return 1; done
}

# For a tool that changes nothing but its operands.
reach_call() {
  if reach_holds_all "$@"; then command "$@"; else /bin/sh "$reach_entry" "$@"; fi
}

# For a name that may be a tool, a function or nothing at all.
reach_named() {
  if [ $# -gt 0 ] && reach_is_guarded "${1##*/}"; then
    case $(type "$1" 2>/dev/null) in *' is a '*function*) ;; *) set -- /bin/sh "$reach_entry" "$@" ;; esac
  fi
  "$@"
}

# Like `--check` and `--redirect` in calls.sh.
reach_check() {
  if [ $# -eq 2 ] && reach_holds "$2"; then return "$1"; fi
  [ -f "$reach_entry" ] || echo /unguarded
  /bin/sh "$reach_entry" --check "$@"
}

reach_redirect() {
  if [ $# -eq 2 ] && reach_holds "$1"; then printf '%s' "$1" && return "$2"; fi
  /bin/sh "$reach_entry" --redirect "$@"
}
