# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# A file that is too dear to copy, or that a process is writing, gets a second name while lines run.
# It lasts no longer, since a link keeps the space in use, and logrotate and gzip refuse linked files.

link_files() {
  local list="roots$1/.state/linked" file
  [ -s "$list" ] && [ -z "$has_compressor" ] || return 0
  set --
  while IFS= read -r file; do
    decode "$file"
    [ $# -eq 0 ] || [ "${1%/*}" = "${decoded%/*}" ] || { link_siblings "$@" && set --; }
    set -- "$@" "$decoded"
  done <"$list"
  link_siblings "$@"
}

# A link cannot cross file systems, and the annex is on the workspace's.
link_siblings() {
  local place
  for place in "$store" "$annex"; do
    [ "$place" = "$store" ] || make_annex || break
    mkdir -p "$place/links${1%/*}" && ln "$@" "$place/links${1%/*}/"
    [ ! -e "$place/links$1" ] || break
  done
  return 0
} 2>/dev/null

release_links() {
  [ ! -d links ] || rm -rf links
  [ -d "$annex/links" ] || return 0
  rm -rf "$annex/links"
  case $annex in */.reach-trash) [ -n "$(ls "$annex")" ] || rm -rf "$annex" ;; esac
}
