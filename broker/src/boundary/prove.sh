# shellcheck shell=sh
# $1 starts a command that may write in the current folder, and $2 one that may write nowhere.

fail() {
  echo "$1" >&2
  exit 1
}

for place in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm; do
  folder=$place/reach-proof-$$
  mkdir -m 700 "$folder" 2>/dev/null && break
  folder=''
done
[ -n "$folder" ] || fail 'there is no temp folder to try it in'
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit

eval "$1 sh -c 'echo allowed >canary'" || exit 1
[ "$(eval "$2 sh -c 'echo ran; (echo denied >canary); (true >new); rm -f canary'" 2>/dev/null)" = ran ] ||
  fail 'a confined command did not start'
{ [ "$(cat canary)" = allowed ] && [ ! -e new ]; } || fail 'a write that had to fail went through'
