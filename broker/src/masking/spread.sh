# shellcheck shell=sh
# MARK FILE: prints that file, if git would commit it. MARK alone: prints each such file of the
# current repository that holds one of the lines on stdin. Records are as in lookout.sh.

mark=$1
command -v git >/dev/null || exit 0

show() {
  printf '\000%sf%s\000' "$mark" "$1"
  [ ! -f "$1" ] || cat "$1"
}

if [ $# -eq 2 ]; then
  file=$2
  [ ! -L "$file" ] || file=$(readlink -f "$file")
  folder=${file%/*}
  until cd -P "$folder/" 2>/dev/null; do folder=${folder%/*}; done
  [ "$(git rev-parse --is-inside-work-tree 2>/dev/null)" != true ] || git check-ignore -q -- "./${file#"$folder"/}" || show "$file"
elif top=$(git rev-parse --show-toplevel 2>/dev/null) && cd "$top"; then
  git grep -lzIF --untracked -f - | tr '\000' '\n' | while IFS= read -r file; do show "$top/$file"; done
fi
exit 0
