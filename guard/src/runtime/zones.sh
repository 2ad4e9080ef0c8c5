# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Whose a path is, and whether a checkpoint holds it.

# Nothing that is read later may be inherited from the environment.
prepare() {
  guard_settings
  load_tables
  enter_workspace
  last_parent=. privilege='' has_removal='' stage=line verdict='' step='' copied=0
  ! command -v guard_state >/dev/null || guard_state
  entry=$annex/$id
  find_areas
}

find_areas() {
  local place pointer
  fixed_areas=$workspace/ loose_areas='' temps=''
  for place in $allow_paths; do physical "$place" && fixed_areas=$fixed_areas$newline$physical/; done
  for place in $granted; do
    locate "$place" && loose_areas=$loose_areas$newline$path/
    if [ -L "$path" ] && follow "$place"; then loose_areas=$loose_areas$newline$path/; fi
  done
  set +f && set -- "${common_dir:-/dev/null}"/worktrees/*/gitdir && set -f
  for place; do
    [ -f "$place" ] && IFS= read -r pointer <"$place" && physical_from "${place%/*}" "${pointer%/.git}" || continue
    # A worktree that is gone may have left its path to something else.
    [ ! -f "$physical/.git" ] || loose_areas=$loose_areas$newline$physical/
  done
  for place in $temp_folders $tmpdir; do
    physical "$place"
    case $physical in '' | "$home") ;; *) temps=$temps$newline$physical ;; esac
  done
  read_own_paths
}

# Sets $zone for $path: "area" (undoable), "free" (nothing to keep) or a reason code.
classify() {
  local place
  area=''
  for place in $fixed_areas $loose_areas; do
    case $path/ in "$place"*) [ ${#place} -le ${#area} ] || area=$place ;; esac
  done
  classify_protected && return
  zone=area
  case $area in /?*) return 0 ;; esac
  for place in $temps; do
    case $path in "$place"/*)
      # HOME may lie in a temp folder, and a temp folder in HOME. The inner one decides.
      case $path in "$home"/*) [ ${#place} -gt ${#home} ] || continue ;; esac
      zone=free && return
      ;;
    esac
  done
  ! is_within "$path" "$own_paths" || return 0
  case $path/ in
  "${home:-//}"/*) ;;
  /dev/*) zone=BLOCK_DEVICE && return ;;
  *) if is_system "$path/"; then zone=BLOCK_SYSTEM && return; fi ;;
  esac
  [ -n "$area" ] || zone=BLOCK_OUTSIDE
}

# The places that are protected wherever they lie. Fails for any other.
classify_protected() {
  zone=BLOCK_SYSTEM && [ -z "$path" ] && return
  zone=BLOCK_TEMP_ROOT && case $temps$newline in *"$newline$path$newline"*) return 0 ;; esac
  zone=BLOCK_HOME
  case $home/ in "$path"/*) return 0 ;; esac
  case $path/ in "$home"/.ssh/*) case $area in "$home"/.ssh/*) ;; *) is_within "$path" "$own_paths" || return 0 ;; esac ;; esac
  zone=BLOCK_WORKSPACE
  case $newline$fixed_areas in *"$newline$path"/*) [ -f "$path" ] || [ ! -e "$path" ] || return 0 ;; esac
  zone=BLOCK_TRASH
  case $state_root in "$path"/*) return 0 ;; esac
  case $path/ in
  "$annex"/* | "$workspace"/.reach-trash/* | "${folder:-//}"/* | "$state_root"/*) ;;
  "$workspace"/.git/hooks/?* | "$workspace"/.git/info/exclude/ | "$workspace"/.git/rebase-*) zone=area ;;
  "${common_dir:-//}"/* | "$workspace"/.git/*)
    zone=BLOCK_GIT_DIR
    case $path in *.lock | */gc.pid | */gc.log) [ -d "$path" ] || zone=free ;; esac
    ;;
  *) zone=BLOCK_GIT_DIR && case $common_dir in "$path"/*) ;; *) return 1 ;; esac ;;
  esac
  return 0
}

# Whether the line's checkpoint has all that is at $path.
is_held() {
  is_within "$path" "$held" || return
  [ -n "$unheld" ] || return 0
  encode "$path"
  case $unheld/ in *"$newline$encoded"[/"$newline"]*) return 1 ;; esac
  ! is_within "$encoded" "$unheld"
}
