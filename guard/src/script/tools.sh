# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# What each tool is about to destroy.

# Prints the items for a command, or refuses it.
judge() {
  tool=${1##*/}
  case $1 in /*/git) PATH=$PATH:${1%/*} ;; esac
  shift
  case $tool in
  rm) judge_rm "$@" ;;
  unlink | rimraf) intent=${intent#moving-} && judge_rm -r "$@" ;;
  '>') for operand; do overwritten "$operand"; done ;;
  mv | cp | install | ln) judge_copy "$@" ;;
  rsync) judge_rsync "$@" ;;
  find) judge_find "$@" ;;
  find-and-remove) judge_matches "$@" ;;
  find-and-change) check_roots "$@" ;;
  patch) scan d:iopBDFrVYz directory "$@" && if has R reverse; then judge_git -C "${value:-.}" apply -R; fi ;;
  zip) judge_zip "$@" ;;
  git) judge_git "$@" ;;
  git-shelving) judge_shelving "$@" ;;
  gzip | gunzip | bzip2 | bunzip2 | xz | unxz | zstd | unzstd) judge_compressor "$@" ;;
  tar) judge_tar "$@" ;;
  unzip) judge_unzip "$@" ;;
  chmod | chown | chgrp) judge_permissions "$@" ;;
  tee | sponge) scan '' '' "$@" && if has a append; then each_operand appended; else each_operand overwritten; fi ;;
  truncate) scan s:r 'size reference' "$@" && if [ "$value" = 0 ]; then each_operand wiped; else each_operand overwritten; fi ;;
  shred) scan ns 'iterations size random-source' "$@" && each_operand wiped ;;
  dd) for operand; do case $operand in of=*) overwritten "${operand#of=}" ;; esac done ;;
  sed | perl) judge_in_place "$@" ;;
  sort) scan o:ktST 'output key' "$@" && judge_output ;;
  curl) scan o:AbcCdDeEFHKmrTuUwxXyYz 'output header data' "$@" && judge_output ;;
  wget) scan O:aeioPtTU 'output-document' "$@" && judge_output ;;
  mkfs* | mke2fs | mkswap | mkdosfs | mkntfs | wipefs | blkdiscard | *fdisk | *gdisk | parted | cryptsetup | pvcreate | badblocks)
    judge_disk_tool "$@"
    ;;
  sh | bash | dash | ash | zsh | ksh) case ${1-} in -*c) judge_text "${2-}" ;; esac ;;
  *)
    if is_wrapper "$tool"; then
      case $tool in sudo | doas) is_privileged=1 ;; xargs) refuse BLOCK_UNDETERMINED xargs ;; esac
      # The wrapper may fail, so nothing can be moved ahead of it.
      intent=${intent#moving-}
      count_wrapper_arguments "$tool" "$@"
      shift "$reach_count"
      [ $# -eq 0 ] || judge "$@"
    fi
    ;;
  esac
  return 0
}

# Sorts arguments into $flags and the list $operands. $1 has the letters and $2 the long names of
# the options that take a value. $value gets that of the letter before a colon, or the first name.
scan() {
  letters=$1 names=$2 flags=' ' operands='' value='' awaited='' has_options=1
  shift 2
  for argument; do
    case $awaited:$has_options:$argument in
    value:*) value=$argument awaited='' ;;
    other:*) awaited='' ;;
    :1:--) has_options='' ;;
    :1:--*)
      name=${argument#--} && name=${name%%=*} && flags="$flags--$name "
      case " $names " in " $name "*) awaited=value ;; *" $name "*) awaited=other ;; esac
      case $awaited:$argument in value:*=*) value=${argument#*=} awaited='' ;; *=*) awaited='' ;; esac
      ;;
    :1:-?*) scan_letters "${argument#-}" ;;
    *) encode "$argument" && operands=$operands$encoded$newline ;;
    esac
  done
  return 0
}

scan_letters() {
  while [ -n "$1" ]; do
    letter=${1%"${1#?}"} && set -- "${1#?}" && flags="$flags-$letter "
    case $tool:$letter in sed:i | perl:[iIMm]) return 0 ;; esac
    case $letters in "$letter":*) awaited=value ;; *"$letter"*) awaited=other ;; *) continue ;; esac
    [ -n "$1" ] || return 0
    [ "$awaited" = other ] || value=$1
    awaited='' && return
  done
}

# Whether scan saw one of these options, given without dashes.
has() {
  for option; do
    case $option:$flags in ?:*" -$option "* | ??*:*" --$option "*) return 0 ;; esac
  done
  return 1
}

each_operand() {
  for operand in $operands; do decode "$operand" && "$1" "$decoded" "${2-}"; done
}

judge_output() {
  [ -z "$value" ] || [ "$value" = - ] || overwritten "$value"
}

judge_in_place() {
  scan efE 'expression file' "$@"
  has i in-place || return 0
  if has follow-symlinks; then each_operand overwritten; else each_operand replaced; fi
}

judge_rm() {
  is_recursive='' tree=d
  for operand; do
    case $operand in -*) ;; *) continue ;; esac
    case $operand in
    --) break ;;
    --force) ;;
    --r*) is_recursive=1 ;;
    # With other options rm may list the tree, ask about it or fail, so the tree has to be there.
    --*) tree=t ;;
    -*[!rRf]*) tree=t && case $operand in *[rR]*) is_recursive=1 ;; esac ;;
    -*[rR]*) is_recursive=1 ;;
    esac
  done
  [ -n "$is_recursive" ] || tree=''
  [ -z "$has_sweep" ] || check_sweep "$@"
  has_options=1 plain_prefix=// batch='' batch_size=0
  case "$*$newline" in *.py[co]"$newline"* | *.o"$newline"* | *.class"$newline"*) is_plain=false ;; *) is_plain=true ;; esac
  for operand; do
    # Once one file of a directory has been judged, its ordinary neighbours need only a glance.
    name=${operand#"$plain_prefix"}
    case $name in
    "${plain_prefix:+$operand}" | [.-]* | *[/"$newline"]*) ;;
    *)
      if [ -f "$operand" ] && { $is_plain || ! is_regenerable "$name"; }; then
        batch=$batch$plain_path$name$newline
        case $((batch_size += 1)) in *[02468]0) printf '%s' "$batch" && batch='' ;; esac
        continue
      fi
      ;;
    esac
    case $has_options:$operand in
    1:--) has_options='' && continue ;;
    1:-?* | 1: | :) continue ;;
    esac
    kind=''
    removed "$operand" "$tree"
    if [ "$zone:$kind" = area: ] && [ -f "$operand" ] && [ "$PWD" = "$base" ]; then
      encode "${path%/*}" && plain_path=$encoded/ plain_prefix=${operand%"${path##*/}"}
    fi
  done
  printf '%s' "$batch"
}

# Refuses a `*` that takes everything in a temp folder.
check_sweep() {
  listed="$newline$*$newline"
  for temp in $temps; do
    [ "$temp" != "$workspace" ] || continue
    set +f
    for first in "$temp"/*; do break; done
    for last in "$temp"/*; do :; done
    set -f
    case $listed in *"/${first##*/}$newline"* | *"$newline${first##*/}$newline"*) found=0 ;; *) continue ;; esac
    for operand; do
      case /$operand in */"${first##*/}" | */"${last##*/}") locate "$operand" ;; *) continue ;; esac
      [ "$path" != "$first" ] || found=$((found | 1))
      [ "$path" != "$last" ] || found=$((found | 2))
    done
    [ "$found" -ne 3 ] || refuse BLOCK_TEMP_ROOT "$temp/*"
  done
}

# Takes the last of $operands as $destination, and leaves the rest.
split_destination() {
  operands=${operands%"$newline"}
  destination=${operands##*"$newline"}
  operands=${operands%"$destination"}
  decode "$destination" && destination=$decoded
}

judge_copy() {
  case $tool in
  install) scan t:Smog 'target-directory suffix mode owner group' "$@" ;;
  *) scan t:S 'target-directory suffix' "$@" ;;
  esac
  action=replaced spares_git=''
  case $tool in
  cp) has remove-destination || action=overwritten ;;
  ln) has f force || return 0 ;;
  install) ! has d directory || return 0 ;;
  esac
  if [ "$tool" != ln ] && has n no-clobber && ! has f force i; then action=:; fi
  if [ -n "$value" ]; then destination=$value; else split_destination; fi
  if [ "$tool" = ln ] && [ -z "$operands" ]; then encode "$destination" && operands=$encoded destination=.; fi
  absolute "$destination" && destination=$path is_into=''
  if [ -d "$destination" ] && ! has T no-target-directory; then
    [ "$tool" = ln ] && [ -L "$destination" ] && has n h no-dereference || is_into=1
  fi
  each_operand judge_source
}

judge_source() {
  absolute "$1" && source=$path
  name=${source%/} && name=${name##*/}
  ! has parents || name=$1
  set -- "$source" "$destination${is_into:+/$name}"
  if [ -n "${reach_is_hook-}" ] && [ -n "$is_into" ] && ! exists "$1"; then judge_namesakes; fi
  case $tool in
  cp) ! may_exist "$1" || overlay "$1" "$2" ;;
  mv) judge_move "$1" "$2" ;;
  *) "$action" "$2" ;;
  esac
}

# A wildcard that matches nothing yet may come to match any such name in the destination.
judge_namesakes() {
  case $name in *[*?]*) ;; *) return 0 ;; esac
  set +f
  for namesake in "$destination"/$name; do
    set -f
    if exists "$namesake"; then overlay /dev/null/unknown "$namesake"; fi
  done
}

# The hook runs before the line, which may yet create the source.
may_exist() {
  [ -n "${reach_is_hook-}" ] || exists "$1"
}

# A move loses nothing, unless it replaces a file or ends where the guard keeps nothing.
judge_move() {
  locate "${1%/}"
  needs_keeping && is_ours=1 || is_ours=''
  may_exist "$path" || return 0
  moved=$path
  "$action" "$2"
  exists "$moved" || return 0
  locate "$2" && classify && encode "$path"
  if [ "$zone" = free ] || { exists "$path" && ! is_directory "$path"; } || is_regenerable "$path" ||
    [ -n "${has_removal-}" ] || was_kept "$encoded"; then
    path=$moved
    [ -z "$is_ours" ] || emit k
  fi
}

# Calls $action for each file under $2 that a copy of $1 lands on.
overlay() {
  if [ -d "$1" ] && [ -d "$2" ]; then
    each_child overlay_child "$1" "$2"
  elif [ -d "$2" ] && [ -n "${reach_is_hook-}" ] && [ "$action" != : ] && ! exists "$1"; then
    # What the line will put in the source is not known, so all that it may land on is kept.
    each_child judge_extra "$2" /dev/null
  else
    "$action" "$2"
  fi
}

overlay_child() {
  exists "$2/$3" || return 0
  if [ -L "$1/$3" ]; then replaced "$2/$3"; else overlay "$1/$3" "$2/$3"; fi
}

judge_rsync() {
  scan efBMT 'rsh exclude include filter exclude-from include-from files-from chmod chown rsync-path link-dest port timeout' "$@"
  ! has n dry-run list-only || return 0
  case $flags in *' --del'*) deletes=1 ;; *) deletes='' ;; esac
  case $* in *exclude*.git*) spares_git=1 ;; *) spares_git='' ;; esac
  split_destination
  [ -n "$operands" ] || return 0
  ! has remove-source-files || each_operand removed k
  case ${destination%%/*} in *:*)
    [ -z "$deletes" ] || refuse BLOCK_OUTSIDE "$destination"
    return 0
    ;;
  esac
  action=overwritten
  ! has ignore-existing || action=:
  absolute "$destination" && destination=$path
  if [ -n "$deletes" ] && follow "$destination"; then check_contents; fi
  each_operand judge_synced
}

judge_synced() {
  absolute "$1" && source=$path target=$destination
  case $source in */) ;; *) [ ! -d "$destination" ] || target=$destination/${source##*/} ;; esac
  set -- "$source" "$target" "$1"
  case ${3%%/*} in *:*)
    # What a remote source holds is not known, so all that it may land on is kept.
    if [ -d "$2" ]; then each_child judge_extra "$2" /dev/null; else "$action" "$2"; fi
    return 0
    ;;
  esac
  overlay "$1" "$2"
  if [ -n "$deletes" ] && [ -d "$2" ]; then each_child judge_extra "$2" "$1"; fi
}

# Keeps the name $3 of the destination $1 if the source $2 lacks it.
judge_extra() {
  case $spares_git:$3 in 1:.git) return 0 ;; esac
  if is_directory "$1/$3" && is_directory "$2/$3"; then
    each_child judge_extra "$1/$3" "$2/$3"
  elif is_directory "$1/$3" || ! exists "$2/$3"; then
    locate "$1/$3"
    if needs_keeping; then emit k; fi
  fi
}

judge_permissions() {
  scan '' 'reference from' "$@"
  # The first operand is the mode or the owner, unless that looked like an option.
  has reference r w x || operands=${operands#*"$newline"}
  each_operand judge_permission
}

judge_permission() {
  if [ "$tool" = chmod ] || has H L; then follow "$1" || return 0; else locate "$1"; fi
  classify
  if has R recursive; then
    case $zone:$path in BLOCK_GIT_DIR:*) ;; BLOCK_SYSTEM: | BLOCK_TEMP_ROOT:* | BLOCK_HOME:*) needs_keeping ;; *) check_contents ;; esac
  else
    case $zone:$path in *:/*/*) ;; BLOCK_SYSTEM:*) needs_keeping ;; esac
  fi
}

judge_disk_tool() {
  scan '' '' "$@"
  case $tool in
  wipefs) has a o all offset && ! has n no-act || return 0 ;;
  badblocks) has w || return 0 ;;
  cryptsetup) case $operands in *luksFormat* | *[eE]rase* | *reencrypt*) ;; *) return 0 ;; esac ;;
  parted) case $flags$operands in *mk* | *"${newline}rm$newline"* | *resize*) ;; *' -l '* | *list* | *print*) return 0 ;; esac ;;
  *disk) has l p list dump print && ! has Z z o d n delete zap-all && return 0 ;;
  esac
  each_operand overwritten
}

mentions_destruction() {
  printf '%s\n' "$1" | grep -Eq '(^|[^A-Za-z0-9_.-])(rm|unlink|shred|truncate|mv|dd|-delete|--hard|--force)([^A-Za-z0-9_.-]|$)'
}

# Shell text that a watched script is about to run. Only one plain command can be judged.
judge_text() {
  case $1 in
  *[\;\&\|\<\>\(\)\`\#]* | *"$newline"* | *\$\{*) ! mentions_destruction "$1" || refuse BLOCK_UNDETERMINED "$1" ;;
  *) set +f && eval "set -- $1" && set -f && [ $# -gt 0 ] && judge "$@" ;;
  esac
}
