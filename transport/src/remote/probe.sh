# shellcheck shell=sh disable=SC2016,SC2088,SC2089,SC2090 # Much of this is text for other shells.
# Describes the target, then lets the user's shell show its environment.
# $1 is the workspace as typed, $2 a token that opens each section. Fields end in NUL.
# With `without-exec` as $3, a start-up file cannot hand the shell over to tmux or another shell.

case $1 in
  '') workspace=. ;;
  \~ | \~/*) workspace=$HOME${1#\~} ;;
  /*) workspace=$1 ;;
  *) workspace=./$1 ;;
esac
cd -P "$workspace" 2>/dev/null && workspace=$PWD || workspace=

# shellcheck disable=SC1091
release=$(. /etc/os-release && echo "$PRETTY_NAME") 2>/dev/null
printf '%s\000' "$2facts" "$workspace" "$(uname -n)" "$(uname -s)" "$(uname -m)" "$(uname -r)" \
  "$release" "$(command -v bash || command -v sh)" "$(cd -P "${HOME:-/}" && pwd)" "$2end"
[ -n "$workspace" ] || exit 0

# One line, because csh cannot quote more.
REACH_DUMP='printf "\000%s\000" "${REACH_TOKEN}env"; for n in $(env | LC_ALL=C sed -n "s/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p"); do eval "[ -z \"\${$n+x}\" ] || printf \"%s\\\\000\" \"$n=\$$n\""; done; printf "%s\000" "${REACH_TOKEN}end"'
REACH_TOKEN=$2
export REACH_DUMP REACH_TOKEN
sh -c "$REACH_DUMP"

# A login shell reads .profile, and an interactive one the part of .bashrc that nvm edits.
# csh accepts -l only as its sole option, so the commands arrive on stdin. Each dump stands by
# itself, in case a later start-up file hangs.
[ -x "${SHELL-}" ] || SHELL=$(command -v bash || command -v sh)
export SHELL
cd "${HOME:-/}" 2>/dev/null || :
# `env` comes straight from that shell, since `sh` would drop the functions that bash exports.
dump='printf "\000%s\000" "$REACH_TOKEN"raw; env -0; printf "%s\000" "$REACH_TOKEN"end; sh -c "$REACH_DUMP"'
REACH_INTERACTIVE=$dump'; printf "%s\000" "$REACH_TOKEN"interactive'
options=-i
case ${SHELL##*/} in
  bash) bare='--norc -i' files='/etc/bash.bashrc ~/.bashrc' ;;
  zsh) bare='-f -i' files='~/.zshenv /etc/zsh/zshrc /etc/zshrc ~/.zshrc' ;;
  *) bare='' files='' ;;
esac
[ -z "$bare" ] || printf '%s\000' "$2known-shell"
if [ "$3" = without-exec ]; then
  options=$bare
  # A shell that was to take over is asked too, and has the last word.
  handover='for w; do case ${w##*/} in zsh | fish | ksh | mksh | tcsh)
    while [ "${1#-}" != "$1" ]; do shift; done; sh -c "$REACH_DUMP"; "$@" -i -c "$REACH_SHOW" </dev/null; exit ;; esac; done'
  export REACH_SHOW="$REACH_INTERACTIVE"
  REACH_INTERACTIVE="exec() { $handover; }; for f in $files; do [ ! -f \"\$f\" ] || . \"\$f\"; done; $REACH_INTERACTIVE"
fi
export REACH_INTERACTIVE
printf '%s; exec "$SHELL" %s -c "$REACH_INTERACTIVE" </dev/null\n' "$dump" "$options" | "$SHELL" -l
