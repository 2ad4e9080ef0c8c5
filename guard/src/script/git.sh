# shellcheck shell=sh disable=SC2034,SC2154 # The files of this folder share their variables.
# Git commands that discard work.

judge_git() {
  options=''
  while [ $# -gt 0 ]; do
    case $1 in
    -C) absolute "${2:-.}" && physical "$path" && base=$physical && shift ;;
    --git-dir | --work-tree) options=$options$newline$1=${2-} && shift ;;
    --git-dir=* | --work-tree=*) options=$options$newline$1 ;;
    -c | --namespace) shift ;;
    -*) ;;
    *) break ;;
    esac
    [ $# -eq 0 ] || shift
  done
  [ $# -gt 0 ] || return 0
  verb=$1 && shift
  case $verb in push) judge_push "$@" && return ;; esac
  cd -P -- "$base/" || return 0
  case $verb in diff | log | show | archive) scan '' output "$@" && judge_output && return ;; esac
  for option in $options; do
    absolute "${option#*=}"
    case $option in --git-dir=*) export GIT_DIR="$path" ;; *) export GIT_WORK_TREE="$path" ;; esac
  done
  # Without a repository the command fails by itself.
  repository=$(git rev-parse --absolute-git-dir) || {
    [ -z "$is_privileged" ] || refuse BLOCK_UNDETERMINED 'git under sudo'
    return 0
  }
  tree_root=$(git rev-parse --show-toplevel) || tree_root=''
  scan '' '' "$@"
  refs='' paths='' discards=''
  case $verb in
  clean) judge_clean "$@" && return ;;
  worktree) judge_worktree && return ;;
  mv) judge mv "$@" && return ;;
  checkout | switch) plan_checkout "$@" || return 0 ;;
  restore)
    scan s: source "$@"
    ! has S staged || has W worktree || return 0
    discards=1 paths=$operands operands=$value
    ;;
  rm)
    # Without force, git removes only what is committed.
    ! has cached n dry-run && is_repository_kept && has f force || return 0
    discards=1 paths=$operands operands=''
    ;;
  reset)
    case $flags in *' --ha'* | *' --me'* | *' --k'*) ;; *) return 0 ;; esac
    discards=1 refs=$(git symbolic-ref -q HEAD || echo HEAD)
    ;;
  checkout-index | read-tree | apply) has f u R force reverse && discards=1 || return 0 ;;
  branch) has D f M C force && name_refs heads || return 0 ;;
  tag) has d f delete force && name_refs tags || return 0 ;;
  update-ref) has stdin && name_all_refs || refs=$(git rev-parse --symbolic-full-name "${operands%%"$newline"*}") ;;
  rebase)
    has onto || return 0
    refs=$(git symbolic-ref -q HEAD || echo HEAD) && name_refs heads
    ;;
  fetch) operands=$(printf '%s' "$operands" | sed -n 's|.*:\(refs/heads/\)*||p') && [ -n "$operands" ] && name_refs heads || return 0 ;;
  filter-branch) name_all_refs ;;
  stash) case $operands in drop* | clear*) refs=refs/stash ;; *) return 0 ;; esac ;;
  reflog) case $operands in expire* | delete*) has n dry-run || refuse_in_repository BLOCK_GIT_DIR 'git reflog' ;; esac && return ;;
  filter-repo) has analyze dry-run || refuse_in_repository BLOCK_GIT_DIR 'git filter-repo'; return ;;
  submodule)
    case $operands in foreach*) mentions_destruction "$*" || case $* in *clean* | *checkout*) ;; *) return 0 ;; esac ;; *) has f force || return 0 ;; esac
    check_submodules
    return 0
    ;;
  *) return 0 ;;
  esac
  [ -z "$discards" ] || ! has recurse-submodules || check_submodules
  if is_repository_kept && [ "$intent" != look ]; then snapshot_items; fi
}

# A stash of untracked files that is dropped again is a `git clean`, and is kept like one.
judge_shelving() {
  shift
  has_verb='' ignored=''
  for word; do
    shift
    case $has_verb:$word in :stash) has_verb=1 ;; :*) set -- "$@" "$word" ;; 1:--all | 1:-a* | 1:-[!-]*a*) ignored=x ;; esac
  done
  judge_git "$@" clean "-fd$ignored" :/
}

# Refuses for a repository that is outside, and fails for one in a temp folder.
is_repository_kept() {
  path=${tree_root:-$repository}
  [ "$repository" != "$git_dir" ] || case $workspace/ in "$path"/* | "${path%/.git}"/*) return 0 ;; esac
  check_contents
  [ "$zone" = area ] || return 1
  path=$repository
  [ "$repository" = "$git_dir" ] || case $repository in "$git_dir"/*) ;; *) check_contents ;; esac
}

refuse_in_repository() {
  ! is_repository_kept || refuse "$@"
}

check_submodules() {
  [ -z "$(git submodule -q foreach --recursive 'git status --porcelain')" ] ||
    refuse_in_repository ASK_UNRECOVERABLE 'changes in a submodule'
}

judge_push() {
  scan o 'push-option repo receive-pack exec' "$@"
  [ -z "$allow_force_push" ] && ! has n dry-run || return 0
  case $flags$newline$operands in
  *' -f '* | *' --force '* | *' --force-w'* | *' --mi'* | *"$newline"+?*) refuse BLOCK_FORCE_PUSH 'git push' ;;
  *' -d '* | *' --de'* | *' --pru'* | *"$newline":[!"$newline"]*) refuse BLOCK_REMOTE_DELETE 'git push' ;;
  esac
  return 0
}

name_refs() {
  for name in $operands; do
    case $name in - | @*) name=$(git rev-parse --abbrev-ref "${name#-}" || git rev-parse --abbrev-ref '@{-1}') ;; esac
    refs=$refs${newline}refs/$1/$name
  done
}

name_all_refs() {
  refs=$(git for-each-ref --format='%(refname)' refs/heads refs/tags)
}

# Fails for a plain change of branch, in which git itself protects local changes.
plan_checkout() {
  scan B:Cbc 'force-create' "$@"
  [ -n "$value" ] || scan C:Bbc 'force-create' "$@"
  refs=${value:+refs/heads/$value}
  if has f force discard-changes p patch pathspec-from-file; then
    discards=1 refs=$refs${newline}HEAD
  elif [ "$verb" = checkout ]; then
    for name in $operands; do
      decode "$name"
      if [ -n "$(git ls-files -- "$decoded")" ] || exists "$decoded"; then paths=$paths$name$newline discards=1; fi
    done
  fi
  [ -z "$refs" ] || refs=${refs%"${newline}HEAD"}${newline}HEAD
  [ -n "$discards$refs" ]
}

# The items for $refs and, with $discards, for the files under $paths.
snapshot_items() {
  if [ -n "$discards" ] && [ -n "$tree_root" ]; then
    set --
    for name in $paths; do decode "$name" && set -- "$@" "$decoded"; done
    endangered=$(list_endangered "$@" | encode_names | sort -u)
    for name in $endangered; do keep_tracked "$name"; done
    refs=$refs${newline}index
  fi
  encode "${tree_root:-$repository}" && printf 'g%s\n' "$encoded"
  for name in $refs; do printf '=%s\n' "$name"; done
}

# The files that differ from HEAD, and those that a commit in $operands would replace. The
# arguments are pathspecs. Without any, moving the ref back restores what is committed.
list_endangered() {
  changed=$({ git status --porcelain -z -uno --no-renames -- "$@" || git status --porcelain -z -uno --no-renames ||
    refuse BLOCK_BACKUP_FAILED 'git status'; } | encode_names)
  for name in $changed; do decode "${name#???}" && printf '%s\0' "$decoded"; done
  [ "${verb-}" != rm ] || git ls-files -z --full-name -- "$@"
  if [ $# -eq 0 ]; then filter=D; else filter=DMT; fi
  for name in $operands HEAD; do
    [ "$name" != - ] || name='@{-1}'
    commit=$(git rev-parse -q --verify "$name^{tree}" || git rev-parse -q --verify "origin/$name^{tree}") || continue
    git diff-index --cached --name-only --diff-filter="$filter" -z "$commit" -- "$@"
  done
}

keep_tracked() {
  decode "$1" && locate "$tree_root/$decoded"
  if is_directory "$path"; then
    # A submodule is left alone; any other directory stands where git wants a file.
    [ -e "$path/.git" ] || { needs_keeping && emit k; }
  elif exists "$path" && needs_keeping; then
    emit c
  fi
}

# Git's own dry run is the authority on what it is going to remove.
judge_clean() {
  scan e exclude "$@"
  ! has n dry-run || return 0
  ! has i interactive || refuse BLOCK_UNDETERMINED 'git clean -i'
  is_repository_kept && [ "$intent" != look ] || return 0
  has_options=1
  for word; do
    shift
    if [ -n "$has_options" ] && [ "$word" = -- ]; then set -- "$@" --no-quiet && has_options=''; fi
    set -- "$@" "$word"
  done
  [ -z "$has_options" ] || set -- "$@" --no-quiet
  listing=$(git -c core.quotePath=true clean -n "$@") || return 0
  for line in $listing; do
    case $line in
    'Would remove "'*)
      line=${line#*\"}
      line=$(printf '%s' "${line%\"}" | sed 's/\\\\/\\134/g; s/\\"/"/g; s/\\\([0-7]\)/\\0\1/g')
      line=$(printf '%b.' "$line") && removed "${line%.}" t
      ;;
    'Would remove ./') each_child removed_child . '' ;;
    'Would remove '*) removed "./${line#Would remove }" t ;;
    esac
  done
  return 0
}

removed_child() {
  removed "$1/$3" t
}

judge_worktree() {
  case $operands in remove"$newline"?*) split_destination ;; *) return 0 ;; esac
  locate "$destination/"
  [ -d "$path" ] || path=$(git worktree list --porcelain | sed -n 's/^worktree //p' | grep -F "/$destination") || return 0
  # Without changed, untracked or ignored files, the checkout can be made again from its commit.
  [ -z "$(git -C "$path" status --porcelain --ignored)" ] || removed "$path" t
}

# Git as the guard runs it for itself, in the repository at $repository_root.
own_git() (
  unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  [ -z "${scratch_index-}" ] || export GIT_INDEX_FILE="$scratch_index"
  export GIT_AUTHOR_NAME=reach GIT_AUTHOR_EMAIL=reach@localhost GIT_COMMITTER_NAME=reach GIT_COMMITTER_EMAIL=reach@localhost
  exec git -C "$repository_root" -c core.hooksPath=/dev/null -c commit.gpgSign=false -c core.splitIndex=false "$@"
)

# The tree that the index holds. With "-u", the one with the working files' changes too.
index_tree() (
  index=$(own_git rev-parse --absolute-git-dir)/index
  scratch_index=$trash/index.$$
  [ -f "$index" ] && cp -p "$index" "$scratch_index" && { [ $# -eq 0 ] || own_git add -u; } && own_git write-tree
  rm -f "$scratch_index"
)

# What the name $1 stands for now: HEAD, "index", the stash or a ref.
ref_value() {
  case $1 in
  HEAD) own_git symbolic-ref -q HEAD || own_git rev-parse -q --verify HEAD ;;
  index) index_tree ;;
  refs/stash) own_git log -g --format=%H refs/stash -- | tr '\n' , ;;
  *) own_git rev-parse -q --verify "$1" ;;
  esac 2>/dev/null
  return 0
}

# Writes "name value" lines to $step/refs, and holds the objects under refs/reach/.
record_refs() {
  held=''
  for name; do
    value=$(ref_value "$name")
    [ -z "$value" ] || printf '%s %s\n' "$name" "$value" >>"$step/refs" || return
    case $name:$value in
    index:*) held=$held$newline$(snapshot_commit "$value") ;;
    *:refs/* | *:) ;;
    refs/stash:*)
      own_git log -g --format='%H %gs' refs/stash -- >"$step/stashes" || return
      held=$held$newline$(echo "$value" | tr , '\n')
      ;;
    *) held=$held$newline$value ;;
    esac
  done
  for value in $held; do
    echo "update refs/reach/$id/$value $value"
  done | sort -u | own_git update-ref --stdin
}

# A commit of the working files, on top of one of the index tree $1 and of HEAD.
snapshot_commit() {
  commit=$(own_git rev-parse -q --verify HEAD)
  for tree in $1 $(index_tree -u); do
    # shellcheck disable=SC2086
    commit=$(own_git commit-tree ${commit:+-p$newline$commit} -m "reach snapshot $id" "$tree") || { echo failed && return; }
  done
  echo "$commit"
}
