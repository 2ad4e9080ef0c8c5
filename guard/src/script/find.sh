# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# find: a first pass without its actions tells what it is going to delete.

# Runs the command in "$@" with find's expression limited to what is not in a trash. It also runs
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
      if [ -z "${reach_is_hook-}" ]; then
        [ -n "$reach_has_action" ] || set -- "$@" !
        set -- "$@" '(' -path '*/.git/reach' -o -path '*/.git/reach/*' -o -path '*/.git/*/reach/*' \
          -o -path '*/.reach-trash' -o -path '*/.reach-trash/*' ')'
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
  deletes='' removes='' has_other_actions='' tree='' command=''
  for word; do
    shift
    case $command:$word in
    :-exec | :-execdir | :-ok | :-okdir) command=/ ;;
    :-delete) deletes=1 && set -- "$@" -print0 ;;
    :-print | :-print0 | :-ls) set -- "$@" -name '*' ;;
    # The format becomes a name that no file has.
    :-printf) set -- "$@" -name '*' ! -name ;;
    :-fprint* | :-fls) has_other_actions=1 ;;
    :*) set -- "$@" "$word" ;;
    *:\; | *:+)
      case $command in *' '-*[rR]*) tree=t ;; esac
      case "$command " in
      *' rm '*'{} '* | */rm' '*'{} '* | *' unlink {} '* | *' shred '*'{} '*) removes=1 && set -- "$@" -print0 ;;
      *) has_other_actions=1 ;;
      esac
      command=''
      ;;
    *) command="$command $word" ;;
    esac
  done
  [ -n "$deletes$removes" ] || return 0
  check_roots "$@"
  # Other actions cannot run twice. With them, each file is judged when its turn comes.
  [ -z "$has_other_actions" ] || { [ "$intent:${reach_is_hook-}" != copy:1 ] || refuse BLOCK_UNDETERMINED 'find with -exec'; return 0; }
  if [ -n "$deletes" ]; then
    tree=e reach_last_action=-depth
    judge_found "$(find_outside_trash find "$@" | encode_names)"
  else
    judge_found "$(find_outside_trash find "$@" | encode_names)" >/dev/null
  fi
}

# What a find prints is going to be removed.
judge_matches() {
  tree=t reach_last_action=-print0
  for word; do
    shift
    case $word in
    -print | -print0) word=-print0 reach_last_action='' ;;
    -delete | -exec* | -ok* | -fprint* | -fls) return 0 ;;
    esac
    set -- "$@" "$word"
  done
  check_roots "$@"
  case " $*" in *"$newline"-* | *' '-*) ;; *) set -- "$@" -name '*' ;; esac
  # Whether the removal is recursive is not known here, so directories wait for their turn.
  [ "$intent" != look ] || [ -n "${reach_is_hook-}" ] || tree=''
  judge_found "$(find_outside_trash find "$@" | encode_names)"
}

check_roots() {
  is_selective='' follows=''
  for word; do
    case $word in -*name | -*path | -*regex) is_selective=1 ;; -[HL] | -follow) follows=1 ;; esac
  done
  case ${1-} in -[HLP]) shift ;; esac
  case ${1:--} in -* | [\(!]) set -- . ;; esac
  for root; do
    case $root in -* | [\(!]) break ;; esac
    if [ -n "$follows" ]; then follow "$root" || continue; else locate "$root"; fi
    classify
    [ "$zone" != BLOCK_TEMP_ROOT ] || [ -n "$is_selective" ] || needs_keeping
    if [ -L "$path" ]; then needs_keeping; elif [ "$zone" != BLOCK_GIT_DIR ]; then check_contents; fi
  done
  return 0
}

judge_found() {
  for found in $1; do
    decode "$found"
    if is_directory "$decoded" && is_empty "$decoded"; then
      locate "$decoded" && classify
      # Git leaves empty directories about, and needs only two of them.
      case $zone:$path in BLOCK_GIT_DIR:*/objects | BLOCK_GIT_DIR:*/refs) ;; BLOCK_GIT_DIR:*) continue ;; esac
    fi
    removed "$decoded" "$tree"
  done
}
