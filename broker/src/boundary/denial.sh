# shellcheck shell=sh
# PATH...: prints a letter, the physical path and NUL for each.
#   e  it exists, and the account may change it     n  it does not, and the account may make it
#   x  the account itself may not

for path; do
  [ ! -L "$path" ] || path=$(readlink -f "$path") || :
  start=${path%/*} rest=/${path##*/}
  until [ -d "$start/" ]; do rest=/${start##*/}$rest start=${start%/*}; done
  kind=x
  if ! cd -P "$start/" 2>/dev/null; then
    :
  elif [ ! -e "$path" ]; then
    [ ! -w . ] || kind=n
  elif [ -r "$path" ] && { [ -w "$path" ] || [ -w . ]; }; then
    kind=e
  fi
  printf '%s%s\000' "$kind" "${PWD%/}$rest"
done
