# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# Judges probes: commands as the static pass foresees them, before the line runs.

# Runs the probes in the shell text $2 with the intent $1. Call it in a subshell.
run_probes() {
  intent=$1 virtual='' reach_last_action='' reach_archive=''
  set +f
  eval "$2"
}

# A cd that the probe depends on. The directory may only come to exist when the line runs.
move() {
  case $1 in /*) ;; *) set -- "${virtual:-.}/$1" ;; esac
  if cd -- "$1"; then
    virtual='' && set +f
  else
    # The running line will know whether it got there.
    [ -z "${is_preflight-}" ] || exit 0
    case $1 in ./*) set -- "$PWD/$1" ;; esac
    physical "$1" && virtual=$physical && set -f
  fi
}

# A cd after whose failure the line goes on. A preflight leaves that case to the running line.
try_move() {
  case $1 in /*) set -- "$1" "$1" ;; *) set -- "$1" "${virtual:-.}/$1" ;; esac
  if (cd -- "$2"); then move "$1"; elif [ -n "${is_preflight-}" ]; then exit 0; fi
}

probe() {
  set -f
  cd -P . || exit 0
  base=${virtual:-${PWD%/}}
  case ${virtual:+virtual}:$1 in virtual:find*) exit 0 ;; esac
  assess "$@"
}

# $1: the probes, $2: a description of one that cannot be known. Prints the report.
guard_hook() {
  prepare
  prefix='' reach_is_hook=1
  exec 9>&1
  # What the line moves, it may go on to remove under the new name.
  case $1 in *'probe rm '*) has_removal=1 ;; esac
  passes run_probes look "$1" || give_refusal "$verdict" 'No part of the line ran.'
  [ -z "$2" ] || give_refusal "BLOCK_UNDETERMINED $2" 'No part of the line ran.'
  passes run_probes copy "$1" || give_refusal "$verdict" 'No part of the line ran.'
  if [ -d "$entry" ]; then
    each_step pack_step "$entry" 2>/dev/null
    # The line will run unguarded, so it must not reach the copies that now exist.
    passes run_probes look "$1" || give_refusal "$verdict" 'No part of the line ran.'
  fi
  notice >&2
  report "$code"
}

# In one archive, the copies are out of reach of a `find -name … -delete`.
pack_step() {
  ! is_empty "$1/files" && tar -cf "$1/packing" -C "$1" files && mv "$1/packing" "$1/packed" && remove_tree "$1/files" && return
  rm -f "$1/packing"
}

guard_check() {
  prepare
  if ! { passes run_probes look "$1" && passes run_probes explain "$1"; }; then
    explain_refusal "$verdict" 'No part of the line would run.'
    exit 2
  fi
  items=$(run_probes explain "$1" 7>/dev/null 2>/dev/null </dev/null)
  case $newline$items in
  *"$newline"g*) echo 'SNAPSHOT_GIT: the line would run, after a snapshot of the repository and of these files:' ;;
  "$newline"?*) echo 'RELOCATE_FILES: the line would run, after these are kept in the trash:' ;;
  *) if [ -z "$1$2" ]; then echo 'ALLOW_HARMLESS: the line destroys nothing.'; else echo 'ALLOW_NOTHING_LOST: nothing that is known now needs keeping.'; fi ;;
  esac
  select_items '[cdekrt]*' | sed 's|//n|\\n|g; s/^/  /'
  [ -z "$2" ] || printf 'Judged only when it runs, and refused by the hook: %s\n' "$2"
}

guard_check_refused() {
  printf '%s' "$1"
  exit 2
}
