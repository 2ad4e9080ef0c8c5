# shellcheck shell=sh disable=SC2015,SC2034,SC2154,SC3013,SC3043,SC3067 # See runtime/variables.txt.
# The operator's commands. Each reads one timeline: the journal, and the transactions in the trash.

fail() {
  printf 'reach: ' >&2
  printf '%s\n' "$@" >&2
  exit 1
}

# Runs a command in the store, once the journal is up to date.
with_timeline() {
  prepare
  exec 7>/dev/null </dev/null
  command -v awk >/dev/null || fail 'awk is not installed there' 'hint: install it; the trash is as it was'
  [ ! -s "$store/known-roots" ] || roots=$(sort -u "$store/known-roots")
  can_checkpoint || roots=''
  case $gaps in *'a newer reach'*) fail "a newer reach made $store" 'hint: upgrade reach' ;; esac
  if [ ! -s "$store/format" ] && { [ -z "$(list_trash)" ] || ! (umask 077 && mkdir -p "$store" && [ -w "$store" ]) 2>/dev/null; }; then
    # Looking must leave nothing behind, and the trash opens without a writable home too.
    store=$(mktemp -d) || fail 'there is no writable temp folder'
    trap 'rm -rf "$store"' EXIT
  fi
  in_store "$@"
}

# $1: records, list or entry. $2: the entry's id.
show_timeline() {
  local used
  advance refresh 0 "$roots" >/dev/null || echo 'reach guard: a checkpoint failed, so the latest changes may be missing' >&2
  read_use
  # What is only a second name for the project's own objects takes no space.
  [ "$1" != list ] || used=$({ du -sk git roots journal aside; find mirror -type f -links 1 -exec du -k {} +; } 2>/dev/null | awk '{ sum += $1 } END { printf "%d", sum }')
  case $1 in records) list_trash ;; *) list_trash sizes ;; esac | reach_view=$1 reach_id=${2-} reach_used=${used:-0} reach_budget=$use_budget run_awk list
}

purge() {
  local count freed
  count=$(list_trash | reach_view=list run_awk list | grep -c '^[0-9]')
  set +f && set -- "$workspace"/.reach-trash/[0-9]*-* "$trash"/[0-9]*-* && set -f
  for _; do if is_directory "$1" && [ ! -L "${1%/*}" ]; then set -- "$@" "$1"; fi; shift; done
  freed=$(du -sk git roots aside "$@" 2>/dev/null | awk '{ sum += $1 } END { printf "%d", sum }')
  { [ $# -eq 0 ] || remove_entries "$@"; } && remove_tree format git roots mirror mirrors seeds aside set-aside journal known-roots pending use growth told ||
    fail "cannot remove all of $trash and $store" 'hint: check their permissions'
  echo "Purged $count transaction(s), $freed KiB."
}

# Writes the files of choose.awk for the action $1 and the id $2.
choose() {
  list_trash | reach_action=$1 reach_id=$2 run_awk choose
}

# $1: an id or nothing. $2: `-p`, or `--stat`. What `git apply` should pass over starts with #.
show_diff() {
  advance refresh 0 "$roots" >/dev/null
  choose diff "$1" || exit
  [ "$(wc -l <chosen)" -le 2 ] || echo "Some changes are only in the trash, and are not shown: see \`$operator_command trash list\`." >>remarks
  [ -s wishes ] || { sed 's/^/# /' remarks; return; }
  rm -rf scratch && mkdir -p scratch/objects scratch/refs scratch/info && cp git/HEAD git/config scratch/ && cp git/info/attributes scratch/info/ || exit
  export GIT_DIR=scratch GIT_ALTERNATE_OBJECT_DIRECTORIES=git/objects:seeds
  run_awk patch wishes | git fast-import --quiet || fail 'git cannot read the checkpoints' "hint: \`$operator_command trash purge\` starts them afresh"
  [ "$2" = --stat ] || set -- "$1" --binary
  sed 's/^/# /' remarks
  git diff-tree -r "$2" --no-ext-diff --src-prefix=a/ --dst-prefix=b/ refs/out-before refs/out-after | sed '1s/^/Outside the workspace: /; s/^/# /'
  git diff-tree -r -M "$2" --no-ext-diff refs/in-before refs/in-after
  rm -rf scratch
}

# $1: undo or rewind, $2: an id or nothing, $3: `force` or nothing, $4: `dry` or nothing.
take_back() {
  local conflicts
  export reach_action="$1" reach_force="$3" reach_lenient='' reach_own_id="$id"
  if [ -s pending/chosen ]; then
    [ -z "$4" ] || fail "an earlier $(cat pending/action) was interrupted" "hint: \`$operator_command $1\` finishes it"
    (finish_pending) || exit
    [ -n "$2" ] && ! grep -Fqx -e "$2" finished || return 0
  fi
  advance start "$$" "$roots" >/dev/null || { tidy 0 && advance start "$$" "$roots" >/dev/null; } || fail "the workspace cannot be recorded first, so nothing was changed" 'hint: free some disk space'
  choose "$1" "$2" || give_up
  [ "$1" != undo ] || reach_lenient=1
  conflicts=$(reach_step=conflicts run_awk restore wishes && each_transaction check) || give_up
  if [ -n "$conflicts" ] && [ -z "$3" ]; then
    give_up "nothing was restored, because newer work is in the way:" "$conflicts" \
      "hint: \`$operator_command $1 ${2:-$(sed 1q chosen)} --force\` saves it in the trash first"
  fi
  if [ -n "$4" ]; then
    reach_step=plan run_awk restore wishes && each_transaction list | sed 's/^/restore  /' && cat remarks
    advance finish "$$" '' >/dev/null
  else
    [ -z "$conflicts" ] || echo "What was in the way is saved as $id." >>remarks
    rm -rf pending && mkdir pending && printf '%s\n' "$id" "$turn" "$2" "$3" >pending/request && echo "$1" >pending/action && cp wishes remarks chosen pending/ || give_up 'cannot write in the store'
    carry_out
  fi
}

give_up() {
  advance finish "$$" '' >/dev/null
  [ $# -eq 0 ] || fail "$@"
  exit 1
}

# Whatever has been changed since the interruption is left alone, unless either call was forced.
finish_pending() {
  local wanted was_forced
  { read -r id && read -r turn && read -r wanted && read -r was_forced; } <pending/request && read -r kind <pending/action
  reach_action=$kind reach_own_id=$id reach_force=$reach_force$was_forced reach_lenient=1 entry=$trash/$id
  cp pending/wishes pending/remarks pending/chosen . && { echo "$wanted" && sed 1q chosen; } >finished
  echo "Finishing the $kind that was interrupted." >&2
  carry_out
}

carry_out() {
  local title count=0 needs_root=0 status=0 objects remainder
  { read -r effects && IFS= read -r title; } <chosen
  summary="$kind $effects"
  # The record of this line now names its subject.
  grep -Fv -e "$sep$id$sep" running >next-running
  mv -f next-running running && advance start "$$" "$roots" >/dev/null || give_up 'cannot write in the store'
  if [ "$(wc -l <chosen)" -gt 2 ]; then
    count=$(each_transaction restore | grep -c .)
    [ ! -e trash-failed ] || { rm -f trash-failed && give_up; }
    reach_force=1 && advance start "$$" "$roots" >/dev/null
  fi
  rm -rf stage stage.index to-mirror restash
  value=$(reach_step=apply run_awk restore wishes) && count=$((count + ${value% *})) needs_root=${value#* } || give_up
  stage_files || give_up 'the files cannot be taken out of the store, so none was changed' 'hint: free some disk space, and run this again'
  if [ "$needs_root" = 1 ] && sudo -n true 2>/dev/null; then sudo -n /bin/sh restore; else /bin/sh restore; fi
  if [ -s to-mirror ]; then while IFS= read -r objects; do sh -c "$reach_mirror" sh restore "$objects" || status=1; done <to-mirror; fi
  [ ! -s restash ] || GIT_COMMITTER_NAME=reach GIT_COMMITTER_EMAIL=reach@localhost /bin/sh restash
  [ ! -d "$entry" ] || (seal) >/dev/null 2>&1
  advance finish "$$" '' >/dev/null || fail 'the result cannot be checked' 'hint: free some disk space, and run this again'
  remainder=$(reach_step=check reach_has_trash=$(sed 1,2d chosen) run_awk restore wishes) || status=1
  rm -rf pending
  case $kind in undo) printf 'Undid' ;; *) printf 'Rewound' ;; esac
  printf ' %s: restored %s item(s).\n' "$title" "$count"
  cat remarks
  [ "$kind" = undo ] || echo "\`$operator_command rewind $id\` takes this back."
  [ -z "$remainder" ] || printf '%s\n' "$remainder" >&2
  return "$status"
}

stage_files() {
  [ -s staged ] || return 0
  [ "$(wc -l <staged)" -lt 500 ] || echo "taking $(($(wc -l <staged))) files out of the store" >&2
  mkdir stage && (
    export GIT_DIR="$store/git" GIT_WORK_TREE="$store/stage" GIT_INDEX_FILE="$store/stage.index" GIT_ALTERNATE_OBJECT_DIRECTORIES="$store/seeds"
    cd stage && git update-index --index-info <../staged && git checkout-index -a
  )
}
