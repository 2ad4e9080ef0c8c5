# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Where a path leads, and how it is written in a list.

# Sets $physical for the absolute directory $1. What does not exist is taken as written.
physical() {
  local reachable="$1" missing='' component
  is_hidden=''
  until cd -P -- "$reachable/" 2>/dev/null; do
    case $reachable in */*) ;; *) break ;; esac
    [ ! -d "$reachable" ] || is_hidden=1
    missing=/${reachable##*/}$missing reachable=${reachable%/*}
  done
  physical=${PWD%/}
  case $physical in //* | /) physical=${physical#/} ;; esac
  while [ -n "$missing" ]; do
    missing=${missing#/} && component=${missing%%/*} && missing=${missing#"$component"}
    case $component in '' | .) ;; ..) physical=${physical%/*} ;; *) physical=$physical/$component ;; esac
  done
  cd -P -- "$base/" 2>/dev/null || :
}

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

# Sets $encoded to $1 with each $2 replaced by $3.
replace_all() {
  encoded=''
  while :; do
    case $1 in *"$2"*) encoded=$encoded${1%%"$2"*}$3 && set -- "${1#*"$2"}" "$2" "$3" ;; *) break ;; esac
  done
  encoded=$encoded$1
}

# In a list, a newline in a name is the byte $newline_mark.
encode() {
  replace_all "$1" "$newline" "$newline_mark"
}

decode() {
  replace_all "$1" "$newline_mark" "$newline" && decoded=$encoded
}

# Turns NUL-terminated names into a list, and back.
from_nul() { tr '\n\000' '\036\n'; }
to_nul() { tr '\036\n' '\n\000'; }

# Sets $quoted to $1 as one shell word.
quote() {
  case $1 in '' | *[!A-Za-z0-9/._@%+,-]*) replace_all "$1" "'" "'\\''" && quoted="'$encoded'" ;; *) quoted=$1 ;; esac
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_directory() { [ -d "$1" ] && [ ! -L "$1" ]; }

# Whether the path $1 is, or lies in, one of the list $2.
is_within() {
  local place
  for place in $2; do
    case $1/ in "${place%/}"/*) return 0 ;; esac
  done
  return 1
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

remove_tree() {
  rm -rf "$@" || { find "$@" -type d -exec chmod u+rwx {} \; && rm -rf "$@"; } || sudo -n rm -rf "$@"
} 2>/dev/null
