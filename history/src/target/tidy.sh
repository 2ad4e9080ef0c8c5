# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Measures the store, and shortens it as reach says.

# The arguments are the transactions in the annex.
measure() {
  local root
  section sizes
  [ $# -eq 0 ] || du -sk "$@" 2>/dev/null
  # A file that has another name takes no space of its own.
  find held "$annex/held" -type f -links 1 -exec du -k {} + 2>/dev/null
  section names
  find held "$annex/held" -mindepth 1 -maxdepth 1 2>/dev/null
  section facts
  echo "overhead $(du -sk roots journal 2>/dev/null | awk '{ sum += $1 } END { printf "%d", sum }')"
  df -Pk . | awk 'NR == 2 { print "free", $(NF - 2) }'
  section current
  [ -e known-roots ] || return 0
  while IFS= read -r root; do
    [ ! -s "roots$root/.state/manifest" ] || { run_awk places "roots$root/.state/manifest" && mv -f shortened "roots$root/.state/manifest"; } || :
  done <known-roots
  rm -f shortened
}

# Replaces the first $2 bytes of the journal, whose first line was $1, with $3.
rewrite_journal() {
  local first=''
  [ ! -s journal ] || IFS= read -r first <journal
  [ "$first" = "$1" ] || { echo 'another reach has just tidied the store' >&2 && return 1; }
  { printf '%s' "$3" && { [ ! -e journal ] || tail -c "+$(($2 + 1))" journal; }; } >shortened && mv -f shortened journal
}

# $1: how many days the store keeps things. $2 is set if the present files alone use up the budget.
finish_tidying() {
  [ ! -d own ] || [ "$1" = 0 ] || find own -type f -mtime +"$1" -exec rm -f {} +
  find . -maxdepth 1 -name 'ended-*' -mtime +1 -exec rm -f {} +
  rm -f growth budget lister crowded
  [ -z "$2" ] || echo >crowded
  [ -e reserve ] || make_reserve
  echo "${id%%-*}" >tidied || :
}

# A transaction may hold commits under refs of its own.
remove_transactions() {
  local transaction file repository
  for transaction; do
    set +f
    for file in "$transaction"/*/repository; do
      [ -f "$file" ] && IFS= read -r repository <"$file" || continue
      git -C "$repository" for-each-ref --format='delete %(refname)' "refs/reach/${transaction##*/}/" | git -C "$repository" -c core.hooksPath=/dev/null update-ref --stdin
    done 2>/dev/null
    set -f
    remove_tree "$transaction" || return
  done
}

purge() {
  ask_watcher
  remove_transactions "$@" && remove_tree held links roots journal known-roots repositories running format-2 growth told tidied reserve "$annex/held"
}
