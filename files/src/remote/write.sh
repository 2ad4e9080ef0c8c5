# shellcheck shell=sh disable=SC2154
# Changes one file, completely or not at all. A failure is an errno's name or a message on stderr.

staged='' watcher=''

fail() {
  echo "$1" >&2
  exit 1
}

check_unchanged() {
  [ -z "$expected" ] || [ "$(digest 2>/dev/null <"$real")" = "$expected" ] || exit 3
}

# Runs the guard's command $before, and exits 2 if it refuses. $after runs however the change ends.
ask_guard() {
  [ -n "$before" ] || return 0
  report=$(eval "$before $$" 9>&1 </dev/null >/dev/null)
  verdict=$?
  printf '%s\n' "$report" >&9
  exec 9>&-
  [ "$verdict" -eq 0 ] || exit 2
  trap finish EXIT
}

finish() {
  trap - EXIT
  [ -z "$staged" ] || { rm -f "$staged" && kill "$watcher" 2>/dev/null; }
  [ -z "$after" ] || eval "$after $$" </dev/null
}

# make_directory BEFORE AFTER [-p] PATH
make_directory() {
  before=$1 after=$2
  shift 2
  ask_guard
  mkdir "$@" || exit 1
  finish
}

# write_file MODE PATH SIZE DIGEST BEFORE AFTER: the content is on stdin. BEFORE and AFTER are the
# guard's commands, or empty. Exits 3 if the file no longer has that digest.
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
  ask_guard
  trap finish EXIT
  trap 'exit 1' HUP INT TERM PIPE
  stage
  cat >"$staged" || exit 1
  # A cut link looks like the end of the input.
  [ "$(($(wc -c <"$staged")))" -eq "$size" ] || fail 'the content did not arrive in full'
  check_unchanged
  trap '' HUP INT TERM PIPE
  if [ -n "$in_place" ] || ! mv -f "$staged" "$real"; then write_in_place; fi
  finish
}

# Makes the file $staged. If this shell is killed, a watcher removes it, or else the next write does.
stage() {
  staged=${real%/*}/.reach-write-$$
  [ -z "$in_place" ] || staged=${TMPDIR:-/tmp}/${staged##*/}
  for stale in "${staged%-*}"-*; do
    if [ -f "$stale" ] && { [ "$stale" = "$staged" ] || ! kill -0 "${stale##*-}" 2>/dev/null; }; then rm -f "$stale"; fi
  done
  # shellcheck disable=SC2016
  $(command -v setsid) sh -c 'while kill -0 "$0"; do sleep 1; done; rm -f "$1"' "$$" "$staged" </dev/null >/dev/null 2>&1 9>&- &
  watcher=$!
  if [ -n "$in_place" ]; then
    (umask 077 && set -C && true >"$staged") || exit 1
  elif [ -e "$real" ]; then
    cp -p "$real" "$staged" || exit 1
  fi
}

# Claims the space first, by growing the file, so that a full disk leaves the old content whole.
write_in_place() {
  [ -f "$real" ] || { cat "$staged" >"$real" || exit 1; return; }
  old_size=$(($(wc -c <"$real")))
  if [ "$mode" = append ]; then skipped=0; else skipped=$old_size; fi
  tail -c "+$((skipped + 1))" "$staged" >>"$real" || { cut_to "$old_size"; exit 1; }
  [ "$mode" = append ] || { cat "$staged" 1<>"$real" && cut_to "$size"; } || exit 1
}

cut_to() {
  dd if=/dev/null of="$real" bs=1 seek="$1" 2>/dev/null
}
