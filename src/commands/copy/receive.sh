# shellcheck shell=sh
# Unpacks the tar stream on stdin beside its destination, and renames it into place once it is whole.
# PREFIX DESTINATION BEFORE AFTER NAME...: the archive has source n under the name n, from 0.
# BEFORE and AFTER are the guard's commands, or empty.

prefix=$1 destination=$2 before=$3 after=$4 stage='' is_guarded=''
shift 4
unset TAR_OPTIONS

fail() {
  printf '%s\n' "$1" >&2
  exit 1
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }
remove_stage() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1" && rm -rf "$1"; }; }

finish() {
  trap '' HUP INT TERM PIPE
  [ -z "$stage" ] || remove_stage "$stage"
  [ -z "$is_guarded" ] || eval "$after $$" </dev/null
}

# walk ACTION STAGED GOAL: calls ACTION for each name that is renamed as a whole.
walk() {
  if ! exists "$3"; then
    "$1" "$2" "$3"
  elif is_folder "$2"; then
    [ -d "$3" ] || fail "cannot put a folder in the place of $3"
    [ -w "$2" ] || chmod u+w "$2"
    for child in "$2"/* "$2"/.[!.]* "$2"/..?*; do
      ! exists "$child" || walk "$1" "$child" "$3/${child##*/}"
    done
  elif [ -L "$2" ] && [ -L "$3" ]; then
    "$1" "$2" "$3"
  elif [ -d "$3" ]; then
    fail "cannot put a file in the place of the folder $3"
  elif [ -L "$3" ] && [ -f "$3" ]; then
    # As cp does, a file goes where the link leads.
    goal=$(readlink -f "$3") || fail "cannot follow the link $3"
    "$1" "$2" "$goal"
  else
    "$1" "$2" "$3"
  fi
}

# each_source ACTION NAME...
each_source() {
  action=$1 number=0
  shift
  for name; do
    if [ "$folder" = "$destination" ]; then goal=${folder%/}/$name; else goal=${destination%/}; fi
    case $destination in */) [ -d "$destination" ] || is_folder "$stage/$number" || fail "$destination is not a folder" ;; esac
    ! exists "$stage/$number" || walk "$action" "$stage/$number" "${goal%/.}"
    number=$((number + 1))
  done
}

# shellcheck disable=SC2317
note_replaced() {
  exists "$2" || return 0
  [ -f "$2" ] || [ -L "$2" ] || fail "cannot replace $2: it is no file or link"
  case $2 in *'
'*) fail "cannot replace $2: its name has a line break" ;; esac
  printf '%s\n' "$2" >>"$stage/replaced" || exit 1
}

# shellcheck disable=SC2317
put_in_place() {
  [ ! -L "$2" ] || [ ! -d "$2" ] || rm -f "$2"
  # Moving a folder writes in it.
  if is_folder "$1" && [ ! -w "$1" ]; then chmod u+w "$1" && mv -f "$1" "$2" && chmod u-w "$2"; else mv -f "$1" "$2"; fi || exit 1
}

if [ -d "$destination" ]; then
  folder=$destination
else
  [ $# -eq 1 ] || fail "$destination is not a folder"
  folder=${destination%/} && folder=${folder%/*}/
fi
[ -d "$folder" ] || fail "there is no folder $folder"
for stale in "$folder/$prefix"[0-9]*; do
  if is_folder "$stale" && ! kill -0 "${stale##*-}" 2>/dev/null; then remove_stage "$stale" 2>/dev/null; fi
done
trap finish EXIT
trap 'exit 1' HUP INT TERM PIPE
mkdir -m 700 "$folder/$prefix$$" && stage=$folder/$prefix$$ && cd "$stage" || exit 1
{ (umask 0 && exec tar -xpof -) && [ -f complete ]; } || fail 'the copy did not arrive in full, so nothing was changed'
[ ! -s complete ] || xargs -0 -n 2 chmod <complete || exit 1
cd / && each_source note_replaced "$@"

if [ -n "$before" ] && [ -s "$stage/replaced" ]; then
  report=$(eval "$before $$ \"\$stage/replaced\"" 9>&1 </dev/null >/dev/null)
  verdict=$?
  printf '%s\n' "$report" >&9
  [ "$verdict" -eq 0 ] || exit 2
  is_guarded=1
fi
exec 9>&-
trap '' HUP INT TERM PIPE
each_source put_in_place "$@"
