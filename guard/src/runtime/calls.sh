# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# What a rewritten line calls. Everything here that is not in a subshell ends by starting the real
# command, and so sets only variables named reach_*. $0 is the line's entry script.

guard_call() {
  reach_last_action='' reach_archive=''
  case ${1-} in
  '') ;;
  # A background job may run long after the line's checkpoint.
  --late) shift && reach_is_late=1 && guard_call "$@" ;;
  --confine) shift && guard_confine "$@" ;;
  --check) shift && guard_check_redirect "$@" ;;
  --redirect) shift && guard_redirect "$@" ;;
  --name) [ $# -lt 2 ] || ! reach_is_guarded "${2##*/}" || printf '/bin/sh\n%s' "$0" ;;
  --code) shift && guard_code "$*" ;;
  --functions) guard_functions 'rm unlink shred truncate mv cp tee dd git find' ;;
  --interpreter) shift && guard_interpreter "$@" ;;
  --before) shift && guard_judge link "$@" ;;
  --as-root) shift && (prepare && intent='link' && assess "$@") 7>&1 >/dev/null 2>&1 && echo judged ;;
  --seal) (prepare && seal) ;;
  --unwatchable) (prepare && stop_line "BLOCK_UNDETERMINED $2") ;;
  --piped-shell) shift && reach_code=$(guard_code "$(cat)") && printf '%s\n' "$reach_code" | "$@" ;;
  *) guard_command "$@" ;;
  esac
}

guard_judge() {
  reach_verdict=$({ prepare && intent=$1 && shift && assess "$@"; } 7>&1 >/dev/null 2>&1 </dev/null) &&
    [ -z "$reach_verdict" ] && return
  (prepare && stop_line "$reach_verdict")
}

guard_command() {
  case ${1##*/} in
  find | gfind) guard_find "$@" ;;
  tar | gtar | bsdtar) guard_tar "$@" ;;
  mktemp | gmktemp) guard_mktemp "$@" ;;
  sudo | doas | npx) if is_judged_in_front "$@"; then guard_in_front "$@" || exit 2; else guard_wrapped "$@"; fi ;;
  *)
    if is_shell "${1##*/}"; then
      case ${2-} in -*c)
        reach_shell=$1 reach_option=$2 reach_code=$(guard_code "${3-}") || exit
        shift 3 && exec "$reach_shell" "$reach_option" "$reach_code" "$@"
        ;;
      esac
    elif count_wrapper_arguments "$@"; then
      guard_wrapped "$@"
    else
      guard_judge link "$@" || exit 2
    fi
    ;;
  esac
  exec "$@"
}

# A tool under sudo is judged apart, so that sudo sees the command that its rules name.
is_judged_in_front() {
  count_wrapper_arguments "$@"
  shift $((reach_count + 1))
  [ $# -eq 0 ] || case ${1##*/} in find | *sh) false ;; *) ! count_wrapper_arguments "$@" ;; esac
}

# Where sudo asks for no password, root does the keeping, since only root may be able to.
guard_in_front() {
  count_wrapper_arguments "$@"
  reach_verdict=$(
    reach_sudo=$1 && shift $((reach_count + 1))
    case ${reach_sudo##*/}:${1##*/} in sudo:git) ;; sudo:*) "$reach_sudo" -n /bin/sh "$0" ${reach_is_late:+--late} --as-root "$@" 2>/dev/null </dev/null ;; esac
  )
  case $reach_verdict in judged) ;; BLOCK_* | ASK_*) (prepare && stop_line "${reach_verdict%judged}") ;; *) guard_judge link "$@" ;; esac
}

# Puts the guard between a wrapper and its command.
guard_wrapped() {
  count_wrapper_arguments "$@"
  for reach_word; do
    shift
    [ $((reach_count -= 1)) -ne -2 ] || set -- "$@" /bin/sh "$0" ${reach_is_late:+--late}
    set -- "$@" "$reach_word"
  done
  exec "$@"
}

guard_find() {
  guard_judge link "$@" || exit 2
  reach_has_actions=''
  for reach_word; do
    case $reach_word in -exec* | -ok* | -fprint* | -fls) reach_has_actions=1 ;; esac
  done
  for reach_word; do
    shift
    [ "$reach_has_actions$reach_word" != 1-delete ] || set -- "$@" -exec /bin/sh "$0" --before rm -r -- {} ';'
    set -- "$@" "$reach_word"
  done
  find_outside_trash "$@"
  exit
}

# Only mktemp knows the name, so it is noted afterwards.
guard_mktemp() {
  reach_made=$("$@") || exit
  (prepare && [ -n "$launch" ] && locate "$reach_made" && exists "$path" && claim_path) >/dev/null 2>&1
  printf '%s\n' "$reach_made"
  exit
}

# An archive on standard input is read into a file first, if it may land on something.
guard_tar() {
  reach_archive=$0.$$.tar
  if (prepare && shift && unpacks_input "$@") >/dev/null 2>&1 </dev/null; then
    head -c 1073741825 >"$reach_archive" || { rm -f "$reach_archive" && (prepare && stop_line 'BLOCK_BACKUP_FAILED the input of tar'); } || exit 2
  fi
  guard_judge link "$@" || { rm -f "$reach_archive" && exit 2; }
  [ -f "$reach_archive" ] || exec "$@"
  exec <"$reach_archive"
  rm -f "$reach_archive"
  exec "$@"
}

# Judges a redirection to the words after $1, and exits with $1 to preserve `$?`. bash wants one
# word there, and a POSIX shell would not have split it. A refusal prints what spoils `/dev/null`.
guard_check_redirect() {
  reach_status=$1 && shift
  [ $# -lt 2 ] || set -- "$*"
  [ $# -eq 0 ] || guard_judge link '>' "$1" || { echo /refused && exit 2; }
  exit "$reach_status"
}

# The same for a word that runs a command, and so can be expanded only here. It is printed, and the
# status comes after it.
guard_redirect() {
  [ $# -eq 2 ] || exit 1
  case $1 in *"$reach_newline") guard_call --unwatchable 'a redirection to a name that ends in a newline' || exit ;; esac
  guard_judge link '>' "$1" || exit
  printf '%s' "$1"
  exit "$2"
}

guard_functions() {
  for reach_word in $1; do printf '%s() { /bin/sh %s %s "$@"; }; ' "$reach_word" "$0" "$reach_word"; done
}

# Prints shell code that was put together at run time. No parser is at hand, so functions stand in
# for the tools that it names, and a spelling that would get past them is refused.
guard_code() {
  if printf '%s\n' "$1" | grep -Eq '(/|command +|exec +)(rm|unlink|shred|truncate|mv|dd)[[:space:]]'; then
    guard_call --unwatchable 'generated code that calls a tool by its path' || exit
  fi
  case $1 in *\>*)
    printf '%s\n' "$1" | grep -Eo '(^|[^>=-])>[[:space:]]*[^[:space:]<>&|;()]+' | sed "s/^[^>]*>[[:space:]]*//; s/[\"']//g" |
      while IFS= read -r reach_word; do
        case $reach_word in \~/*) reach_word=$HOME${reach_word#\~} ;; \$HOME/*) reach_word=$HOME${reach_word#\$HOME} ;; esac
        [ ! -f "$reach_word" ] || guard_judge link '>' "$reach_word" || exit
      done || exit
    ;;
  esac
  reach_names="git $(load_tables && echo "$tool_names")"
  ! mentions_destruction "$1" || reach_names="$reach_names sudo doas env nice nohup timeout xargs busybox sh bash"
  for reach_name in $reach_names; do
    case " $1" in *[!A-Za-z0-9_-]"$reach_name"[!A-Za-z0-9_-]*) guard_functions "$reach_name" ;; esac
  done
  printf '%s' "$1"
}

# Starts an interpreter so that it asks before its inline script destroys a file.
guard_interpreter() {
  export REACH_GUARD_ENTRY="$0" REACH_GUARD_HELD="$reach_root"
  [ -z "$reach_unheld$reach_is_late" ] || REACH_GUARD_HELD=''
  reach_program=$1 && shift
  case ${reach_program##*/} in
  node*) exec "$reach_program" --require "${0%/*}/watch.cjs" "$@" ;;
  perl) guard_judge link perl "$@" && exec "$reach_program" "-I${0%/*}" -MReachGuard "$@" ;;
  *)
    for reach_word; do
      case $reach_word in
      --*) ;;
      -*[EIS]*) guard_call --unwatchable "python $reach_word with an inline script" || exit ;;
      -*c | - | [!-]*) break ;;
      esac
    done
    export PYTHONPATH="${0%/*}${PYTHONPATH+:$PYTHONPATH}"
    exec "$reach_program" "$@"
    ;;
  esac
}
