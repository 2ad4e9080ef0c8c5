# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Loaded into the shell that runs a line. With builtins alone, these settle the common call, whose
# operands the checkpoint holds. Any other goes to the script, $reach_entry. They must work under
# any IFS and any option, and leave the shell as they found it.

reach_holds() {
  case $1 in /*) ;; *) [ "${PWD-}" -ef . ] && set -- "$PWD/${1#./}" || return 1 ;; esac
  set -- "${1%/}"
  case $1/ in */../* | */./* | *//* | */.git/* | */.reach-trash/*) return 1 ;; "${reach_root:-//}"/?*) ;; *) return 1 ;; esac
  case $reach_unheld in *"$1"*) return 1 ;; esac
  while [ "$1" != "$reach_root" ]; do
    case $reach_unheld in *"$1"[[:cntrl:]]*) return 1 ;; esac
    [ ! -L "$1" ] || return 1
    set -- "${1%/*}"
  done
}

reach_holds_all() {
  local reach_operand reach_folder="$reach_entry/"
  shift
  for reach_operand; do
    # The folder of the last operand needs no second look.
    case $reach_operand in "$reach_folder"[!./]*) case $reach_unheld${reach_operand#"$reach_folder"} in */*) ;; *) [ -L "$reach_operand" ] || continue ;; esac ;; esac
    reach_holds "$reach_operand" || return 1
    reach_folder=${reach_operand%"${reach_operand##*/}"}
  done
}

# For a tool that changes nothing but its operands.
reach_call() {
  if reach_holds_all "$@"; then command "$@"; else /bin/sh "$reach_entry" "$@"; fi
}

# Like reach_call, on a split line. The call that judges the tool may stand before it.
reach_confine_unless_held() {
  local reach_judge=''
  [ "$1" != /bin/sh ] || { reach_judge=$1 && shift 2; }
  if reach_holds_all "$@"; then
    command "$@"
  else
    /bin/sh "$reach_entry" --confine tool ${reach_judge:+"$reach_judge"} ${reach_judge:+"$reach_entry"} "$@"
  fi
}

# For a name that may be a tool, a function or nothing at all.
reach_named() {
  if [ $# -gt 0 ] && reach_is_guarded "${1##*/}"; then
    case $(type "$1" 2>/dev/null) in *' is a '*function*) ;; *) set -- /bin/sh "$reach_entry" "$@" ;; esac
  fi
  "$@"
}

# $1: the status to keep. Empties $reach_doubt if a redirection to $2 needs no check.
reach_glance() {
  if [ $# -eq 2 ] && reach_holds "$2"; then reach_doubt=''; else reach_doubt=1; fi
  return "$1"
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

# Like `--confine`, for a name that may be a function or `source`. Those run in a confined copy of
# this shell, whose variables, functions and directory then become this one's.
reach_confine() {
  case $(command -v "$2") in '' | */*) /bin/sh "$reach_entry" --confine "$@"; return ;; esac
  shift
  set -- "$(command -p mktemp "$reach_entry.XXXXXX")" "$@"
  reach_dump >"$1" || return
  # shellcheck disable=SC2016
  if /bin/sh "$reach_entry" --confine usual "${BASH:-/bin/sh}" -c '. "$1"; shift; reach_run_copy "$@"' "$0" "${reach_entry%/*}/quick.sh" "$@"; then
    set -- "$1" 0
  else
    set -- "$1" "$?"
  fi
  # The copy has ended early, as this shell would have.
  [ -s "$1" ] || { command -p rm -f "$1"; exit "$2"; }
  reach_load "$1"
  return "$2"
}

reach_run_copy() {
  reach_load "$1"
  reach_shifted "$@"
  set -- "$1" "$?"
  reach_dump >"$1"
  return "$2"
}

reach_shifted() {
  shift && "$@"
}

reach_load() {
  # shellcheck source=/dev/null
  command . "$1" 2>/dev/null || :
  command -p rm -f "$1"
}

# shellcheck disable=SC3044
reach_dump() {
  echo 'set +a'
  if [ -n "${BASH_VERSION-}" ]; then
    declare -p | command -p sed -E '/^declare [^ ]* (BASH[A-Z_0-9]*|EPOCH[A-Z]*|S?RANDOM|FUNCNAME|GROUPS|DIRSTACK|PIPESTATUS|SECONDS|LINENO|SHLVL|_)(=|$)/d; s/^declare /declare -g /'
    declare -f
  else
    set && export -p
  fi
  # shellcheck disable=SC2016
  echo 'cd -- "$PWD"'
  set +o
} 2>/dev/null
