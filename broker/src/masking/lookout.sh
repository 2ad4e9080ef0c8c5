# shellcheck shell=sh
# MARK everything WORKSPACE, or MARK again PATH...: prints `.env` files, and with `everything` the
# environment too. A record is NUL, MARK, a letter, a path, NUL, and the content.
#   v  the environment, with a NUL after each variable     f  a file     u  a file that cannot be read

# With a prefix, since an assignment would change a variable of the login that has the name.
reach_mark=$1 reach_mode=$2
shift 2

record() { printf '\000%s%s%s\000' "$reach_mark" "$1" "$2"; }

show() {
  case $1 in *.example | *.sample | *.template | *.dist | *.example.env) return ;; esac
  [ -f "$1" ] || return 0
  if [ -r "$1" ]; then record f "$1" && head -c 1048576 "$1"; else record u "$1"; fi
}

show_folder() {
  for file in "$1"/.env* "$1"/*.env "$1"/*/.env; do show "$file"; done
}

if [ "$reach_mode" = again ]; then
  for path; do
    if [ -d "$path" ]; then show_folder "${path%/}"; else show "$path"; fi
  done
  exit 0
fi

record v ''
env -0 2>/dev/null || env | tr '\n' '\000'
command -v find >/dev/null || { echo 'it has no find' >&2 && exit 1; }
show_folder "${1%/}"
find "$1" -mindepth 1 -maxdepth 6 \
  \( -name node_modules -o -name .git -o -name .reach-trash -o -name site-packages -o -path /proc -o -path /sys \) -prune -o \
  \( -name '.env*' -o -name '*.env' \) -print 2>/dev/null |
  while IFS= read -r file; do show "$file"; done
