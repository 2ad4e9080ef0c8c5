# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# What packing and unpacking are about to destroy.

# Sets $into, $strip, and $value to the archive.
scan_tar() {
  case ${1-} in -* | '') ;; *) letters=$1 && shift && set -- "-${letters%%f*}${letters#*f}" "$@"
    case $letters in *f*) letters=$1 && shift && set -- "$letters" -f "$@" ;; esac ;;
  esac
  scan C:fTXIb 'directory file' "$@" && into=${value:-.}
  scan '' 'strip-components' "$@" && strip=${value:-0}
  scan f:CTXIb 'file directory exclude' "$@"
}

is_unpacking() {
  has x extract get && ! has k O keep-old-files skip-old-files to-stdout
}

# Whether the directory $into holds anything that unpacking could destroy.
is_occupied() {
  locate "$into/" && [ -d "$path/" ] && ! is_empty "$path" || return
  path=$path/- && classify && [ "$zone" != free ]
}

unpacks_input() {
  tool=tar
  scan_tar "$@"
  is_unpacking && [ "${value:--}" = - ] && is_occupied
}

# An archive that is not there yet may hold anything.
judge_unseen_archive() {
  [ -z "${reach_is_hook-}" ] || ! is_occupied || refuse BLOCK_UNDETERMINED "$tool with an archive that cannot be read yet"
}

judge_tar() {
  scan_tar "$@"
  if has remove-files; then
    [ "$into" = . ] || refuse BLOCK_UNDETERMINED 'tar -C with --remove-files'
    each_operand removed t
  fi
  if has c create; then
    judge_output
  elif ! is_unpacking; then
    :
  elif [ -f "$value" ]; then
    judge_members "$(list_archive "$value")"
  elif [ -f "${reach_archive-}" ]; then
    [ "$(wc -c <"$reach_archive")" -le 1073741824 ] || refuse ASK_TOO_LARGE 'the input of tar'
    judge_members "$(list_archive "$reach_archive")"
  else
    judge_unseen_archive
  fi
}

# Busybox has to be told the compression.
list_archive() {
  for letter in z j J ''; do has "$letter" && break; done
  tar "-t${letter}f" "$1"
}

judge_zip() {
  scan bnPt '' "$@"
  operands=${operands#*"$newline"}
  if has m move; then each_operand removed t; fi
}

judge_unzip() {
  scan d:P '' "$@"
  into=${value:-.} strip=0
  decode "${operands%%"$newline"*}"
  has o || return 0
  if [ -f "$decoded" ] || [ -f "$decoded.zip" ]; then judge_members "$(unzip -Z1 "$decoded")"; else judge_unseen_archive; fi
}

# With force, a compressor replaces the file that it is about to make.
judge_compressor() {
  scan o:ST '' "$@"
  has f force && ! has c t l stdout test list || return 0
  case $tool in *gz* | gunzip) suffix=.gz ;; *bz* | bunzip2) suffix=.bz2 ;; *xz) suffix=.xz ;; *) suffix=.zst ;; esac
  if [ -n "$value" ]; then replaced "$value"; else each_operand judge_compressed; fi
}

judge_compressed() {
  case $tool in *un*) ;; *) has d decompress || { replaced "$1$suffix"; return; } ;; esac
  case $1 in *.t[gbx]z) replaced "${1%.*}.tar" ;; *) replaced "${1%"$suffix"}" ;; esac
}

judge_members() {
  absolute "$into" && into=$path
  for member in $1; do
    level=0
    while [ $((level += 1)) -le "$strip" ]; do member=${member#*/}; done
    if [ -f "$into/$member" ]; then overwritten "$into/$member"; fi
  done
}
