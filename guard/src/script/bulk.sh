# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# A short cut for an rm of many ordinary files in one directory, where judging each operand would
# cost more than removing it.

# Keeps the operands of rm. Fails, with nothing kept, for any that need a closer look.
keep_neighbours() {
  while :; do
    case $1 in --) shift && break ;; -?*) shift ;; *) break ;; esac
    [ $# -gt 0 ] || return
  done
  [ $# -gt 0 ] && [ ! -e "$folder/$id.refused" ] || return
  lead=${1%"${1##*/}"}
  for operand; do
    case $operand in "$lead"[.-]* | "$lead"*/*) return 1 ;; "$lead"*) [ -f "$operand" ] || return ;; *) return 1 ;; esac
  done
  locate "$1" && classify
  [ "$zone" = area ] && ! is_regenerable "$path" || return
  # The directory becomes part of a format.
  directory=${path%/*}
  case $directory in *[%\\"$newline"]*) return 1 ;; esac
  IFS=/ && joined="$*" && IFS=$newline
  case $joined in *"$newline"*) return 1 ;; esac
  case $joined/ in *.o/* | *.py[co]/* | *.class/*) return 1 ;; esac

  step=''
  if open_step && list_neighbours >"$step/items" && mkdir -p "$step/files$directory" &&
    ln -P -- "$@" "$step/files$directory/" && true >"$step/complete"; then
    return_to_owner
  else
    discard_step
    return 1
  fi
}

# All operands have as many components as the first, so one format can skip all but the last.
list_neighbours() {
  IFS=/ skipped=''
  for _ in $lead; do skipped=$skipped%.0s; done
  # shellcheck disable=SC2059,SC2086
  printf "$skipped$directory/%s\\n" $joined
  set -- $? && IFS=$newline
  return "$1"
}
