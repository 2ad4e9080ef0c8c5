# shellcheck shell=sh disable=SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# Pushes that overwrite or delete on the remote.

judge_push() {
  [ -z "$allow_force_push" ] || return 0
  case $newline$operands in *"$newline"+?*) flags=" f$flags" ;; *"$newline":[!"$newline"]*) flags=" d$flags" ;; esac
  ! has 'f mirror' || refuse BLOCK_FORCE_PUSH 'git push'
  ! has 'd prune' || refuse BLOCK_REMOTE_DELETE 'git push'
  # What a lease overwrites depends on the commands before it.
  ! has force-with-lease || [ "$stage" = preflight ] || judge_lease "$@"
}

# Git's dry run says which refs a push with a lease would move, and from where.
judge_lease() {
  local plan row remote='' default='' ref tab='	'
  plan=$(same_git push --dry-run --porcelain --no-verify "$@" --verbose)
  for row in $plan; do
    case $row in
    'To '*)
      # Git prints the URL without its user, so the remote that has it goes by its name.
      remote=$(same_git remote -v | grep -F -e "${row#To }" | sed -n '1s/	.*//p') && remote=${remote:-${row#To }}
      default=$(default_branch "$remote") || refuse BLOCK_FORCE_PUSH "git push, since the default branch of $remote is not known"
      ;;
    ?"$tab"*:*"$tab"*)
      ref=${row%"$tab"*} && ref=${ref##*:}
      case $ref in "$default" | '') refuse BLOCK_FORCE_PUSH "git push to the default branch, ${ref#refs/heads/}" ;; esac
      case $row in +*) ;; *) continue ;; esac
      case $ref in refs/heads/*) ;; *) refuse BLOCK_FORCE_PUSH "git push to $ref" ;; esac
      row=${row##*"$tab"} && keep_remote_tip "${row%%.*}" "$ref" "$remote"
      ;;
    esac
  done
  [ -n "$remote" ] || refuse BLOCK_FORCE_PUSH 'git push, since a dry run of it failed'
}

default_branch() {
  local head
  head=$(same_git ls-remote --symref "$1" HEAD) || return
  case $head in 'ref: '*) head=${head#ref: } && echo "${head%%	*}" ;; *) return 1 ;; esac
}

# Holds the commit $1, which the branch $2 of the remote $3 is about to lose.
keep_remote_tip() {
  local commit
  commit=$(same_git rev-parse -q --verify "$1^{commit}") || refuse BLOCK_FORCE_PUSH "git push, since the remote's commit $1 is not here to be kept"
  find_commands_repository
  [ "$intent" != look ] && [ "$intent" != explain ] || return 0
  quote "$2" && set -- "$1" "$quoted" "$3" && quote "$3"
  open_step && same_git -c core.hooksPath=/dev/null update-ref "refs/reach/$id/$commit" "$commit" && printf '%s\n' "${tree_root:-$repository}" >"$step/repository" &&
    printf 'git push --force-with-lease %s %s:%s\n' "$quoted" "$commit" "$2" >"$step/pushed" &&
    printf 'g%s\n' "${tree_root:-$repository}" >"$step/items" && true >"$step/complete" && return
  refuse BLOCK_BACKUP_FAILED "the commit $1"
}
