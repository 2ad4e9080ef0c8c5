# shellcheck shell=sh disable=SC2015,SC2030,SC2031,SC2034,SC2154,SC3013,SC3043,SC3067 # See variables.txt.
# Brings what earlier formats stored into a shape that reach can read. Each step can be repeated.

read_format_2() {
  local name
  remove_tree converted
  cd format-2 || return
  for name in journal running set-aside; do section "$name" && { [ ! -e "$name" ] || cat "$name"; }; done
  [ ! -s running ] || while IFS= read -r name; do
    section "manifest $name" && cat "roots$name/.state/manifest"
    section "listing $name" && cat "roots$name/.state/listing"
  done <known-roots
  section objects
  [ ! -s mirrors ] || while IFS= read -r name; do
    find "mirror$name" -type f | while IFS= read -r value; do [ -e "${value#mirror}" ] || printf '%s\n' "${value#mirror}"; done
  done <mirrors
  return 0
}

# Writes each blob of the list $1 to held/2-BLOB.
take_blobs() (
  local objects
  [ -n "$1" ] || exit 0
  export GIT_DIR="$store/format-2/git" GIT_WORK_TREE="$store/held" GIT_INDEX_FILE="$store/format-2/index" GIT_ALTERNATE_OBJECT_DIRECTORIES="$store/format-2/seeds"
  cd format-2 && rm -f index index.lock && echo 'ref: refs/heads/unused' >git/HEAD || exit
  [ ! -s mirrors ] || while IFS= read -r objects; do printf '%s\n' "$PWD/mirror$objects"; done <mirrors >seeds/info/alternates
  cd ../held && printf '%s\n' "$1" | git cat-file --batch-check | awk '$2 == "blob" { print "100644 " $1 "\t2-" $1 }' |
    git update-index --index-info && git checkout-index -af
)

# FROM TO
take_file() { [ -e "$2" ] || [ ! -e "$1" ] || ln "$1" "$2" 2>/dev/null || { cp -a "$1" "$2.part" && mv "$2.part" "$2"; }; }

# A step of format 1 may be an archive. It may also name commits and trees, in the place of their files.
upgrade_step() {
  local step="$1" top name before after
  [ ! -f "$step/packed" ] || { remove_tree "$step/files" && (umask 0 && tar -xpf "$step/packed" -C "$step") && rm "$step/packed"; } || return
  [ -f "$step/refs" ] && [ -e "$step/complete" ] && IFS= read -r top <"$step/repository" || return 0
  git -C "$top" rev-parse --absolute-git-dir >"$step/git-dir" 2>/dev/null || { echo >"$step/upgraded"; return; }
  while IFS=' ' read -r name before; do
    after=$(sed -n "s|^$name ||p" "$step/refs-after" 2>/dev/null)
    case $name:$before:$after in
    *:-* | *: | "$name:$after:$after") ;;
    index:*) keep_index "$step" "$top" "$before" "$after" || return ;;
    HEAD:* | "$(git -C "$top" symbolic-ref -q HEAD)":*) keep_tree "$step" "$top" "$before" "$after" || return ;;
    esac
  done <"$step/refs"
  echo >"$step/upgraded"
}

# Git for the step $1 and the work tree $2, with an index of its own.
step_git() (
  export GIT_INDEX_FILE="$1/index"
  umask 022
  cd "$2" && shift 2 && exec git -c core.hooksPath=/dev/null -c core.fsmonitor= -c core.splitIndex=false "$@"
)

# STEP TOP BEFORE AFTER
keep_index() {
  local index
  read -r index <"$1/git-dir" && index=$index/index
  step_git "$1" "$2" read-tree "$4" && printf 'i%s  .%s\n' "$(step_git "$1" "$2" ls-files -s -v | git -C / hash-object --stdin)" "$index" >>"$1/sums" &&
    step_git "$1" "$2" read-tree "$3" && mkdir -p "$1/files${index%/*}" && mv "$1/index" "$1/files$index" && printf 'c%s\n' "$index" >>"$1/items"
}

keep_tree() {
  local names name
  names=$(git -C "$2" diff-tree -r -z --name-only "$3" "$4" | from_nul)
  step_git "$1" "$2" read-tree "$4" || return
  for name in $names; do
    exists "$1/files$2/$name" || ! git -C "$2" cat-file -e "$4:$name" 2>/dev/null ||
      printf '%s  .%s\n' "$(git -C "$2" cat-file blob "$4:$name" | { sha256sum || shasum; } | cut -d ' ' -f 1)" "$2/$name" >>"$1/sums"
  done
  step_git "$1" "$2" read-tree "$3" || return
  for name in $names; do
    printf 'c%s\n' "$2/$name" >>"$1/items"
    step_git "$1" "$2" checkout-index -q --prefix="$1/files$2/" -- "$name" 2>/dev/null || :
  done
}
