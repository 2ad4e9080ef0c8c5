# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# A line's transaction in the annex: its steps and its seal. docs/formats.md describes it.

# Whether this transaction has kept $path before its removal.
was_kept() (
  [ -d "$entry" ] && set +f && cd "$entry" && replace_all "$path" "$newline" //n || exit
  cat ./*/items | grep -Fxq -e "$encoded" -e "t$encoded"
)

# Makes $step, the next numbered folder of the transaction. mkdir settles a race for a number.
open_step() {
  local number=1
  make_annex || return
  [ -d "$entry" ] || mkdir "$entry" || [ -d "$entry" ] || return
  while [ -d "$entry/$((number * 2))" ]; do number=$((number * 2)); done
  until [ ! -d "$entry/$number" ] && mkdir "$entry/$number" "$entry/$number/files" 2>/dev/null; do
    [ -d "$entry/$number" ] || return
    number=$((number + 1))
  done
  step=$entry/$number
  remember_areas
  [ -s "$entry/format" ] || { printf 'E%s\n' "$sep$(date +%s)$sep$header" >"$entry/header" && echo 1 >"$entry/format"; }
}

# The annex may have come with a clone, so undo writes only to areas that the store vouches for.
remember_areas() {
  local place
  for place in $loose_areas $own_paths; do
    grep -Fqxs -e "${place%/}" "$store/areas" || (umask 077 && mkdir -p "$store" && printf '%s\n' "${place%/}" >>"$store/areas")
  done
}

discard_step() {
  [ -n "$step" ] && remove_tree "$step" || return 0
  # rmdir spares a step that another command of the line has just opened.
  [ -n "$(each_step echo "$entry")" ] || { rm -f "$entry/format" "$entry/header" && rmdir "$entry"; }
}

# Under sudo, the transaction must stay usable by the user. The data keeps its owners.
return_to_owner() {
  local owner
  [ -n "$folder" ] && [ ! -O "$folder" ] || return 0
  true >"$entry/privileged"
  owner=$(stat -c %u "$folder" || stat -f %u "$folder")
  chown "$owner" "$annex" "$annex/.gitignore" "$store" "$store/areas" "$store/own" "$store/own/$launch"
  find "$entry" -path "*/$id/*/files/*" -prune -o -exec chown -h "$owner" {} +
  return 0
}

# Calls $1 with each step of the transaction $2, oldest first.
each_step() {
  local number=0 missing=0
  # A step that failed leaves a gap in the numbers.
  while [ $((missing += 1)) -le 16 ]; do
    if [ -f "$2/$((number += 1))/items" ]; then "$1" "$2/$number"; missing=0; fi
  done
}

read_items() {
  items=$(sed "s|//n|$newline_mark|g" "$1/items")
}

# One checksum line for each of the listed paths that is a link or a regular file under the root $1.
checksums() (
  local program item
  cd "$1/" && shift || exit
  for program in sha256sum shasum md5sum cksum; do command -v "$program" >/dev/null && break; done
  for item; do
    decode ".$item" && replace_all "$item" "$newline_mark" //n
    if [ -L "$decoded" ]; then
      printf 'link %s %s\n' "$encoded" "$(readlink "$decoded" | "$program")" >&3
    elif [ -f "$decoded" ]; then
      printf '%s\0' "$decoded"
    fi
  done | xargs -0 "$program"
) 3>&1

# Notes what the line left behind, so that undo can tell it from newer work. Drops a transaction
# whose line changed nothing after all.
seal() {
  [ -n "$(each_step seal_step "$entry")" ] || remove_tree "$entry"
}

# Prints something if the step's command changed anything.
seal_step() {
  local item written='' sums
  read_items "$1"
  for item in $items; do
    decode "/${item#*/}"
    case $item in
    [/tekg]*) echo changed ;;
    *) [ "$decoded" -ef "$1/files$decoded" ] && [ ! -L "$decoded" ] || written=$written$newline/${item#*/} ;;
    esac
  done
  [ -n "$written" ] || return 0
  # shellcheck disable=SC2086
  sums=$(checksums '' $written) && [ "$sums" = "$(checksums "$1/files" $written)" ] || echo changed
  printf '%s\n' "$sums" >"$1/sums"
}
