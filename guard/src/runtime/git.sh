# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Git commands that discard work. What they will discard is not predicted: their repository has to
# be in bounds, and in a checkpoint.

judge_git() {
  follow_git_options "$@" && shift "$leading"
  git_rule "${1-}" && cd -P -- "$base/" && shift && apply_rule "$@"
}

# Sets $base and $git_settings from git's own options, and $leading to their number.
follow_git_options() {
  local setting
  git_options && scan_leading "$@"
  git_settings=''
  for setting in $values; do
    decode "${setting#*=}" && absolute "${decoded:-.}"
    case $setting in
    C=*) physical "$path" && base=$physical ;;
    c=*) git_settings=$git_settings-c$newline$decoded$newline ;;
    git-dir=*) export GIT_DIR="$path" ;;
    work-tree=*) export GIT_WORK_TREE="$path" ;;
    esac
  done
}

# Git with the settings of the command being judged, which may decide what it can open.
same_git() {
  # shellcheck disable=SC2086
  git $git_settings "$@"
}

# Sets $repository and $tree_root. Fails if there is none, and the command will then fail by itself.
find_commands_repository() {
  local answer
  if ! answer=$(same_git rev-parse --git-dir 2>&1); then
    case $privilege:$answer in :*[Nn]'ot a git repository'*) return 1 ;; esac
    refuse BLOCK_UNDETERMINED "git cannot look at the repository (${answer%%"$newline"*})"
  fi
  locate "${answer##*"$newline"}/" && repository=$path
  tree_root=$(same_git rev-parse --show-toplevel) || tree_root=''
}

# Refuses for a repository that is outside, and fails for one in a temp folder.
is_repository_kept() {
  find_commands_repository || return
  path=${tree_root:-$repository}
  # The workspace's own history is in bounds from any of its worktrees, and from above it.
  case $repository/ in "${common_dir:-//}"/*) return 0 ;; esac
  check_contents
  [ "$zone" = area ] && path=$repository && check_contents
}

judge_checkout() {
  local operand paths=''
  ! has f || { judge_discard tree; return; }
  ! has 'B C' || judge_discard refs
  # In a plain change of branch, git itself protects local changes.
  for operand in $operands; do
    decode "$operand"
    if exists "$decoded" || [ -n "$(same_git ls-files -- "$decoded")" ]; then paths=$paths$operand$newline; fi
  done
  [ -z "$paths" ] || { operands=$paths && judge_discard named; }
}

# $1 says what may be lost: refs, or changes in the whole tree or to named files, or untracked files.
judge_discard() {
  local names name
  ! { has S && ! has W; } && is_repository_kept || return 0
  encode "${tree_root:-$repository}" && printf 'g%s\n' "$encoded"
  [ "$intent" = look ] || [ "$intent" = explain ] || record_repository
  path=$tree_root/- && classify && path=$tree_root
  [ "$1" != refs ] && [ -n "$tree_root" ] && ! { [ "$zone" = area ] && is_held; } || return 0
  names=$(list_endangered "$1") || refuse BLOCK_UNDETERMINED "git cannot list the changes in $tree_root"
  for name in $names; do
    decode "$name" && locate "$tree_root/$decoded"
    if is_directory "$path"; then [ "$1" != untracked ] || removed "$path" t; else edited "$path"; fi
  done
  [ -n "$(same_git submodule -q foreach --recursive 'git status --porcelain')" ] && [ "$1" = tree ] || return 0
  path=$tree_root && is_within "$path" "$held" || [ "$intent" = look ] || refuse ASK_UNRECOVERABLE 'changes in a submodule'
}

# The changed or untracked files that the command is aimed at, from the top of the work tree.
list_endangered() {
  local scope="$1"
  case $scope in tree) operands=:/ ;; untracked) operands=${operands:-.} ;; esac
  # shellcheck disable=SC2086
  set -- --full-name -z -- $operands
  {
    if [ "$scope" != untracked ]; then
      same_git ls-files -m "$@" && shift 2 && same_git diff --cached --name-only --no-renames -z "$@"
    elif has 'x X'; then
      same_git ls-files -o --directory "$@"
    else
      same_git ls-files -o --exclude-standard "$@"
    fi || refuse BLOCK_UNDETERMINED "git cannot list the changes in $tree_root"
  } | from_nul
}

# Takes a checkpoint of the repository, unless the line has one. If it is too large, or reaches
# beyond the workspace, its git directory alone will do.
record_repository() {
  path=$tree_root/- && classify
  [ -z "$tree_root" ] || [ "$zone" != area ] || add_root "$tree_root"
  add_root "${repository%/worktrees/*}"
  is_within "$repository" "$held" || refuse ASK_UNRECOVERABLE "$repository"
}

# Under sudo, the store would fill with files that its owner cannot change.
add_root() {
  is_within "$1" "$held" || { [ -n "$folder" ] && [ ! -O "$folder" ]; } || start_checkpoint "$$" "$1"
}

judge_erasure() {
  ! is_repository_kept || refuse BLOCK_GIT_DIR "git$(printf ' %s' "$@")"
}

judge_worktree_removal() {
  split_destination
  locate "$destination/"
  [ -d "$path" ] || path=$(same_git worktree list --porcelain | sed -n 's/^worktree //p' | grep -F "/$destination") || return 0
  # Without changed, untracked or ignored files, the checkout can be made again from its commit.
  destination=$path
  value=$(same_git -C "$path" status --porcelain --ignored) || refuse BLOCK_UNDETERMINED "git cannot look at $path"
  [ -z "$value" ] || removed "$destination" t
}
