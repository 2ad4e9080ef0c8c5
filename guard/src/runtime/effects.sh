# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What can happen to a path. Judging prints one item for each thing that is at stake:
#   /path   a file that will be unlinked          c/path  a file that will be written in place
#   t/path  a tree that will be unlinked          r/path  a file that will be replaced by rename
#   e/path  an empty directory                    k/path  anything else, to be copied
#   g/path  a repository that will lose work      h/path  what the checkpoint holds, or output
# A lone ! says that something was refused.

# Ends the judging with a reason code and a subject. They go to descriptor 7, where any text counts
# as a refusal, since a pipeline may hide the exit status.
refuse() {
  encode "${2:-/}" && printf '%s %s\n' "$1" "$encoded" >&7
  exit 2
}

# Runs a command that judges, and fails with $verdict set if it refuses or breaks.
passes() {
  verdict=$( ("$@") 7>&1 >/dev/null 2>&1 </dev/null) && [ -z "$verdict" ]
}

# Succeeds if $path may be destroyed once it is kept. Where the operator could allow it, the
# judging goes on after the refusal, so that the hint can name all that is needed.
needs_keeping() {
  classify
  case $zone:$path in
  area:*) return 0 ;;
  free:*) ;;
  BLOCK_OUTSIDE:* | BLOCK_SYSTEM:/*/* | BLOCK_HOME:"$home"/.ssh/*) (refuse "$zone" "$path") || echo ! ;;
  *) refuse "$zone" "$path" ;;
  esac
  return 1
}

# Refuses unless things in the directory $path may be destroyed.
check_contents() {
  [ -d "$path/" ] || { needs_keeping; return 0; }
  path=$path/- && classify && path=${path%/-}
  case $zone in BLOCK_*) needs_keeping ;; esac
  return 0
}

# Prints the item of kind $1 for $path.
emit() {
  local letter="$1"
  # shellcheck disable=SC2086
  if is_held || { is_directory "$path" && [ -n "$(find "$path" -prune '(' $output_tests ')' -print)" ]; }; then letter=h; fi
  [ -z "$privilege" ] || check_restorable
  encode "$path" && printf '%s%s\n' "$letter" "$encoded"
}

# A command behind sudo is being judged without its rights, so undo will not have them either.
check_restorable() {
  { [ -r "$path" ] && [ -w "${path%/*}/" ]; } || { [ -r "$path" ] && [ "$stage" != line ] && sudo -n true; } ||
    [ "$stage" = preflight ] || refuse ASK_NEEDS_ROOT "$path"
}

# The operand $1 will be removed. A directory is kept as the kind $2, or survives if that is empty.
removed() {
  locate "$1"
  if is_directory "$path/" && [ ! -L "$path" ]; then
    [ -n "$2" ] && needs_keeping || return 0
    emit "$2"
  elif needs_keeping && exists "$path"; then
    case $1 in */) ;; *) emit '' ;; esac
  fi
}

# The file that $1 leads to will be added to. Fails for a stream.
appended() {
  follow "$1" || return
  case $path in /dev/shm/*) ;; /dev/*) refuse BLOCK_DEVICE "$path" ;; esac
  [ ! -b "$path" ] || refuse BLOCK_DEVICE "$path"
}

# The file that $1 leads to will be written in place.
overwritten() {
  appended "$1" || return 0
  if [ ! -e "$path" ]; then created "$path"; elif [ -f "$path" ] && [ -s "$path" ] && needs_keeping; then emit c; fi
}

# Like a removal, this has no business outside, whether or not the file is there.
wiped() {
  if appended "$1" && needs_keeping; then overwritten "$1"; fi
}

# Another file will take the name $1.
replaced() {
  locate "$1"
  if ! exists "$path"; then created "$path"; else edited "$path"; fi
}

# A changed copy will take the place of $1, if that is a file.
edited() {
  locate "$1"
  if exists "$path" && ! is_directory "$path" && needs_keeping; then emit r; fi
}

# Like each_child. Where the checkpoint holds the directory, the names are instead the few paths in
# it, at any depth, that need a look all the same: links, which may lead out, and .git.
each_doubtful() {
  local names name
  locate "$2/"
  is_held || { each_child "$@"; return; }
  names=$(doubtful_paths "$path")
  for name in $names; do decode "$name" && "$1" "$2" "$3" "$decoded"; done
}

doubtful_paths() {
  (cd "$1" && find . \( -type l -o -name .git \) -prune -print0) | from_nul | sed 's|^\./||'
}
