# shellcheck shell=sh disable=SC2015,SC2034,SC2094,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Finds a workspace's store, and takes turns in it. docs/formats.md describes what it holds.

set_up_shell() {
  load_constants
  IFS=$newline
  export PATH="$PATH:/usr/bin:/bin" LC_ALL=C GIT_OPTIONAL_LOCKS=0
  unset CDPATH
  set -f
  umask 022
}

enter_workspace() {
  set_up_shell
  cd -P . 2>/dev/null || :
  base=${PWD%/} workspace=${workspace%/} held='' unheld='' outcomes='' gaps='' made_here='' is_deferred='' scans=0
  physical "$home" && home=$physical
  find_repository
  find_store
}

find_repository() {
  local pointer
  top=$workspace git_dir=''
  until [ -f "$top/.git/HEAD" ] || [ -f "$top/.git" ] || [ -z "$top" ]; do top=${top%/*}; done
  if [ -f "$top/.git/HEAD" ]; then
    physical "$top/.git" && git_dir=$physical
  elif [ -f "$top/.git" ] && IFS= read -r pointer <"$top/.git"; then
    physical_from "$top" "${pointer#gitdir: }"
    [ ! -f "$physical/HEAD" ] || git_dir=$physical
  fi
  common_dir=$git_dir
  if [ -f "$git_dir/commondir" ] && IFS= read -r pointer <"$git_dir/commondir"; then
    physical_from "$git_dir" "$pointer" && common_dir=$physical
  fi
}

find_store() {
  local machine=''
  if [ -n "$git_dir" ] && [ -w "$git_dir" ]; then
    annex=$git_dir/reach
  elif [ -w "$workspace/" ] || [ -n "$workspace" ]; then
    annex=$workspace/.reach-trash
  else
    annex=$home/.reach-trash
  fi
  state_folder "$home" && physical "$value"
  # Machines may share a home directory, and must not share a history.
  [ ! -r /etc/machine-id ] || read -r machine </etc/machine-id
  state_root=$physical store=$physical/machine-${machine%????????????????????????}$workspace/.reach-store
  nearest "$store"
  [ -w "$value/" ] || store=$annex/store
}

make_annex() {
  [ -d "$annex" ] || mkdir -m 700 "$annex" || [ -d "$annex" ] || return
  [ ! -L "$annex" ] && { [ -s "$annex/.gitignore" ] || echo '*' >"$annex/.gitignore"; }
}

# Succeeds if this machine can take checkpoints, and else adds the reason to $gaps.
can_checkpoint() {
  local needed format=''
  for needed in awk find; do
    command -v "$needed" >/dev/null || { add_gap "There are no checkpoints, since $needed is not installed there"; return 1; }
  done
  nearest "$store"
  [ -w "$value/" ] || { add_gap "There are no checkpoints, since $state_root cannot be written"; return 1; }
  [ ! -s "$store/format" ] || read -r format <"$store/format"
  case $format in [4-9] | [1-9][0-9]*) add_gap "There are no checkpoints, since a newer reach made $store" && return 1 ;; esac
}

add_gap() {
  gaps="$gaps$1. Only what the guard's known tools destroy is kept.$newline"
}

# Runs a command alone in the store.
in_store() (
  local format='' holder
  umask 077
  [ -d "$store/held" ] || { { [ "$store" != "$annex/store" ] || make_annex; } && mkdir -p "$store/held"; } || exit
  cd "$store" && exec 6>>lock || exit
  if ! flock 6 2>/dev/null; then
    # Not $$, which a checkpoint in the background outlives.
    holder=$(exec sh -c 'echo "$PPID"')
    until ln -s "$holder" holder 2>/dev/null; do
      [ -L holder ] || [ -w . ] || exit
      if is_alive "$(readlink holder)"; then sleep 0.05 || sleep 1; else rm -f holder; fi
    done
    trap 'rm -f "$store/holder"' EXIT
  fi
  [ ! -s format ] || read -r format <format
  [ "$format" = 3 ] || start_format || exit
  [ -e journal ] || [ -d roots ] || printf 'J%s\n' "$sep$id" >journal || exit
  "$@"
)

# A store of format 2 only moves aside here. reach converts it later.
start_format() {
  local name
  if [ -d git ]; then
    for name in journal roots running mirror mirrors seeds aside set-aside known-roots pending outcomes use growth git; do
      [ ! -e "$name" ] || { mkdir -p format-2 && mv "$name" format-2/; } || return
    done
  fi
  echo 3 >format && make_reserve
}

# It makes way for the journal when the disk is full.
make_reserve() {
  head -c 131072 /dev/urandom >reserve || rm -f reserve
} 2>/dev/null

# Runs the awk program of a name, with the common functions before it.
run_awk() (
  local program
  unset GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_DIR
  for reach_sum in sha256sum shasum sha1sum md5sum cksum; do command -v "$reach_sum" >/dev/null && break; done
  program_text refs && export reach_sum reach_refs="$value" GIT_NO_LAZY_FETCH=1
  program_text common && program=$value && program_text "$1" && shift && exec awk "$program$value" "$@"
)

# Sets $value to the budget in KiB for an operator who has set none.
default_budget() {
  [ -s "$store/budget" ] || df -Pk "$store" "$workspace/" 2>/dev/null | awk 'NR > 1 && $2 > 0 && (!least || $2 < least) { least = $2 }
    END { printf "%d\n", least && least < 20971520 ? least / 10 : 2097152 }' >"$store/budget"
  read -r value <"$store/budget" || value=1024
} 2>/dev/null

# Whether the store has grown, or aged, since reach last held it to its budget.
is_tidying_due() {
  local day='' growth=0
  [ -s "$store/tidied" ] && read -r day <"$store/tidied" || { [ -d "$store/format-2" ]; return; }
  [ ! -s "$store/growth" ] || read -r growth <"$store/growth"
  default_budget
  [ "$day" != "${id%%-*}" ] || [ "$growth" -gt $((${budget_kib:-$value} / 8)) ] || [ -d "$store/format-2" ] || [ ! -e "$store/reserve" ]
}
