# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Starts a command inside the kernel's boundary. Its width says what it may write besides $writable:
#   usual      nothing more                 installer  the folders of installed programs
#   git        the repository it acts on    tool       anything, if it is aimed outside: a rule judges it

# WIDTH COMMAND...
guard_confine() {
  reach_width=$1 && shift
  # Judging git may take a checkpoint, which cannot be done from inside.
  if [ "$reach_width:${1-}:${2-}" = "git:/bin/sh:$0" ]; then
    shift 2
    [ "$1" != --late ] || shift
    guard_judge link "$@" || exit 2
  fi
  reach_start=$(prepare && choose_start "$@" 2>/dev/null </dev/null) || exit 125
  eval "$reach_start"' "$@"'
}

# Prints the shell text that starts the command.
choose_start() {
  local place text="$confiner"
  places=$writable$newline$folder$newline$provided
  for place in ${has_exceptions:+$own_paths}; do ! exists "$place" || places=$places$newline$place; done
  case $reach_width in
  tool) ! is_aimed_outside "$@" || { start_unconfined "$@"; return; } ;;
  git) add_git_places "$@" || { start_unconfined git; return; } ;;
  installer) provided=$provided$newline$for_installers places=$places$newline$for_installers ;;
  esac
  for place in $provided; do provide "$place"; done
  [ -z "$has_calls" ] || remember_areas
  ! may_look_at_processes "$@" || text="PATH=$folder/$id.bin:\$PATH; $text"
  for place in $places; do
    decode "${place%/}"
    # The kernel would open what a link leads to.
    [ -L "$decoded" ] || { quote "${decoded:-/}" && text="$text $quoted"; }
  done
  printf '%s --' "$text"
}

# A script's `lsof` sees no process from inside, and does not say so. Where a script that the command
# may run names such a program, this makes stand-ins that note each call.
# shellcheck disable=SC2016
may_look_at_processes() {
  local word program scripts=''
  set +f && set -- "$*" Makefile package.json ./*.sh scripts/* && set -f
  # shellcheck disable=SC2086
  for word in $(IFS=" ;&|()$newline" && printf '%s\n' $1) "$@"; do
    case ${word##*/} in *.sh | *.py | *.js | package.json) ;; *.*) continue ;; esac
    case $word in /*bin/*) ;; *) [ ! -f "$word" ] || scripts=$scripts$word$newline ;; esac
  done
  # shellcheck disable=SC2086
  [ -n "$scripts" ] && head -c 200000 -- $scripts | grep -qE '(lsof|fuser|netstat|[^a-z]ss|^ss) +-|fuser [0-9]' && mkdir -p "$folder/$id.bin" || return 1
  for word in lsof fuser netstat ss; do
    program=$(command -v "$word") && quote "$program" && [ ! -e "$folder/$id.bin/$word" ] || continue
    printf '#!/bin/sh\ncase "%s $*" in [lf]* | *\\ -*p*) echo "!%s" >>%s ;; esac\nexec %s "$@"\n' \
      "$word" "$word" "$folder/$id.unconfined" "$quoted" >"$folder/$id.bin/$word" && chmod +x "$folder/$id.bin/$word"
  done
  return 0
}

start_unconfined() {
  [ "$1" != /bin/sh ] || shift 2
  [ "$1" != --late ] || shift
  printf '%s\n' "${1##*/}" >>"$folder/$id.unconfined"
  echo exec
}

# Makes the path $1 if it is missing, as a folder if it ends in a slash. `withdraw` removes it.
provide() {
  local missing='' place="${1%/}"
  until exists "${place:-/}"; do missing=$missing$place$newline place=${place%/*}; done
  [ -n "$missing" ] && [ -w "$place/" ] && mkdir -p "${1%/*}" || return 0
  case $1 in */) ;; *) (umask 077 && touch -t 200001010000 "$1") ;; esac
  printf '%s' "$missing" >>"$folder/provided"
}

# Whether a word names something that the account may change, and a confined command may not.
is_aimed_outside() {
  local word found=''
  shift
  for word; do
    case $word in "$0") continue ;; -*=* | of=*) word=${word#*=} ;; -*/*) word=/${word#*/} ;; -* | '') continue ;; esac
    locate "$word"
    # The tool should find the path as the operator has left it.
    [ ! -f "$folder/provided" ] || withdraw "$folder" "$path"
    if is_beyond "$path" || { follow "$word" && is_beyond "$path"; }; then found=1; fi
  done
  [ -n "$found" ]
}

# A name is changed in its folder, so it is the folder that has to be writable.
is_beyond() {
  local place="${1%/*}"
  ! is_within "$place" "$places" && ! is_stream "$1" && [ "$1" != "$workspace" ] || return 1
  until [ -e "$place/" ]; do place=${place%/*}; done
  [ -w "$place/" ] || [ -w "$1" ]
}

# Adds to $places what git needs. Fails if it has to run unconfined.
add_git_places() {
  local place part
  while [ $# -gt 0 ] && [ "${1##*/}" != git ]; do shift; done
  shift && follow_git_options "$@" && shift "$leading" && cd -P -- "$base/" || return 0
  for place in $(same_git rev-parse --git-common-dir --git-dir --show-toplevel); do
    for part in . objects refs logs lfs modules; do
      physical_from "$base" "$place/$part"
      [ "$part" != . ] && { [ ! -f "$place/HEAD" ] || [ ! -L "$place/$part" ]; } || places=$places$newline$physical
    done
  done
  ! may_sign "$@" || { physical "${GNUPGHOME:-$home/.gnupg}" && places=$places$newline$physical; }
  case ${1-}:${2-} in
  worktree:add) shift 2 && provide_worktree "$@" ;;
  push:* | pull:* | fetch:* | ls-remote:* | submodule:* | remote:update)
    places=$places$newline$home/.ssh/known_hosts
    [ "$1" != push ] || add_local_remotes "$@"
    # This helper renames a file in HOME. A hook must not get that far too.
    case $(same_git config --get-regexp '^credential.*helper$') in *' store'*) has_hooks ;; esac
    ;;
  esac
}

may_sign() {
  case " ${1-} " in ' commit ' | ' tag ' | ' merge ' | ' rebase ' | ' cherry-pick ' | ' revert ' | ' pull ' | ' am ' | ' log ' | ' show ' | ' verify-'*) ;; *) return 1 ;; esac
  printf '%s\n' "$@" | grep -Eq '^(verify-|-[a-z]*S|-[a-z]*[suv][a-z]*$|--.*(sign|verify|local-user))|%G' ||
    same_git config --bool --get-regexp 'gpgsign$|signature' | grep -q true
}

provide_worktree() {
  local place
  rule_valued=bB rule_attached='' rule_long=reason:
  scan "$@"
  decode "${operands%%"$newline"*}"
  [ -n "$decoded" ] && locate "$decoded/" && place=$path || return 0
  exists "$place" && ! is_empty "$place" || { created "$place"; provide "$place/"; places=$places$newline$place; }
}

add_local_remotes() {
  local address place
  for address in "$@" $(same_git config --get-regexp '^remote\..*url$'); do
    address=${address#remote.* } && address=${address#file://}
    for place in "$address" "$address.git" "$address/.git"; do
      physical_from "$base" "$place"
      [ ! -f "$physical/HEAD" ] || places=$places$newline$physical
    done
  done
}

has_hooks() {
  [ -n "$(find "$(same_git rev-parse --git-path hooks)/" -maxdepth 1 ! -type d ! -name '*.sample')" ]
}
