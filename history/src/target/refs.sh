# shellcheck shell=sh
# A script of its own. Prints the name and value of each ref in the git directory $1, however git
# stores them, and then `end`. The value of the stash is its whole list.
git_dir=$1
ask() { git --git-dir="$git_dir" -c log.showSignature=false "$@"; }
if head=$(ask symbolic-ref -q HEAD); then head="ref: $head"; else head=$(ask rev-parse -q --verify HEAD) || exit; fi
printf 'HEAD %s\n' "$head"
[ -f "$git_dir/commondir" ] && echo end && exit
refs=$(ask for-each-ref --format='%(refname) %(objectname) %(symref)') || exit
printf '%s\n' "$refs"
case $refs in *'refs/stash '*) printf 'stashes ' && ask log -g --format='%H %gs' refs/stash -- | tr '\n\037' '\036 ' && echo ;; esac
echo end
