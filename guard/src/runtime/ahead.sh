# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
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
    [ "$stage" != preflight ] || exit 0
    case $1 in ./*) set -- "$PWD/$1" ;; esac
    physical "$1" && virtual=$physical && set -f
  fi
}

# A cd after whose failure the line goes on. A preflight leaves that case to the running line.
try_move() {
  case $1 in /*) set -- "$1" "$1" ;; *) set -- "$1" "${virtual:-.}/$1" ;; esac
  if (cd -- "$2"); then move "$1"; elif [ "$stage" = preflight ]; then exit 0; fi
}

probe() {
  set -f
  cd -P . || exit 0
  base=${virtual:-${PWD%/}}
  case ${virtual:+virtual}:$1 in virtual:find*) exit 0 ;; esac
  read_own_paths
  assess "$@"
}

# $1: the probes, $2: a description of one that cannot be known. Prints the report.
guard_hook() {
  local item
  prepare
  stage=hook
  exec 9>&1
  # What the line moves, it may go on to remove under the new name.
  case $1 in *'probe rm '*) has_removal=1 ;; esac
  find_roots
  # Nothing tells the hook when the line has ended, so the next checkpoint closes its entry.
  start_checkpoint 0 "$roots" 2>/dev/null || [ "$kind" = removal ] || give_refusal "$(checkpoint_failure)" 'No part of the line ran.'
  passes run_probes look "$1" && { [ -z "$2" ] || { verdict="BLOCK_UNDETERMINED $2" && false; }; } && passes run_probes copy "$1" &&
    pack_trash "$1" || { finish_checkpoint 0 "$roots" 2>/dev/null; give_refusal "$verdict" 'No part of the line ran.'; }
  for item in $([ -z "$1" ] || foresee "$1"); do
    case $item in g*) outcomes="$outcomes${newline}git 1 -" ;; h*) outcomes="$outcomes${newline}lost 1 ${item#h}" ;; esac
  done
  notice "$(new_gaps)" >&2
  report "$code"
}

foresee() {
  run_probes explain "$1" 7>/dev/null 2>/dev/null </dev/null
}

# In one archive, the copies are out of reach of a `find -name … -delete`. The line will run
# unguarded, so it must not reach that archive either.
pack_trash() {
  [ -d "$entry" ] || return 0
  each_step pack_step "$entry" 2>/dev/null
  passes run_probes look "$1"
}

pack_step() {
  ! is_empty "$1/files" && tar -cf "$1/packing" -C "$1" files && mv "$1/packing" "$1/packed" && remove_tree "$1/files" && return
  rm -f "$1/packing"
}

# $1 and $2 are as for the hook. $kind is `reading` for a line that provably changes nothing.
guard_check() {
  prepare
  stage=check
  find_roots
  survey_coverage "$roots"
  if ! { passes run_probes look "$1" && passes run_probes explain "$1"; }; then
    explain_refusal "$verdict" 'No part of the line would run.'
    exit 2
  fi
  items=$(foresee "$1")
  case $kind:$newline$items in
  reading:*) echo 'ALLOW_HARMLESS: the line only reads.' && return ;;
  *"$newline"g*) echo 'SNAPSHOT_GIT: the line would run, after a checkpoint of the repository.' ;;
  *"$newline"?*) echo 'RELOCATE_FILES: the line would run, after these are kept:' ;;
  *) if [ -z "$1$2" ]; then echo 'ALLOW_UNCHECKED: no rule applies to the line, so it would run. That does not make it harmless.'; else echo 'ALLOW_NOTHING_LOST: no rule finds anything to keep now.'; fi ;;
  esac
  select_items '[cehkrt]*' | sed "s|$newline_mark|\\\\n|g; s/^/  /"
  [ -z "$2" ] || printf 'Judged only when it runs, and refused by the hook: %s\n' "$2"
  ! is_within "$workspace" "$held" || echo 'A checkpoint would come first, so whatever the line does to the workspace can be undone.'
  [ -z "$gaps" ] || printf '%s' "$gaps"
  echo "What a program does elsewhere is not checked, and cannot be undone${effects:+: here that may be $effects}."
}

guard_check_refused() {
  printf '%s' "$1"
  exit 2
}
