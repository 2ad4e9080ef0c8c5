# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Restores transactions from the trash. What it holds is data: it is never evaluated, and it is
# restored only to places that the policy covers.

# Runs the phase $1 (check, list or restore) on each chosen transaction, and prints the paths that
# are in the way, or that come back. A path that a newer one covers is not checked again.
each_transaction() {
  local each covered=''
  # shellcheck disable=SC2013
  for each in $(sed 1,2d chosen); do
    if [ -e "$each/privileged" ] && [ "$1" != list ]; then
      sudo -n true 2>/dev/null || fail "${each##*/} was kept by root, and sudo now asks for a password" "hint: run \`sudo -v\` there, or undo as root"
      sudo -n /bin/sh -c "$reach_program" reach-guard restore_as_root "$store" "$1" "$each" "$covered" "$reach_force" "$id"
    else
      (undo_transaction "$1" "$each" "$covered")
    fi || { true >trash-failed && return 1; }
    [ "$1" != check ] || covered=$covered$newline$(each_step list_step "$each")
  done
}

restore_as_root() {
  prepare
  store=$1 reach_force=$5 id=$6 entry=$trash/$6 folder=$1
  (undo_transaction "$2" "$3" "$4") && { [ ! -d "$entry" ] || return_to_owner; }
}

list_step() {
  read_items "$1" && select_items '[cdekrt]*'
}

undo_transaction() {
  local format=1
  phase=$1 earlier=$3 seen_refs=$newline
  [ ! -s "$2/format" ] || read -r format <"$2/format"
  [ "$format" = 1 ] || fail "transaction ${2##*/} has trash format $format" 'hint: use the version of reach that wrote it'
  [ "$phase" != list ] || { each_step list_step "$2"; return; }
  umask 022
  [ ! -s "$store/areas" ] || loose_areas=$loose_areas$newline$(sed 's|$|/|' "$store/areas")
  each_step unpack_step "$2"
  each_step undo_refs "$2"
  each_step undo_files "$2"
  [ "$phase" = check ] || { true >"$2/undone" && { [ ! -d "$entry" ] || true >"$entry/displaced"; }; }
}

unpack_step() {
  [ ! -f "$1/packed" ] || { remove_tree "$1/files" && (umask 0 && tar -xpf "$1/packed" -C "$1") && rm "$1/packed"; } ||
    fail "cannot unpack $1/packed" 'hint: check free space, then undo again'
}

undo_files() {
  local kinds=d listed item checked=. count=0
  from=$1 sums=''
  read_items "$1"
  # A step that was cut short may hold partial copies, but its command never ran.
  [ ! -e "$1/complete" ] || kinds='[cdkrt]*'
  # Emptied directories come first, outermost first, so that they get their modes back.
  listed=$(select_items e | sort && select_items "$kinds")
  # shellcheck disable=SC2086
  [ ! -s "$1/sums" ] || sums=$newline$(checksums '' $listed | grep -Fx -f "$1/sums")$newline
  for item in $listed; do
    decode "$item" && item=$decoded
    exists "$from/files$item" || continue
    [ "${item%/*}" = "$checked" ] || { prepare_parent "$item" && checked=${item%/*}; } || continue
    path=$item && classify
    [ "$zone" = area ] || fail "$item is not in the workspace" 'hint: pass the same --allow-path as when it was kept'
    undo_path "$item"
    [ "$phase:$((count += 1))" != "restore:${count%???}000" ] || echo "restored $count items" >&2
  done
  earlier=$earlier$newline$listed
}

# Makes sure that the directory of $1 is a real one. Fails if it cannot be looked into yet.
prepare_parent() {
  local ancestor="${1%/*}"
  until exists "$ancestor/" || exists "$ancestor"; do ancestor=${ancestor%/*}; done
  physical "${ancestor%/*}"
  path=$1 && classify
  case $physical:$1/ in
  *:*/../*) fail "the trash names the odd path $1" ;;
  "${ancestor%/*}":*) ;;
  *) fail "a symlink is now on the way to $1" 'hint: remove it and try again' ;;
  esac
  if [ -n "$ancestor" ] && ! is_directory "$ancestor"; then [ "$zone" = area ] && in_the_way "$ancestor" || return; fi
  [ "$phase" = check ] || [ "$zone" != area ] || [ -d "${1%/*}/" ] || mkdir -p "${1%/*}" || fail "cannot create ${1%/*}"
}

undo_path() {
  encode "$1"
  if ! exists "$1"; then
    put_back "$1"
  elif is_directory "$1" && is_directory "$from/files$1"; then
    if [ "$phase" = restore ] && is_empty "$1" && rmdir "$1"; then put_back "$1"; else each_child undo_child "$from/files$1" "$1"; fi
  # Of several versions from one line, the first is the one from before the line.
  elif is_within "$encoded" "$earlier" || is_same "$1"; then
    :
  elif is_sealed "$1"; then
    [ "$phase" = check ] || { displace "$1" && put_back "$1"; }
  else
    in_the_way "$1" && put_back "$1"
  fi
}

undo_child() {
  undo_path "$2/$3"
}

is_same() {
  if [ -L "$1" ] || [ -L "$from/files$1" ]; then [ "$(readlink "$1")" = "$(readlink "$from/files$1")" ]; else [ -f "$1" ] && cmp -s "$1" "$from/files$1"; fi
} 2>/dev/null

# Whether the file $1 is what the line left there.
is_sealed() {
  case $1 in *"$newline"* | *\\*) ;; *) case $sums in *" .$1$newline"* | *"${newline}link $1 "*) return 0 ;; *) return 1 ;; esac ;; esac
  encode "$1" && value=$(checksums '' "$encoded") && grep -Fxqs -e "${value%%"$newline"*}" "$from/sums"
}

# Names a conflict and fails, or in the restoring phase moves it aside.
in_the_way() {
  [ "$phase" = restore ] || { printf '  %s\n' "$1" && return 1; }
  displace "$1"
}

displace() {
  if [ -z "$step" ] || exists "$step/files$1"; then step='' && open_step && true >"$step/complete"; fi
  replace_all "$1" "$newline" //n
  { [ -n "$step" ] && printf 'r%s\n' "$encoded" >>"$step/items" && { [ -d "$step/files${1%/*}" ] || mkdir -p "$step/files${1%/*}"; } &&
    mv "$1" "$step/files$1"; } || fail "cannot save $1, which is in the way" 'hint: check free space and permissions, then undo again'
}

put_back() {
  [ "$phase" = restore ] || return 0
  mv "$from/files$1" "$1" 2>/dev/null || { ! exists "$1" && cp -pPR "$from/files$1" "$1"; } ||
    fail "cannot restore $1" 'hint: check free space and permissions, then undo again'
  echo restored
}

# Refs are in transactions from before there were checkpoints, which hold them now.
undo_refs() {
  local record name
  if [ "$phase" = restore ] && [ -f "$1/pushed" ]; then echo "The remote is not changed. This puts its old tip back: $(cat "$1/pushed")" >>remarks; fi
  enter_repository "$1" && [ -f "$1/refs" ] && [ -e "$1/complete" ] || return 0
  path=$repository_root/- && classify
  [ "$zone" = area ] || [ "$repository_root" = "$top" ] || fail "the repository $repository_root is not in the workspace"
  # The index is last in the list, since moving HEAD changes it.
  # shellcheck disable=SC2013
  for record in $(cat "$1/refs"); do
    case $record in HEAD\ [!-]* | index\ [!-]* | refs/*\ [!-]*) name=${record%% *} ;; *) continue ;; esac
    case $seen_refs in *"$newline$repository_root $name$newline"*) continue ;; esac
    if [ "$name" != refs/stash ]; then
      seen_refs="$seen_refs$repository_root $name$newline" && undo_ref "$name" "${record#* }" "$(sed -n "s|^$name ||p" "$1/refs-after" 2>/dev/null)"
    elif [ "$phase" = restore ]; then
      restore_stashes "$1"
    fi
  done
}

# Makes the name $1 stand for $2 again. The line left it as $3.
undo_ref() {
  local current
  case $1 in
  HEAD) current=$(own_git symbolic-ref -q HEAD || own_git rev-parse -q --verify HEAD) ;;
  index) current=$(own_git write-tree) ;;
  *) current=$(own_git rev-parse -q --verify "$1") ;;
  esac 2>/dev/null
  [ "$2" != "$current" ] && [ "$2" != "$3" ] || return 0
  if [ "$phase" = check ]; then
    [ "$1" = index ] || [ "${current:-$3}" = "$3" ] || printf '  %s in %s\n' "$1" "$repository_root"
    return 0
  fi
  own_git update-index -q --refresh >/dev/null
  case $1 in
  # Newer staged work stays, unless moving HEAD has just replaced it.
  index) [ "$current" = "$3" ] || [ -n "$reach_force" ] || own_git diff-index --cached --quiet HEAD -- || return 0
    own_git read-tree "$2" && { own_git update-index -q --refresh || :; } ;;
  HEAD) own_git checkout -q ${reach_force:+-f} "${2#refs/heads/}" -- ;;
  "$(own_git symbolic-ref -q HEAD)") own_git reset -q --keep "$2" || { [ -n "$reach_force" ] && own_git reset -q --hard "$2"; } ;;
  *) own_git update-ref -m 'reach undo' "$1" "$2" ;;
  esac >&2 || fail "cannot restore $1 in $repository_root" 'hint: if local changes are in the way, --force saves them first'
  echo restored
}

# Stores the stashes that the line dropped, oldest first.
restore_stashes() {
  local stash known
  known=$(own_git log -g --format=%H refs/stash -- 2>/dev/null; grep -s '^refs/stash ' "$1/refs-after")
  # shellcheck disable=SC2013
  for stash in $(sed -n '1!G; h; $p' "$1/stashes"); do
    case $stash in [!0-9a-f]*) continue ;; esac
    case $known in *"${stash%% *}"*) continue ;; esac
    own_git stash store -q -m "${stash#* }" "${stash%% *}" && echo restored || fail "cannot restore the stash ${stash#* }"
  done
}
