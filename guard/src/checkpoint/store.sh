# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# The store of a workspace's checkpoints. docs/formats.md describes it.

find_store() {
  local machine=''
  state_folder "$home" && physical "$value"
  # Machines may share a home directory, and must not share a history.
  [ ! -r /etc/machine-id ] || read -r machine </etc/machine-id
  state_root=$physical store=$physical/machine-${machine%????????????????????????}$workspace/.reach-store
}

# Succeeds if this machine can take checkpoints, and else adds the reason to $gaps.
can_checkpoint() {
  local needed format=2 place="$store"
  for needed in git awk diff find; do
    command -v "$needed" >/dev/null || { add_gap "There are no checkpoints, since $needed is not installed there"; return 1; }
  done
  until [ -e "$place/" ]; do place=${place%/*}; done
  [ -w "$place/" ] || { add_gap "There are no checkpoints, since $state_root cannot be written"; return 1; }
  [ ! -s "$store/format" ] || read -r format <"$store/format"
  [ "$format" = 2 ] || { add_gap "There are no checkpoints, since a newer reach made $store"; return 1; }
}

add_gap() {
  gaps="$gaps$1. Only what the guard's known tools destroy is kept.$newline"
}

# Runs a command alone in the store, with git pointed at it.
in_store() (
  umask 077
  [ -d "$store/git/objects" ] || mkdir -p "$store/git/objects/pack" "$store/git/refs" "$store/git/info" "$store/seeds/info" || exit
  cd "$store" && exec 6>>lock || exit
  if ! flock 6 2>/dev/null; then
    until ln -s "$$" holder 2>/dev/null; do
      [ -L holder ] || [ -w . ] || exit
      if is_alive "$(readlink holder)"; then sleep 0.05 || sleep 1; else rm -f holder; fi
    done
    trap 'rm -f "$store/holder"' EXIT
  fi
  unset GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_DIR
  export GIT_NO_LAZY_FETCH=1 store workspace common_dir output_names certain_outputs now operator_command
  program_text mirror && export reach_mirror="$value"
  [ -s format ] || create_store || exit
  "$@"
)

create_store() {
  echo 'ref: refs/heads/unused' >git/HEAD && echo '* -text -eol -crlf -filter -ident -working-tree-encoding !diff' >git/info/attributes &&
    printf '%s\n' '[core]' 'compression=1' 'autocrlf=false' 'protectNTFS=false' 'protectHFS=false' 'ignoreCase=false' 'splitIndex=false' \
      'sparseCheckout=false' 'fsmonitor=' 'hooksPath=/dev/null' 'precomposeUnicode=false' >git/config &&
    echo "$(id -u) $(id -g) $(id -G)" >identity && true >>journal && echo 2 >format
}

# What names this line in the journal.
header() {
  printf 'E%s\n' "$sep$id$sep$now$sep$launch$sep$turn$sep$kind$sep$effects$sep$summary"
}

# Runs the awk program of a name, with the common functions before it.
run_awk() {
  local name="$1" program
  shift
  program_text common && program=$value
  case $name in list | choose | evict) program_text timeline && program=$program$value ;; esac
  program_text "$name" && awk "$program$value" "$@"
}

# Sets $roots: the workspace, its git directory, and the other areas that none of those holds.
find_roots() {
  local place
  roots=${workspace:-/}
  for place in $common_dir $fixed_areas $loose_areas; do
    place=${place%/}
    # A root around the workspace would record each change twice.
    case $workspace/ in "$place"/*) continue ;; esac
    is_within "$place" "$roots" || roots=$roots$newline$place
  done
}

# Prints a word and its subject for each thing that the checkpoint of the root $1 has or lacks.
describe_root() {
  local state="$store/roots$1/.state" line count=0
  if [ -s "$state/uncovered" ]; then
    read -r line <"$state/uncovered" && echo "gap $(printable "$1") has no checkpoints, since ${line#* }"
    return
  fi
  if [ -s "$state/unheld" ]; then
    while IFS= read -r line && [ $((count += 1)) -le 200 ]; do printf 'unheld %s\n' "$line"; done <"$state/unheld"
    echo "gap Checkpoints leave out what is too large or cannot be read: $(sed 3q "$state/unheld" | tr '\001-\037' ' ')($(($(wc -l <"$state/unheld"))) in all)"
  fi
  if is_within "$home" "$1"; then
    for line in $private_names; do printf 'unheld %s\n' "$home/$line"; done
  fi
  [ "$count" -gt 200 ] || printf 'held %s\n' "$1"
}

read_coverage() {
  local line
  for line in $1; do
    case $line in
    held\ *) held=$held$newline${line#* } ;;
    unheld\ *) unheld=$unheld$newline${line#* } ;;
    gap\ *) add_gap "${line#* }" ;;
    slow) gaps="${gaps}A checkpoint takes over 2 s here, so there is one for each turn, and undo takes back a whole turn.$newline" ;;
    outcome\ *) outcomes=$outcomes$newline${line#* } ;;
    esac
  done
}

# What a checkpoint would hold now, as far as is known without taking one.
survey_coverage() {
  local root
  can_checkpoint || return 0
  for root in $roots; do read_coverage "$(describe_root "$root")"; done
}

# Prints what has dropped out of the checkpoints, once.
new_gaps() {
  [ -s "$store/format" ] && [ -n "$gaps" ] && [ "$gaps" != "$(cat "$store/told" 2>/dev/null)$newline" ] || return 0
  printf '%s' "$gaps" | tee "$store/told" | tr '\n' ' '
}

guard_coverage() {
  prepare && find_roots && survey_coverage
  [ -n "$workspace" ] || [ -n "$gaps" ] || add_gap 'The root directory is too large for checkpoints'
  [ -z "$is_briefed" ] || new_gaps >/dev/null
  printf '%s' "$gaps"
}
