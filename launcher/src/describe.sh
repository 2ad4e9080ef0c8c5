# shellcheck shell=sh
# Prints the workspace's listing, then its instructions from the repository's root down to it.
# Each argument lists names, of which the first that exists counts. Every part ends in NUL.

# shellcheck disable=SC2012
ls -Ap | head -n 200
printf '\000'

kinds=$(printf '%s\n' "$@" | tr ' ' :)
set -- "$PWD"
while [ ! -e "$1/.git" ] && [ -n "${1%/}" ]; do set -- "${1%/*}" "$@"; done
[ -e "$1/.git" ] || set -- "$PWD"
for folder; do
  for names in $kinds; do
    for name in $(echo "$names" | tr : ' '); do
      [ -f "$folder/$name" ] || continue
      printf '%s\000' "$folder/$name"
      head -c 65536 "$folder/$name" | tr -d '\000'
      printf '\000'
      break
    done
  done
done
