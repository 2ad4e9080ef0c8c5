# shellcheck shell=sh
# Prints the workspace's listing, then each AGENTS.md from the repository's root down to it.
# Every part ends in NUL.

# shellcheck disable=SC2012
ls -Ap | head -n 200
printf '\000'

set -- "$PWD"
while [ ! -e "$1/.git" ] && [ -n "${1%/}" ]; do set -- "${1%/*}" "$@"; done
[ -e "$1/.git" ] || set -- "$PWD"
for folder; do
  for name in .kimi-code/AGENTS.md AGENTS.md agents.md; do
    [ -f "$folder/$name" ] || continue
    printf '%s\000' "$folder/$name"
    head -c 65536 "$folder/$name" | tr -d '\000'
    printf '\000'
    [ "$name" != AGENTS.md ] || break
  done
done
