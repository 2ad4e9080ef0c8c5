# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# The life of a transaction: its steps, its seal and its expiry. docs/guard.md describes the format.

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
  [ -s "$entry/format" ] || { expire_daily; printf '%s\n' "$summary" >"$entry/line" && echo 1 >"$entry/format"; }
}

# Removes a step into which nothing has been moved.
discard_step() {
  if [ -n "${step-}" ] && [ -z "${has_moved-}" ]; then remove_tree "$step"; fi
  has_steps=''
  each_step note_step "$entry"
  # rmdir spares a step that another command of the line has just opened.
  [ -n "$has_steps" ] || [ -z "${step+opened}" ] || { rm -f "$entry/line" "$entry/format" && rmdir "$entry"; }
}

note_step() {
  has_steps=1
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
    chown "$owner" "$trash" "$trash/.gitignore" "$trash/.expired"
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

# Looking for old entries takes a process, which only the day's first transaction pays for.
expire_daily() {
  day=''
  [ ! -f "$trash/.expired" ] || read -r day <"$trash/.expired"
  [ "$day" = "${id%%-*}" ] || { expire; echo "${id%%-*}" >"$trash/.expired"; }
}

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
