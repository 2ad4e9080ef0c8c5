# shellcheck shell=sh disable=SC2154,SC2016
# Searches with ripgrep, or gathers what reach needs to give ripgrep's answer without it.

# rg_with_stats LIMIT ARGUMENTS...: Kimi sorts the matching files by age, so describe each.
rg_with_stats() {
  limit=$1
  shift
  status=$({ { rg "$@"; echo $? >&4; } | head -c "$limit" |
    xargs -0 stat -L "$stat_flag" "${T}S$stat_format" >&3 2>/dev/null; } 4>&1)
  [ "$status" -le 128 ] || status=0
  exit "$status"
} 3>&1

# rg_plain LIMIT ARGUMENTS...
rg_plain() {
  limit=$1
  shift
  status=$({ { rg "$@"; echo $? >&4; } | head -c "$limit" >&3; } 4>&1)
  [ "$status" -le 128 ] || status=0
  exit "$status"
} 3>&1

# Shows ignore files, and marks repositories. It is text because find has to run it too.
show_rules='T=$1; shift
for file; do
  case $file in */.git) [ -e "$file" ] && printf "%sG%s\000" "$T" "$file"; file=$file/info/exclude ;; esac
  if [ -f "$file" ]; then printf "%sI%s\000" "$T" "$file"; cat "$file"; fi
done 2>/dev/null'

# list_tree ROOT PRUNE: every file below ROOT, and every ignore rule that may bear on it. With PRUNE
# it skips what git ignores, and marks those folders in case they are wanted after all.
list_tree() {
  [ -d "$1" ] || exec stat -L "$stat_flag" "${T}S$stat_format" "$1"
  cd "$1" || exit 2
  prune=$2
  above=$(pwd -P)
  record R '' "$above"
  set --
  while [ -n "${above%/}" ]; do
    above=${above%/*}
    set -- "$@" "$above/.git" "$above/.gitignore" "$above/.ignore" "$above/.rgignore"
  done
  sh -c "$show_rules" sh "$T" "$@"
  record O ''
  cat "$(git config --global --path core.excludesFile 2>/dev/null || echo "${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore")" 2>/dev/null

  set -- -name .git
  if [ -n "$prune" ]; then
    set -f
    # Only names that need no quoting; the rest are listed, and left out later.
    for folder in $(git -c core.fsmonitor=false ls-files -oi --exclude-standard --directory 2>/dev/null |
      grep '^[A-Za-z0-9_./@+-]*/$' | head -n 200); do
      set -- "$@" -o -path "./${folder%/}"
    done
    set -- \( "$@" \) -type d -prune -exec printf "${T}P%s" {} + -o
  else
    set --
  fi
  find . \( -name .git -o -name .gitignore -o -name .ignore -o -name .rgignore \) -exec sh -c "$show_rules" sh "$T" {} + -name '' -o \
    "$@" -type f -exec stat "$stat_flag" "${T}S$stat_format" {} +
}

# fetch_matching LIMIT PATTERNS: sends those of the files named on stdin that may match. Each name
# has a letter before it: `a` to send it always, `g` if grep finds a pattern, `b` if it is also
# big enough that it is worth checking for a NUL byte at its start, as ripgrep does.
fetch_matching() {
  xargs -0 sh -c '
    T=$1 patterns=$2
    shift 2
    send() { printf "%sC%s\000" "$T" "$1" && cat "$1"; }
    for file; do case $file in a*) send "${file#?}" ;; esac; done
    for file; do
      case $file in
        a*) continue ;;
        b*) [ "$(($(head -c 65536 "${file#?}" | tr -d "\000" | wc -c)))" -eq 65536 ] || continue ;;
      esac
      printf "%s\000" "${file#?}"
    done | xargs -0 grep -l -e "$patterns" /dev/null | while IFS= read -r file; do send "$file"; done
  ' sh "$T" "$2" | head -c "$1"
}
