# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# What packing and unpacking are about to destroy.

judge_tar() {
  case ${1-} in -* | '') ;; *) letters=$1 && shift && set -- "-${letters%%f*}${letters#*f}" "$@"
    case $letters in *f*) letters=$1 && shift && set -- "$letters" -f "$@" ;; esac ;;
  esac
  scan C:fTXIb 'directory file' "$@" && into=${value:-.}
  scan '' 'strip-components' "$@" && strip=${value:-0}
  scan f:CTXIb 'file directory exclude' "$@"
  if has remove-files; then
    [ "$into" = . ] || refuse BLOCK_UNDETERMINED 'tar -C with --remove-files'
    each_operand removed t
  fi
  if has c create; then
    judge_output
  elif has x extract && ! has k O keep-old-files skip-old-files to-stdout && [ -f "$value" ]; then
    judge_members "$(tar -tf "$value")"
  fi
}

judge_unzip() {
  scan d:P '' "$@"
  into=${value:-.} strip=0
  decode "${operands%%"$newline"*}"
  if has o; then judge_members "$(unzip -Z1 "$decoded")"; fi
}

judge_members() {
  absolute "$into" && into=$path
  for member in $1; do
    level=0
    while [ $((level += 1)) -le "$strip" ]; do member=${member#*/}; done
    if [ -f "$into/$member" ]; then overwritten "$into/$member"; fi
  done
}
