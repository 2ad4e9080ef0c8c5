# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What copying, moving and syncing land on.

judge_cp() {
  if has remove-destination; then each_source judge_copy replaced; else each_source judge_copy overwritten; fi
}

judge_mv() { each_source judge_move replaced; }
judge_install() { each_source judge_placing replaced; }

judge_ln() {
  case $values:$operands in *"${newline}t="* | *:?*"$newline"?*) ;; *) operands=$operands.$newline ;; esac
  # Here -n treats a link to a directory as a file.
  ! has 'n h' || flags=" h$flags"
  each_source judge_placing replaced
}

# Calls $1 with each source, the path that it lands on, and the effect $2 that this has.
each_source() {
  local effect="$2" operand source name is_into=''
  if has n && ! has 'f i'; then effect=created; fi
  if value_of t; then destination=$value; else split_destination; fi
  absolute "$destination" && destination=$path
  if [ -d "$destination" ] && ! has T && ! { [ "${tool#g}" = ln ] && [ -L "$destination" ] && has h; }; then is_into=1; fi
  for operand in $operands; do
    decode "$operand" && absolute "$decoded" && source=$path name=${path%/}
    if has parents; then name=$decoded; else name=${name##*/}; fi
    if [ "$stage" = hook ] && [ -n "$is_into" ] && ! exists "$source"; then judge_namesakes "$name" "$effect"; fi
    "$1" "$source" "$destination${is_into:+/$name}" "$effect"
  done
}

# A wildcard that matches nothing yet may come to match any such name in the destination.
judge_namesakes() {
  local namesake
  case $1 in *[*?]*) ;; *) return 0 ;; esac
  set +f
  for namesake in "$destination"/$1; do
    set -f
    if exists "$namesake"; then overlay /dev/null/unknown "$namesake" "$2"; fi
  done
}

judge_placing() { "$3" "$2"; }

# Ahead of the line, the source may yet be made.
judge_copy() {
  if exists "$1" || [ "$stage" = hook ]; then overlay "$@"; else created "$2"; fi
}

# A move loses nothing, unless it replaces a file or ends where the guard would keep nothing.
judge_move() {
  local moved is_ours='' letter=''
  locate "${1%/}" && moved=$path
  ! needs_keeping || is_ours=1
  exists "$moved" || [ "$stage" = hook ] || { created "$2"; return; }
  "$3" "$2"
  [ -n "$is_ours" ] && exists "$moved" || return 0
  locate "$2" && classify
  if [ "$zone" = free ] || { exists "$path" && ! is_directory "$path"; } || [ -n "$has_removal" ] || was_kept; then
    letter=k
  elif is_held && path=$moved && ! is_held; then
    # Under its new name it would pass for something that the checkpoint holds.
    letter=t
  fi
  path=$moved && classify
  [ -z "$letter" ] || emit "$letter"
}

# Calls the effect $3 for each file under $2 that a copy of $1 lands on.
overlay() {
  local effect="$3"
  if [ -d "$1" ] && [ -d "$2" ]; then
    locate "$2/"
    if is_held; then each_doubtful overlay_landing "$2" "$1"; else each_child overlay_child "$1" "$2"; fi
  elif [ -d "$2" ] && [ "$stage" = hook ] && [ "$effect" != created ] && ! exists "$1"; then
    # What the line will put in the source is not known, so all that it may land on is kept.
    each_child judge_extra "$2" /dev/null
  else
    "$effect" "$2"
  fi
}

overlay_landing() {
  if exists "$2/$3"; then overlay_child "$2" "$1" "$3"; fi
}

overlay_child() {
  exists "$2/$3" || return 0
  if [ -L "$1/$3" ]; then replaced "$2/$3"; else overlay "$1/$3" "$2/$3" "$effect"; fi
}

judge_rsync() {
  split_destination
  [ -n "$operands" ] || return 0
  ! has remove-source-files || each_operand removed k
  case ${destination%%/*} in *:*)
    ! has delete || refuse BLOCK_OUTSIDE "$destination"
    return 0
    ;;
  esac
  absolute "$destination" && destination=$path
  if has delete && follow "$destination"; then check_contents; fi
  if has ignore-existing; then each_operand judge_synced created; else each_operand judge_synced overwritten; fi
}

judge_synced() {
  local source target="$destination"
  absolute "$1" && source=$path
  case $source in */) ;; *) [ ! -d "$destination" ] || target=$destination/${source##*/} ;; esac
  case ${1%%/*} in *:*)
    # What a remote source holds is not known, so all that it may land on is kept.
    if [ -d "$target" ]; then each_child judge_extra "$target" /dev/null; else "$2" "$target"; fi
    return 0
    ;;
  esac
  overlay "$source" "$target" "$2"
  if has delete && [ -d "$target" ]; then each_doubtful judge_extra "$target" "$source"; fi
}

# Keeps the name $3 of the destination $1 if the source $2 lacks it.
judge_extra() {
  case $3:$values in .git:*exclude=*.git*) return 0 ;; esac
  if is_directory "$1/$3" && is_directory "$2/$3"; then
    each_doubtful judge_extra "$1/$3" "$2/$3"
  elif is_directory "$1/$3" || ! exists "$2/$3"; then
    locate "$1/$3"
    if needs_keeping; then emit k; fi
  fi
}
