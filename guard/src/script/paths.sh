# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# Where a path leads, and whose it is.
#
# Paths are absolute and physical, and the root is the empty string. Lists hold one path a line,
# with a newline in a name written as //n. Judging prints one item for each thing to keep:
#   /path   a file that will be unlinked          c/path  a file that will be written in place
#   d/path  a tree that may be moved at once      r/path  a file that will be replaced by rename
#   t/path  a tree that will be unlinked          k/path  anything else, to be copied
#   e/path  an empty directory                    g/path  a repository, then =ref for each ref
# A leading ? marks a name that is regenerable, provided that git ignores it.

# Ends the judging with a reason code and a subject. They go to descriptor 7, where any text counts
# as a refusal, since a pipeline may hide the exit status.
refuse() {
  printf '%s %s' "$1" "${2:-/}" >&7
  exit 2
}

# Runs a command that judges, and fails with $verdict set if it refuses or breaks.
passes() {
  verdict=$( ("$@") 7>&1 >/dev/null 2>&1 </dev/null) && [ -z "$verdict" ]
}

prepare() {
  guard_settings
  IFS=$newline
  export PATH="$PATH:/usr/bin:/bin" LC_ALL=C GIT_OPTIONAL_LOCKS=0
  unset CDPATH
  set -f
  umask 022
  cd -P . 2>/dev/null || :
  # Nothing that is read later may be inherited from the environment.
  unset has_removal scratch_index is_preflight first_kept total verb
  base=${PWD%/} last_parent=. is_privileged='' workspace=${workspace%/} git_dir=''
  physical "$home" && home=$physical
  areas=$workspace/ temps=''
  for place in $allow_paths; do
    physical "$place" && areas=$areas$newline$physical/
  done
  for place in /tmp /var/tmp /dev/shm $tmpdir; do
    physical "$place"
    case $physical in '' | "$home") ;; *) temps=$temps$newline$physical ;; esac
  done
  find_trash
}

find_trash() {
  top=$workspace
  until [ -f "$top/.git/HEAD" ] || [ -f "$top/.git" ] || [ -z "$top" ]; do top=${top%/*}; done
  if [ -f "$top/.git/HEAD" ]; then
    physical "$top/.git" && git_dir=$physical
  elif [ -f "$top/.git" ] && IFS= read -r place <"$top/.git"; then
    case ${place#gitdir: } in /*) physical "${place#gitdir: }" ;; *) physical "$top/${place#gitdir: }" ;; esac
    [ ! -f "$physical/HEAD" ] || git_dir=$physical
  fi
  if [ -n "$git_dir" ] && [ -w "$git_dir" ]; then
    trash=$git_dir/reach
  elif [ -w "$workspace/" ] || [ -n "$workspace" ]; then
    trash=$workspace/.reach-trash
  else
    trash=$home/.reach-trash
  fi
  entry=$trash/$id
}

# Sets $physical for the absolute directory $1. What does not exist is taken as written.
physical() {
  reachable=$1 missing='' is_hidden=''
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
  case $1 in /*) path=$1 ;; *) path=$base/$1 ;; esac
  case $path in
  */ | */. | */..)
    physical "$path"
    path=$physical last_parent=.
    ;;
  *)
    parent=${path%/*}
    if [ "$parent" != "$last_parent" ]; then
      physical "$parent"
      last_parent=$parent last_physical=$physical
    fi
    path=$last_physical${path#"$parent"}
    ;;
  esac
  [ -z "$is_hidden" ] || [ -z "$is_privileged" ] || refuse BLOCK_OUTSIDE "$path"
}

# Like locate, through symlinks. Fails for a stream or a device that stores nothing.
follow() {
  locate "$1"
  hops=0
  while :; do
    case $path in
    /dev/null | /dev/zero | /dev/full | /dev/*random | /dev/std* | /dev/tty* | /dev/pts/* | /dev/console | /dev/kmsg) return 1 ;;
    /dev/fd/* | /proc/*/fd/* | /dev/tcp/* | /dev/udp/*) return 1 ;;
    esac
    [ -L "$path" ] && [ $((hops += 1)) -le 40 ] || return 0
    target=$(readlink "$path" && echo .) || refuse BLOCK_UNDETERMINED "$path"
    case $target in /*) locate "${target%??}" ;; *) locate "${path%/*}/${target%??}" ;; esac
  done
}

# Sets $zone for $path: "area" (undoable), "free" (nothing to keep) or a reason code.
classify() {
  area=''
  for place in $areas; do
    case $path/ in "$place"*) [ ${#place} -le ${#area} ] || area=$place ;; esac
  done
  classify_protected && return
  zone=area
  case $area in /?*) return 0 ;; esac
  for place in $temps; do
    case $path in "$place"/*)
      # HOME may lie in a temp folder, and a temp folder in HOME. The inner one decides.
      case $path in "$home"/*) [ ${#place} -gt ${#home} ] || continue ;; esac
      zone=free && return
      ;;
    esac
  done
  case $path/ in
  "${home:-//}"/*) ;;
  /dev/*) zone=BLOCK_DEVICE && return ;;
  /bin/* | /boot/* | /etc/* | /lib/* | /lib32/* | /lib64/* | /proc/* | /run/* | /sbin/* | /sys/* | /usr/* | /var/* | \
    /home/ | /opt/ | /root/ | /srv/ | /System/* | /Library/* | /private/*) zone=BLOCK_SYSTEM && return ;;
  esac
  [ -n "$area" ] || zone=BLOCK_OUTSIDE
}

# The places that are protected wherever they lie. Fails for any other.
classify_protected() {
  zone=BLOCK_SYSTEM && [ -z "$path" ] && return
  for place in $temps; do
    zone=BLOCK_TEMP_ROOT && [ "$path" = "$place" ] && return
  done
  zone=BLOCK_HOME
  case $home/ in "$path"/*) return 0 ;; esac
  case $path/ in "$home"/.ssh/*) case $area in "$home"/.ssh/*) ;; *) return 0 ;; esac ;; esac
  zone=BLOCK_WORKSPACE
  case $newline$areas in *"$newline$path"/*) return 0 ;; esac
  case $path/ in
  "$trash"/* | "$workspace"/.reach-trash/* | "${folder:-//}"/*) zone=BLOCK_TRASH ;;
  "$workspace"/.git/hooks/?* | "$workspace"/.git/info/exclude/ | "$workspace"/.git/rebase-*) zone=area ;;
  "${git_dir:-//}"/* | "$workspace"/.git/*)
    zone=BLOCK_GIT_DIR
    case $path in *.lock | */gc.pid | */gc.log) [ -d "$path" ] || zone=free ;; esac
    ;;
  *) zone=BLOCK_GIT_DIR && case $git_dir in "$path"/*) ;; *) return 1 ;; esac ;;
  esac
  return 0
}

# Refuses unless $path may be destroyed, and succeeds if it has to be kept first.
needs_keeping() {
  classify
  case $zone in area) ;; free) return 1 ;; *) refuse "$zone" "$path" ;; esac
}

# Refuses unless things in the directory $path may be destroyed.
check_contents() {
  [ -d "$path/" ] || { needs_keeping; return 0; }
  path=$path/- && classify && path=${path%/-}
  case $zone in BLOCK_*) needs_keeping ;; esac
  return 0
}

is_regenerable() {
  case /${1#"${area-}"}/ in
  */node_modules/* | */target/* | */build/* | */dist/* | */__pycache__/* | */.pytest_cache/* | */.mypy_cache/* | \
    */.ruff_cache/* | */.tox/* | */.venv/* | */venv/* | *.egg-info/* | */.next/* | */.nuxt/* | */.turbo/* | \
    */.parcel-cache/* | */.gradle/* | */coverage/* | */htmlcov/* | */.coverage/ | *.py[co]/ | *.o/ | *.class/) ;;
  *) return 1 ;;
  esac
}

# Prints the item of kind $1 for $path.
emit() {
  kind=$1
  if is_regenerable "$path"; then kind="?$1"; fi
  encode "$path"
  printf '%s%s\n' "$kind" "$encoded"
}

encode() {
  encoded=$1
  case $1 in *//* | *"$newline"*) ;; *) return 0 ;; esac
  while :; do
    case $encoded in *//*) encoded=${encoded%%//*}/${encoded#*//} ;; *) break ;; esac
  done
  while :; do
    case $encoded in *"$newline"*) encoded=${encoded%%"$newline"*}//n${encoded#*"$newline"} ;; *) break ;; esac
  done
}

decode() {
  decoded=$1
  while :; do
    case $decoded in *//n*) decoded=${decoded%%//n*}$newline${decoded#*//n} ;; *) break ;; esac
  done
}

# Turns NUL-terminated names into a list.
encode_names() {
  # shellcheck disable=SC2016
  xargs -0 /bin/sh -c 'for name; do
    while :; do
      case $name in *//*) name=${name%%//*}/${name#*//} ;; *) break ;; esac
    done
    while :; do
      case $name in *"$0"*) name=${name%%"$0"*}//n${name#*"$0"} ;; *) break ;; esac
    done
    printf "%s\n" "$name"
  done' "$newline" || refuse BLOCK_GUARD_FAILED xargs
}

exists() {
  [ -e "$1" ] || [ -L "$1" ]
}

is_directory() {
  [ -d "$1" ] && [ ! -L "$1" ]
}

# Calls $1 for each name in the directory $2, with the rest of the arguments and then that name.
each_child() {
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

# The operand $1 will be removed. A directory is kept as the kind $2, or survives if that is empty.
removed() {
  locate "$1"
  if is_directory "$path/" && [ ! -L "$path" ]; then
    [ -n "$2" ] && needs_keeping || return 0
    # After a move, a path that starts in the tree or ends in a link to it would lead into the trash.
    case $base/ in "$path"/*) set -- "$1" t ;; esac
    case /$1 in */. | */.. | */./ | */../ | *//) set -- "$1" t ;; */) [ ! -L "${1%/}" ] || set -- "$1" t ;; esac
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
  if appended "$1" && [ -f "$path" ] && [ -s "$path" ] && needs_keeping; then emit c; fi
}

# Like a removal, this has no business outside, whether or not the file is there.
wiped() {
  if appended "$1" && needs_keeping; then overwritten "$1"; fi
}

# Another file will take the name $1.
replaced() {
  locate "$1"
  if exists "$path" && ! is_directory "$path" && needs_keeping; then emit r; fi
}
