# shellcheck shell=sh
# A script of its own: keep OBJECTS FOLDER... copies git's object files into the store, and
# restore OBJECTS brings back those that are missing or damaged. They never change, so a large one
# is linked. That is no protection from a write in place, which git's read-only modes prevent.
objects=$2 mirror=$PWD/mirror$2

# $1: from, $2: to, $3: a folder in both.
bring() {
  from=$1/$3 to=$2/$3
  set --
  for file in "$from"/*; do
    name=${file##*/}
    case $name in tmp_* | multi-pack-index* | *.keep) continue ;; esac
    [ -f "$file" ] || continue
    # shellcheck disable=SC3013
    if [ -z "$is_keeping" ] && [ "$to/$name" -nt "$file" ] && ! cmp -s "$file" "$to/$name"; then rm -f "$to/$name"; fi
    [ -e "$to/$name" ] || set -- "$@" "$file"
  done
  [ $# -gt 0 ] || return 0
  [ -d "$to" ] || mkdir -p "$to" || return
  case $to in */pack) ln "$@" "$to/" 2>/dev/null && return ;; esac
  # A name must never stand for half a file. Git may be removing some of these this very moment.
  mkdir -p "$to/../incoming" && { cp -fp "$@" "$to/../incoming/" || { for file; do [ ! -e "$file" ] || cp -fp "$file" "$to/../incoming/" || return; done; }; } &&
    { mv -f "$to/../incoming"/* "$to/" || :; } && rmdir "$to/../incoming"
}

start_mirror() {
  size=$(du -sk "$objects") && rm -rf "$mirror.new" && mkdir -p "${mirror%/*}" || return
  { [ "${size%%[!0-9]*}" -gt 8192 ] && cp -Rlp "$objects" "$mirror.new"; } || { rm -rf "$mirror.new" && cp -Rp "$objects" "$mirror.new"; } ||
    { rm -rf "$mirror.new" && return 1; }
  rm -rf "$mirror.new/info" "$mirror.new/pack/multi-pack-index"* && mv "$mirror.new" "$mirror" && printf '%s\n' "$objects" >>mirrors || return
  grep -qi objectformat "$objects/../config" || printf '%s\n' "$mirror" >>seeds/info/alternates
}

if [ "$1" = restore ]; then
  is_keeping=''
  umask 022
  for folder in "$mirror"/?? "$mirror"/pack; do bring "$mirror" "$objects" "${folder##*/}" || exit; done
elif [ -d "$mirror" ] || ! start_mirror 2>/dev/null; then
  is_keeping=1
  shift 2
  for folder; do bring "$objects" "$mirror" "$folder" 2>/dev/null || [ ! -r "$objects/$folder" ] || exit; done
fi
