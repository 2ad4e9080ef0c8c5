# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Copies or links into the annex what a command endangers and no checkpoint holds.

# Judges a command and keeps what it is about to destroy, as far as $intent goes:
#   look  only refuse    explain  print the items    copy  keep copies    link  hard links will do
assess() {
  local needed
  for needed in cp du grep mkdir mv sed tr xargs; do
    command -v "$needed" >/dev/null || refuse BLOCK_GUARD_FAILED "$needed is not installed"
  done
  items=$(judge "$@") || exit
  case $intent:$newline$items$newline in look:* | *"$newline!$newline"*) return 0 ;; esac
  [ "$intent" = explain ] || items=$(without_held)
  [ -n "$items" ] || return 0
  if [ "$intent" = explain ]; then
    # shellcheck disable=SC2046
    check_size $(select_items '[ck]')
    printf '%s\n' "$items"
  else
    [ ! -e "$folder/$id.refused" ] || refuse BLOCK_GUARD_FAILED 'a command after a refusal'
    # A file is kept once for each line, however often a loop writes to it.
    case $items in *"$newline"*) ;; c*) [ ! -e "$entry/kept${items#c}" ] || return 0 ;; esac
    keep
  fi
}

without_held() {
  local item
  for item in $items; do
    case $item in [gh]*) ;; *) printf '%s\n' "$item" ;; esac
  done
}

# The paths of the items whose kind matches the regular expression $1.
select_items() {
  printf '%s\n' "$items" | sed -n "s|^$1/|/|p" || refuse BLOCK_GUARD_FAILED sed
}

# The list is written first, and `complete` last, so that a failure or a kill loses nothing.
# shellcheck disable=SC2086
keep() {
  local item copies='' links='' empties=''
  for item in $items; do
    case $intent:$item in
    *:e*) empties=$empties$newline${item#e} ;;
    copy:* | *:[ck]*) copies=$copies$newline/${item#*/} ;;
    *) links=$links$newline/${item#*/} ;;
    esac
  done
  check_size $copies
  replace_all "$items" "$newline_mark" //n && item=$encoded step=''
  if ! { open_step && printf '%s\n' "$item" >"$step/items" && by_parent keep_empty $empties && by_parent keep_copies $copies &&
    by_parent keep_links $links && true >"$step/complete"; }; then
    abandon_step BLOCK_BACKUP_FAILED
  fi
  case $items in *"$newline"*) ;; c*) item=$entry/kept${items#c} && { [ -d "${item%/*}" ] || mkdir -p "${item%/*}"; } && true >"$item" ;; esac
  return_to_owner
}

abandon_step() {
  local first="${items%%"$newline"*}" code="$1"
  [ "$code" != BLOCK_BACKUP_FAILED ] || ! is_disk_full "${annex%/*}" "$copied" || code=BLOCK_BACKUP_FAILED:full
  discard_step
  refuse "$code" "/${first#*/}"
}

# Whether the file system of $1 has less than $2 KiB free, or next to nothing.
is_disk_full() {
  df -Pk "$1/" | awk -v needed="$2" 'NR == 2 { exit $(NF - 2) > needed + 1024 }'
}

check_size() {
  local flag size
  [ $# -gt 0 ] || return 0
  # Not every cp or tar keeps a sparse file sparse, so count lengths where du can (-b).
  for flag in -sbk -sk; do
    size=$(printf '%s\n' "$@" | to_nul | xargs -0 du "$flag" 2>/dev/null | awk '{ total += $1 } END { if (NR) printf "%d", total }')
    [ -z "$size" ] || break
  done
  [ $((copied += ${size:-0})) -le 1048576 ] || abandon_step ASK_TOO_LARGE
}

# Calls $1 with the place in the annex and each run of paths in one directory.
by_parent() {
  local keeper="$1" member group='' parent='' count=0
  shift
  for member in "$@" //; do
    if [ -n "$group" ] && { [ "${member%/*}" != "$parent" ] || [ $((count += 1)) -gt 200 ]; }; then
      # shellcheck disable=SC2086
      mkdir -p "$step/files$parent" && "$keeper" "$step/files$parent" $group || return
      group='' count=0
    fi
    parent=${member%/*}
    case $member in
    *"$newline_mark"*) decode "$member" && member=$decoded && mkdir -p "$step/files${member%/*}" && "$keeper" "$step/files${member%/*}" "$member" || return ;;
    *) group=$group$member$newline ;;
    esac
  done
}

keep_copies() {
  local into="$1"
  shift && cp -fpPR "$@" "$into/"
}

keep_empty() {
  local item mode
  shift
  for item; do
    mode=$(stat -c %a "$item" || stat -f %Lp "$item") && mkdir -p "$step/files$item" && chmod "$mode" "$step/files$item" || return
  done
}

# A hard link is as good as a copy for a file that is about to lose its name.
keep_links() {
  local into="$1" item
  shift
  if ! is_overlapping "$into" "$@"; then
    cp -flpPR "$@" "$into/" && return
    for item; do remove_tree "$into/${item##*/}"; done
  fi
  for item; do
    encode "$item"
    if is_directory "$into/${item##*/}"; then
      # Part of this tree is in the step already, so the rest gets a step of its own.
      (items=t$encoded && keep) || return
    else
      check_size "$encoded" && keep_copies "$into" "$item" || return
    fi
  done
}

is_overlapping() {
  local into="$1" item
  shift
  for item; do ! is_directory "$into/${item##*/}" || return 0; done
  return 1
}
