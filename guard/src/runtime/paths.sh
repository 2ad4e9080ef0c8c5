# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Where an operand leads.

absolute() {
  case $1 in /*) path=$1 ;; *) path=$base/$1 ;; esac
}

# Sets $path to what the operand $1 names, without following a symlink at its end.
locate() {
  absolute "$1"
  case $path in
  */ | */. | */..) physical "$path" && path=$physical last_parent=. ;;
  *)
    [ "${path%/*}" = "$last_parent" ] || { physical "${path%/*}" && last_parent=${path%/*} last_physical=$physical; }
    path=$last_physical/${path##*/}
    ;;
  esac
  [ -z "$is_hidden" ] || [ -z "$privilege" ] || refuse BLOCK_OUTSIDE "$path"
}

# Like locate, through symlinks. Fails for a stream or a device that stores nothing.
follow() {
  local hops=0 target
  locate "$1"
  until is_stream "$path"; do
    [ -L "$path" ] && [ $((hops += 1)) -le 40 ] || return 0
    target=$(readlink "$path" && echo .) || refuse BLOCK_UNDETERMINED "$path"
    case $target in /*) locate "${target%??}" ;; *) locate "${path%/*}/${target%??}" ;; esac
  done
  return 1
}

# Turns a list into NUL-terminated names.
to_nul() { tr '\036\n' '\n\000'; }

# Sets $quoted to $1 as one shell word.
quote() {
  case $1 in '' | *[!A-Za-z0-9/._@%+,-]*) replace_all "$1" "'" "'\\''" && quoted="'$encoded'" ;; *) quoted=$1 ;; esac
}

# Calls $1 with $2, $3 and each name in the directory $2.
each_child() {
  local child
  set +f
  for child in "$2"/* "$2"/.[!.]* "$2"/..?*; do
    set -f
    if exists "$child"; then "$1" "$2" "$3" "${child##*/}"; fi
  done
}

is_empty() {
  set +f && set -- "$1"/* "$1"/.[!.]* "$1"/..?* && set -f
  [ $# -eq 3 ] && ! exists "$1" && ! exists "$2" && ! exists "$3"
}
