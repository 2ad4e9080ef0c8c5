# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What packing and unpacking are about to destroy.

# Calls $1 with tar's arguments, after turning `xfC a b` into `-x -f a -C b`.
spell_out_tar() {
  local action="$1" letters='' letter spelled=''
  shift
  case ${1:--} in -*) ;; *) letters=$1 && shift ;; esac
  while [ -n "$letters" ]; do
    letter=${letters%"${letters#?}"} letters=${letters#?}
    spelled=$spelled-$letter$newline
    case $rule_valued in *"$letter"*) [ $# -eq 0 ] || { spelled=$spelled$1$newline && shift; } ;; esac
  done
  # shellcheck disable=SC2086
  "$action" $spelled "$@"
}

# Whether unpacking may land on something that needs a look. Sets $destination from the option $1.
may_unpack_onto_data() {
  only_value_of "$1" || value=.
  locate "$value/" && destination=$path
  [ -d "$path/" ] && ! is_empty "$path" || return
  path=$path/- && classify && path=$destination && [ "$zone" != free ] || return
  ! is_held || [ -n "$(doubtful_paths "$path")" ]
}

unpacks_input() {
  tool_rule tar && spell_out_tar scan "$@"
  has x && ! has 'k O' && { ! value_of f || [ "$value" = - ]; } && may_unpack_onto_data C
}

# An archive that is not there yet may hold anything.
judge_unseen_archive() {
  [ "$stage" != hook ] || refuse BLOCK_UNDETERMINED "$tool with an archive that cannot be read yet"
}

judge_tar() {
  local letter
  if has remove-files; then
    ! value_of C || refuse BLOCK_UNDETERMINED 'tar -C with --remove-files'
    each_operand removed t
  fi
  ! has c || judge_output f
  has x && ! has 'k O' && may_unpack_onto_data C || return 0
  value_of f && [ -f "$value" ] || value=${reach_archive-}
  [ -f "$value" ] || { judge_unseen_archive; return; }
  [ "$value" != "${reach_archive-}" ] || [ "$(wc -c <"$value")" -le 1073741824 ] || refuse ASK_TOO_LARGE 'the input of tar'
  # Busybox has to be told the compression.
  for letter in z j J ''; do has "$letter" && break; done
  judge_members "$(tar "-t${letter}f" "$value")"
}

judge_zip() {
  drop_first_operand && each_operand removed t
}

judge_unzip() {
  local archive
  decode "${operands%%"$newline"*}" && archive=$decoded
  may_unpack_onto_data d || return 0
  if [ -f "$archive" ] || [ -f "$archive.zip" ]; then judge_members "$(unzip -Z1 "$archive")"; else judge_unseen_archive; fi
}

judge_members() {
  local members="$1" member level
  path=$destination
  if is_held; then members=$(printf '%s\n' "$1" | grep -F -e "$(doubtful_paths "$destination")"); fi
  value_of strip-components
  for member in $members; do
    level=${value:-0}
    while [ $((level -= 1)) -ge 0 ]; do member=${member#*/}; done
    # In this locale, tar spells out bytes beyond ASCII.
    case $member in *\\*) member=$(printf '%b' "$(printf '%s' "$member" | sed 's/\\\([0-7][0-7][0-7]\)/\\0\1/g')") ;; esac
    if [ -f "$destination/$member" ]; then overwritten "$destination/$member"; fi
  done
}

# With force, a compressor replaces the file that it is about to make. $1 is the suffix.
judge_compression() {
  if value_of o; then replaced "$value"; elif has d; then each_operand judge_unpacked "$1"; else each_operand judge_packed "$1"; fi
}

judge_packed() { edited "$1$2"; }

judge_unpacked() {
  case $1 in *.t[gbx]z) edited "${1%.*}.tar" ;; *) edited "${1%"$2"}" ;; esac
}
