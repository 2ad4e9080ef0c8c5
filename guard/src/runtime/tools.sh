# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What each kind of tool is about to destroy. The rule tables say which tool is of which kind.

# Prints the items for a command, or refuses it.
judge() {
  local operand
  tool=${1##*/}
  case $1 in /*/git) PATH=$PATH:${1%/*} ;; esac
  shift
  case $tool in
  '>') for operand; do overwritten "$operand"; done ;;
  'reach cp') for operand; do edited "$operand"; done ;;
  git) judge_git "$@" ;;
  find-and-remove) judge_matches "$@" ;;
  find-and-change) check_roots "$@" ;;
  tar | gtar | bsdtar) tool_rule tar && spell_out_tar apply_rule "$@" ;;
  *) if tool_rule "$tool"; then apply_rule "$@"; else judge_wrapper "$@"; fi ;;
  esac
  return 0
}

judge_wrapper() {
  if is_shell "$tool"; then
    case ${1-} in -*c) judge_text "${2-}" ;; esac
  elif count_wrapper_arguments "$tool" "$@"; then
    case $tool in sudo | doas) privilege=sudo ;; *xargs | parallel) refuse BLOCK_UNDETERMINED "$tool" ;; esac
    shift "$reach_count"
    [ $# -eq 0 ] || judge "$@"
  fi
}

# Shell text that a watched script is about to run. Only one plain command can be judged.
judge_text() {
  case $1 in
  *[\;\&\|\<\>\(\)\`\#]* | *"$newline"* | *\$\{*) ! mentions_destruction "$1" || refuse BLOCK_UNDETERMINED "$1" ;;
  *) set +f && eval "set -- $1" && set -f && [ $# -gt 0 ] && judge "$@" ;;
  esac
}

judge_removal() {
  local tree=''
  ! has 'r R' || tree=t
  [ -z "$has_bare_wildcard" ] || check_sweep
  each_operand removed "$tree"
}

judge_tree_removal() {
  each_operand removed t
}

# Refuses a `*` that takes everything in a temp folder.
check_sweep() {
  local temp first last operand ends
  for temp in $temps; do
    [ "$temp" != "$workspace" ] || continue
    set +f
    for first in "$temp"/*; do break; done
    for last in "$temp"/*; do :; done
    set -f
    ends=0
    for operand in $operands; do
      case /$operand in */"${first##*/}" | */"${last##*/}") locate "$operand" ;; *) continue ;; esac
      [ "$path" != "$first" ] || ends=$((ends | 1))
      [ "$path" != "$last" ] || ends=$((ends | 2))
    done
    [ "$ends" -ne 3 ] || refuse BLOCK_TEMP_ROOT "$temp/*"
  done
}

judge_truncation() {
  if value_of s && [ "$value" = 0 ]; then each_operand wiped; else each_operand overwritten; fi
}

judge_tee() {
  if has a; then each_operand appended; else each_operand overwritten; fi
}

judge_in_place() {
  if has follow-symlinks; then each_operand overwritten; else each_operand edited; fi
}

judge_first_operand() {
  operands=${operands%%"$newline"*} && each_operand overwritten
}

# The option $1 names a file to write, each time that it is given.
judge_output() {
  local given directory=''
  ! only_value_of output-dir || directory=$value/
  for given in $values; do
    case $given in "$1"=-) ;; "$1"=*) decode "${given#*=}" && overwritten "$directory$decoded" ;; esac
  done
}

judge_dd() {
  case $1 in of=*) overwritten "${1#of=}" ;; esac
}

judge_modes() {
  # The first operand is the mode or the owner, unless that looked like an option.
  has 'reference r w x' || drop_first_operand
  each_operand judge_mode
}

judge_mode() {
  if [ "${tool#g}" = chmod ] || has 'H L'; then follow "$1" || return 0; else locate "$1"; fi
  classify
  if has R; then
    case $zone:$path in BLOCK_GIT_DIR:*) ;; BLOCK_SYSTEM: | BLOCK_TEMP_ROOT:* | BLOCK_HOME:*) needs_keeping ;; *) check_contents ;; esac
  else
    case $zone:$path in *:/*/*) ;; BLOCK_SYSTEM:*) needs_keeping ;; esac
  fi
}
