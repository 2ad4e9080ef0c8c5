# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# The steps of a restore, which reach puts together. Each file is first made whole on a shelf, a
# folder beside its place, and then renamed.

progress() { echo "progress $1" >&2; }

# The arguments are the shelves. Those of a restore that was killed go first.
begin_restore() {
  clear_shelves
  printf '%s\n' "$@" >shelves || :
  for value; do decode "$value" && mkdir -m 700 "$decoded" || return; done
}

clear_shelves() {
  local shelf
  [ -s shelves ] || return 0
  while IFS= read -r shelf; do
    case $shelf in */.reach-restore-[0-9]*) decode "$shelf" && { [ ! -e "$decoded" ] || rm -rf "$decoded"; } ;; esac
  done <shelves
  true >shelves
}

# PACK FOLDER MEMBER...
unpack() {
  local pack="$1" into="$2"
  shift 2
  if tar --acls --xattrs -cf /dev/null /dev/null 2>/dev/null; then set -- --acls --xattrs '--xattrs-include=*' "$@"; fi
  gzip -dc "$pack" | (cd "$into" && tar -xpf - "$@")
}

link_or_copy() { ln "$1" "$2" 2>/dev/null || cp -a "$1" "$2"; }

# Only root may give a file away, and anyone may try for its group.
give() {
  local owner="$1"
  shift
  chown -h "$owner" "$@" || chgrp -h "${owner#*:}" "$@" || :
} 2>/dev/null

is_untouched() { [ -L "$1" ] || [ ! "$1" -nt "$store/checked" ]; }

remove_files() {
  for value; do shift; ! is_untouched "$value" || set -- "$@" "$value"; done
  [ $# -eq 0 ] || rm -f "$@"
}

# FOLDER FILE... A file that is a mount, or whose folder cannot be written, is written in place.
place_files() {
  local into="$1" file
  shift
  for file; do shift; ! is_untouched "$into/${file##*/}" || set -- "$@" "$file"; done
  [ $# -eq 0 ] || mv -f "$@" "$into/" 2>/dev/null && return
  for file; do [ ! -f "$file" ] || [ -L "$into/${file##*/}" ] || [ ! -f "$into/${file##*/}" ] || cat "$file" >"$into/${file##*/}"; done
}

# GIT_DIR ARGUMENT...
change_refs() (
  unset GIT_WORK_TREE GIT_INDEX_FILE
  export GIT_DIR="$1" GIT_COMMITTER_NAME=reach GIT_COMMITTER_EMAIL=reach@localhost
  umask 022
  shift && exec git -c core.hooksPath=/dev/null -c core.fsmonitor= "$@"
)

append_to_journal() {
  printf '%s' "$1" >>journal 2>/dev/null || { rm -f reserve && printf '%s' "$1" >>journal; }
}
