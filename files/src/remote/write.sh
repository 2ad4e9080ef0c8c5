# shellcheck shell=sh disable=SC2154
# Changes one file, completely or not at all. A failure is an errno's name or a message on stderr.

fail() {
  echo "$1" >&2
  exit 1
}

check_unchanged() {
  [ -z "$expected" ] || [ "$(digest 2>/dev/null <"$real")" = "$expected" ] || exit 3
}

# write_file MODE PATH SIZE DIGEST BEFORE AFTER: the content is on stdin. BEFORE and AFTER are the
# guard's commands, or empty. AFTER takes the transaction that BEFORE reports.
# Exits 2 if the guard refuses, and 3 if the file no longer has that digest.
write_file() {
  mode=$1 size=$3 expected=$4 before=$5 after=$6
  resolve "$2" || fail "$why"
  [ ! -d "$real" ] || fail EISDIR
  check_unchanged
  in_place=
  if [ -e "$real" ]; then
    [ "$mode" != create ] || fail EEXIST
    # Opening it gives the true reason, which may also be a read-only file system.
    [ -w "$real" ] || true >>"$real" || exit 1
    # A rename would change the owner, part hard links, or replace a device or a mount.
    # shellcheck disable=SC3067
    if [ "$mode" = append ] || [ ! -f "$real" ] || [ ! -w "${real%/*}/" ] || { [ ! -O "$real" ] && [ "$(id -u)" != 0 ]; } ||
      [ -n "$(find "$real" -links +1 2>/dev/null)" ]; then
      in_place=1
    fi
  fi
  report=$(eval "$before" 9>&1 </dev/null >/dev/null)
  verdict=$?
  printf '%s\n' "$report" >&9
  exec 9>&-
  [ "$verdict" -eq 0 ] || exit 2

  # The name differs from the token, which must not appear in a listing.
  staged=${real%/*}/.reach-write-${T#????????????}
  [ -z "$in_place" ] || staged=${TMPDIR:-/tmp}/${staged##*/}
  trap 'rm -f "$staged"' EXIT
  trap 'exit 1' HUP INT TERM PIPE
  if [ -n "$in_place" ]; then
    (umask 077 && set -C && true >"$staged") || exit 1
  elif [ -e "$real" ]; then
    cp -p "$real" "$staged" || exit 1
  fi
  cat >"$staged" || exit 1
  # A cut link looks like the end of the input.
  [ "$(($(wc -c <"$staged")))" -eq "$size" ] || fail 'the content did not arrive in full'
  check_unchanged

  trap '' HUP INT TERM PIPE
  if [ "$mode" = append ]; then
    cat "$staged" >>"$real" || exit 1
  elif [ -z "$in_place" ] && mv -f "$staged" "$real"; then
    trap - EXIT
  else
    cat "$staged" >"$real" || exit 1
  fi
  case $report in *' '*) eval "$after \"\${report#* }\"" || : ;; esac
}
