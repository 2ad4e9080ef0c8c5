# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# Fills the trash. docs/guard.md describes its format.

# Judges a command and keeps what it is about to destroy, as far as $intent goes:
#   look         only refuse           explain  print the items      copy  keep copies
#   link         hard links will do    moving-link  and a tree may be moved
assess() {
  zone=''
  unset step has_moved copied
  for needed in cp du grep mkdir mv sed tr xargs; do
    command -v "$needed" >/dev/null || refuse BLOCK_GUARD_FAILED "$needed is not installed"
  done
  items=$(is_one_directory='' && judge "$@" && echo "$intent:$is_one_directory") || exit
  intent=${items##*"$newline"}
  is_one_directory=${intent#*:} intent=${intent%:*}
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

# Whether this transaction has kept the encoded path $1, as the kind $2 if that is given.
was_kept() (
  [ -d "$entry" ] && set +f && cd "$entry" || exit
  if [ -n "${2-}" ]; then set -- -e "$2$1"; else set -- -e "$1" -e "d$1" -e "t$1"; fi
  cat ./*/items | grep -Fxq "$@"
)

# Makes $step, the next numbered folder of the transaction. mkdir settles a race for a number.
open_step() {
  [ -d "$trash" ] || mkdir -m 700 "$trash" || [ -d "$trash" ] || return
  [ ! -L "$trash" ] && { [ -s "$trash/.gitignore" ] || echo '*' >"$trash/.gitignore"; } || return
  number=1
  if [ -d "$entry" ] || ! mkdir "$entry" "$entry/1" "$entry/1/files" 2>/dev/null; then
    until [ ! -d "$entry/$number" ] && mkdir "$entry/$number" "$entry/$number/files" 2>/dev/null; do
      [ -d "$entry/$number" ] || return
      number=$((number + 1))
    done
  fi
  step=$entry/$number
  [ -s "$entry/format" ] || { expire; printf '%s\n' "$summary" >"$entry/line" && echo 1 >"$entry/format"; }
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

# Gives up on a step into which nothing has been moved.
abandon_step() {
  if [ -n "${step-}" ] && [ -z "${has_moved-}" ]; then remove_tree "$step"; fi
  has_steps=''
  each_step note_step "$entry"
  # rmdir spares a step that another command of the line has just opened.
  [ -n "$has_steps" ] || [ -z "${step+opened}" ] || { rm -f "$entry/line" "$entry/format" && rmdir "$entry"; }
  refuse "$1" "$(first_item)"
}

note_step() {
  has_steps=1
}

check_size() {
  [ $# -gt 0 ] || return 0
  size=$(for item; do decode "$item" && printf '%s\0' "$decoded"; done | xargs -0 du -sk | {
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

# GNU cp links files from any number of directories in one go, and ln is quicker still for one.
keep_all_links() {
  case $links in '') return 0 ;; *//*) by_parent keep_links "$@"; return ;; esac
  if [ $# -gt 100 ] && [ -n "${is_one_directory-}" ]; then
    mkdir -p "$step/files${1%/*}" && ln -P "$@" "$step/files${1%/*}/" && return
  else
    cp -lP --parents "$@" "$step/files" && return
  fi
  by_parent keep_links "$@"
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

# Sets $repository_root from the step $1, if it recorded a repository.
enter_repository() {
  [ -f "$1/repository" ] && IFS= read -r repository_root <"$1/repository" || return
  decode "$repository_root" && repository_root=$decoded
}

# Under sudo, the transaction must stay usable by the user who armed the guard.
return_to_owner() {
  if [ -n "$folder" ] && [ ! -O "$folder" ]; then
    owner=$(stat -c %u "$folder" || stat -f %u "$folder")
    chown "$owner" "$trash" "$trash/.gitignore"
    find "$entry" -user 0 \( -type d -o ! -path '*/files/*' \) -exec chown -h "$owner" {} +
  fi
  return 0
}

remove_tree() {
  rm -rf "$1" 2>/dev/null || { find "$1" -type d -exec chmod u+rwx {} \; && rm -rf "$1"; }
}

# Calls $1 with each step of the transaction $2, oldest first.
each_step() {
  set -- "$1" "$2" 1 0
  # A step that failed leaves a gap in the numbers.
  while [ "$4" -lt 16 ]; do
    if [ -f "$2/$3/items" ]; then "$1" "$2/$3"; set -- "$1" "$2" $(($3 + 1)) 0; else set -- "$1" "$2" $(($3 + 1)) $(($4 + 1)); fi
  done
}

remove_entry() {
  each_step release_refs "$1"
  remove_tree "$1"
}

release_refs() {
  enter_repository "$1" || return 0
  set -- "${1%/*}"
  own_git for-each-ref --format='delete %(refname)' "refs/reach/${1##*/}/" | own_git update-ref --stdin
} 2>/dev/null

expire() (
  [ "$expiry_days" -gt 0 ] && cd "$trash" || exit 0
  set +f && set -- [0-9]* && set -f
  [ "$1" != "$id" ] || exit 0
  expired=$(find . ! -name . -prune -name '[0-9]*-*' -mtime "+$((expiry_days - 1))")
  for old in $expired; do
    case $old in ./*/* | *[!0-9a-f./-]*) ;; ./*) remove_entry "$trash/${old#./}" ;; esac
  done
)

# One checksum line for each of the encoded paths that is a regular file under the root $1.
checksums() (
  cd "$1/" && shift || exit
  for tool in sha256sum shasum md5sum cksum; do command -v "$tool" >/dev/null && break; done
  for item; do
    decode ".$item"
    if [ -L "$decoded" ]; then
      printf 'link %s %s\n' "$item" "$(readlink "$decoded" | "$tool")" >&3
    elif [ -f "$decoded" ]; then
      printf '%s\0' "$decoded"
    fi
  done | xargs -0 "$tool"
) 3>&1

# Notes what the line left behind, so that undo can tell it from newer work. Drops a transaction
# whose line changed nothing after all.
seal() {
  [ -d "$entry" ] && [ -z "$has_background" ] || return 0
  has_changed=''
  each_step seal_step "$entry"
  [ -n "$has_changed" ] || remove_entry "$entry"
}

seal_step() {
  IFS= read -r item <"$1/items"
  # Plain deletions are the common case, and have nothing to seal.
  case $item in [/dte]*) has_changed=1 && return ;; esac
  items=$(cat "$1/items")
  case $newline$items in *"$newline"[/dtek]*) has_changed=1 ;; esac
  written=$(select_items '[cr]')
  # shellcheck disable=SC2086
  if [ -n "$written" ]; then
    sums=$(checksums '' $written) && [ "$sums" = "$(checksums "$1/files" $written)" ] || has_changed=1
    printf '%s\n' "$sums" >"$1/sums"
  fi
  enter_repository "$1" && [ -f "$1/refs" ] || return 0
  while IFS=' ' read -r name value; do
    now=$(ref_value "$name")
    [ "$now" = "$value" ] || has_changed=1
    printf '%s %s\n' "$name" "$now"
  done <"$1/refs" >"$1/refs-after"
}
