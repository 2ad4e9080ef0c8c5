# shellcheck shell=sh disable=SC2034
# Opens each of the file scripts. $1 is a random token that starts every record on stdout:
# the token, a letter for the kind, a path, and for most kinds a NUL and a value.
T=$1
shift
LC_ALL=C
export LC_ALL

record() { printf '%s%s%s\000%s' "$T" "$1" "$2" "${3-}"; }

# Records from stat end in the path and a newline instead. $1 is `gnu` or `bsd`.
if [ "$1" = bsd ]; then
  stat_flag=-f stat_format='%Xp %z %i %m %Fm|%N'
else
  stat_flag=-c stat_format='%f %s %i %Y %y|%n'
fi
shift

digest() {
  for digest_tool in sha256sum md5sum cksum; do
    command -v "$digest_tool" >/dev/null && break
  done
  "$digest_tool"
}

# Sets $why to the reason that there is nothing at $1.
why_missing() {
  why=${1%/*}
  until [ -z "$why" ] || [ -e "$why" ]; do why=${why%/*}; done
  if [ ! -d "$why/" ]; then why=ENOTDIR; elif [ -x "$why/" ]; then why=ENOENT; else why=EACCES; fi
}

# Sets $real to where $1 leads, whether or not anything is there. Fails with the reason in $why.
resolve() {
  real=$1 hops=0
  while [ -L "$real" ]; do
    hops=$((hops + 1)) why=ELOOP
    [ "$hops" -le 40 ] || return
    # The dot protects newlines at the end of the name.
    link=$(readlink "$real" && echo .)
    case $link in /*) real=${link%??} ;; *) real=${real%/*}/${link%??} ;; esac
  done
  if cd -P "$real" 2>/dev/null; then
    real=$PWD
  elif cd -P "${real%/*}/" 2>/dev/null; then
    real=${PWD%/}/${real##*/}
  else
    why_missing "$real"
    return 1
  fi
}
