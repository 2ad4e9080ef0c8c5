# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# What a rewritten line calls. Everything here that is not in a subshell ends by starting the real
# command, and so sets only variables named reach_*. $0 is the line's entry script.

guard_call() {
  reach_last_action='' reach_archive=''
  case ${1-} in
  '') ;;
  --redirect) shift && guard_redirect "$@" ;;
  --name) shift && guard_name "$@" ;;
  --code) shift && guard_code "$*" ;;
  --functions) guard_functions 'rm unlink shred truncate mv cp tee dd git find' ;;
  --interpreter) shift && guard_interpreter "$@" ;;
  --before) shift && guard_judge link "$@" ;;
  --shelving) shift && guard_judge copy git-shelving "$@" && exec "$@" ;;
  --unwatchable) (prepare && stop_line "BLOCK_UNDETERMINED $2") ;;
  --piped-shell)
    shift
    reach_code=$(guard_code "$(cat)") || exit
    printf '%s\n' "$reach_code" | "$@"
    ;;
  *) guard_command "$@" ;;
  esac
}

guard_judge() {
  reach_verdict=$({ prepare && intent=$1 && shift && assess "$@"; } 7>&1 >/dev/null 2>&1 </dev/null) &&
    [ -z "$reach_verdict" ] && return
  (prepare && stop_line "$reach_verdict")
}

guard_command() {
  if [ $# -gt 20 ] && [ "${1##*/}" = rm ] && (prepare && shift && keep_neighbours "$@") >/dev/null 2>&1 </dev/null; then exec "$@"; fi
  case ${1##*/} in
  find) guard_find "$@" ;;
  tar) guard_tar "$@" ;;
  sh | bash | dash | ash | zsh | ksh)
    case ${2-} in -*c)
      reach_shell=$1 reach_option=$2 reach_code=$(guard_code "${3-}") || exit
      shift 3 && exec "$reach_shell" "$reach_option" "$reach_code" "$@"
      ;;
    esac
    ;;
  *)
    if is_wrapper "${1##*/}" && ! is_judged_in_front "$@"; then guard_wrapped "$@"; fi
    guard_judge moving-link "$@" || exit 2
    ;;
  esac
  exec "$@"
}

is_wrapper() {
  case $1 in sudo | doas | npx | env | nice | ionice | nohup | setsid | stdbuf | timeout | xargs | busybox) ;; *) return 1 ;; esac
}

# Sets $reach_count to the number of arguments between the wrapper $1 and its command.
count_wrapper_arguments() {
  reach_count=0 reach_wrapper=${1##*/}
  shift
  while [ $# -gt 0 ]; do
    case $reach_wrapper:$1 in
    sudo:-[ugpCDTU] | sudo:-[!-]*[ug] | sudo:--user | sudo:--group | sudo:--prompt | doas:-[uC] | env:-[uC] | *nice:-[nc] | \
      timeout:-[sk] | stdbuf:-[ioe] | xargs:-[adEIJLnPs] | npx:-p)
      [ $# -lt 2 ] || { shift && reach_count=$((reach_count + 1)); }
      ;;
    *:-* | *:*=* | timeout:[0-9]*) ;;
    *) return 0 ;;
    esac
    shift && reach_count=$((reach_count + 1))
  done
}

# A tool under sudo is judged as the user, so that sudo sees the command that its rules name.
is_judged_in_front() {
  case ${1##*/} in sudo | doas | npx) ;; *) return 1 ;; esac
  count_wrapper_arguments "$@"
  shift $((reach_count + 1))
  [ $# -eq 0 ] || case ${1##*/} in find | *sh) false ;; *) ! is_wrapper "${1##*/}" ;; esac
}

# Puts the guard between a wrapper and its command.
guard_wrapped() {
  count_wrapper_arguments "$@"
  for reach_word; do
    shift
    [ $((reach_count -= 1)) -ne -2 ] || set -- "$@" /bin/sh "$0"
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

# Prints the target $2 of a redirection once it is safe, and exits with $1 to preserve `$?`.
guard_redirect() {
  [ $# -eq 2 ] || exit 1
  case $2 in *'
') guard_call --unwatchable 'a redirection to a name that ends in a newline' || exit ;;
  esac
  if [ -e "$2" ] || [ -L "$2" ] || [ "${2#/dev/}" != "$2" ]; then guard_judge link '>' "$2" || exit; fi
  printf '%s' "$2"
  exit "$1"
}

# Prints the words that put the guard in front of a command named $1, if it is one that it knows.
guard_name() {
  [ $# -gt 0 ] || return 0
  case ${1##*/} in
  rm | unlink | shred | rimraf | mv | cp | install | ln | rsync | truncate | tee | dd | sed | find | git | tar | ch[mo][ow][dn] | \
    mkfs* | wipefs | sh | bash | dash) ;;
  *) is_wrapper "${1##*/}" || return 0 ;;
  esac
  printf '/bin/sh\n%s' "$0"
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
  reach_names='rm unlink shred truncate mv cp tee dd git find rsync chmod chown ln sed'
  ! mentions_destruction "$1" || reach_names="$reach_names sudo doas env nice nohup timeout xargs busybox sh bash"
  for reach_name in $reach_names; do
    case " $1" in *[!A-Za-z0-9_-]"$reach_name"[!A-Za-z0-9_-]*) guard_functions "$reach_name" ;; esac
  done
  printf '%s' "$1"
}

# Starts an interpreter so that it asks before its inline script destroys a file.
guard_interpreter() {
  export REACH_GUARD_ENTRY="$0"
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
