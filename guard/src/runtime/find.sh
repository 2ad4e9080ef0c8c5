# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# find: a first pass without its actions tells what it is going to delete.

# Runs the command in "$@" with find's expression limited to what is not the guard's. It also runs
# outside a subshell, hence the prefix on its variables.
find_outside_trash() {
  reach_part=name reach_has_action=''
  for reach_word; do
    case $reach_word in -print* | -fprint* | -ls | -fls | -exec* | -ok* | -delete) reach_has_action=1 ;; esac
  done
  for reach_word; do
    shift
    case $reach_part:$reach_word in
    name:*) reach_part=options ;;
    options:-[HLPEXdsx] | options:-O* | options:--) ;;
    options:-* | options:[\(!] | roots:-* | roots:[\(!])
      [ "$reach_part" = roots ] || set -- "$@" .
      reach_part=expression
      # Under the hook the real find will see the trash, so the first pass has to see it too.
      if [ "${stage-}" != hook ]; then
        [ -n "$reach_has_action" ] || set -- "$@" !
        set -- "$@" '(' -path '*/.git/reach' -o -path '*/.git/reach/*' -o -path '*/.git/*/reach/*' -o -path '*/.reach-trash' \
          -o -path '*/.reach-trash/*' -o -path '*/.reach-store/*' ')'
        [ -z "$reach_has_action" ] || set -- "$@" -o
      fi
      # Actions stay out of parentheses, where busybox forgets to finish `-exec … +`.
      [ -n "$reach_has_action" ] || set -- "$@" '('
      ;;
    options:*) reach_part=roots ;;
    esac
    set -- "$@" "$reach_word"
  done
  [ "$reach_part:$reach_has_action" != expression: ] || set -- "$@" ')'
  # shellcheck disable=SC2086
  "$@" $reach_last_action
}

judge_find() {
  local word command='' tree='' deletes='' has_other_actions=''
  for word; do
    shift
    case $command:$word in
    :-exec | :-execdir | :-ok | :-okdir) command=/ ;;
    :-delete) deletes=1 tree=e reach_last_action=-depth && set -- "$@" -print0 ;;
    :-print | :-print0 | :-ls) set -- "$@" -name '*' ;;
    # The format becomes a name that no file has.
    :-printf) set -- "$@" -name '*' ! -name ;;
    :-fprint* | :-fls) has_other_actions=1 ;;
    :*) set -- "$@" "$word" ;;
    *:\; | *:+)
      case $command in *' '-*[rR]*) tree=t ;; esac
      case "$command " in
      *' rm '*'{} '* | */rm' '*'{} '* | *' unlink {} '* | *' shred '*'{} '*) set -- "$@" -print0 && deletes=${deletes:-by-command} ;;
      *) has_other_actions=1 ;;
      esac
      command=''
      ;;
    *) command="$command $word" ;;
    esac
  done
  [ -n "$deletes" ] || return 0
  if [ -n "$has_other_actions" ]; then
    # Other actions cannot run twice. With them, each file is judged when its turn comes.
    if ! check_roots "$@" && [ "$intent:$stage" = copy:hook ]; then refuse BLOCK_UNDETERMINED 'find with -exec'; fi
  elif [ "$deletes" = 1 ]; then
    judge_found "$tree" "$@"
  else
    judge_found "$tree" "$@" | grep '^!'
  fi
}

# What a find prints is going to be removed.
judge_matches() {
  local word
  reach_last_action=-print0
  for word; do
    shift
    case $word in
    -print | -print0) word=-print0 reach_last_action='' ;;
    -delete | -exec* | -ok* | -fprint* | -fls) return 0 ;;
    esac
    set -- "$@" "$word"
  done
  case " $*" in *"$newline"-* | *' '-*) ;; *) set -- "$@" -name '*' ;; esac
  # Whether the removal is recursive is not known here, so directories wait for their turn.
  if [ "$stage" = preflight ]; then judge_found '' "$@"; else judge_found t "$@"; fi
}

# Refuses a find that starts outside. Succeeds if the checkpoint holds all that it can find.
check_roots() {
  local word is_selective='' follows='' status=0
  for word; do
    case $word in -*name | -*path | -*regex) is_selective=1 ;; -[HL] | -follow) follows=1 status=1 ;; esac
  done
  case ${1-} in -[HLP]) shift ;; esac
  case ${1:--} in -* | [\(!]) set -- . ;; esac
  for word; do
    case $word in -* | [\(!]) break ;; esac
    if [ -n "$follows" ]; then follow "$word" || continue; else locate "$word"; fi
    classify
    is_held && [ "$zone" != BLOCK_GIT_DIR ] || status=1
    [ "$zone" != BLOCK_TEMP_ROOT ] || [ -n "$is_selective" ] || needs_keeping
    if [ -L "$path" ]; then needs_keeping; elif [ "$zone" != BLOCK_GIT_DIR ]; then check_contents; fi
    case $zone in BLOCK_OUTSIDE | BLOCK_SYSTEM) exit 2 ;; esac
  done
  return "$status"
}

# Judges removing what a find prints with the arguments after $1, the kind for directories.
judge_found() {
  local tree="$1" doubtful='' names name
  shift
  # Ahead of the line there is no other way to tell the operator what is at stake.
  if check_roots "$@" && [ "$stage" != check ] && [ "$stage" != hook ]; then doubtful='/\.git\(/.*\)*$'; fi
  names=$(find_outside_trash find "$@" | from_nul | grep -e "$doubtful")
  for name in $names; do
    decode "$name" && name=$decoded
    if is_directory "$name" && is_empty "$name"; then
      locate "$name" && classify
      # Git leaves empty directories about, and needs only two of them.
      case $zone:$path in BLOCK_GIT_DIR:*/objects | BLOCK_GIT_DIR:*/refs) ;; BLOCK_GIT_DIR:*) continue ;; esac
    fi
    removed "$name" "$tree"
  done
}
