# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# The operator's commands. What the trash holds is data: it is never evaluated, and it is restored
# only to places that the policy covers.

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

open_trash() {
  prepare
  unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  exec 7>/dev/null </dev/null
  [ ! -d "$trash" ] || [ -L "$trash" ] || expire 2>/dev/null
}

# Calls $1 with each transaction, oldest first. A workspace may have been without git earlier.
each_entry() {
  set -- "$1" "$workspace/.reach-trash" "$trash"
  [ "$2" != "$3" ] || set -- "$1" /dev/null "$3"
  set +f
  for each in "$2"/[0-9]*-* "$3"/[0-9]*-*; do
    set -f
    if is_directory "$each" && [ ! -L "${each%/*}" ]; then "$1" "$each"; fi
  done
}

# Sets $chosen to the transaction with the id $wanted, or to the newest that can be undone.
choose_entry() {
  chosen=''
  each_entry consider_entry
  if [ -z "$chosen" ] && [ -n "${wanted+given}" ]; then
    fail "the trash has no transaction $wanted" "hint: \`reach trash list\` shows the ids"
  fi
  [ -n "$chosen" ] || fail 'the trash has nothing to undo'
  format=1
  [ ! -s "$chosen/format" ] || read -r format <"$chosen/format"
  [ "$format" = 1 ] || fail "transaction ${chosen##*/} has trash format $format" 'hint: use the version of reach that wrote it'
}

consider_entry() {
  if [ -n "${wanted+given}" ]; then
    [ "${1##*/}" != "$wanted" ] || chosen=$1
  elif [ ! -e "$1/undone" ] && [ ! -e "$1/displaced" ] && [ -f "$1/format" ]; then
    chosen=$1
  fi
}

size_of() {
  size=$(du -sh "$1" 2>/dev/null)
  size=${size%%[	]*} && size=${size##* }
}

trash_list() {
  open_trash
  count=0
  each_entry list_entry
  [ "$count" -gt 0 ] || echo 'The trash is empty.'
}

list_entry() {
  [ $((count += 1)) -gt 1 ] || printf '%-24s  %6s  %-7s  %s\n' ID SIZE STATE COMMAND
  size_of "$1"
  line='' state=kept
  [ ! -f "$1/line" ] || IFS= read -r line <"$1/line"
  [ ! -e "$1/undone" ] || state=undone
  printf '%-24s  %6s  %-7s  %s\n' "${1##*/}" "$size" "$state" "$line"
}

trash_show() {
  open_trash
  wanted=$1 count=0
  choose_entry
  list_entry "$chosen"
  echo
  each_step show_step "$chosen"
}

show_step() {
  items=$(cat "$1/items")
  for item in $(select_items '[cdekrt]*'); do
    decode "$item"
    if [ -f "$1/packed" ]; then size=packed; elif exists "$1/files$decoded"; then size_of "$1/files$decoded"; else continue; fi
    printf '%6s  %s\n' "$size" "$decoded"
  done
  [ ! -f "$1/refs" ] || sed 's/^/   git  /' "$1/refs"
}

trash_purge() {
  open_trash
  count=0 freed=0
  each_entry purge_entry
  echo "Purged $count transaction(s), $freed KiB."
}

purge_entry() {
  size=$(du -sk "$1" 2>/dev/null)
  size=${size%%[!0-9]*}
  remove_entry "$1" || fail "cannot remove $1" 'hint: check its permissions'
  count=$((count + 1)) freed=$((freed + ${size:-0}))
}

# $1: "force" or nothing, $2: an id. All of the transaction is checked before any of it is restored.
trash_undo() {
  force=$1
  open_trash
  unset wanted
  [ $# -lt 2 ] || wanted=$2
  choose_entry
  [ ! -e "$chosen/undone" ] || fail "transaction ${chosen##*/} is already undone"
  # What an undo pushes aside is a transaction too, which a plain `undo` passes over.
  trap '[ ! -d "$entry" ] || true >"$entry/displaced"' EXIT
  summary="undo ${chosen##*/}" conflicts='' has_newer_index='' restored=0 step=''
  each_step unpack_step "$chosen"
  for phase in check restore; do
    seen_refs=$newline earlier=''
    each_step undo_refs "$chosen"
    each_step undo_files "$chosen"
    if [ -n "$conflicts" ] && [ -z "$force" ]; then
      fail "nothing was restored, because newer work is in the way:$conflicts" \
        "hint: \`reach undo ${chosen##*/} --force\` saves it in the trash first"
    fi
  done
  : >"$chosen/undone"
  line=''
  [ ! -f "$chosen/line" ] || IFS= read -r line <"$chosen/line"
  printf 'Undid %s (%s): restored %s item(s).\n' "${chosen##*/}" "$line" "$restored"
  seal >/dev/null 2>&1
  [ ! -d "$entry" ] || echo "What was in the way is saved as $id."
}

unpack_step() {
  [ ! -f "$1/packed" ] || { remove_tree "$1/files" && (umask 0 && tar -xpf "$1/packed" -C "$1") && rm "$1/packed"; } ||
    fail "cannot unpack $1/packed" 'hint: check free space, then undo again'
}

undo_files() {
  items=$(cat "$1/items")
  # A step that was cut short may hold partial copies, but its command never ran.
  if [ -e "$1/complete" ]; then kinds='[cdkrt]*'; else kinds=d; fi
  from=$1 checked_parent=.
  # Emptied directories come first, outermost first, so that they get their modes back.
  listed=$(select_items e | sort && select_items "$kinds")
  for item in $listed; do
    decode "$item"
    exists "$from/files$decoded" || continue
    set -- "$decoded"
    [ "${1%/*}" = "$checked_parent" ] || prepare_parent "${1%/*}" || continue
    path=$1 && classify
    [ "$zone" = area ] || fail "$1 is not in the workspace" 'hint: pass the same --allow-path as when it was kept'
    undo_path "$1"
  done
  earlier=$earlier$newline$listed
}

# Makes sure that the directory $1 is a real one. Fails if it cannot be looked into yet.
prepare_parent() {
  ancestor=$1
  until exists "$ancestor/" || exists "$ancestor"; do ancestor=${ancestor%/*}; done
  physical "${ancestor%/*}"
  path=$1/- && classify
  case $zone:$physical:$1/ in
  *:*:*/../*) fail "the trash names the odd path $1" ;;
  *:"${ancestor%/*}":*) ;;
  *) fail "a symlink is now on the way to $1" 'hint: remove it and try again' ;;
  esac
  if [ -n "$ancestor" ] && ! is_directory "$ancestor"; then
    [ "$zone" = area ] && in_the_way "$ancestor" || return
  fi
  [ "$phase" = check ] || [ "$zone" != area ] || [ -d "$1/" ] || mkdir -p "$1" || fail "cannot create $1"
  checked_parent=$1
}

undo_path() {
  if ! exists "$1"; then
    put_back "$1"
  elif is_directory "$1" && is_directory "$from/files$1"; then
    if [ "$phase" = restore ] && is_empty "$1" && rmdir "$1"; then put_back "$1"; else each_child undo_child "$from/files$1" "$1"; fi
  elif is_same "$1" || has_earlier_version "$1" || is_sealed "$from/files" "$1"; then
    :
  elif is_sealed '' "$1"; then
    [ "$phase" = check ] || { displace "$1" && put_back "$1"; }
  else
    in_the_way "$1" && put_back "$1"
  fi
}

undo_child() {
  undo_path "$2/$3"
}

is_same() {
  if [ -L "$1" ] || [ -L "$from/files$1" ]; then
    [ "$(readlink "$1")" = "$(readlink "$from/files$1")" ]
  else
    [ -f "$1" ] && [ -f "$from/files$1" ] && cmp -s "$1" "$from/files$1"
  fi
}

# Of several versions from one line, the first is the one from before the line.
has_earlier_version() {
  encode "$1"
  for version in $earlier; do
    case $encoded/ in "$version"/*) return 0 ;; esac
  done
  return 1
}

# Whether the file $2 under the root $1 is what the line left at that path.
is_sealed() {
  [ -f "$from/sums" ] && { [ -f "$1$2" ] || [ -L "$1$2" ]; } || return
  encode "$2" && sum=$(checksums "$1" "$encoded") && grep -Fxq -e "${sum%%"$newline"*}" "$from/sums"
}

# Notes a conflict and fails, or in the restoring phase moves it aside.
in_the_way() {
  [ "$phase" = restore ] || { conflicts="$conflicts$newline  $1" && return 1; }
  displace "$1"
}

displace() {
  if [ -z "$step" ] || exists "$step/files$1"; then step='' && open_step && true >"$step/complete"; fi
  encode "$1"
  { [ -n "$step" ] && printf 'r%s\n' "$encoded" >>"$step/items" && mkdir -p "$step/files${1%/*}" && mv "$1" "$step/files$1"; } ||
    fail "cannot save $1, which is in the way" 'hint: check free space and permissions, then undo again'
}

put_back() {
  [ "$phase" = restore ] || return 0
  mv "$from/files$1" "$1" 2>/dev/null || { ! exists "$1" && cp -pPR "$from/files$1" "$1"; } ||
    fail "cannot restore $1" 'hint: check free space and permissions, then undo again'
  restored=$((restored + 1))
}

undo_refs() {
  enter_repository "$1" && [ -f "$1/refs" ] && [ -e "$1/complete" ] || return 0
  path=$repository_root/- && classify
  [ "$zone" = area ] || [ "$repository_root" = "$top" ] || fail "the repository $repository_root is not in the workspace"
  from=$1
  # The index is last in the list, since moving HEAD changes it.
  # shellcheck disable=SC2013
  for record in $(cat "$from/refs"); do
    case $record in HEAD\ [!-]* | index\ [!-]* | refs/*\ [!-]*) ;; *) continue ;; esac
    case $seen_refs in *"$newline$repository_root ${record%% *}$newline"*) continue ;; esac
    [ "${record%% *}" = refs/stash ] || seen_refs="$seen_refs$repository_root ${record%% *}$newline"
    undo_ref "${record%% *}" "${record#* }"
  done
}

# Makes the name $1 stand for $2 again.
undo_ref() {
  after=unsealed
  if [ -f "$from/refs-after" ]; then
    while IFS=' ' read -r name value; do [ "$name" != "$1" ] || after=$value; done <"$from/refs-after"
  fi
  now=$(ref_value "$1")
  if [ "$1" = refs/stash ]; then
    [ "$phase" = check ] || restore_stashes
  elif [ "$phase" = check ]; then
    [ "$2" != "$after" ] && [ "$2" != "$now" ] && [ -n "$now" ] && [ "$now" != "$after" ] || return 0
    # Newer staged work does not stand in the way of files: the index is then left as it is.
    if [ "$1" = index ]; then has_newer_index=1; else conflicts="$conflicts$newline  $1 in $repository_root"; fi
  elif [ "$2" != "$now" ] && [ "$2" != "$after" ]; then
    [ "$1" != index ] || [ -n "$force" ] || [ -z "$has_newer_index" ] || return 0
    restore_ref "$1" "$2" || fail "cannot restore $1 in $repository_root" 'hint: if local changes are in the way, --force saves them first'
    restored=$((restored + 1))
  fi
}

restore_ref() {
  [ -z "$now" ] || save_repository "$1" || return
  case $1:$2 in
  index:*) own_git read-tree "$2" && { own_git update-index -q --refresh || :; } ;;
  HEAD:*) own_git checkout -q "${2#refs/heads/}" -- || { save_changes "$2" && own_git checkout -qf "${2#refs/heads/}" --; } ;;
  "$(ref_value HEAD)":*) own_git reset -q --keep "$2" || { save_changes "$2" && own_git reset -q --hard "$2"; } ;;
  *) own_git update-ref -m 'reach undo' "$1" "$2" ;;
  esac
}

# Records the ref $1, and with a commit as $2 the files that a forced move to it would discard.
save_repository() (
  cd -P "$repository_root" && base=$PWD tree_root=$PWD refs=$1 paths='' operands=${2-} discards=${2-} intent=copy || exit
  items=$(snapshot_items) && items=$(without_regenerable) && keep
) 2>/dev/null

save_changes() {
  [ -n "$force" ] && save_repository '' "$1"
}

# Stores the stashes that the line dropped, oldest first.
restore_stashes() {
  stashes=$(sed -n '1!G; h; $p' "$from/stashes")
  for stash in $stashes; do
    case $stash in [!0-9a-f]*) continue ;; esac
    case $now,$after in *"${stash%% *}"*) continue ;; esac
    own_git stash store -q -m "${stash#* }" "${stash%% *}" || fail "cannot restore the stash ${stash#* }"
    restored=$((restored + 1))
  done
}
