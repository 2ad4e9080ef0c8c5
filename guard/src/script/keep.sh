# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# Copies, links or moves what a command endangers into a step of the transaction.

# Judges a command and keeps what it is about to destroy, as far as $intent goes:
#   look         only refuse           explain  print the items      copy  keep copies
#   link         hard links will do    moving-link  and a tree may be moved
assess() {
  zone=''
  unset step has_moved copied
  for needed in cp du grep mkdir mv sed tr xargs; do
    command -v "$needed" >/dev/null || refuse BLOCK_GUARD_FAILED "$needed is not installed"
  done
  items=$(judge "$@" && echo "$intent") || exit
  intent=${items##*"$newline"}
  case $items in *"$newline"*) items=${items%"$newline"*} ;; *) return 0 ;; esac
  [ "$intent" != look ] || return 0
  case $items in \?* | *"$newline"\?*) items=$(without_regenerable) || exit ;; esac
  # A file is kept once for each line, however often a loop writes to it.
  case $items in '') return 0 ;; *"$newline"*) ;; c*) ! was_kept "${items#c}" c || return 0 ;; esac
  if [ "$intent" = explain ]; then
    # shellcheck disable=SC2046
    check_size $(select_items '[ck]')
    printf '%s\n' "$items"
  else
    [ ! -e "$folder/$id.refused" ] || refuse BLOCK_GUARD_FAILED 'a command after a refusal'
    keep
  fi
}

# Git is asked about the regenerable name itself: an ignored file in a tracked build/ is data.
without_regenerable() {
  case $newline$items in *"$newline"\?*) ;; *) printf '%s\n' "$items" && return ;; esac
  outputs=$(for item in $(select_items '?[a-z]*'); do find_output "$item" && printf '%s\n' "$output"; done)
  output=${outputs%%"$newline"*}
  ignored=$(printf '%s\n' "$outputs" | tr '\n' '\0' | git -C "${output%/*}/" check-ignore -z --stdin | tr '\0' '\n')
  # shellcheck disable=SC2086
  set -- $ignored
  for item in $items; do
    case $item in \?*) if find_output "/${item#*/}" && [ "$output" = "${1-}" ]; then shift && continue; fi ;; esac
    printf '%s\n' "${item#\?}"
  done
}

# Sets $output to the path $1 up to its last regenerable name.
find_output() {
  output=$1
  until [ -z "$output" ] || is_regenerable "${output##*/}"; do output=${output%/*}; done
  # An encoded name would be another name to git.
  case $output in *//*) output=/ ;; esac
}

# The paths of the items whose kind matches the regular expression $1.
select_items() {
  printf '%s\n' "$items" | sed -n "s|^$1/|/|p" || refuse BLOCK_GUARD_FAILED sed
}

keep() {
  copies='' links='' trees='' moves='' empties=''
  case $newline$items in
  *"$newline"[!/]*) sort_items ;;
  *) links=$items ;;
  esac
  case $intent in
  copy) copies=$copies$newline$links$newline$trees$newline$moves links='' trees='' moves='' ;;
  link) trees=$trees$newline$moves moves='' ;;
  esac
  # shellcheck disable=SC2086
  check_size $copies
  step=''
  # The list is written first, and moves come last, so that a failure or a kill loses nothing.
  # shellcheck disable=SC2086
  if ! { open_step && printf '%s\n' "$items" >"$step/items" && by_parent keep_empty $empties &&
    by_parent keep_copies $copies && keep_all_links $links && by_parent keep_links $trees && keep_repository; }; then
    abandon_step BLOCK_BACKUP_FAILED
  fi
  # shellcheck disable=SC2086
  { by_parent keep_moved $moves && true >"$step/complete"; } || abandon_step BLOCK_BACKUP_FAILED
  return_to_owner
}

sort_items() {
  case $items in
  *"$newline"*)
    case $newline$items in *"$newline"[ck]*) copies=$(select_items '[ck]') ;; esac
    case $newline$items in *"$newline"[/r]*) links=$(select_items 'r*') ;; esac
    case $newline$items in *"$newline"t*) trees=$(select_items t) ;; esac
    case $newline$items in *"$newline"d*) moves=$(select_items d) ;; esac
    case $newline$items in *"$newline"e*) empties=$(select_items e) ;; esac
    ;;
  [ck]*) copies=${items#?} ;;
  r*) links=${items#?} ;;
  t*) trees=${items#?} ;;
  d*) moves=${items#?} ;;
  e*) empties=${items#?} ;;
  esac
}

first_item() {
  set -- "${items%%"$newline"*}"
  printf '/%s' "${1#*/}"
}

abandon_step() {
  discard_step
  refuse "$1" "$(first_item)"
}

# Not every cp or tar keeps a sparse file sparse, so count lengths where du can (-b).
measure() {
  for flags in -sbk -sk; do
    sizes=$(for item; do decode "$item" && printf '%s\0' "$decoded"; done | xargs -0 du "$flags" 2>/dev/null)
    [ -z "$sizes" ] || break
  done
  printf '%s\n' "$sizes"
}

check_size() {
  [ $# -gt 0 ] || return 0
  size=$(measure "$@" | {
    while IFS='	' read -r size _; do
      case $size in ('' | *[!0-9]*) ;; (*) total=$((${total:-0} + size)) ;; esac
    done
    echo "${total:-0}"
  })
  copied=$((${copied:-0} + size))
  [ "$copied" -le 1048576 ] || abandon_step ASK_TOO_LARGE
}

# Calls $1 with each run of paths in one directory, after making $into, its place in the trash.
by_parent() {
  keeper=$1 group='' group_parent='' group_size=0
  shift
  for member; do
    if [ "${member%/*}" != "$group_parent" ] || [ $((group_size += 1)) -gt 200 ]; then
      keep_group || return
      group='' group_parent=${member%/*} group_size=0
    fi
    case $member in
    *//*) decode "$member" && into=$step/files${decoded%/*} && mkdir -p "$into" && "$keeper" "$decoded" || return ;;
    *) group=$group$member$newline ;;
    esac
  done
  keep_group
}

keep_group() {
  [ -n "$group" ] || return 0
  into=$step/files$group_parent
  # shellcheck disable=SC2086
  { [ -d "$into" ] || mkdir -p "$into"; } && "$keeper" $group
}

keep_copies() {
  cp -fpPR "$@" "$into/"
}

keep_empty() {
  for item; do
    mode=$(stat -c %a "$item" || stat -f %Lp "$item") && mkdir -p "$step/files$item" && chmod "$mode" "$step/files$item" || return
  done
}

# A hard link is as good as a copy for a file that is about to lose its name.
keep_links() {
  if ! is_overlapping "$@"; then cp -flpPR "$@" "$into/" && return; fi
  for item; do
    encode "$item"
    if [ -d "$item" ] && [ -n "$overlaps" ]; then
      # Part of this tree is in the step already, so the rest gets a step of its own.
      (keep_separately "$encoded") || return
    else
      remove_tree "$into/${item##*/}"
      check_size "$encoded"
      keep_copies "$item" || return
    fi
  done
}

keep_separately() {
  items=t$1 has_moved=''
  keep
}

is_overlapping() {
  overlaps=''
  for item; do
    if is_directory "$into/${item##*/}"; then overlaps=1 && return; fi
  done
  return 1
}

# GNU cp links files from any number of directories in one go.
keep_all_links() {
  case $links in '') return 0 ;; *//*) by_parent keep_links "$@"; return ;; esac
  cp -lP --parents "$@" "$step/files" || by_parent keep_links "$@"
}

# Renames trees into the trash, and leaves an empty directory for the real rm to remove.
keep_moved() {
  devices=$(stat -c %d "$into" "$@" || stat -f %d "$into" "$@")
  for device in ${devices:-none}; do
    [ "$device" = "${devices%%"$newline"*}" ] || { keep_links "$@"; return; }
  done
  ! is_overlapping "$@" || { keep_links "$@"; return; }
  has_moved=1
  mv "$@" "$into/" && mkdir "$@" && return
  for item; do
    if [ ! -e "$item" ]; then mkdir "$item" || :; elif [ ! -e "$into/${item##*/}" ]; then keep_links "$item" || return; fi
  done
}

keep_repository() {
  case $newline$items in *"$newline"g*) ;; *) return 0 ;; esac
  select_items g >"$step/repository" && enter_repository "$step" || return
  # shellcheck disable=SC2046
  record_refs $(printf '%s\n' "$items" | sed -n 's/^=//p')
}
