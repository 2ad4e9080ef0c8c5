# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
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

physical_from() {
  case $2 in /*) physical "$2" ;; *) physical "$1/$2" ;; esac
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
encode() { replace_all "$1" "$newline" "$newline_mark"; }
decode() { replace_all "$1" "$newline_mark" "$newline" && decoded=$encoded; }
from_nul() { tr '\n\000' '\036\n'; }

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

# Sets $value to the innermost part of the path $1 that exists.
nearest() {
  value=$1
  until [ -e "$value/" ]; do value=${value%/*}; done
}

is_alive() {
  case $1 in '' | 0 | *[!0-9]*) return 1 ;; esac
  kill -0 "$1" 2>/dev/null || [ -d "/proc/$1" ]
}

remove_tree() {
  rm -rf "$@" || { find "$@" -type d -exec chmod u+rwx {} \; && rm -rf "$@"; } || sudo -n rm -rf "$@"
} 2>/dev/null
